"""Turns texts into scores with one model plugin and, optionally, one embedder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textsweep.classifier.pair_embedder import PairEmbedder
from textsweep.data.feature_columns import FeatureColumn, with_features
from textsweep.plugin.compatibility import as_used_on_pairs
from textsweep.plugin.protocols import Embedder, Inputs
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.targets.arrays import Matrix, Values
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer

Offset = float | list[float]  # one value for all labels, or one for each label


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """A fitted model with its tokenizer, feature columns, embedder and calibration."""

    tokenizer: Tokenizer
    features: Sequence[FeatureColumn] = ()
    embedder_name: str | None = None  # None unless the model takes document vectors
    embedder: Embedder | PairEmbedder | None = None
    model_name: str
    model: Any = None  # the fitted model plugin
    scale: float = 1.0  # turns the model's scores into calibrated ones
    offset: Offset = 0.0  # is added to the scores after scaling
    costly: bool = False  # each text goes through a large network
    exported: bool = False
    is_paid: bool = False  # each prediction costs money, so none is made that was not asked for

    def inputs(self, documents: Documents) -> Inputs:
        """Return the model's inputs: the documents, and their vectors if there is an embedder."""
        if not self.embedder:
            return Inputs(documents, None)
        vectors = self.embedder.embed(documents)
        return Inputs(documents, with_features(vectors, self.features, documents.fields))

    def nearness(self, documents: Documents) -> Values | None:
        """Return each document's similarity to the training texts, or None if it is unknown.

        Only an ensemble overrides this, to ask its members.
        """
        return None

    def scores(self, inputs: Inputs) -> Matrix:
        """Return the calibrated scores, (documents, labels)."""
        return self.scale * np.asarray(self.model.scores(inputs), dtype=np.float64) + self.offset

    def pipelines(self) -> list["Pipeline"]:
        """Return every pipeline that reads the text: this one, or an ensemble's members."""
        return [self]

    def plugins(self, registry: Registry) -> tuple[Registration, Registration | None]:
        """Return the registrations of the model and the embedder, which an explainer must fit."""
        model = registry.get("model", self.model_name)
        if self.exported and model.exported:  # the exported form can only give scores
            model = replace(model, provides=())
        embedder = registry.get("embedder", self.embedder_name) if self.embedder_name else None
        return model, as_used_on_pairs(embedder) if self.tokenizer.is_pair else embedder
