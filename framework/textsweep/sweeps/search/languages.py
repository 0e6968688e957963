"""Leaves out the encoders that plainly do not suit the texts' language, to save their download."""

import heapq
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from textsweep.sweeps.search.candidates import Encoder

_SAMPLE_SIZE = 1_000
_CHARACTERS_PER_TEXT = 200
# The identifier takes some short English texts for Nigerian Pidgin, which shares their words.
_ENGLISH_CODES = ("en", "pcm")
_NO_LANGUAGE_CODE = "zxx"
# A text of a few words gets an almost arbitrary language, but with a lower probability than this.
_MIN_PROBABILITY = 0.3
# Of all sampled texts. Even of English headlines, far more are recognised as English.
_MIN_ENGLISH_SHARE = 0.3
# Of the recognised texts. Among English headlines and titles, errors make up 1% to 3%.
_MIN_OTHER_SHARE = 0.1


def suitable(encoders: Sequence[Encoder], texts: Sequence[str]) -> list[Encoder]:
    """Return the encoders that may know the language of the texts.

    Args:
        encoders: The English and multilingual encoders to choose among.
        texts: The texts, in any order. A sample of them is judged.

    Returns:
        The English encoders for English texts, and the multilingual encoders for texts that are
        plainly in other languages. Otherwise all encoders, with the less likely kind last and
        marked `is_unlikely`.
    """
    english = [encoder for encoder in encoders if not encoder.multilingual]
    multilingual = [encoder for encoder in encoders if encoder.multilingual]
    sample = _sample(texts)
    letters = [letter for text in sample for letter in text if letter.isalpha()]
    if sum(letter.isascii() for letter in letters) < len(letters) / 2:
        return multilingual
    english_count, other_count = _count_languages(sample)
    if other_count > len(sample) / 2 and english_count < _MIN_OTHER_SHARE * other_count:
        return multilingual
    if english_count <= _MIN_ENGLISH_SHARE * len(sample):
        likely, unlikely = multilingual, english
    elif other_count / (english_count + other_count) >= _MIN_OTHER_SHARE:
        likely, unlikely = english, multilingual
    else:
        return english
    return [*likely, *(replace(encoder, is_unlikely=True) for encoder in unlikely)]


def _sample(texts: Sequence[str]) -> tuple[str, ...]:
    """Return the openings of some distinct texts, chosen by checksum and not by row order."""
    keyed = ((zlib.crc32(text.encode(errors="replace")), text) for text in set(texts))
    return tuple(text[:_CHARACTERS_PER_TEXT] for _, text in heapq.nsmallest(_SAMPLE_SIZE, keyed))


# A search asks once for each candidate. The counts are cached, and not the model of about 100 MB.
@lru_cache(maxsize=8)
def _count_languages(texts: tuple[str, ...]) -> tuple[int, int]:
    """Return how many texts are recognised as English, and how many as another language."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Headlines in title case are recognised more often in lower case.
    predictions = (identifier.classify(text.lower()) for text in texts)
    languages = [
        language
        for language, probability in predictions
        if probability >= _MIN_PROBABILITY and language != _NO_LANGUAGE_CODE
    ]
    english_count = sum(language in _ENGLISH_CODES for language in languages)
    return english_count, len(languages) - english_count
