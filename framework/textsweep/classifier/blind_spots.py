"""Finds the texts that a model does not really read: unknown to it, or too long for it."""

import unicodedata
from collections.abc import Callable, Set
from typing import Any

import numpy as np

from textsweep.classifier.predictor import Predictor
from textsweep.plugin.capabilities import HasLengthLimit, HasVocabulary
from textsweep.targets.arrays import Flags, Matrix
from textsweep.text.documents import Documents

LONG_TEXT = "long_text"  # the column that marks them
LONG_TEXTS = f"Texts that are longer than the model reads at once, marked in the column {LONG_TEXT}"


def find_long_texts(predictor: Predictor, documents: Documents) -> Flags | None:
    """None for a model that reads a text of any length."""
    answers = [
        part.too_long(Documents(documents.texts, pipeline.tokenizer))
        for pipeline in predictor.scorer.pipelines()
        for part in (pipeline.embedder, pipeline.model)
        if isinstance(part, HasLengthLimit)
    ]
    found = [list(own) for own in answers if own is not None]
    return np.asarray(np.any(found, axis=0), bool) if found else None


def unknown_text_finder(predictor: Predictor) -> Callable[[Documents, Matrix], Any]:
    """It tells from texts and their probabilities in which ones the model knows no word."""
    if (known := vocabularies_of(predictor)) is None:
        # Hashed words and encoders have no list. Such a text then scores as an empty one does.
        empty = predictor.probabilities(predictor.bare_documents([""]))
        return lambda _, probabilities: np.isclose(probabilities, empty, 1e-7, 0).all(1)
    words = predictor.scorer.tokenizer.words

    def has_known_word(tokens: list[str]) -> bool:
        return any(
            token in vocabulary and not _is_punctuation(token)
            for token in tokens
            for vocabulary in known
        )

    def is_unknown(text: str) -> bool:
        # Splitting on spaces is quicker than tokenising, and finds a known word in most texts.
        return not (has_known_word(text[:200].split()) or has_known_word(words(text)))

    return lambda documents, _: list(map(is_unknown, documents.texts))


def _is_punctuation(token: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in token)


def vocabularies_of(predictor: Predictor) -> list[Set[str]] | None:
    """An ensemble has several. None if any part has no list."""
    found: list[Set[str]] = []
    for pipeline in predictor.scorer.pipelines():
        reader: object = pipeline.embedder or pipeline.model
        if (words := reader.vocabulary() if isinstance(reader, HasVocabulary) else None) is None:
            return None
        found.append(words if isinstance(words, Set) else set(words))
    return found
