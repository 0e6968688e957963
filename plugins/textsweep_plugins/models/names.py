"""A linear model from the classes' names, unlabelled texts, and whatever labels there are."""

import warnings
from typing import Self

import numpy as np

from textsweep import Context, Labelled, Training, UserError
from textsweep_plugins.models import NamesOptions
from textsweep_plugins.models.linear import LinearModel
from textsweep_plugins.models.mixture import Array, Found, Mixture, softmax, unit_length

_WEIGHT_OF_A_LABEL, _WEIGHT_OF_A_GUESS = 3, 0.3
_GUESSES_TO_REFINE = 100  # a class; with fewer, a regression on them loses what the names knew
_SAY_AMONG_FEW = 15  # of the names; it falls with the root of the labelled rows
_SOFTENING = 4  # of the mixture's scores, which are far too sure


class NamesModel(LinearModel):
    @classmethod
    def fit(cls, options: NamesOptions, data: Training, context: Context) -> Self:
        train, classes = data.train, len(data.labels)
        if not isinstance(train.vectors, np.ndarray):
            raise UserError("The model 'names' needs dense vectors. Set embedder=sentence")
        phrases = data.names or train.take([])
        names, middle = _name_vectors(phrases, classes)
        pool = data.pool().vectors if options.pool and data.pool else train.vectors[:0]
        if len(pool):
            context.note(f"The model learns from {len(pool):,} unlabelled texts too.")
        if not (len(pool) or len(train.targets)):
            scale = _scale_of(phrases.vectors)
            return cls._from(8 * unit_length(names / scale), np.zeros(classes), middle, scale)

        scale = _scale_of(np.vstack([train.vectors, pool]))
        labelled, pool = (((own - middle) / scale).astype("f4") for own in (train.vectors, pool))
        names = unit_length(names / scale).astype("f4")
        memberships = np.zeros((len(labelled), classes), "f4")
        memberships[np.arange(len(labelled)), train.targets] = _WEIGHT_OF_A_LABEL * train.weights
        mixture = Mixture(
            names, labelled, memberships, pool, _trust(names, labelled, train.targets)
        )
        found = mixture.fit()
        if len(labelled) >= classes or len(pool) >= _GUESSES_TO_REFINE * classes:
            weights, intercepts = _refined(mixture, found)
        else:
            weights, intercepts = found.weights / _SOFTENING, found.intercepts / _SOFTENING
        # With little pool, a few labels would otherwise do worse than none.
        say = _SAY_AMONG_FEW * mixture.trust * len(labelled) ** 0.5 / (len(labelled) + len(pool))
        return cls._from(weights + say * mixture.scaled_names, intercepts, middle, scale)

    @classmethod
    def _from(cls, weights: Array, intercepts: Array, middle: Array, scale: Array) -> Self:
        """For vectors as the embedder gives them."""
        own = np.ascontiguousarray((weights / scale).T, np.float32)
        return cls(own, intercepts - middle.astype(np.float64) @ own)


def _name_vectors(phrases: Labelled, classes: int) -> tuple[Array, Array]:
    """Each less the middle of them all, and that middle. Names share much that texts lack."""
    shares = np.zeros((classes, len(phrases.targets)))
    shares[phrases.targets, np.arange(len(phrases.targets))] = phrases.weights
    has_name = shares.sum(axis=1) > 0
    means = shares / shares.sum(axis=1, keepdims=True).clip(1e-9) @ phrases.vectors
    middle = means.sum(axis=0) / max(1, has_name.sum())
    return (means - middle) * has_name[:, None], middle


def _scale_of(rows: Array) -> Array:
    """It gives every dimension about the same say, whichever encoder it is from.

    With few rows, a dimension goes by those beside it.
    """
    from scipy.ndimage import uniform_filter1d

    variances = rows.var(axis=0)
    nearby, share = uniform_filter1d(variances, 64), 0.1 + 0.9 * 300 / (len(rows) + 300)
    return np.asarray(np.sqrt(((1 - share) * variances + share * nearby + 1e-12) * len(variances)))


def _trust(names: Array, labelled: Array, targets: Array) -> float:
    """Less than 1 if the labelled rows show that the names do little better than chance."""
    scores, chance = labelled @ names.T, 1 / len(names)
    ahead = (scores.argmax(axis=1) == targets).sum() - chance * len(targets)
    skill = (ahead / (1 - chance) + 2) / (len(targets) + 4)  # as if four rows had shown a half
    return float(np.clip(skill / 0.3, 0.02, 1))


def _refined(mixture: Mixture, found: Found) -> tuple[Array, Array]:
    """A logistic regression on the labels and the guesses. The centres stand for every class."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    guesses, memberships = softmax(found.pool_scores), mixture.memberships
    rows = np.vstack([mixture.labelled, mixture.pool, found.centres]).astype("f4")
    targets = [memberships.argmax(axis=1), guesses.argmax(axis=1), np.arange(len(found.centres))]
    sureness = _WEIGHT_OF_A_GUESS * guesses.max(axis=1) ** 4
    weights = [memberships.sum(axis=1), sureness, np.ones(len(found.centres))]
    mean, fitted = rows.mean(axis=0), LogisticRegression(C=10, max_iter=40)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted.fit(rows - mean, np.concatenate(targets), np.concatenate(weights))
    slopes, intercepts = fitted.coef_, fitted.intercept_
    if len(slopes) == 1:  # of two classes
        slopes, intercepts = slopes * [[-0.5], [0.5]], intercepts * [-0.5, 0.5]
    return slopes, intercepts - slopes @ mean
