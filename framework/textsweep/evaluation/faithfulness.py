"""Measures whether a classifier relies on the tokens that an explainer ranks highest.

The measures are those of DeYoung et al. (2020), averaged over four shares of a text's tokens.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.classifier import Classifier
from textsweep.data.units import Units, numbered
from textsweep.evaluation.resampling import mean_interval
from textsweep.plugin.explanation import Span, TextExplanation
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Token

SHARES = (0.05, 0.1, 0.2, 0.5)


def faithfulness(
    classifier: Classifier, documents: Documents, explained: Sequence[TextExplanation], units: Units
) -> dict[str, float]:
    """Measure how far the predicted label's probability falls when tokens are removed.

    Comprehensiveness removes the top tokens, and higher is better. Sufficiency keeps only the top
    tokens, and lower is better.

    Args:
        classifier: The model that was explained.
        documents: One document for each explanation.
        explained: The explanations.
        units: The unit of each row, indexed by the explanations' `row`.

    Returns:
        Both measures with their 95% intervals, or nothing if no text has two tokens.
    """
    ablations: list[tuple[int, list[Token]]] = []
    for row, explanation in enumerate(explained):
        if len(ranked := _ranked(classifier, explanation)) > 1:
            cuts = [math.ceil(share * len(ranked)) for share in SHARES]
            ablations += [(row, ranked[:cut]) for cut in cuts] + [
                (row, ranked[cut:]) for cut in cuts
            ]
    if not (rows := [row for row, _ in ablations]):
        return {}
    after = classifier.probabilities(documents.without(ablations))
    columns = [classifier.labels.index(explained[row].predicted) for row in rows]
    drops = [explained[row].probability for row in rows] - after[range(len(rows)), columns]
    if explained[0].value is not None:  # a number may move either way
        drops = abs(drops)
    removed, kept = drops.reshape(-1, 2, len(SHARES)).mean(axis=2).T
    text_units = units[[explained[row].row or 0 for row in rows[:: 2 * len(SHARES)]]]
    return _summary("comprehensiveness", removed, text_units) | _summary(
        "sufficiency", kept, text_units
    )


def agreement(
    classifier: Classifier,
    explained: Sequence[TextExplanation],
    rationales: Mapping[str, frozenset[str]],
    units: Units,
) -> dict[str, float]:
    """Measure how well explanations agree with human rationales, as a mean ROC AUC.

    The AUC is the probability that a token which people marked for the predicted label outranks an
    unmarked token of the same text. Random scores give 0.5.
    """
    aucs, rows = [], []
    for explanation in explained:
        marked, text = rationales.get(explanation.predicted, ()), explanation.text
        spans = [word.span() for word in re.finditer(r"\S+", text) if word[0] in marked]
        ranked = _ranked(classifier, explanation)
        hits = np.array([any(start <= t.start < end for start, end in spans) for t in ranked])
        if 0 < hits.sum() < len(hits):
            aucs.append(hits.cumsum()[~hits].mean() / hits.sum())
            rows.append(explanation.row or 0)
    return _summary("agreement", np.array(aucs), units[rows]) if aucs else {}


def at_random(classifier: Classifier, explained: TextExplanation, seed: int) -> TextExplanation:
    """Return the explanation with random token scores, as a baseline for explainers."""
    tokens = classifier.tokenizer.tokens(explained.text)
    scores = np.random.default_rng(seed).random(len(tokens)).tolist()
    return replace(explained, tokens=[Span(*t[1:], s) for t, s in zip(tokens, scores, strict=True)])


def _ranked(classifier: Classifier, explained: TextExplanation) -> list[Token]:
    """Return all of the text's tokens, highest score first. A missing score counts as zero."""
    importance = float if explained.value is None else abs
    scores = {span.start: importance(span.score) for span in explained.tokens}
    return sorted(
        classifier.tokenizer.tokens(explained.text), key=lambda t: -scores.get(t.start, 0)
    )


def _summary(name: str, values: NDArray[np.float64], units: Units) -> dict[str, float]:
    low, high = mean_interval(values, numbered(units.tolist()))
    return {name: float(values.mean()), f"{name}_low": low, f"{name}_high": high}
