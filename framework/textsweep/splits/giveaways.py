"""Detects target leakage: columns that nearly give the label away, such as one filled in later."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Split, label_counts
from textsweep.data.duplicates import normalised_text
from textsweep.data.feature_columns import Numbers, fit_columns
from textsweep.data.spelling import label_key
from textsweep.data.units import numbered, without_copies
from textsweep.targets.kinds import target_of
from textsweep.targets.label_spaces import LabelSpace
from textsweep.text.tokenizer import Tokenizer

Levels = NDArray[np.intp]  # a category code for each row, derived from one column

_GIVEAWAY_THRESHOLD = 0.6  # the share of the label's uncertainty that a column removes
_MIN_ROWS_WITH_WORD = 10  # for the word to count as recurring
_BINS_PER_CLASS = 3
_MIN_ROWS_PER_SIDE = 10  # in multi-label data: rows with a label, and rows without it


def giveaway_warnings(corpus: Corpus) -> Iterator[str]:
    """Yield a warning for each feature or text column that alone nearly predicts the label."""
    train, text_columns, target = corpus.train, corpus.source.joined_columns, target_of(corpus)
    if not (train.features or text_columns):
        return
    # A duplicate of a row would reveal its label through any column.
    train = train.take(without_copies(train))
    targets = dict(_prediction_targets(target.space, train))
    train = replace(train, labels=target.space.as_classes(train.labels))
    columns = [("feature", "feature_columns", *entry) for entry in _feature_levels(train)]
    columns += [("text", "text_column", *entry) for entry in _text_levels(train, text_columns)]
    for kind, option, name, encodings in columns:
        shares = [
            (_uncertainty_removed(levels, answers), target_name)
            for target_name, answers in targets.items()
            for levels in encodings
        ]
        share, target_name = max(shares, default=(0, ""))
        if share < _GIVEAWAY_THRESHOLD:
            continue
        if kind == "text" and corpus.source.is_pair:
            yield (
                f"The column '{name}' nearly gives {target_name} away without the other text of "
                f"the pair. On its own, the column lowers the leave-one-out log loss by "
                f"{share:.0%}, so a model can score well without comparing the two texts."
            )
        else:
            yield (
                f"Possible target leakage: the {kind} column '{name}' nearly gives {target_name} "
                f"away. On its own, the column lowers the leave-one-out log loss by {share:.0%}. "
                "If the column is not known when a new text arrives, the scores are too high: "
                f"take it out of dataset.{option}."
            )


def _feature_levels(train: Split) -> Iterator[tuple[str, list[Levels]]]:
    """Yield each feature column's name, with several encodings of it as categories.

    A number may be a code for each class, or each class may cover a range of numbers. A few coarse
    bins would hide both, so exact values and finer quantile bins are tried too.
    """
    for column in fit_columns(train, lambda _: None):
        cells = train.features[column.name]
        encodings = [column.levels(cells) + 1, numbered(list(map(label_key, cells)))]
        if isinstance(column, Numbers):
            numbers = column.numbers(cells)
            ranks = np.searchsorted(np.sort(numbers), numbers)
            encodings.append(ranks * _BINS_PER_CLASS * len(label_counts(train)) // len(train))
        yield column.name, encodings


def _text_levels(train: Split, names: Sequence[str]) -> Iterator[tuple[str, list[Levels]]]:
    """Yield each text column's name, with three encodings of it as categories.

    The encodings are the whole cell, its recurring words, and the labels that it mentions.
    """
    tokenizer = Tokenizer(punctuation="", columns=tuple(names))
    rows = [[*tokenizer.parts(text), *[""] * len(names)] for text in train.texts] if names else []
    words = Tokenizer(punctuation="").words
    labels = [" ".join(words(name.replace("_", " "))) for name in label_counts(train)]
    for index, name in enumerate(names):
        cells = [words(row[index].replace("_", " ")) for row in rows]
        counts = Counter(word for cell in cells for word in set(cell))
        recurring = [tuple(w for w in cell if counts[w] >= _MIN_ROWS_WITH_WORD) for cell in cells]
        padded_cells = (f" {' '.join(cell)} " for cell in cells)
        mentioned_labels = [
            tuple(label for label in labels if f" {label} " in cell) for cell in padded_cells
        ]
        whole_cells = [normalised_text(row[index]) for row in rows]
        yield name, [numbered(whole_cells), numbered(recurring), numbered(mentioned_labels)]


def _uncertainty_removed(levels: Levels, targets: Sequence[object]) -> float:
    """Return the relative fall in log loss from predicting each row by the others of its level.

    This is a leave-one-out estimate, compared with predicting the overall class shares.
    """
    answers = np.unique(np.array(targets), return_inverse=True)[1]
    priors = (np.bincount(answers) / len(answers))[answers]
    pairs = np.unique(levels * (answers.max() + 1) + answers, return_inverse=True)[1]
    # Smoothing: one pseudo-row with the overall class shares replaces the row that is left out.
    probabilities = (np.bincount(pairs)[pairs] - 1 + priors) / np.bincount(levels)[levels]
    return float(1 - np.log(probabilities).sum() / min(np.log(priors).sum(), -1e-9))


def _prediction_targets(space: LabelSpace, train: Split) -> Iterator[tuple[str, Sequence[object]]]:
    """Yield each thing that a column could give away, with every row's answer to it."""
    if not space.is_multilabel:
        yield "the label" if space.has_classes else "the number", space.as_classes(train.labels)
        return
    for name, count in label_counts(train).items():
        if _MIN_ROWS_PER_SIDE <= count <= len(train) - _MIN_ROWS_PER_SIDE:
            yield f"the label '{name}'", [name in names for names in train.labels]
