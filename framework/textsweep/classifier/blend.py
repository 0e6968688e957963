"""An ensemble: in place of a model, a weighted sum of its members' log-probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Self

import numpy as np

from textsweep.classifier.pipeline import Pipeline
from textsweep.classifier.predictor import Predictor
from textsweep.plugin.protocols import Inputs
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.targets.arrays import Matrix, Values
from textsweep.text.documents import Documents

BLEND_NAME = "Ensemble"  # in a saved model, in place of a plugin's, which has no capital


@dataclass(frozen=True, kw_only=True)
class Blend(Pipeline):
    members: Sequence[Predictor]
    folders: Sequence[Path]  # each member's saved model
    weights: Sequence[float]

    @classmethod
    def of(
        cls, members: Sequence[Predictor], folders: Sequence[Path], weights: Sequence[float]
    ) -> Self:
        scorers = [member.scorer for member in members]
        return cls(
            model_name=BLEND_NAME,
            tokenizer=scorers[0].tokenizer,
            features=max((scorer.features for scorer in scorers), key=len),
            costly=any(scorer.costly for scorer in scorers),
            exported=scorers[0].exported,
            members=members,
            folders=folders,
            weights=weights,
        )

    def scores(self, inputs: Inputs) -> Matrix:
        target, given = self.members[0].target, inputs.documents
        total = np.zeros((len(given), len(target.labels)))
        for member, weight in zip(self.members, self.weights, strict=True):
            tokenizer = member.scorer.tokenizer
            own = Documents(given.texts, tokenizer, given.fields)
            chances = member.probabilities(given if tokenizer == given.tokenizer else own)
            total += weight * target.link.scores_of(chances)
        return total

    def nearness(self, documents: Documents) -> Values | None:
        """That of the first member that knows it."""
        found = (member.nearness(documents) for member in self.members)
        return next((own for own in found if own is not None), None)

    def pipelines(self) -> list[Pipeline]:
        return [own for member in self.members for own in member.scorer.pipelines()]

    def plugins(self, registry: Registry) -> tuple[Registration, None]:
        """It is no plugin, and fits the explainers that work on any model."""
        options = make_dataclass("Options", [])
        return Registration("ensemble", "A blend of a sweep's models", options, object), None
