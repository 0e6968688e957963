"""Combines annotators' votes with a Bayesian Dawid-Skene model.

Each annotator has a confusion matrix. Its prior is a one-coin model, in which the annotator has one
accuracy for all classes. The votes decide how strong that prior is, so many classes with few rows
get the one-coin model, and plenty of rows get the full matrices. The model is fitted by collapsed
variational Bayes (CVB0), which is EM with each row's own contribution left out of the counts.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Votes
from textsweep.data.source import VoteModel

Key = TypeVar("Key", bound=Hashable)
Numbers = NDArray[np.float64]
Positions = NDArray[np.intp]

_PRIOR_ROWS = (1, 3, 10, 30)  # the strengths to try for the one-coin prior, the weakest first
_ONE_COIN = 1e6  # a strength that no data outweighs
_SHARE_OF_BEST_GAIN = 0.85
_PRIOR_ACCURACY, _PRIOR_VOTES = 0.75, 4  # of an annotator with few votes
_MAX_ITERATIONS, _TOLERANCE = 30, 1e-3
_FEW_CLASSES = 8  # with more, the classes that got no vote on a row are considered as one
_SMALLEST_STORED_COUNT = 0.01


def fit_vote_model(votes: Sequence[Votes], sources: Sequence[int]) -> VoteModel:
    """Estimate each annotator's confusions from how the annotators agree.

    Args:
        votes: Each row's votes, with "" where an annotator gave none.
        sources: A number for each annotator. Annotators with the same number make the same
            mistakes, so together they have one vote.
    """
    classes = sorted({vote for row in votes for vote in row} - {""})
    # A row with one vote says nothing about its annotator.
    repeats = Counter(row for row in votes if len(row) - row.count("") > 1)
    hypotheses = _Hypotheses(sorted(repeats), classes, sources)
    row_counts = np.array([repeats[pattern] for pattern in hypotheses.patterns], float)
    if not repeats:
        return hypotheses.as_model(hypotheses.counted(np.zeros(0), row_counts, _ONE_COIN))
    one_coin, baseline = _fit(hypotheses, row_counts, _ONE_COIN)
    fits = [_fit(hypotheses, row_counts, prior_rows) for prior_rows in _PRIOR_ROWS]
    gains = [_clear_gain(evidence - baseline, row_counts) for _, evidence in fits]
    # A weak prior corrects more of an annotator's habitual confusions, so it need only come close.
    close_fits = (
        counts
        for (counts, _), gain in zip(fits, gains, strict=True)
        if gain > _SHARE_OF_BEST_GAIN * max(gains)
    )
    return hypotheses.as_model(next(close_fits, one_coin))


def combine_votes(votes: Sequence[Votes], model: VoteModel) -> tuple[list[str], list[float]]:
    """Return each row's likeliest class among those that got a vote, and its probability.

    Every row needs at least one vote. A row's result does not depend on the other rows. Of equally
    likely classes, the first in alphabetical order wins.
    """
    hypotheses = _Hypotheses(sorted(set(votes)), list(model["class_counts"]), model["sources"])
    posterior, _ = hypotheses.posterior(hypotheses.looked_up(model), np.zeros(len(hypotheses)))
    winners: dict[Votes, tuple[str, float]] = {}
    # Rounding keeps the order of the annotators, and so of the sums, from breaking a tie.
    for (pattern, name), probability in zip(hypotheses.keys, posterior.round(9), strict=True):
        if name in pattern and probability > winners.get(pattern, ("", -1))[1]:
            winners[pattern] = name, float(probability)
    return [winners[row][0] for row in votes], [winners[row][1] for row in votes]


def commonest_vote(votes: Votes) -> str:
    """Return the class with the most votes, or the first of several in alphabetical order."""
    return max(sorted(set(votes) - {""}), key=votes.count)


class _Counts(NamedTuple):
    """The expected counts that the model consists of, in the numbering of a `_Hypotheses`."""

    accuracies: Numbers  # of each annotator
    classes: Numbers  # the rows of each class
    class_prior: float  # the rows that are added to each class
    cells: Numbers  # the rows in each cell of the confusion matrices
    totals: Numbers  # the rows in each line of those matrices
    prior_rows: float


class _Hypotheses:
    """The possible true classes of each distinct pattern of votes, as flat arrays.

    A *hypothesis* is a pattern with one true class. A *term* is one vote under one hypothesis. The
    arrays grow with the votes, and not with the square of the number of classes.
    """

    def __init__(
        self, patterns: Sequence[Votes], classes: Sequence[str], sources: Sequence[int]
    ) -> None:
        self.patterns, self._classes, self._sources = patterns, classes, sources
        always = set(classes) if len(classes) <= _FEW_CLASSES else set()
        self.keys = [(row, name) for row in patterns for name in sorted({*row, *always} - {""})]
        self._pattern = _numbered(patterns, (row for row, _ in self.keys))[1]
        self._names, self._class = _numbered(classes, (name for _, name in self.keys))
        voters = {row: _weighted_voters(row, sources) for row in patterns}
        terms = [
            (hypothesis, weight, (annotator, name, row[annotator]))
            for hypothesis, (row, name) in enumerate(self.keys)
            for annotator, weight in voters[row]
        ]
        self._hypothesis = np.array([term[0] for term in terms], np.intp)
        self._weight = np.array([term[1] for term in terms], float)
        self._cells, self._cell = _numbered((), (term[2] for term in terms))
        self._lines, line_of_cell = _numbered((), (cell[:2] for cell in self._cells))
        self._line = line_of_cell[self._cell]
        self._annotator = np.array([cell[0] for cell in self._cells], np.intp)[self._cell]
        self._is_right = np.array([true == vote for _, true, vote in self._cells], bool)[self._cell]

    def __len__(self) -> int:
        return len(self.keys)

    def vote_shares(self) -> Numbers:
        """Return each hypothesis's share of its pattern's votes, from which fitting starts."""
        votes = _sums(self._hypothesis, self._weight * self._is_right, len(self))
        return votes / _sums(self._pattern, votes, len(self.patterns))[self._pattern]

    def counted(self, posterior: Numbers, row_counts: Numbers, prior_rows: float) -> _Counts:
        """Return the expected counts, given each hypothesis's probability (the M step)."""
        hypothesis_rows = row_counts[self._pattern]
        expected = (posterior * hypothesis_rows)[self._hypothesis]
        right, cast = (
            _sums(self._annotator, rows * self._is_right, len(self._sources))
            for rows in (expected, hypothesis_rows[self._hypothesis])
        )
        classes = _sums(self._class, posterior * hypothesis_rows, len(self._names))
        return _Counts(
            (right + _PRIOR_ACCURACY * _PRIOR_VOTES) / (cast + _PRIOR_VOTES),
            classes,
            _dirichlet_prior(classes),
            _sums(self._cell, expected, len(self._cells)),
            _sums(self._line, expected, len(self._lines)),
            prior_rows,
        )

    def posterior(self, counts: _Counts, left_out: Numbers) -> tuple[Numbers, Numbers]:
        """Return each hypothesis's probability, and each pattern's log likelihood (the E step).

        `left_out` is what one row has contributed to the counts under each hypothesis.
        """
        class_count, pattern_count = max(len(self._classes), 2), len(self.patterns)
        accuracy, contribution = counts.accuracies[self._annotator], left_out[self._hypothesis]
        wrong_vote = (1 - accuracy) / (class_count - 1)
        one_coin = np.where(self._is_right, accuracy, wrong_vote)
        likelihoods = (counts.cells[self._cell] - contribution + counts.prior_rows * one_coin) / (
            counts.totals[self._line] - contribution + counts.prior_rows
        )
        all_rows = counts.classes.sum() + class_count * counts.class_prior
        priors = (counts.classes[self._class] - left_out + counts.class_prior) / (
            all_rows - _sums(self._pattern, left_out, pattern_count)[self._pattern]
        )
        log_joint = np.log(priors) + _sums(
            self._hypothesis, self._weight * np.log(likelihoods), len(self)
        )
        # Under the remaining classes, every vote is a mistake for which the matrices have no count.
        # Each vote enters the sum once, through the one term in which it is right.
        unseen_vote = wrong_vote / (1 + counts.classes.sum() / class_count / counts.prior_rows)
        remaining = (1 - _sums(self._pattern, priors, pattern_count)).clip(1e-300)
        evidence = np.log(remaining) + _sums(
            self._pattern[self._hypothesis],
            self._is_right * self._weight * np.log(unseen_vote),
            pattern_count,
        )
        np.logaddexp.at(evidence, self._pattern, log_joint)
        return np.exp(log_joint - evidence[self._pattern]), evidence

    def as_model(self, counts: _Counts) -> VoteModel:
        """Return the counts by name, as plain values that a saved model can hold."""
        return VoteModel(
            sources=list(self._sources),
            accuracies=counts.accuracies.round(6).tolist(),
            class_counts=dict(zip(self._names, counts.classes.round(4).tolist(), strict=True)),
            class_prior=round(counts.class_prior, 4),
            confusions=[
                [*cell, count]
                for cell, count in zip(self._cells, counts.cells.round(4).tolist(), strict=True)
                if count >= _SMALLEST_STORED_COUNT and counts.prior_rows < _ONE_COIN
            ],
            prior_rows=counts.prior_rows,
        )

    def looked_up(self, model: VoteModel) -> _Counts:
        """Return a stored model's counts. What it has not seen has a count of 0."""
        cells, totals = Counter[tuple[int, str, str]](), Counter[tuple[int, str]]()
        for annotator, true, vote, count in model["confusions"]:
            cells[annotator, true, vote] += count
            totals[annotator, true] += count
        return _Counts(
            np.array(model["accuracies"]),
            _values(model["class_counts"], self._names),
            model["class_prior"],
            _values(cells, self._cells),
            _values(totals, self._lines),
            model["prior_rows"],
        )


def _fit(
    hypotheses: _Hypotheses, row_counts: Numbers, prior_rows: float
) -> tuple[_Counts, Numbers]:
    """Return the fitted counts, and each pattern's leave-one-out log likelihood."""
    posterior = hypotheses.vote_shares()
    for _ in range(_MAX_ITERATIONS):
        counts, previous = hypotheses.counted(posterior, row_counts, prior_rows), posterior
        posterior, evidence = hypotheses.posterior(counts, left_out=previous)
        if np.abs(posterior - previous).max() < _TOLERANCE:
            break
    return counts, evidence


def _clear_gain(gains: Numbers, row_counts: Numbers) -> float:
    """Return the mean gain of the rows, or 0 if it is within two standard errors of none."""
    mean = np.average(gains, weights=row_counts)
    variance = np.average((gains - mean) ** 2, weights=row_counts)
    return float(mean) if mean > 2 * np.sqrt(variance / row_counts.sum()) else 0


def _weighted_voters(votes: Votes, sources: Sequence[int]) -> list[tuple[int, float]]:
    """Return each annotator who voted, with that annotator's share of its source's one vote."""
    voters = [annotator for annotator, vote in enumerate(votes) if vote]
    voting_sources = [sources[annotator] for annotator in voters]
    return [(annotator, 1 / voting_sources.count(sources[annotator])) for annotator in voters]


def _dirichlet_prior(class_counts: Numbers) -> float:
    """Return the rows to add to each class: many if the classes are about equally common.

    This is the method-of-moments estimate for a symmetric Dirichlet-multinomial distribution.
    """
    if len(class_counts) < 2 or (mean := class_counts.mean()) < 1:
        return 1
    dispersion = class_counts.var(ddof=1) / mean
    total = (class_counts.sum() - dispersion) / max(dispersion - 1, 1e-6)
    return float(np.clip(total / len(class_counts), 0.5, mean))


def _numbered(first: Iterable[Key], keys: Iterable[Key]) -> tuple[list[Key], Positions]:
    """Return the distinct keys, starting with `first`, and each key's position among them."""
    numbers = {key: number for number, key in enumerate(first)}
    positions = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
    return list(numbers), positions


def _sums(positions: Positions, values: Numbers, length: int) -> Numbers:
    return np.bincount(positions, values, length).astype(float)


def _values(counts: Mapping[Key, float], keys: Sequence[Key]) -> Numbers:
    return np.array([counts.get(key, 0) for key in keys], float)
