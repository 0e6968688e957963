"""Explained texts as coloured pieces, and as the HTML that notebooks and reports show."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

Scored = Any  # a text with the spans of its `tokens` and `sentences`, as a `TextExplanation` is

_DARKEST = 0.6  # the opacity of a text's strongest token; black stays readable on it
_TOWARDS, _AGAINST = (0, 114, 178), (213, 94, 0)  # Okabe and Ito's blue and vermilion


class Piece(NamedTuple):
    text: str
    score: float | None = None  # None between tokens
    colour: str = ""  # on white


class Line(NamedTuple):
    pieces: list[Piece]
    weight: float | None = None


def lines_of(explained: Scored) -> Iterator[Line]:
    """A line for each sentence, and one for what follows them. Together they are the text."""
    strongest = _strongest(explained)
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


def shaded_html(texts: Sequence[Scored], shading: str = "") -> str:
    """A fragment with its own style. Every value in it is escaped."""
    helpers = {"lines_of": lines_of, "tint_of": _tint_of, "strongest_of": _strongest}
    return str(_template().render(texts=texts, shading=shading, **helpers))


def _strongest(explained: Scored) -> float:
    return max((abs(token.score) for token in explained.tokens), default=0) or 1


def _tint_of(score: float, strongest: float) -> str:
    """For any background. It is on the scale of the text's tokens, as far as that reaches."""
    opacity = round(255 * _DARKEST * min(1, abs(score) / strongest))
    return "#" + bytes([*(_TOWARDS if score >= 0 else _AGAINST), opacity]).hex()


@cache
def _template() -> Any:
    import jinja2

    source = resources.files("textsweep.text").joinpath("shading.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)


def _colour(share: float) -> str:
    ink = _TOWARDS if share >= 0 else _AGAINST
    return "#" + bytes(round(255 - (255 - part) * _DARKEST * abs(share)) for part in ink).hex()
