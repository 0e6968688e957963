"""Each class's share of unlabelled texts, or their mean number, corrected for the model's mistakes.

A model's mean output is linear in the true shares, so that line is fitted on held-out rows and
inverted. For classes this is the probabilistic adjusted count of Bella et al. (2010).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.units import Units, numbered
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Matrix, Values

_TAIL = 0.975
_IMAGINED_MISTAKES = 0.25  # in each class's held-out rows, since rare ones may not have shown


class Estimate(NamedTuple):
    """With a value for each of the target's labels."""

    share: Values
    low: Values
    high: Values


def corrected(held_out: Predictions, means: Values, texts: float) -> Estimate:
    """`means` is of the model's probabilities for some new texts. Its bounds may be past 0 or 1.

    It holds if the texts of each class are like its held-out ones, whatever their shares.
    """
    parts = [_inverted(*line, held_out.units, texts) for line in _lines(held_out, means)]
    is_one_choice = held_out.target.shares_add_up
    share, reach = np.array(parts)[0] if is_one_choice else np.array(parts)[:, :, -1].T
    return Estimate(share, share - reach, share + reach)


def possible(found: Estimate, held_out: Predictions) -> Estimate:
    """Shares lie from 0 to 1, and with one label a text they add up to 1."""
    if not _has_classes(held_out):
        return found
    share, low, high = (own.clip(0, 1) for own in found)
    if held_out.target.shares_add_up:  # the nearest that do
        ranked = np.sort(found.share)[::-1]
        share = (found.share - max((ranked.cumsum() - 1) / np.arange(1, len(ranked) + 1))).clip(0)
    return Estimate(share, np.minimum(low, share), np.maximum(high, share))


def expected_mean(held_out: Predictions, values: Values, share: Values) -> tuple[float, float]:
    """Of any value of the held-out rows, if they had these shares; and its standard error."""
    has = amounts(held_out)
    columns = has if held_out.target.shares_add_up else np.c_[has, np.ones(len(has))]
    weights = np.append(share, 1)[: columns.shape[1]] @ np.linalg.pinv(columns)
    residuals = values - columns @ (np.linalg.pinv(columns) @ values)
    return float(weights @ values), float(
        np.linalg.norm(np.bincount(held_out.units, weights * residuals))
    )


def prediction_powered(
    sample: Predictions, means: Values, variances: Values, texts: float
) -> Estimate:
    """From a random sample with labels (Angelopoulos et al. 2023). It holds under any drift.

    The model's output counts as far as it helps, as in their PPI++.
    """
    true, given, rows = amounts(sample), sample.probabilities, len(sample)
    covariance = np.mean((true - true.mean(axis=0)) * (given - given.mean(axis=0)), axis=0)
    trust = (covariance / ((1 + rows / texts) * variances.clip(1e-300))).clip(0, 1)
    errors = true - trust * given
    share, squares = (
        errors.mean(axis=0) + trust * means,
        _squares(errors - errors.mean(axis=0), sample.units),
    )
    squares += _has_classes(sample) * 2 * _IMAGINED_MISTAKES
    error = np.sqrt(squares / rows / max(1, rows - 2) + trust**2 * variances / texts)
    reach = stats.t.ppf(_TAIL, max(1, sample.units.max() - 1)) * error
    return Estimate(share, share - reach, share + reach)


def amounts(found: Predictions, of_answers: bool = False) -> Matrix:
    """What a share is the mean of: whether each row has each label, or its number."""
    labels = found.predicted if of_answers else found.truth
    if _has_classes(found):
        return found.target.indicators(labels).astype(float)
    return found.target.values(labels)[:, None]


def _has_classes(found: Predictions) -> bool:
    return "classes" in found.target.sections


def _lines(held_out: Predictions, means: Values) -> Iterator[tuple[Matrix, Matrix, Values, float]]:
    """For each separate choice: its truth, the outputs, their new means, and a mistake's size."""
    true, given = amounts(held_out), held_out.probabilities
    if not _has_classes(held_out):
        ones = np.ones(len(true))
        yield np.c_[ones, true], np.c_[ones, given], np.append(1, means), 0
    elif not held_out.target.shares_add_up:
        for has, own, mean in zip(true.T, given.T, means, strict=True):
            yield np.c_[1 - has, has], np.c_[1 - own, own], np.array([1 - mean, mean]), 1
    else:
        yield true, given, means, 1


def _inverted(
    true: Matrix, given: Matrix, means: Values, mistake: float, units: Units, texts: float
) -> tuple[Values, Values]:
    """The shares, and how far each may be off: by the held-out rows' luck, and the new texts'."""
    is_seen, to_line = true.any(axis=0), np.linalg.pinv(true)
    line = to_line @ given  # for each class, its rows' mean output
    line[~is_seen] = np.eye(len(line))[~is_seen]
    if np.linalg.matrix_rank(line) < len(line):  # it cannot tell some classes apart
        return means, np.full(len(means), np.inf)
    inverse = np.linalg.inv(line)
    share, residuals = means @ inverse, (given - true @ line) @ inverse
    weights = (share.clip(0) if mistake else share) @ to_line  # of each held-out row

    held = _squares(weights[:, None] * residuals, units)
    new = (abs(weights) @ residuals**2) / (abs(weights).sum() or 1) / texts
    if mistake:  # between each class and one of the others
        rows = true.sum(axis=0).clip(1)
        each = _IMAGINED_MISTAKES * (share.clip(0) ** 2 / rows**2 + share.clip(0) / rows / texts)
        held += each + (each.sum() - each) / (len(each) - 1)
    effective = 1 / max((weights**2).sum(), 1e-12)
    reach = stats.t.ppf(_TAIL, max(2, effective - 1)) * np.sqrt(held + new)
    return share, np.where(is_seen, reach, np.inf)


def _squares(values: Matrix, units: Units) -> Values:
    """Of each column, with the rows of a unit summed first."""
    sums = np.zeros((len(values), values.shape[1]))
    np.add.at(sums, numbered(units.tolist()), values)
    return np.asarray((sums**2).sum(axis=0))
