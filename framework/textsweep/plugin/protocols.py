"""What embedders and models implement, and the values that pass between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
    """The texts that a model scores.

    Attributes:
        documents: The texts, with their tokens.
        vectors: A dense or CSR matrix with a row for each document, if the model needs
            "document_vectors". Otherwise None.
    """

    documents: Documents
    vectors: Any


@dataclass(frozen=True)
class Labelled(Inputs):
    """Inputs with their true labels, and each example's weight in training."""

    # Each text's label, as a position in `Training.labels`. With multi-label data, the targets
    # are booleans, (documents, labels). For a model that provides "numbers", they may be floats,
    # standardised to mean 0 and standard deviation 1.
    targets: NDArray[Any]
    weights: NDArray[np.float64]
    # Only `Training.train` has `units` and `times`, for a model that cross-validates internally.
    # Rows with the same number in `units` belong to one group, or are copies of one text, so hold
    # them out together. If the data is split by time, `times` ranks the rows from the earliest.
    units: NDArray[np.intp] | None = None
    times: NDArray[np.intp] | None = None

    @property
    def has_numbers(self) -> bool:
        """Whether the targets are numbers. The model then gives one column: its estimate."""
        return self.targets.dtype.kind == "f"

    def take(self, rows: Iterable[int]) -> Labelled:
        """Return the examples at these positions, in this order."""
        positions = np.fromiter(rows, np.intp)

        def pick(column: Any) -> Any:
            return None if column is None else column[positions]

        columns = self.vectors, self.targets, self.weights, self.units, self.times
        return Labelled(self.documents.take(positions), *map(pick, columns))


@dataclass(frozen=True)
class Training:
    """Everything that a model's `fit` learns from.

    Attributes:
        labels: The names of the columns that the model must score, in order.
        train: The training examples, shuffled.
        dev: The validation examples, to be used only to decide when to stop.
        word_vectors: The embedder's word vectors, if the model needs "word_vectors".
        judge: For a model that trains in epochs, a function that computes the validation metrics
            from the model's scores on `dev`.
        metric: The metric of `judge` by which to keep the best epoch. Higher is always better.
        checkpoint: A path where the model may save its progress, as a file or a folder. If the
            path exists, the user has asked to resume from it. None in a fit that cannot be
            resumed, such as a fold's.
        epochs: In a refit, where `train` includes the validation rows, the exact number of epochs
            to train. The number is derived from what earlier fits gave to `Context.epoch_kept`.
        final: Whether this fit makes the model that the run saves.
        names: For a model that provides "names_and_pool", phrases that name or describe the
            classes. Such a model may get an empty `train` and `dev`.
        pool: For a model that provides "names_and_pool", a function that embeds and returns any
            unlabelled texts.
        ordered: Whether `labels` are grades, the lowest first.
        descriptions: What the user has written about each class, for those that have it.
        pool_texts: For a model that provides "untrained", any unlabelled texts. Such a model may
            get an empty `train`, and always gets an empty `dev`.
    """

    labels: Sequence[str]
    train: Labelled
    dev: Labelled
    word_vectors: WordVectors | None = None
    judge: Callable[[NDArray[np.float64]], Mapping[str, float]] = lambda _: {}
    metric: str = "accuracy"
    checkpoint: Path | None = None
    epochs: int | None = None
    final: bool = False
    names: Labelled | None = None
    pool: Callable[[], Inputs] | None = None
    ordered: bool = False
    descriptions: Mapping[str, str] = field(default_factory=dict)
    pool_texts: Sequence[str] = ()


class Part(NamedTuple):
    """One of the embedders in the `parts` of an embedder that needs "embedders"."""

    name: str
    options: Any
    weight: float


class Embedder(Protocol):
    """An embedder plugin's class. If it provides only "word_vectors", it needs only `fit`."""

    @classmethod
    def fit(cls, options: Any, train: Documents, context: Context) -> Self:
        """Learn from the training texts, which come shuffled."""

    def embed(self, documents: Documents) -> Any:
        """Return a row for each document, dense or CSR. A wholly unknown text gets zeros."""

    def save(self, folder: Path) -> None:
        """Write everything that `load` needs into this empty folder, without pickle."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote. Add the parameter `device: str = "cpu"` to be given a device."""


class Model(Protocol):
    """A model plugin's class. The `Has...` protocols add the methods that explainers use."""

    @classmethod
    def fit(cls, options: Any, data: Training, context: Context) -> Self:
        """Learn from `data.train`, with its weights. Use `data.dev` only to decide when to stop."""

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return finite scores, (documents, labels).

        textsweep calibrates the scores on the validation split, and takes their softmax as the
        probabilities. With multi-label data, each probability is the sigmoid of the label's score.
        """

    def save(self, folder: Path) -> None:
        """Write everything that `load` needs into this empty folder, without pickle."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote. Add the parameter `device: str = "cpu"` to be given a device."""
