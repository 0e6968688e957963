"""Labelled examples, and their three splits."""

import copy
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from textsweep.data.source import Source

T = TypeVar("T")
S = TypeVar("S", bound="Split")
Label = str | tuple[str, ...]  # a text's one label; or all of its labels, in order, perhaps none
Time = datetime | float
Votes = tuple[str, ...]  # each annotator's class for a row, or "" where one gave none
Origin = tuple[str, int]  # a file, and a line in it, counted from 1


class RowOrigin(Origin):
    """The origin of a table's row, with its position, since a row may span several lines."""

    row: int  # its position among the rows of its file, from 0


class Place(NamedTuple):
    """Where an example came from: its file, line, row position and id, as far as they are known."""

    file: str
    line: int | None
    row: int | None
    id: str | None


@dataclass(frozen=True)
class Split:
    """Labelled examples, as columns of equal length.

    Args:
        texts: The text of each example.
        labels: Each example's label, as a string. In multi-label data, every example has a list
            of labels instead, which may be empty. Lists are stored as sorted tuples.
        weights: Each example's sample weight in training. By default, every weight is 1.
        groups: Each example's group. textsweep keeps a group together when it draws splits.
        fields: Columns of context text, by name, such as the words around a labelled word.
        features: Numeric and categorical columns, by name, for models that can use them. The
            values are strings, as written in the file.
        ids: The user's id for each example, which output tables include.
        times: When each text was written, as a datetime or a number. If times are given, the
            splits are drawn by time.
        slices: Columns to break the scores down by. Models do not see these columns.
        selected: Whether each example was chosen for its content, as `suggest` chooses hard
            texts, and not at random. Such examples are trained on, and are not scored.
        annotators: For each example, the name of the model that labelled it, or "" if a person
            did. A score on a model's labels is reported as agreement with that model.
        votes: For each example whose label is combined from `dataset.vote_columns`, each
            annotator's class. Any other example has an empty tuple. Models do not see the votes.

    Raises:
        ValueError: If the columns differ in length.
        TypeError: If the labels are neither all strings nor all lists of strings.

    Example:
        >>> Split(["Lovely", "Stale"], ["good", "bad"]).with_origins([("a.csv", 2), ("a.csv", 3)])
    """

    texts: Sequence[str]
    labels: Sequence[Any]  # of `Label`
    weights: Sequence[float] | None = None
    groups: Sequence[str] | None = None
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _: KW_ONLY
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ids: Sequence[str] | None = None
    times: Sequence[Any] | None = None  # of `Time`
    slices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    selected: Sequence[bool] | None = None
    annotators: Sequence[str] | None = None
    votes: Sequence[Votes] | None = None

    def __post_init__(self) -> None:
        unhashed = (self.ids, self.annotators, self.votes, *self.slices.values())
        columns = (*self._columns(), *self._side_columns(), *unhashed)
        if len({len(column) for column in columns if column is not None}) > 1:
            raise ValueError("The columns of a Split must be of equal length")
        if not all(isinstance(label, str) for label in self.labels):
            vars(self)["labels"] = list(map(_as_label_set, self.labels))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def origins(self) -> Sequence[Origin | None]:
        """Each example's file and line, or None where those are not known."""
        return vars(self).get("_origins") or [None] * len(self)

    def with_origins(self, origins: Iterable[Origin | None]) -> Self:
        """Return a copy that records each example's file and line, which output tables include.

        `take` keeps the origins. `dataclasses.replace` drops them, because it may reorder rows.

        Raises:
            ValueError: If there is not one origin for each example.
        """
        located = with_hidden_column(self, "_origins", list(origins))
        if len(vars(located)["_origins"]) != len(self):
            raise ValueError("A Split needs one origin for each example")
        return located

    def take(self, rows: Iterable[int]) -> Self:
        """Return the examples at these positions, in this order."""
        positions = list(rows)

        def pick(column: Sequence[T]) -> list[T]:
            return [column[position] for position in positions]

        taken = type(self)(
            pick(self.texts),
            pick(self.labels),
            None if self.weights is None else pick(self.weights),
            None if self.groups is None else pick(self.groups),
            {name: pick(column) for name, column in self.fields.items()},
            features={name: pick(column) for name, column in self.features.items()},
            ids=None if self.ids is None else pick(self.ids),
            times=None if self.times is None else pick(self.times),
            slices={name: pick(column) for name, column in self.slices.items()},
            selected=None if self.selected is None else pick(self.selected),
            annotators=None if self.annotators is None else pick(self.annotators),
            votes=None if self.votes is None else pick(self.votes),
        )
        for name in vars(self).keys() & {"_fingerprints", "_origins", "_families"}:
            vars(taken)[name] = pick(vars(self)[name])
        return taken

    @cached_property
    def _places_in_content_order(self) -> bytes:
        """Each example's line, row, id, slices, annotator and votes, which every job hashes."""
        order, row_places = content_order(self), places(self)
        columns = [[place[1:] for place in row_places], *self.slices.values()]
        columns += [column for column in (self.annotators, self.votes) if column]
        return b"".join(json.dumps([column[row] for row in order]).encode() for column in columns)

    @cached_property
    def _fingerprints(self) -> list[bytes]:
        """A hash of each example's whole content.

        Features and times come last, so that they only break ties in the order of rows.
        """
        hashes = _hashes(self._columns())
        if side := self._side_columns():
            return [first + second for first, second in zip(hashes, _hashes(side), strict=True)]
        return hashes

    def _side_columns(self) -> list[Sequence[object]]:
        columns: list[Sequence[object]] = [self.features[name] for name in sorted(self.features)]
        if self.times is not None:
            columns.append(list(map(str, self.times)))
        if self.selected is not None:
            columns.append(self.selected)
        return columns

    def _columns(self) -> list[Sequence[object]]:
        optional = (self.weights, self.groups, *(self.fields[name] for name in sorted(self.fields)))
        return [self.texts, self.labels, *(column for column in optional if column is not None)]


def with_hidden_column(split: S, name: str, column: Sequence[object]) -> S:
    """Return a copy of the split with a hidden column in the attribute `name`.

    `Split.take` keeps the hidden columns `_origins`, `_families` and `_fingerprints`.
    """
    copied = copy.copy(split)
    vars(copied).pop("_places_in_content_order", None)  # it depends on the hidden columns
    vars(copied)[name] = column
    return copied


def _as_label_set(names: object) -> tuple[str, ...]:
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError("The labels of a Split must be strings, or else all lists of strings")
    return tuple(sorted(set(names)))


def _hashes(columns: Sequence[Sequence[object]]) -> list[bytes]:
    rows = map(json.dumps, zip(*columns, strict=True))
    return [hashlib.blake2b(row.encode(), digest_size=16).digest() for row in rows]


NO_EXAMPLES = Split((), ())
SPLIT_WORDS = {"train": "training", "dev": "validation", "test": "test"}  # for messages


@dataclass(frozen=True)
class Corpus:
    """What a dataset plugin returns.

    Args:
        train: The examples to learn from.
        dev: The validation examples. If this split is empty, textsweep draws it from `train`.
        test: The examples to score on. If this split is empty, textsweep draws it from `train`.
        window: Makes the task word-level. Each text is then a word, and the fields are those
            that `word_contexts` gives for this window.
        rationales: For each label, the words that annotators marked as evidence for that label,
            spelt as they appear between spaces. Explainers are scored against these words.
        source: How `read_corpus` read its file, so that a model reads new files in the same way.
        classes: Each class that the user named, with its description or "". A named class needs
            no examples, so `train` may be empty.
        pool: Unlabelled texts. Under a time budget, the texts at the end may be left out.
        target: "ordered" or "number" if the labels are grades or numbers, and not classes.
        order: The grades from lowest to highest. Numeric grades need no order.
        all_targets: If this is one of several targets, the rows of them all, labelled with their
            strata. The split that the targets share is drawn from these rows.

    Example:
        >>> Corpus(read_examples("train.csv", context), test=read_examples("test.csv", context))
    """

    train: Split
    dev: Split = NO_EXAMPLES
    test: Split = NO_EXAMPLES
    window: int | None = None
    rationales: Mapping[str, frozenset[str]] = field(default_factory=dict)
    source: Source = field(default_factory=Source)
    classes: Mapping[str, str] = field(default_factory=dict)
    pool: Sequence[str] = ()
    target: str | None = None
    order: Sequence[str] = ()
    all_targets: "Corpus | None" = None

    @property
    def splits(self) -> dict[str, Split]:
        """The splits by name: "train", "dev" and "test"."""
        return {"train": self.train, "dev": self.dev, "test": self.test}

    def with_splits(self, splits: Mapping[str, Split]) -> Self:
        """Return a copy in which the named splits are replaced by these."""
        return replace(self, **splits)  # type: ignore[arg-type]


def unlabelled(texts: Sequence[str]) -> Split:
    """Return a split of these texts, in which every label is the empty string."""
    return Split(texts, [""] * len(texts))


def names_in(label: str | Sequence[str]) -> Sequence[str]:
    """Return an example's labels as a sequence, whether it has one label or a list of them."""
    return (label,) if isinstance(label, str) else label


def label_counts(*splits: Split) -> Counter[str]:
    """Return how many examples have each label."""
    return Counter(name for split in splits for label in split.labels for name in names_in(label))


def content_order(split: Split) -> NDArray[np.intp]:
    """Return the row positions in an order that depends only on the rows' content."""
    return np.argsort(np.array(split._fingerprints, "S32"), kind="stable")


def pairing_order(split: Split) -> list[int]:
    """Return a row order in which two runs on the same rows line up.

    Rows are sorted by their text, fields and label first, so it does not matter if only one run has
    weights, groups, features or times.
    """
    keys = (np.array(s._fingerprints, "S32") for s in (split, without_extras(split)))
    order: list[int] = np.lexsort(tuple(keys)).tolist()
    return order


def shuffled(split: Split, seed: int) -> Split:
    """Return the split in a random order that depends only on its content and the seed."""
    return split.take(shuffled_order(split, seed))


def shuffled_order(split: Split, seed: int) -> list[int]:
    """Return the row positions in the order that `shuffled` uses."""
    return list(np.random.default_rng(seed).permutation(content_order(split)).tolist())


def joined(splits: Sequence[Split]) -> Split:
    """Concatenate the splits.

    If only some splits have groups, each distinct text of the other splits gets its own group.
    """
    weights = [w for s in splits for w in s.weights or [1.0] * len(s)]
    groups = [
        g for index, s in enumerate(splits) for g in s.groups or (f"{index} {t}" for t in s.texts)
    ]
    first, ids = splits[0], [name for s in splits for name in s.ids or [""] * len(s)]
    selected = [flag for split in splits for flag in split.selected or [False] * len(split)]
    annotators = [name for split in splits for name in split.annotators or [""] * len(split)]
    votes = [row for split in splits for row in split.votes or [()] * len(split)]
    combined = Split(
        [text for split in splits for text in split.texts],
        [label for split in splits for label in split.labels],
        weights if any(split.weights for split in splits) else None,
        groups if any(split.groups for split in splits) else None,
        {name: [value for s in splits for value in s.fields[name]] for name in first.fields},
        features={name: [v for s in splits for v in s.features[name]] for name in first.features},
        ids=ids if any(split.ids for split in splits) else None,
        times=None if first.times is None else [time for s in splits for time in s.times or ()],
        slices={
            n: [v for s in splits for v in s.slices.get(n, [""] * len(s))] for n in first.slices
        },
        selected=selected if any(selected) else None,
        annotators=annotators if any(annotators) else None,
        votes=votes if any(votes) else None,
    ).with_origins(origin for split in splits for origin in split.origins)
    family_keys = [key for split in splits for key in vars(split).get("_families", ())]
    return (
        with_hidden_column(combined, "_families", family_keys)
        if len(family_keys) == len(combined)
        else combined
    )


def digest(*splits: Split) -> str:
    """Return a hash of every example and the split that it is in, whatever the order of rows."""
    total = hashlib.blake2b(digest_size=16)  # 32 characters: MLflow allows 36
    for split in splits:
        total.update(b"%d:" % len(split) + b"".join(sorted(split._fingerprints)))
    return total.hexdigest()


def rows_digest(split: Split) -> str:
    """Return a hash that is equal exactly for splits with the same texts, fields and labels."""
    return digest(without_extras(split))


def without_extras(split: Split) -> Split:
    """Return the split without weights, groups, features, times and `selected` flags.

    Those columns play no part in deciding whether two rows are the same.
    """
    if split.weights is None and split.groups is None and not split._side_columns():
        return split
    return Split(split.texts, split.labels, fields=split.fields)


def lines_digest(*splits: Split) -> str:
    """Return a hash that changes when an example gets another line, row, id or slice."""
    total = hashlib.blake2b(digest_size=16)
    for split in splits:
        total.update(split._places_in_content_order)
    return total.hexdigest()


def places(split: Split) -> list[Place]:
    """Return where each example came from, for the tables that name a row."""
    row_places = []
    for position, origin in enumerate(split.origins):
        (file, line), row_id = origin or ("", None), split.ids[position] if split.ids else None
        row_places.append(Place(file, line, getattr(origin, "row", None), row_id))
    return row_places


def where(split: Split, row: int) -> str:
    """Return an example's file and line, or else its row number, for a message."""
    origin = split.origins[row]
    return f"{origin[0]}, line {origin[1]}" if origin else f"Row {row + 1}"
