"""A whole trained model, as the host holds it. Users and explainers get it as a `Classifier`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.abstention import Abstention, nearest_cosines
from textsweep.classifier.history import History
from textsweep.classifier.pipeline import Pipeline
from textsweep.data.corpus import Split
from textsweep.data.source import Source
from textsweep.plugin.capabilities import HasSentenceVectors
from textsweep.targets.arrays import Flags, Matrix, Values
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target
from textsweep.text.documents import Documents

_BATCH = 10_000  # texts held as tokens and vectors at one time


@dataclass(frozen=True)
class Predictor:
    target: Target
    scorer: Pipeline
    source: Source = field(default_factory=Source)
    fields: Sequence[str] = ()  # the context fields that it was trained with
    abstention: Abstention | None = None
    history: History | None = None
    needs_int8: bool = False  # for its export to meet the limits that it was trained under
    digest: str = ""  # of the files that it was loaded from
    is_calibrated: bool = True  # False if it had too few labels to hold any out

    @property
    def text_columns(self) -> list[str]:
        return list(self.source.text_columns) or ["text"]

    @property
    def feature_columns(self) -> list[str]:
        return [column.name for column in self.scorer.features]

    def documents_of(self, split: Split) -> Documents:
        features = {name: split.features[name] for name in self.feature_columns}
        return Documents(split.texts, self.scorer.tokenizer, {**split.fields, **features})

    def bare_documents(self, texts: Sequence[str]) -> Documents:
        """With empty fields, and each feature at its typical value."""
        values = dict.fromkeys(self.fields, "") | {c.name: c.typical for c in self.scorer.features}
        fields = {name: [value] * len(texts) for name, value in values.items()}
        return Documents(texts, self.scorer.tokenizer, fields)

    def probabilities(self, documents: Documents) -> Matrix:
        scores = (self.scorer.scores(self.scorer.inputs(batch)) for batch in _batches(documents))
        none = np.empty((0, len(self.target.labels)))
        return np.concatenate([none, *map(self.target.link.outputs, scores)])

    def learned_from(self, rows: Split) -> Flags | None:
        """Return whether it learned from each row's text, or None if it has no record of that."""
        return self.history.seen.learned_from(rows.texts) if self.history else None

    def best_guesses(self, rows: Split) -> Predictions:
        return Predictions.of(self.target, self.probabilities(self.documents_of(rows)), rows)

    def predict(self, documents: Documents) -> Predictions:
        """With what it takes to abstain."""
        # Batch by batch, since an embedder remembers the texts that it read last.
        batches = _batches(documents) if len(documents) else [documents]
        parts = [(self.probabilities(batch), self.nearness(batch)) for batch in batches]
        near = [own for _, own in parts if own is not None]
        return replace(
            Predictions.of(self.target, np.concatenate([own for own, _ in parts])),
            least_confidence=self.abstention.threshold if self.abstention else None,
            nearness=np.concatenate(near) if near else None,
        )

    def nearness(self, documents: Documents) -> Values | None:
        """Each one's cosine to the nearest training text, if the model abstains by that too."""
        if self.abstention is None or not len(documents):
            return None
        if (references := self.abstention.references) is None:
            return self.scorer.nearness(documents)
        vectors = self.sentence_vectors(documents)
        return None if vectors is None else nearest_cosines(vectors, references)

    def sentence_vectors(self, documents: Documents) -> NDArray[Any] | None:
        embedder = self.scorer.embedder
        if isinstance(embedder, HasSentenceVectors):
            return embedder.sentence_vectors(documents)
        return None

    @cached_property
    def typed_labels(self) -> dict[str, Any]:
        return {
            name: self.target.space.as_python(name, self.source.typed_labels)
            for name in self.target.labels
        }

    def typed(self, label: Prediction) -> Any:
        """An answer as a user gets it."""
        if label in self.typed_labels:
            return self.typed_labels[str(label)]
        return self.target.space.as_python(label, self.source.typed_labels)


def _batches(documents: Documents) -> Iterator[Documents]:
    for start in range(0, len(documents), _BATCH):
        rows = range(start, min(len(documents), start + _BATCH))
        yield documents if len(rows) == len(documents) else documents.take(rows)  # keeps its tokens
