"""Finds the columns that nearly give the label away, as one filled in afterwards does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Split, label_counts
from textsweep.data.duplicates import plain
from textsweep.data.feature_columns import Numbers, fit_columns
from textsweep.data.spelling import identity
from textsweep.data.units import numbered, without_copies
from textsweep.targets.kinds import target_of
from textsweep.targets.label_spaces import LabelSpace
from textsweep.text.tokenizer import Tokenizer

Levels = NDArray[np.intp]  # for each row, a number that is equal where a column says the same

_NEARLY = 0.6  # the share of the uncertainty about the label that a column removes
_FEWEST_ROWS = 10  # with a word, for it to recur
_BANDS_A_CLASS = 3
_FEWEST_TO_GIVE_AWAY = 10  # rows with one of several labels, and rows without it


def giveaway_warnings(corpus: Corpus) -> Iterator[str]:
    train, text_columns, target = corpus.train, corpus.source.joined_columns, target_of(corpus)
    if not (train.features or text_columns):
        return
    train = train.take(without_copies(train))  # a row's copy would tell its label in any column
    questions = dict(_questions(target.space, train))
    train = replace(train, labels=target.space.as_classes(train.labels))
    columns = [("feature", "feature_columns", *found) for found in _feature_levels(train)]
    columns += [("text", "text_column", *found) for found in _text_levels(train, text_columns)]
    for kind, key, name, views in columns:
        shares = [
            (_share_told(levels, answers), what)
            for what, answers in questions.items()
            for levels in views
        ]
        share, what = max(shares, default=(0, ""))
        if share >= _NEARLY:
            yield (
                f"The {kind} column '{name}' nearly gives {what} away: alone, it removes "
                f"{share:.0%} of the uncertainty about it. If it is not known when a new text "
                f"arrives, the scores are too high: take it out of dataset.{key}."
            )


def _feature_levels(train: Split) -> Iterator[tuple[str, list[Levels]]]:
    """Numbers may be a code for each class, or a range, which a few bands would hide."""
    for column in fit_columns(train, lambda _: None):
        cells = train.features[column.name]
        views = [column.levels(cells) + 1, numbered(list(map(identity, cells)))]
        if isinstance(column, Numbers):
            numbers = column.numbers(cells)
            ranks = np.searchsorted(np.sort(numbers), numbers)
            views.append(ranks * _BANDS_A_CLASS * len(label_counts(train)) // len(train))
        yield column.name, views


def _text_levels(train: Split, names: Sequence[str]) -> Iterator[tuple[str, list[Levels]]]:
    """By the whole cell, by its words that recur, and by the labels that it spells out."""
    tokenizer = Tokenizer(punctuation="", columns=tuple(names))
    rows = [[*tokenizer.parts(text), *[""] * len(names)] for text in train.texts] if names else []
    words = Tokenizer(punctuation="").words
    labels = [" ".join(words(name.replace("_", " "))) for name in label_counts(train)]
    for at, name in enumerate(names):
        cells = [words(row[at].replace("_", " ")) for row in rows]
        counts = Counter(word for cell in cells for word in set(cell))
        recurring = [tuple(w for w in cell if counts[w] >= _FEWEST_ROWS) for cell in cells]
        spaced = (f" {' '.join(cell)} " for cell in cells)
        spelt = [tuple(label for label in labels if f" {label} " in cell) for cell in spaced]
        whole = [plain(row[at]) for row in rows]
        yield name, [numbered(whole), numbered(recurring), numbered(spelt)]


def _share_told(levels: Levels, given: Sequence[object]) -> float:
    """The fall in log loss when each row's answer is guessed from the other rows of its level."""
    answers = np.unique(np.array(given), return_inverse=True)[1]
    priors = (np.bincount(answers) / len(answers))[answers]
    pairs = np.unique(levels * (answers.max() + 1) + answers, return_inverse=True)[1]
    # One imagined row with the overall shares takes the place of the row that is left out.
    chances = (np.bincount(pairs)[pairs] - 1 + priors) / np.bincount(levels)[levels]
    return float(1 - np.log(chances).sum() / min(np.log(priors).sum(), -1e-9))


def _questions(space: LabelSpace, train: Split) -> Iterator[tuple[str, Sequence[object]]]:
    """Yield each thing that a column could give away, with every row's answer to it."""
    if not space.is_multilabel:
        yield "the label" if space.has_classes else "the number", space.as_classes(train.labels)
        return
    for name, count in label_counts(train).items():
        if _FEWEST_TO_GIVE_AWAY <= count <= len(train) - _FEWEST_TO_GIVE_AWAY:
            yield f"the label '{name}'", [name in names for names in train.labels]
