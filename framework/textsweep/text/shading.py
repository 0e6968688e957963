"""Shades explained texts by token score, as coloured pieces or HTML for notebooks and reports."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

Scored = Any  # a text with the spans of its `tokens` and `sentences`, as a `TextExplanation` is

_MAX_OPACITY = 0.6  # the opacity of a text's strongest token; black stays readable on it
_TOWARDS, _AGAINST = (0, 114, 178), (213, 94, 0)  # Okabe and Ito's blue and vermilion


class Piece(NamedTuple):
    """A token with its score and colour, or the plain text between two tokens."""

    text: str
    score: float | None = None  # None between tokens
    colour: str = ""  # a hex colour, for a white background


class Line(NamedTuple):
    """The pieces of a sentence, and the sentence's score if it has one."""

    pieces: list[Piece]
    weight: float | None = None


def lines_of(explained: Scored) -> Iterator[Line]:
    """Yield a line for each sentence, and one for any remainder. Together they are the text."""
    largest_score = _largest_score(explained)
    position = 0
    ends = [(sentence.end, sentence.score) for sentence in explained.sentences]
    for end, weight in [*ends, (len(explained.text), None)]:
        pieces, line_start = [], position
        for start, stop, score in (t for t in explained.tokens if line_start <= t.start < end):
            pieces.append(Piece(explained.text[position:start]))
            pieces.append(
                Piece(explained.text[start:stop], score, _colour_on_white(score / largest_score))
            )
            position = stop
        if pieces or explained.text[position:end].strip():
            yield Line([*pieces, Piece(explained.text[position:end])], weight)
        position = end


def shaded_html(texts: Sequence[Scored], shading: str = "") -> str:
    """Return an HTML fragment that shows the texts, with its own styles and all values escaped."""
    helpers = {"lines_of": lines_of, "tint_of": _translucent_colour, "strongest_of": _largest_score}
    return str(_template().render(texts=texts, shading=shading, **helpers))


def _largest_score(explained: Scored) -> float:
    """Return the largest absolute token score, or 1 if there is none above 0."""
    return max((abs(token.score) for token in explained.tokens), default=0) or 1


def _translucent_colour(score: float, largest_score: float) -> str:
    """Return an RGBA colour for any background. Its opacity is capped at the strongest token's."""
    opacity = round(255 * _MAX_OPACITY * min(1, abs(score) / largest_score))
    return "#" + bytes([*(_TOWARDS if score >= 0 else _AGAINST), opacity]).hex()


@cache
def _template() -> Any:
    import jinja2

    source = resources.files("textsweep.text").joinpath("shading.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)


def _colour_on_white(relative_score: float) -> str:
    """Return an opaque colour for a white background, for a score between -1 and 1."""
    rgb = _TOWARDS if relative_score >= 0 else _AGAINST
    return (
        "#"
        + bytes(
            round(255 - (255 - channel) * _MAX_OPACITY * abs(relative_score)) for channel in rgb
        ).hex()
    )
