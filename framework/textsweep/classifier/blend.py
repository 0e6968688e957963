"""The model of an ensemble: a weighted sum of its members' log-probabilities."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.classifier import Classifier, nearness, task_of
from textsweep.classifier.model_files import MANIFEST, part_files
from textsweep.classifier.task import Matrix
from textsweep.plugin.protocols import Inputs
from textsweep.system.linking import copy_files
from textsweep.text.documents import Documents

_WEIGHTS = "weights.json"


@dataclass
class Blend:
    """It is the host's own, and no plugin: its members are whole classifiers."""

    members: Sequence[Classifier]
    folders: Sequence[Path]  # each member's saved model
    weights: Sequence[float]

    def scores(self, inputs: Inputs) -> Matrix:
        task, given = task_of(self.members[0]), inputs.documents
        total = np.zeros((len(given), len(task.labels)))
        for member, weight in zip(self.members, self.weights, strict=True):
            same_words = member.tokenizer == given.tokenizer
            own = given if same_words else Documents(given.texts, member.tokenizer, given.fields)
            total += weight * task.scores_of(member.probabilities(own))
        return total

    def member_with_nearness(self) -> int | None:
        """The position of the first that knows how near a text is to its training texts."""
        abstentions = (member._abstention for member in self.members)
        return next(
            (at for at, a in enumerate(abstentions) if a and a.references is not None), None
        )

    def nearness(self, documents: Documents) -> NDArray[np.float64] | None:
        at = self.member_with_nearness()
        return None if at is None else nearness(self.members[at], documents)

    def save_weights(self, folder: Path) -> None:
        (folder / _WEIGHTS).write_text(json.dumps(list(self.weights)), encoding="utf-8")

    def save(self, folder: Path) -> None:
        self.save_weights(folder)
        for number, source in enumerate(self.folders):
            files = [source / MANIFEST, *part_files(source).values()]
            copy_files(files, source, folder / str(number))

    @classmethod
    def load(cls, folder: Path, load_member: Callable[[Path], Classifier]) -> Self:
        weights = json.loads((folder / _WEIGHTS).read_bytes())
        folders = [folder / str(number) for number in range(len(weights))]
        return cls(list(map(load_member, folders)), folders, weights)
