"""`textsweep explain`: why a saved model gives each text its label."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from textsweep.api import load
from textsweep.atomic import atomic_path
from textsweep.cli.texts import add_arguments, check_output, open_texts
from textsweep.errors import UserError
from textsweep.plugin.explanation import Explanation
from textsweep.report.pages import write_page
from textsweep.report.shaded_texts import for_terminal, record_lines
from textsweep.terminal import output, progress, say

_STEP = 200  # texts explained before any is shown


def main(arguments: list[str]) -> None:
    description = "Score each token of a text towards the label that the model gives it."
    parser = argparse.ArgumentParser("textsweep explain", description=description)
    add_arguments(parser, needs_input=False)
    add = parser.add_argument
    add("--text", action="append", help="instead of INPUT; give it again for another text")
    add("-o", "--output", type=Path, help=".html or .jsonl; or else, shaded in the terminal")
    add("--explainer", metavar="NAME", default="auto", help="default: the best that fits")
    args = parser.parse_intermixed_args(arguments)
    if (args.input is None) == (args.text is None):
        raise UserError('Give either a file of texts, or --text "..."')
    check_output(args, (".html", ".jsonl"))
    if args.output is None:
        _print(_explained(args))
        return
    with progress("Explaining"), atomic_path(args.output) as draft:
        _write(_explained(args), draft)
    say(f"Wrote {args.output}")


def _explained(args: argparse.Namespace) -> Iterator[Explanation]:
    classifier = load(args.model, tracking_uri=args.tracking_uri, device=args.device)
    if args.text is not None:
        yield classifier.explain(args.text, args.explainer)
        return
    with open_texts(args, classifier) as (_, batches):
        for batch in batches:
            for rows in (slice(at, at + _STEP) for at in range(0, len(batch.texts), _STEP)):
                fields = {name: column[rows] for name, column in batch.fields.items()}
                yield classifier.explain(batch.texts[rows], args.explainer, fields=fields or None)


def _print(parts: Iterator[Explanation]) -> None:
    console, shading = output(), ""
    for part in parts:
        shading = part.shading
        for text in part.texts:
            console.print(for_terminal(text), soft_wrap=True)
    say(shading, "dim")


def _write(parts: Iterator[Explanation], path: Path) -> None:
    if path.suffix.lower() == ".jsonl":
        with path.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(line for part in parts for line in record_lines(part.texts))
        return
    every = list(parts)
    texts, shading = [t for part in every for t in part.texts], every[0].shading if every else ""
    write_page(path, "texts.html", explanation=Explanation(texts=texts, shading=shading))
