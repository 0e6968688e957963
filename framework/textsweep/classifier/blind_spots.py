"""Finds the texts that a model cannot fully read: those with no known word, or too long."""

import unicodedata
from collections.abc import Callable, Set
from typing import Any

import numpy as np

from textsweep.classifier.predictor import Predictor
from textsweep.plugin.capabilities import HasLengthLimit, HasVocabulary
from textsweep.targets.arrays import Flags, Matrix
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import pair_of

LONG_TEXT = "long_text"  # the output column that marks texts that are too long
LONG_TEXTS = f"Texts longer than the model's input length limit (marked in the column {LONG_TEXT})"


def find_long_texts(predictor: Predictor, documents: Documents) -> Flags | None:
    """Return whether each text is too long for any part of the model to read at once.

    Returns None if the model reads texts of any length.
    """
    flags_by_part = [
        part.too_long(Documents(documents.texts, pipeline.tokenizer))
        for pipeline in predictor.scorer.pipelines()
        for part in (pipeline.embedder, pipeline.model)
        if isinstance(part, HasLengthLimit)
    ]
    flag_lists = [list(flags) for flags in flags_by_part if flags is not None]
    return np.asarray(np.any(flag_lists, axis=0), bool) if flag_lists else None


def is_empty(predictor: Predictor, text: str) -> bool:
    """Return whether a text is blank. For a model of pairs, one blank text of the two is enough."""
    parts = pair_of(text) if predictor.source.is_pair else (text,)
    return not all(part.strip() for part in parts)


def unknown_text_finder(predictor: Predictor) -> Callable[[Documents, Matrix], Any]:
    """Return a function that flags the texts in which the model knows no word.

    The function takes the documents and the model's probabilities for them.
    """
    if predictor.target.rule.gives_answers:
        return lambda documents, _: [False] * len(documents)
    if (vocabularies := vocabularies_of(predictor)) is None:
        # Hashed words and encoders have no vocabulary. A text with no known word is then
        # recognised by having the same probabilities as an empty text.
        empty_text_outputs = predictor.probabilities(predictor.bare_documents([""]))
        return lambda _, probabilities: np.isclose(probabilities, empty_text_outputs, 1e-7, 0).all(
            1
        )
    words = predictor.scorer.tokenizer.words

    def has_known_word(tokens: list[str]) -> bool:
        return any(
            token in vocabulary and not _is_punctuation(token)
            for token in tokens
            for vocabulary in vocabularies
        )

    def is_unknown(text: str) -> bool:
        # Splitting on spaces is quicker than tokenising, and finds a known word in most texts.
        return not (has_known_word(text[:200].split()) or has_known_word(words(text)))

    return lambda documents, _: list(map(is_unknown, documents.texts))


def _is_punctuation(token: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in token)


def vocabularies_of(predictor: Predictor) -> list[Set[str]] | None:
    """Return the vocabulary of each of the model's pipelines, or None if any has none.

    Only an ensemble has more than one pipeline.
    """
    vocabularies: list[Set[str]] = []
    for pipeline in predictor.scorer.pipelines():
        reader: object = pipeline.embedder or pipeline.model
        if (words := reader.vocabulary() if isinstance(reader, HasVocabulary) else None) is None:
            return None
        vocabularies.append(words if isinstance(words, Set) else set(words))
    return vocabularies
