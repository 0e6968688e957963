"""Explained texts as a page with their tokens shaded, and as JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from textsweep.plugin.explanation import Explanation, Span, TextExplanation

_DARKEST = 0.6  # the opacity of a text's strongest token; black stays readable on it


class _Piece(NamedTuple):
    text: str
    score: float | None = None  # None between tokens
    opacity: float = 0


class _Line(NamedTuple):
    pieces: list[_Piece]
    weight: float | None = None


def write_page(name: str, explanation: Explanation, path: Path) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    texts = [(text, list(_lines(text))) for text in explanation.texts]
    page = templates.get_template("shaded_texts.html")
    path.write_text(page.render(name=name, shading=explanation.shading, texts=texts), "utf-8")


def write_records(texts: Sequence[TextExplanation], path: Path) -> None:
    lines = (json.dumps(_record(text), ensure_ascii=False) + "\n" for text in texts)
    path.write_text("".join(lines), "utf-8")


def _record(explained: TextExplanation) -> dict[str, Any]:
    def spans(found: Sequence[Span]) -> list[dict[str, Any]]:
        return [{"text": explained.text[s.start : s.end], **s._asdict()} for s in found]

    return vars(explained) | {
        "tokens": spans(explained.tokens),
        "sentences": spans(explained.sentences),
    }


def _lines(explained: TextExplanation) -> Iterator[_Line]:
    """A line for each sentence, and one for what follows them. Together they are the text."""
    strongest = max((abs(token.score) for token in explained.tokens), default=0) or 1
    position = 0
    ends = [(sentence.end, sentence.score) for sentence in explained.sentences]
    for end, weight in [*ends, (len(explained.text), None)]:
        pieces, first = [], position
        for start, stop, score in (t for t in explained.tokens if first <= t.start < end):
            pieces.append(_Piece(explained.text[position:start]))
            opacity = _DARKEST * abs(score) / strongest
            pieces.append(_Piece(explained.text[start:stop], score, opacity))
            position = stop
        if pieces or explained.text[position:end].strip():
            yield _Line([*pieces, _Piece(explained.text[position:end])], weight)
        position = end
