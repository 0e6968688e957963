"""Splits text into sentences with nltk's Punkt, using a list of abbreviations and no download."""

import re
from functools import cache
from itertools import pairwise
from typing import Any

from textsweep.text.tokenizer import MARKUP

# Saved models depend on these rules: a change to them needs a new model format.
_ABBREVIATIONS = (
    "mr mrs ms dr prof st jr sr gen gov sen rep lt col sgt capt inc ltd co corp dept vs etc e.g "
    "i.e cf approx appx oz lb lbs fl tsp tbsp pkg ct qt gal ft mt ave blvd vol fig jan feb apr aug "
    "sep sept oct nov dec a.m p.m u.s u.s.a u.k u.n p.s ph.d"
)
_MARKUP = re.compile(MARKUP, re.IGNORECASE)
_BLOCK_TAG = re.compile(r"</?(?:br|p|div|li)\b", re.IGNORECASE)
# Sentence breaks that Punkt misses: paragraphs, "good!Really", and full stops with no space after
# them.
_BREAK = re.compile(
    r"\n[ \t\r]*(?:\n\s*|(?=[A-Z*•-]))|[!?](?=[A-Z])|\.(?<=[a-z]{2}\.)(?=[A-Z][a-z ])|[。！？।]+"
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each sentence. Only markup and white space lie between them."""
    plain = _MARKUP.sub(_blank, text)
    cuts = [0, *(match.end() for match in _BREAK.finditer(plain)), len(plain)]
    return [
        (offset + start, offset + end)
        for offset, stop in pairwise(cuts)
        for start, end in _punkt().span_tokenize(plain[offset:stop])
        if start < end
    ]


def _blank(markup: re.Match[str]) -> str:
    """Replace markup with white space of equal length, so that offsets hold and no tag is split."""
    return ("\n\n" if _BLOCK_TAG.match(markup[0]) else "").rjust(len(markup[0]))


@cache
def _punkt() -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    return PunktSentenceTokenizer(parameters)
