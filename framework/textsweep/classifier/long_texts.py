"""Finds the texts that are longer than a model reads at once."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.blend import Blend
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.once_per_label import OncePerLabel
from textsweep.plugin.capabilities import HasLengthLimit
from textsweep.text.documents import Documents

LONG_TEXT = "long_text"  # the column that marks them
LONG_TEXTS = f"Texts that are longer than the model reads at once, marked in the column {LONG_TEXT}"


def find_long_texts(classifier: Classifier, texts: list[str]) -> NDArray[np.bool_] | None:
    """None for a model that reads a text of any length."""
    answers = list(_answers(classifier, texts))
    return np.asarray(np.any(answers, axis=0), bool) if answers else None


def _answers(classifier: Classifier, texts: list[str]) -> Iterator[list[bool]]:
    model: object = classifier.model
    if isinstance(model, Blend):
        for member in model.members:
            yield from _answers(member, texts)
    if isinstance(model, OncePerLabel):
        model = next(iter(model.models.values()), None)
    for part in (classifier.embedder, model):
        if isinstance(part, HasLengthLimit):
            found = part.too_long(Documents(texts, classifier.tokenizer))
            if found is not None:
                yield list(found)
