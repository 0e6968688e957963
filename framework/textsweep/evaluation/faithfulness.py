"""Whether the tokens that an explainer ranks highest are those that the classifier goes by.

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
    """How far the predicted label's probability falls when the top tokens are changed.

    Comprehensiveness removes them, and more is better. Sufficiency keeps them alone, and less is.
    There is a document for each explanation. `units` go by the explanations' rows.
    """
    copies: list[tuple[int, list[Token]]] = []
    for row, explanation in enumerate(explained):
        if len(ranked := _ranked(classifier, explanation)) > 1:
            cuts = [math.ceil(share * len(ranked)) for share in SHARES]
            copies += [(row, ranked[:cut]) for cut in cuts] + [(row, ranked[cut:]) for cut in cuts]
    if not (rows := [row for row, _ in copies]):
        return {}
    after = classifier.probabilities(documents.without(copies))
    columns = [classifier.labels.index(explained[row].predicted) for row in rows]
    lost = [explained[row].probability for row in rows] - after[range(len(rows)), columns]
    if explained[0].value is not None:  # a number may move either way
        lost = abs(lost)
    removed, kept = lost.reshape(-1, 2, len(SHARES)).mean(axis=2).T
    own = units[[explained[row].row or 0 for row in rows[:: 2 * len(SHARES)]]]
    return _summary("comprehensiveness", removed, own) | _summary("sufficiency", kept, own)


def agreement(
    classifier: Classifier,
    explained: Sequence[TextExplanation],
    rationales: Mapping[str, frozenset[str]],
    units: Units,
) -> dict[str, float]:
    """The chance that a token which people marked for the predicted label outranks one of the
    same text which they did not. Guessing gives 0.5."""
    chances, rows = [], []
    for explanation in explained:
        marked, text = rationales.get(explanation.predicted, ()), explanation.text
        spans = [word.span() for word in re.finditer(r"\S+", text) if word[0] in marked]
        ranked = _ranked(classifier, explanation)
        hits = np.array([any(start <= t.start < end for start, end in spans) for t in ranked])
        if 0 < hits.sum() < len(hits):
            chances.append(hits.cumsum()[~hits].mean() / hits.sum())
            rows.append(explanation.row or 0)
    return _summary("agreement", np.array(chances), units[rows]) if chances else {}


def at_random(classifier: Classifier, explained: TextExplanation, seed: int) -> TextExplanation:
    """The same text with random scores, which any explainer must beat."""
    tokens = classifier.tokenizer.tokens(explained.text)
    scores = np.random.default_rng(seed).random(len(tokens)).tolist()
    return replace(explained, tokens=[Span(*t[1:], s) for t, s in zip(tokens, scores, strict=True)])


def _ranked(classifier: Classifier, explained: TextExplanation) -> list[Token]:
    """All of the text's tokens, highest score first. One that has no score counts as zero."""
    size = float if explained.value is None else abs
    scores = {span.start: size(span.score) for span in explained.tokens}
    return sorted(
        classifier.tokenizer.tokens(explained.text), key=lambda t: -scores.get(t.start, 0)
    )


def _summary(name: str, values: NDArray[np.float64], units: Units) -> dict[str, float]:
    low, high = mean_interval(values, numbered(units.tolist()))
    return {name: float(values.mean()), f"{name}_low": low, f"{name}_high": high}
