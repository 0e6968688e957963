"""Explained texts as pieces to shade, as terminal text, and as JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rich.text import Text

from textsweep.plugin.explanation import Span, TextExplanation
from textsweep.terminal import printable

_DARKEST = 0.6  # the opacity of a text's strongest token; black stays readable on it
_TOWARDS, _AGAINST = (0, 114, 178), (213, 94, 0)  # Okabe and Ito's blue and vermilion


class Piece(NamedTuple):
    text: str
    score: float | None = None  # None between tokens
    colour: str = ""


class Line(NamedTuple):
    pieces: list[Piece]
    weight: float | None = None


def lines_of(explained: TextExplanation) -> Iterator[Line]:
    """A line for each sentence, and one for what follows them. Together they are the text."""
    strongest = max((abs(token.score) for token in explained.tokens), default=0) or 1
    position = 0
    ends = [(sentence.end, sentence.score) for sentence in explained.sentences]
    for end, weight in [*ends, (len(explained.text), None)]:
        pieces, first = [], position
        for start, stop, score in (t for t in explained.tokens if first <= t.start < end):
            pieces.append(Piece(explained.text[position:start]))
            pieces.append(Piece(explained.text[start:stop], score, _colour(score / strongest)))
            position = stop
        if pieces or explained.text[position:end].strip():
            yield Line([*pieces, Piece(explained.text[position:end])], weight)
        position = end


def for_terminal(explained: TextExplanation) -> Text:
    """The strongest tokens are named too, for a terminal without colour."""
    shown = Text(printable(f"{explained.predicted} ({explained.probability:.3f})\n"))
    shown.stylize("bold")
    for piece in (piece for line in lines_of(explained) for piece in line.pieces):
        shown.append(printable(piece.text), f"black on {piece.colour}" if piece.colour else "")
    top = sorted(explained.tokens, key=lambda token: -abs(token.score))[:5]
    named = ", ".join(f"{explained.text[start:end]} {score:+.3f}" for start, end, score in top)
    return shown.append(printable(f"\nStrongest: {named or 'no token'}\n"), "dim")


def record_lines(texts: Sequence[TextExplanation]) -> Iterator[str]:
    return (json.dumps(_record(text), ensure_ascii=False) + "\n" for text in texts)


def _record(explained: TextExplanation) -> dict[str, Any]:
    def spans(found: Sequence[Span]) -> list[dict[str, Any]]:
        return [{"text": explained.text[s.start : s.end], **s._asdict()} for s in found]

    return vars(explained) | {
        "tokens": spans(explained.tokens),
        "sentences": spans(explained.sentences),
    }


def _colour(share: float) -> str:
    ink = _TOWARDS if share >= 0 else _AGAINST
    return "#" + bytes(round(255 - (255 - part) * _DARKEST * abs(share)) for part in ink).hex()
