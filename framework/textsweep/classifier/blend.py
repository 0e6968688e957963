"""An ensemble, whose scores are a weighted sum of its members' log-probabilities."""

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

# A saved ensemble has this in place of a plugin's name. No plugin's name has a capital letter.
BLEND_NAME = "Ensemble"


@dataclass(frozen=True, kw_only=True)
class Blend(Pipeline):
    """An ensemble of trained models, which takes the place of a `Pipeline`.

    Its `tokenizer` is the first member's. A member with another one tokenizes the raw texts again.
    """

    members: Sequence[Predictor]
    folders: Sequence[Path]  # each member's saved model
    weights: Sequence[float]

    @classmethod
    def of(
        cls, members: Sequence[Predictor], folders: Sequence[Path], weights: Sequence[float]
    ) -> Self:
        """Build an ensemble from its members, their saved folders and their weights."""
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
        """Return the weighted sum of the members' outputs, each converted back to scores."""
        target, documents = self.members[0].target, inputs.documents
        total = np.zeros((len(documents), len(target.labels)))
        for member, weight in zip(self.members, self.weights, strict=True):
            tokenizer = member.scorer.tokenizer
            retokenized = Documents(documents.texts, tokenizer, documents.fields)
            outputs = member.probabilities(
                documents if tokenizer == documents.tokenizer else retokenized
            )
            total += weight * target.link.scores_of(outputs)
        return total

    def nearness(self, documents: Documents) -> Values | None:
        """Return the similarities from the first member that can compute them, or else None."""
        by_member = (member.nearness(documents) for member in self.members)
        return next((similarities for similarities in by_member if similarities is not None), None)

    def pipelines(self) -> list[Pipeline]:
        """Return the pipelines of all members."""
        return [pipeline for member in self.members for pipeline in member.scorer.pipelines()]

    def plugins(self, registry: Registry) -> tuple[Registration, None]:
        """Return a stand-in registration, since an ensemble is not a plugin.

        Only the explainers that work on any model fit it.
        """
        options = make_dataclass("Options", [])
        return Registration("ensemble", "An ensemble of a sweep's models", options, object), None
