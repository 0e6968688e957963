"""Finds the texts in which a model knows no word. Its answer for them says nothing of the text."""

from collections.abc import Callable, Sequence, Set

import numpy as np

from textsweep.classifier.blend import Blend
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.task import Matrix
from textsweep.plugin.capabilities import HasVocabulary
from textsweep.text.documents import Documents

Count = Callable[[Sequence[str], Matrix], int]  # of texts, given their probabilities too


def unknown_text_counter(classifier: Classifier) -> Count:
    if (known := vocabularies_of(classifier)) is None:
        # Hashed words and encoders have no list. Such a text then scores as an empty one does.
        fields = {name: [""] for name in classifier.fields}
        empty = classifier.probabilities(Documents([""], classifier.tokenizer, fields))
        return lambda _, probabilities: int(np.isclose(probabilities, empty, 1e-7, 0).all(1).sum())
    words = classifier.tokenizer.words

    def is_unknown(text: str) -> bool:
        # The first test is quick, and nearly every text fails it.
        return all(k.isdisjoint(text[:200].split()) and k.isdisjoint(words(text)) for k in known)

    return lambda texts, _: sum(map(is_unknown, texts))


def vocabularies_of(classifier: Classifier) -> list[Set[str]] | None:
    """An ensemble has several. None if any part has no list."""
    reader: object = classifier.embedder or classifier.model
    if isinstance(reader, Blend):
        own = [vocabularies_of(member) for member in reader.members]
        return None if None in own else [words for each in own for words in each or ()]
    words = reader.vocabulary() if isinstance(reader, HasVocabulary) else None
    return None if words is None else [words if isinstance(words, Set) else set(words)]
