"""`textsweep explain`: why a saved model gives each text its label."""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from textsweep.api.models import open_model
from textsweep.classifier.attribution import token_explainer
from textsweep.classifier.classifier import attributor, for_explainers
from textsweep.classifier.new_texts import Batch, labels_in, open_texts
from textsweep.cli.arguments import add_arguments, file_flags
from textsweep.cli.output_file import checked_output
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.report.pages import write_page
from textsweep.report.shaded_texts import for_terminal, record_lines
from textsweep.system.errors import UserError, listing
from textsweep.system.terminal import output, progress, say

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
    if " " in str(args.input) and not os.access(Path(args.input).expanduser(), os.F_OK):
        raise UserError(f"There is no file '{str(args.input)[:60]}'. For a text, put --text first.")
    if args.output is None:
        _print(_explained(args))
        return
    with checked_output(args, (".html", ".jsonl")) as draft, progress("Explaining"):
        _write(_explained(args), draft)
    say(f"Wrote {args.output}")


def _explained(args: argparse.Namespace) -> Iterator[Explanation]:
    predictor = open_model(args.model, args.tracking_uri, args.device)
    if args.text is not None:
        if len(needed := [*predictor.text_columns, *predictor.feature_columns]) > 1:
            raise UserError(
                f"The model reads the columns {listing(needed)}. Give it a file of them."
            )
        yield for_explainers(predictor).explain(args.text, args.explainer)
        return
    explainer = attributor(token_explainer(args.explainer, predictor), predictor)
    with open_texts(args.input, predictor, file_flags(args), say) as (_, batches):
        done = 0
        for batch in batches:
            labels = labels_in(batch, predictor)
            for start in range(0, len(labels), _STEP):
                documents = batch.documents.take(range(start, min(len(labels), start + _STEP)))
                found = explainer.explain(predictor.target.items(documents), labels[start:])
                yield replace(found, texts=[_placed(text, batch, start, done) for text in found])
            done += len(batch.rows)


def _placed(text: TextExplanation, batch: Batch, start: int, done: int) -> TextExplanation:
    """With its place in the file. `start` is where in the batch its row counts from."""
    row = start + (text.row or 0)
    (file, line), own_id = batch.origins[row], batch.ids[row] if batch.ids else None
    return replace(text, row=done + row, file=file, line=line, id=own_id)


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
