"""Softens the probabilities of a model that had no labels to be calibrated on.

The model's accuracy is estimated, and its scores are scaled until the mean confidence equals that
estimate. A model that has moved far from what the class names alone predict has usually found
clusters that are not the classes, so the estimate depends on how often the two agree.
"""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from textsweep.plugin.protocols import Labelled
from textsweep.targets.arrays import Matrix

# Skill is accuracy rescaled so that chance is 0 and a perfect score is 1.
# benchmarks/names_confidence.py checks the first two constants.
_SKILL_PER_AGREEMENT = 0.8
_SKILL_IF_UNKNOWN = 0.55
_MIN_SKILL = 0.05
_LOG_SCALE_RANGE = (-10, 3)


def agreement_with_names(scores: Matrix, vectors: Any, names: Labelled) -> float:
    """Return the share of texts whose best score is for the class with the nearest name."""
    weights = np.zeros((scores.shape[1], len(names.targets)))
    weights[names.targets, np.arange(len(names.targets))] = names.weights
    centres = weights / weights.sum(axis=1, keepdims=True).clip(1e-9) @ names.vectors
    middle = centres.mean(axis=0)
    directions = centres - middle
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-9)
    nearest = (vectors @ directions.T - middle @ directions.T).argmax(axis=1)
    return float(np.mean(nearest == scores.argmax(axis=1)))


def softening_factor(scores: Matrix, agreement: float | None) -> float:
    """Return the factor on these texts' scores that gives the expected mean confidence.

    Args:
        scores: The model's scores for some unlabelled texts: (texts, classes).
        agreement: From `agreement_with_names`, or None if that says nothing about this model.
    """
    chance = 1 / scores.shape[1]
    skill = _SKILL_IF_UNKNOWN
    if agreement is not None:
        skill = max(_MIN_SKILL, _SKILL_PER_AGREEMENT * (agreement - chance) / (1 - chance))
    expected_accuracy = chance + (1 - chance) * skill

    def excess_confidence(log_scale: float) -> float:
        confidence = softmax(np.exp(log_scale) * scores, axis=1).max(axis=1).mean()
        return float(confidence - expected_accuracy)

    if excess_confidence(_LOG_SCALE_RANGE[0]) * excess_confidence(_LOG_SCALE_RANGE[1]) > 0:
        return 1  # no scale gives that confidence, as the scores hardly differ
    return float(np.exp(brentq(excess_confidence, *_LOG_SCALE_RANGE)))
