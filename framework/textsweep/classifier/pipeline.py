"""From texts to scores: one model plugin, on one embedder or none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textsweep.data.feature_columns import FeatureColumn, with_features
from textsweep.plugin.protocols import Embedder, Inputs
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.targets.arrays import Matrix, Values
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer

Offset = float | list[float]  # for all labels, or for each


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    tokenizer: Tokenizer
    features: Sequence[FeatureColumn] = ()
    embedder_name: str | None = None  # None unless the model takes document vectors
    embedder: Embedder | None = None
    model_name: str
    model: Any = None  # as a plugin has fitted it
    scale: float = 1.0  # turns the model's scores into calibrated ones
    offset: Offset = 0.0  # is then added to them
    costly: bool = False  # each text goes through a large network
    exported: bool = False

    def inputs(self, documents: Documents) -> Inputs:
        if not self.embedder:
            return Inputs(documents, None)
        vectors = self.embedder.embed(documents)
        return Inputs(documents, with_features(vectors, self.features, documents.fields))

    def nearness(self, documents: Documents) -> Values | None:
        """To the training texts, if a part of it knows that."""
        return None

    def scores(self, inputs: Inputs) -> Matrix:
        return self.scale * np.asarray(self.model.scores(inputs), dtype=np.float64) + self.offset

    def pipelines(self) -> list["Pipeline"]:
        """All that read a text."""
        return [self]

    def plugins(self, registry: Registry) -> tuple[Registration, Registration | None]:
        """The model and the embedder that an explainer must fit."""
        model = registry.get("model", self.model_name)
        if self.exported and model.exported:  # that form gives scores and nothing else
            model = replace(model, provides=())
        return model, registry.get("embedder", self.embedder_name) if self.embedder_name else None
