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

_TEXTS_PER_CHUNK = 200  # explanations are shown as each chunk is finished


def main(arguments: list[str]) -> None:
    """Run `textsweep explain` with the arguments that follow the command's name."""
    description = "Show how much each token of a text contributes to the model's prediction."
    parser = argparse.ArgumentParser("textsweep explain", description=description)
    add_arguments(parser, needs_input=False)
    add = parser.add_argument
    add("--text", action="append", help="a text to explain, instead of INPUT. Can be repeated")
    add(
        "-o",
        "--output",
        type=Path,
        help="an .html or .jsonl file to write (default: print highlighted texts in the terminal)",
    )
    add(
        "--explainer",
        metavar="NAME",
        default="auto",
        help="the explainer plugin to use (default: the best one that supports the model)",
    )
    args = parser.parse_intermixed_args(arguments)
    if (args.input is None) == (args.text is None):
        raise UserError('Give either a file of texts, or --text "..."')
    if " " in str(args.input) and not os.access(Path(args.input).expanduser(), os.F_OK):
        raise UserError(
            f"There is no file '{str(args.input)[:60]}'. To explain a text, put --text before it."
        )
    if args.output is None:
        _print(_explanations(args))
        return
    with checked_output(args, (".html", ".jsonl")) as draft, progress("Explaining"):
        _write(_explanations(args), draft)
    say(f"Wrote {args.output}")


def _explanations(args: argparse.Namespace) -> Iterator[Explanation]:
    """Yield the explanations of the `--text` arguments, or of the input file chunk by chunk."""
    predictor = open_model(args.model, args.tracking_uri, args.device, args.target)
    if args.text is not None:
        if len(needed := [*predictor.text_columns, *predictor.feature_columns]) > 1:
            raise UserError(
                f"The model reads the columns {listing(needed)}, but --text gives only one value. "
                "Give a file that has these columns."
            )
        yield for_explainers(predictor).explain(args.text, args.explainer)
        return
    explainer = attributor(token_explainer(args.explainer, predictor), predictor)
    with open_texts(args.input, predictor, file_flags(args), say) as (_, batches):
        rows_before = 0
        for batch in batches:
            labels = labels_in(batch, predictor)
            for start in range(0, len(labels), _TEXTS_PER_CHUNK):
                documents = batch.documents.take(
                    range(start, min(len(labels), start + _TEXTS_PER_CHUNK))
                )
                explanation = explainer.explain(predictor.target.items(documents), labels[start:])
                yield replace(
                    explanation,
                    texts=[_with_origin(text, batch, start, rows_before) for text in explanation],
                )
            rows_before += len(batch.rows)


def _with_origin(
    text: TextExplanation, batch: Batch, start: int, rows_before: int
) -> TextExplanation:
    """Return a text's explanation with its row number, file, line and id in the input.

    Args:
        text: The explanation, whose `row` counts from the start of its chunk.
        batch: The batch that the chunk was taken from.
        start: The chunk's position in the batch.
        rows_before: The number of rows in earlier batches.
    """
    row = start + (text.row or 0)
    (file, line), row_id = batch.origins[row], batch.ids[row] if batch.ids else None
    return replace(text, row=rows_before + row, file=file, line=line, id=row_id)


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
    all_parts = list(parts)
    texts, shading = (
        [text for part in all_parts for text in part.texts],
        all_parts[0].shading if all_parts else "",
    )
    write_page(path, "texts.html", explanation=Explanation(texts=texts, shading=shading))
