"""What a run answered on test, in the form that intervals and paired tests need."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Split, content_order, digest
from textsweep.errors import UserError
from textsweep.evaluation.scoring import Evaluation, log_losses, one_hot

ANSWERS = "answers.npz"


@dataclass(frozen=True)
class Answers:
    """Rows are in an order that depends on their content, so two runs' rows line up."""

    truth: NDArray[np.str_]
    predicted: NDArray[np.str_]
    scores: NDArray[np.float64]  # the probability of `positive`
    losses: NDArray[np.float64]
    units: NDArray[np.intp]  # what is resampled as one: a group, or else a row
    positive: str  # empty unless there are two classes

    @classmethod
    def of(cls, test: Evaluation) -> Self:
        split, order = test.split, content_order(_bare(test.split))
        groups = np.array(split.groups, object)[order] if split.groups else np.arange(len(split))
        column = test.labels.index(test.positive) if test.positive else 0
        return cls(
            np.array(split.labels)[order],
            np.array(test.predicted)[order],
            test.probabilities[order, column],
            log_losses(one_hot(split.labels, test.labels), test.probabilities)[order],
            np.unique(groups, return_inverse=True)[1],
            test.positive or "",
        )

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / ANSWERS, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with np.load(folder / ANSWERS) as stored:
                arrays: dict[str, Any] = dict(stored)
            return cls(positive=str(arrays.pop("positive")), **arrays)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{folder / ANSWERS} is absent or damaged. Repeat that run.") from error


def rows_digest(test: Split) -> str:
    """Equal for two runs exactly if their answers can be paired."""
    return digest(_bare(test))


def _bare(split: Split) -> Split:
    if split.weights is None and split.groups is None:
        return split
    return Split(split.texts, split.labels, fields=split.fields)
