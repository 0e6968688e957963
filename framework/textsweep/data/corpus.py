"""Labelled examples, and their three splits."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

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

        taken = type(self)(
            pick(self.texts),
            pick(self.labels),
            None if self.weights is None else pick(self.weights),
            None if self.groups is None else pick(self.groups),
            {name: pick(column) for name, column in self.fields.items()},
        )
        if "_fingerprints" in vars(self):
            vars(taken)["_fingerprints"] = pick(self._fingerprints)
        return taken

    @cached_property
    def _fingerprints(self) -> list[bytes]:
        """A hash of each example's whole content."""
        rows = map(json.dumps, zip(*self._columns(), strict=True))
        return [hashlib.blake2b(row.encode(), digest_size=16).digest() for row in rows]

    def _columns(self) -> list[Sequence[object]]:
        optional = (self.weights, self.groups, *(self.fields[name] for name in sorted(self.fields)))
        return [self.texts, self.labels, *(column for column in optional if column is not None)]


NO_EXAMPLES = Split((), ())


@dataclass(frozen=True)
class Corpus:
    """A dataset. A `dev` or `test` that is left empty is drawn from `train` by the host.

    A `window` makes it a word-level task: each text is a word, and the fields are those that
    `word_contexts` gives for that window. `rationales` are the words, as written between spaces,
    that people marked as speaking for each label; explainers are scored against them.
    """

    train: Split
    dev: Split = NO_EXAMPLES
    test: Split = NO_EXAMPLES
    window: int | None = None
    rationales: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "dev": self.dev, "test": self.test}

    def with_splits(self, splits: Mapping[str, Split]) -> Self:
        return replace(self, **splits)  # type: ignore[arg-type]


def content_order(split: Split) -> NDArray[np.intp]:
    """The rows in an order that depends on their content alone."""
    return np.argsort(np.array(split._fingerprints, "S16"), kind="stable")


def shuffled(split: Split, seed: int) -> Split:
    """In an order that depends on the content and the seed alone."""
    return split.take(np.random.default_rng(seed).permutation(content_order(split)).tolist())


def joined(splits: Sequence[Split]) -> Split:
    """One after another. Where only some have groups, each other row is a group of its own."""
    weights = [w for s in splits for w in s.weights or [1.0] * len(s)]
    groups = [g for at, s in enumerate(splits) for g in s.groups or (f"{at} {t}" for t in s.texts)]
    return Split(
        [text for split in splits for text in split.texts],
        [label for split in splits for label in split.labels],
        weights if any(split.weights for split in splits) else None,
        groups if any(split.groups for split in splits) else None,
        {name: [value for s in splits for value in s.fields[name]] for name in splits[0].fields},
    )


def digest(*splits: Split) -> str:
    """Identifies every example and the split it is in, whatever the order of rows."""
    total = hashlib.blake2b(digest_size=16)  # 32 characters: MLflow allows 36
    for split in splits:
        total.update(b"%d:" % len(split) + b"".join(sorted(split._fingerprints)))
    return total.hexdigest()
