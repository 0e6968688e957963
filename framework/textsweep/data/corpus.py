"""Labelled examples, and their three splits."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    """Examples, as columns of equal length.

    Without `weights` every example weighs 1. Examples of one group never straddle splits that
    the host draws. `fields` are named texts that give an example its context.
    """

    texts: Sequence[str]
    labels: Sequence[str]
    weights: Sequence[float] | None = None
    groups: Sequence[str] | None = None
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len({len(column) for column in self._columns()}) > 1:
            raise ValueError("The columns of a Split must be of equal length")
        if not all(isinstance(label, str) for label in self.labels):
            raise TypeError("The labels of a Split must be strings")

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Iterable[int]) -> Self:
        """The examples at these positions, in this order."""
        positions = list(rows)

        def pick(column: Sequence[T]) -> list[T]:
            return [column[position] for position in positions]

        return type(self)(
            pick(self.texts),
            pick(self.labels),
            None if self.weights is None else pick(self.weights),
            None if self.groups is None else pick(self.groups),
            {name: pick(column) for name, column in self.fields.items()},
        )

    def sample(self, count: int, seed: int) -> Self:
        """Up to `count` examples, in an order that depends on their content and the seed alone."""
        by_content = sorted(range(len(self)), key=fingerprints(self).__getitem__)
        return self.take(np.random.default_rng(seed).permutation(by_content)[:count].tolist())

    def _columns(self) -> list[Sequence[object]]:
        optional = (self.weights, self.groups, *(self.fields[name] for name in sorted(self.fields)))
        return [self.texts, self.labels, *(column for column in optional if column is not None)]


NO_EXAMPLES = Split((), ())


@dataclass(frozen=True)
class Corpus:
    """A dataset. A `dev` or `test` that is left empty is drawn from `train` by the host.

    A `window` makes it a word-level task: each text is a word, and the fields are those that
    `word_contexts` gives for that window.
    """

    train: Split
    dev: Split = NO_EXAMPLES
    test: Split = NO_EXAMPLES
    window: int | None = None

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "dev": self.dev, "test": self.test}

    def with_splits(self, splits: Mapping[str, Split]) -> Self:
        return type(self)(**self.splits | dict(splits), window=self.window)


def fingerprints(split: Split) -> list[bytes]:
    """A hash of each example's whole content."""
    rows = zip(*split._columns(), strict=True)
    return [hashlib.blake2b(json.dumps(row).encode(), digest_size=16).digest() for row in rows]


def digest(*splits: Split) -> str:
    """Identifies every example and the split it is in, whatever the order of rows."""
    total = hashlib.blake2b(digest_size=16)  # 32 characters: MLflow allows 36
    for split in splits:
        total.update(b"%d:" % len(split) + b"".join(sorted(fingerprints(split))))
    return total.hexdigest()
