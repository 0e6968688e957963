"""Leaves out the encoders that plainly do not suit the texts' language, to save their download."""

import re
from collections.abc import Sequence
from dataclasses import replace

from textsweep.sweeps.search.candidates import Encoder

# Words that are common in English, and rare in the languages that share its alphabet.
_ENGLISH = re.compile(
    r"\b(the|and|of|to|for|with|that|this|it|you|my|is|are|not|have|what|how|can)\b", re.IGNORECASE
)
_MOST_TEXTS = 0.8  # a share; of whole English sentences, more than this hold such a word
_FEW_TEXTS = 0.3  # even of English headlines, more than this do


def suitable(encoders: Sequence[Encoder], texts: Sequence[str]) -> list[Encoder]:
    """Where the language is in doubt, all of them, with the less likely marked."""
    english = [encoder for encoder in encoders if not encoder.multilingual]
    multilingual = [encoder for encoder in encoders if encoder.multilingual]
    letters = [letter for text in texts for letter in text[:200] if letter.isalpha()]
    if sum(letter.isascii() for letter in letters) < len(letters) / 2:
        return multilingual
    share = sum(bool(_ENGLISH.search(text)) for text in texts) / len(texts)
    if share >= _MOST_TEXTS:
        return english
    likely, others = (english, multilingual) if share >= _FEW_TEXTS else (multilingual, english)
    return [*likely, *(replace(encoder, is_unlikely=True) for encoder in others)]
