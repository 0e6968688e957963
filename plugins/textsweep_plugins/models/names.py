"""`model=names`: a linear model from class names, unlabelled texts and any labels that exist."""

import warnings
from typing import Self

import numpy as np

from textsweep import Context, Labelled, Training, UserError
from textsweep_plugins.models import NamesOptions
from textsweep_plugins.models.linear import LinearModel
from textsweep_plugins.models.mixture import Array, Mixture, MixtureFit, softmax, unit_length

_LABEL_WEIGHT, _PSEUDO_LABEL_WEIGHT = 3, 0.3
# Refining needs this many unlabelled texts for each class. With fewer, a regression on their
# pseudo-labels loses what the names knew.
_MIN_POOL_PER_CLASS = 100
# The weight of the names in the final model. It is multiplied by sqrt(labelled rows) / all rows,
# so without a pool it falls with the square root of the number of labels.
_NAME_PRIOR_WEIGHT = 15
_TEMPERATURE = 4  # softens the mixture's scores, which are very overconfident


class NamesModel(LinearModel):
    """A zero-shot or few-shot classifier of dense text embeddings.

    It fits a spherical Gaussian mixture whose components start at the embeddings of the class
    names. Given enough rows, it then fits a logistic regression to the labels and pseudo-labels.
    """

    @classmethod
    def fit(cls, options: NamesOptions, data: Training, context: Context) -> Self:
        """Fit the model. With no texts at all, classify by similarity to the class names."""
        train, classes = data.train, len(data.labels)
        if not isinstance(train.vectors, np.ndarray):
            raise UserError("The model 'names' needs dense vectors. Set embedder=sentence")
        phrases = data.names or train.take([])
        names, origin = _name_vectors(phrases, classes)
        pool = data.pool().vectors if options.pool and data.pool else train.vectors[:0]
        if len(pool):
            context.note(f"The model learns from {len(pool):,} unlabelled texts too.")
        if not (len(pool) or len(train.targets)):
            scale = _dimension_scales(phrases.vectors)
            return cls._from_standardised(
                8 * unit_length(names / scale), np.zeros(classes), origin, scale
            )

        scale = _dimension_scales(np.vstack([train.vectors, pool]))
        labelled, pool = (
            ((vectors - origin) / scale).astype("f4") for vectors in (train.vectors, pool)
        )
        names = unit_length(names / scale).astype("f4")
        memberships = np.zeros((len(labelled), classes), "f4")
        memberships[np.arange(len(labelled)), train.targets] = _LABEL_WEIGHT * train.weights
        mixture = Mixture(
            names, labelled, memberships, pool, _name_trust(names, labelled, train.targets)
        )
        fitted = mixture.fit()
        if len(labelled) >= classes or len(pool) >= _MIN_POOL_PER_CLASS * classes:
            weights, intercepts = _refine(mixture, fitted)
        else:
            weights, intercepts = fitted.weights / _TEMPERATURE, fitted.intercepts / _TEMPERATURE
        # Add the names' directions. With a small pool, a few labels would otherwise do worse than
        # no labels.
        name_weight = (
            _NAME_PRIOR_WEIGHT * mixture.trust * len(labelled) ** 0.5 / (len(labelled) + len(pool))
        )
        return cls._from_standardised(
            weights + name_weight * mixture.scaled_names, intercepts, origin, scale
        )

    @classmethod
    def _from_standardised(
        cls, weights: Array, intercepts: Array, origin: Array, scale: Array
    ) -> Self:
        """Convert weights for standardised vectors into a model of the embedder's raw vectors."""
        raw_weights = np.ascontiguousarray((weights / scale).T, np.float32)
        return cls(raw_weights, intercepts - origin.astype(np.float64) @ raw_weights)


def _name_vectors(phrases: Labelled, classes: int) -> tuple[Array, Array]:
    """Return each class's name vector, centred on the mean of all names, and that mean.

    Centring removes what names have in common and texts lack. A class without a name gets zeros.
    """
    phrase_weights = np.zeros((classes, len(phrases.targets)))
    phrase_weights[phrases.targets, np.arange(len(phrases.targets))] = phrases.weights
    has_name = phrase_weights.sum(axis=1) > 0
    means = phrase_weights / phrase_weights.sum(axis=1, keepdims=True).clip(1e-9) @ phrases.vectors
    origin = means.sum(axis=0) / max(1, has_name.sum())
    return (means - origin) * has_name[:, None], origin


def _dimension_scales(rows: Array) -> Array:
    """Return a scale for each dimension, so that all count about equally, whatever their encoder.

    With few rows, a dimension's variance is shrunk towards that of its neighbours.
    """
    from scipy.ndimage import uniform_filter1d

    variances = rows.var(axis=0)
    smoothed, shrinkage = uniform_filter1d(variances, 64), 0.1 + 0.9 * 300 / (len(rows) + 300)
    return np.asarray(
        np.sqrt(((1 - shrinkage) * variances + shrinkage * smoothed + 1e-12) * len(variances))
    )


def _name_trust(names: Array, labelled: Array, targets: Array) -> float:
    """Return the weight of the names: below 1 if they barely beat chance on the labelled rows."""
    scores, chance = labelled @ names.T, 1 / len(names)
    above_chance = (scores.argmax(axis=1) == targets).sum() - chance * len(targets)
    # with a prior of four rows at a skill of 0.5
    skill = (above_chance / (1 - chance) + 2) / (len(targets) + 4)
    return float(np.clip(skill / 0.3, 0.02, 1))


def _refine(mixture: Mixture, fitted: MixtureFit) -> tuple[Array, Array]:
    """Fit a logistic regression to labels and pseudo-labels, and return weights and intercepts.

    The mixture's centres are added as rows, so that every class is present.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    probabilities, memberships = softmax(fitted.pool_scores), mixture.memberships
    rows = np.vstack([mixture.labelled, mixture.pool, fitted.centres]).astype("f4")
    targets = [
        memberships.argmax(axis=1),
        probabilities.argmax(axis=1),
        np.arange(len(fitted.centres)),
    ]
    pseudo_label_weights = _PSEUDO_LABEL_WEIGHT * probabilities.max(axis=1) ** 4
    weights = [memberships.sum(axis=1), pseudo_label_weights, np.ones(len(fitted.centres))]
    mean, regression = rows.mean(axis=0), LogisticRegression(C=10, max_iter=40)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regression.fit(rows - mean, np.concatenate(targets), np.concatenate(weights))
    slopes, intercepts = regression.coef_, regression.intercept_
    if len(slopes) == 1:  # binary: give half of the decision to each class
        slopes, intercepts = slopes * [[-0.5], [0.5]], intercepts * [-0.5, 0.5]
    return slopes, intercepts - slopes @ mean
