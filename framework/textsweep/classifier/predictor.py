"""The internal form of a trained model. Users and explainers get it as a `Classifier`."""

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

_TEXTS_PER_BATCH = 10_000  # limits the tokens and vectors in memory at one time


@dataclass(frozen=True)
class Predictor:
    """A trained model: what it predicts, how it scores texts, and when it abstains.

    Attributes:
        target: What the model predicts.
        scorer: The pipeline or the ensemble that turns texts into calibrated scores.
        source: How the training data was read, so that new data is read in the same way.
        fields: The context fields that the model was trained with.
        abstention: The rule for abstaining, if the model has one.
        history: The record of the training run, if there is one.
        needs_int8: Whether an export must be quantised to meet the limits set for training.
        digest: The checksum of the manifest that the model was loaded from, which in turn lists the
            checksums of its files.
        is_calibrated: False if there were too few labels to hold any out for calibration.
    """

    target: Target
    scorer: Pipeline
    source: Source = field(default_factory=Source)
    fields: Sequence[str] = ()
    abstention: Abstention | None = None
    history: History | None = None
    needs_int8: bool = False
    digest: str = ""
    is_calibrated: bool = True

    @property
    def text_columns(self) -> list[str]:
        """The names of the text columns, or just "text" if the model was not trained on a table."""
        return list(self.source.text_columns) or ["text"]

    @property
    def feature_columns(self) -> list[str]:
        """The names of the columns of numbers and categories that the model reads."""
        return [column.name for column in self.scorer.features]

    def documents_of(self, split: Split) -> Documents:
        """Return a split's rows as documents, with their context fields and feature columns."""
        features = {name: split.features[name] for name in self.feature_columns}
        return Documents(split.texts, self.scorer.tokenizer, {**split.fields, **features})

    def bare_documents(self, texts: Sequence[str]) -> Documents:
        """Return the texts as documents with empty context fields and typical feature values."""
        values = dict.fromkeys(self.fields, "") | {c.name: c.typical for c in self.scorer.features}
        fields = {name: [value] * len(texts) for name, value in values.items()}
        return Documents(texts, self.scorer.tokenizer, fields)

    def probabilities(self, documents: Documents) -> Matrix:
        """Return the probabilities, or the predicted numbers, as (documents, labels)."""
        scores = (self.scorer.scores(self.scorer.inputs(batch)) for batch in batches_of(documents))
        no_rows = np.empty((0, len(self.target.labels)))
        return np.concatenate([no_rows, *map(self.target.link.outputs, scores)])

    def answers(self, documents: Documents) -> Sequence[Prediction]:
        """Return the best guess for each document."""
        return self.target.rule.decide(self.probabilities(documents))

    def learned_from(self, rows: Split) -> Flags | None:
        """Return whether the model learned from each row's text, or None without a history."""
        return self.history.seen.learned_from(rows.texts) if self.history else None

    def best_guesses(self, rows: Split) -> Predictions:
        """Return the predictions for a split's rows, without abstaining on any."""
        return Predictions.of(self.target, self.probabilities(self.documents_of(rows)), rows)

    def predict(self, documents: Documents) -> Predictions:
        """Return the predictions, with the threshold and the similarities that abstaining needs."""
        # Compute both results batch by batch, since an embedder caches only its latest texts.
        batches = batches_of(documents) if len(documents) else [documents]
        parts = [(self.probabilities(batch), self.nearness(batch)) for batch in batches]
        similarities = [nearness for _, nearness in parts if nearness is not None]
        return replace(
            Predictions.of(self.target, np.concatenate([outputs for outputs, _ in parts])),
            least_confidence=self.abstention.threshold if self.abstention else None,
            level_thresholds=self.abstention.level_thresholds if self.abstention else (),
            nearness=np.concatenate(similarities) if similarities else None,
        )

    def nearness(self, documents: Documents) -> Values | None:
        """Return each document's cosine similarity to the nearest training text.

        Returns None unless the model uses that similarity to abstain.
        """
        if self.abstention is None or not len(documents):
            return None
        if (references := self.abstention.references) is None:
            return self.scorer.nearness(documents)
        vectors = self.sentence_vectors(documents)
        return None if vectors is None else nearest_cosines(vectors, references)

    def sentence_vectors(self, documents: Documents) -> NDArray[Any] | None:
        """Return the documents' sentence vectors, or None if the embedder provides none."""
        embedder = self.scorer.embedder
        if isinstance(embedder, HasSentenceVectors):
            return embedder.sentence_vectors(documents)
        return None

    @cached_property
    def typed_labels(self) -> dict[str, Any]:
        """A map from each label's name to the Python value that a user gets for it."""
        return {
            name: self.target.space.as_python(name, self.source.typed_labels)
            for name in self.target.labels
        }

    def typed(self, label: Prediction) -> Any:
        """Convert a prediction to the Python value that a user gets."""
        if label in self.typed_labels:
            return self.typed_labels[str(label)]
        return self.target.space.as_python(label, self.source.typed_labels)


def batches_of(documents: Documents) -> Iterator[Documents]:
    """Yield the documents in batches that are small enough to embed at once."""
    for start in range(0, len(documents), _TEXTS_PER_BATCH):
        rows = range(start, min(len(documents), start + _TEXTS_PER_BATCH))
        # A single batch is the original object, which keeps its cached tokens.
        yield documents if len(rows) == len(documents) else documents.take(rows)
