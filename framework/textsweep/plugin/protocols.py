"""What embedders and models implement, and the values that pass between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.plugin.context import Context
from textsweep.text.documents import Documents


@dataclass(frozen=True)
class WordVectors:
    """A vector for each of these words, for a model that needs "word_vectors"."""

    words: Sequence[str]
    vectors: NDArray[np.float32]  # (words, dimensions)


@dataclass(frozen=True)
class Inputs:
    """What a model scores. `vectors`, dense or CSR, is there if it needs "document_vectors"."""

    documents: Documents
    vectors: Any


@dataclass(frozen=True)
class Labelled(Inputs):
    """Inputs with their right answers, and how much each example counts in training."""

    # Positions in `Training.labels`. With several labels a text, booleans, (documents, labels).
    # For a model that provides "numbers", they may be floats, with mean 0 and deviation 1.
    targets: NDArray[Any]
    weights: NDArray[np.float64]

    @property
    def has_numbers(self) -> bool:
        """Whether the targets are numbers. The model then gives one column: its estimate."""
        return self.targets.dtype.kind == "f"

    def take(self, rows: Iterable[int]) -> Labelled:
        """The examples at these positions, in this order."""
        at = np.fromiter(rows, np.intp)
        vectors = None if self.vectors is None else self.vectors[at]
        return Labelled(self.documents.take(at), vectors, self.targets[at], self.weights[at])


@dataclass(frozen=True)
class Training:
    """What a model learns from: `train`, shuffled, and `dev`, only to know when to stop."""

    labels: Sequence[str]
    train: Labelled
    dev: Labelled
    word_vectors: WordVectors | None = None  # there if the model needs "word_vectors"
    # For a model that makes passes: `judge` turns its scores for dev into metrics, and `metric`
    # names the one to keep the best pass by. Higher is always better.
    judge: Callable[[NDArray[np.float64]], Mapping[str, float]] = lambda _: {}
    metric: str = "accuracy"
    # A path to keep its progress at, as a file or a folder. If it exists, the user has asked to go
    # on from it. None in a fit that cannot be resumed, such as a fold's.
    checkpoint: Path | None = None
    # In a refit, where dev is part of train: make this many passes and keep the last. It comes
    # from what the model gave `Context.epoch_kept` in the fits before.
    epochs: int | None = None
    final: bool = False  # whether this fit's model is the one that the run saves
    # For a model that provides "names_and_pool", whose `train` and `dev` may be empty: phrases that
    # name or describe the classes, and a function that embeds any unlabelled texts.
    names: Labelled | None = None
    pool: Callable[[], Inputs] | None = None
    ordered: bool = False  # whether `labels` are grades, the lowest first


class Part(NamedTuple):
    """One of the embedders in the `parts` of an embedder that needs "embedders"."""

    name: str
    options: Any
    weight: float


class Embedder(Protocol):
    """The target of an embedder plugin. One that provides only "word_vectors" needs only `fit`."""

    @classmethod
    def fit(cls, options: Any, train: Documents, context: Context) -> Self:
        """Learn from the training texts, which come shuffled."""

    def embed(self, documents: Documents) -> Any:
        """A row a document, dense or CSR; zeros where nothing in the document is known."""

    def save(self, folder: Path) -> None:
        """Write everything that `load` needs into this empty folder, without pickle."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote. Add the parameter `device: str = "cpu"` to be given a device."""


class Model(Protocol):
    """The target of a model plugin. The `Has...` protocols add what explainers use."""

    @classmethod
    def fit(cls, options: Any, data: Training, context: Context) -> Self:
        """Learn from `data.train`, with its weights. `data.dev` only says when to stop."""

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Finite scores, (documents, labels).

        The probabilities are their softmax, after the host has scaled them to fit dev. With several
        labels a text, each label's probability is the sigmoid of its own score.
        """

    def save(self, folder: Path) -> None:
        """Write everything that `load` needs into this empty folder, without pickle."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote. Add the parameter `device: str = "cpu"` to be given a device."""
