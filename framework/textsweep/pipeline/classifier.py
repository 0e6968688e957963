"""Raw text in, labels and probabilities out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep.evaluation.calibration import softmax
from textsweep.plugin.protocols import Embedder, Inputs, Model
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer

_BATCH = 10_000  # texts held as tokens and vectors at one time


@dataclass(frozen=True, kw_only=True, repr=False)
class Classifier:
    """Text processing, embedder, model and calibration as one object. `textsweep.load` makes it."""

    labels: Sequence[str]  # in the order of the columns of `predict_proba`
    positive: str | None  # of two classes, the one that precision and recall are about
    tokenizer: Tokenizer
    embedder_name: str | None  # None when the model takes no document vectors
    embedder: Embedder | None
    model_name: str
    model: Model
    scale: float = 1.0  # turns the model's scores into calibrated ones

    def predict(self, texts: Iterable[str | None]) -> list[str]:
        """A label for each text. A missing text counts as an empty one."""
        return self.decide(self.predict_proba(texts))

    def predict_proba(self, texts: Iterable[str | None]) -> NDArray[np.float64]:
        """A row for each text, and a column for each of `labels`."""
        parts = [self.probabilities(batch) for batch in self._batches(texts)]
        return np.concatenate([np.empty((0, len(self.labels))), *parts])

    def decide(self, probabilities: NDArray[np.float64]) -> list[str]:
        """The labels that `predict` gives for these probabilities."""
        return [self.labels[position] for position in probabilities.argmax(axis=1)]

    def probabilities(self, documents: Documents) -> NDArray[np.float64]:
        """For explainers: `predict_proba` for documents."""
        return softmax(self.scores(self.inputs(documents)))

    def inputs(self, documents: Documents) -> Inputs:
        """For explainers: documents as the model receives them."""
        return Inputs(documents, self.embedder.embed(documents) if self.embedder else None)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """For explainers: calibrated scores, whose softmax is the probabilities."""
        return self.scale * np.asarray(self.model.scores(inputs), dtype=np.float64)

    def __repr__(self) -> str:
        parts = " + ".join(filter(None, (self.embedder_name, self.model_name)))
        return f"<Classifier {parts}, {len(self.labels)} labels>"

    def _batches(self, texts: Iterable[Any]) -> Iterator[Documents]:
        if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
            raise TypeError("Pass a list or a column of texts, as in predict([text]).")
        strings = [_as_text(text) for text in texts]
        for start in range(0, len(strings), _BATCH):
            yield Documents(strings[start : start + _BATCH], self.tokenizer)


def prediction_columns(labels: Sequence[str]) -> list[str]:
    return ["predicted", *(f"p_{label}" for label in labels)]


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    import pandas as pd

    return "" if pd.isna(value) else str(value)
