"""Formats explained texts for the terminal, and as JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from textsweep.data.corpus import names_in
from textsweep.plugin.explanation import Span, TextExplanation
from textsweep.system.errors import listing
from textsweep.system.terminal import printable
from textsweep.text.shading import lines_of


def for_terminal(explained: TextExplanation) -> Text:
    """Return a text's prediction, and the text with its tokens shaded by their scores.

    The five strongest tokens are also listed, for a terminal without colour.
    """
    verdict = (
        explained.predicted
        if explained.given
        else f"No label is predicted. The most probable: {explained.predicted}"
    )
    id_phrase = f", id {explained.id}" if explained.id else ""
    label = "" if explained.label is None else f"; true label: {listing(names_in(explained.label))}"
    label += (
        ""
        if explained.against is None
        else ". Positive scores favour the prediction over that label"
    )
    label += ". The model abstains on this text" if explained.abstained else ""
    verdict = (
        f"{verdict} ({explained.probability:.3f})"
        if explained.value is None
        else f"{explained.value:.4g}"
    )
    output = Text(printable(f"{verdict}{id_phrase}{label}\n"))
    output.stylize("bold")
    for piece in (piece for line in lines_of(explained) for piece in line.pieces):
        output.append(printable(piece.text), f"black on {piece.colour}" if piece.colour else "")
    top = sorted(explained.tokens, key=lambda token: -abs(token.score))[:5]
    strongest = ", ".join(f"{explained.text[start:end]} {score:+.3f}" for start, end, score in top)
    output.append(printable(f"\nMost influential: {strongest or 'no token'}\n"), "dim")
    if explained.features:
        columns = (
            f"{f.column} = {f.value or '(missing)'} {f.score:+.3f}" for f in explained.features
        )
        output.append(
            printable(f"Effect of each column, against its typical value: {', '.join(columns)}\n"),
            "dim",
        )
    return output


def record_lines(texts: Sequence[TextExplanation]) -> Iterator[str]:
    """Return a line of JSON for each explained text, with its newline."""
    return (json.dumps(_record(text), ensure_ascii=False) + "\n" for text in texts)


def _record(explained: TextExplanation) -> dict[str, Any]:
    def spans(scored_spans: Sequence[Span]) -> list[dict[str, Any]]:
        return [{"text": explained.text[s.start : s.end], **s._asdict()} for s in scored_spans]

    return vars(explained) | {
        "tokens": spans(explained.tokens),
        "sentences": spans(explained.sentences),
        "features": [feature._asdict() for feature in explained.features],
    }
