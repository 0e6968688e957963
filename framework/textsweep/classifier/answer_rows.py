"""Prediction rows, which are the same in a run's folder, from `predict` and when served."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.classifier import Classifier, answers_of
from textsweep.classifier.given import Given
from textsweep.classifier.label_types import spelling
from textsweep.classifier.task import Matrix

Row = list[object]


def prediction_columns(labels: Sequence[str], *, abstains: bool = False) -> list[str]:
    sureness = ["confidence", "abstained"] if abstains else []
    return ["predicted", *sureness, *(f"p_{spelling(label)}" for label in labels)]


def prediction_rows(
    predicted: Sequence[object], probabilities: Matrix, sureness: tuple[Any, Any] | None = None
) -> list[Row]:
    """The cells under `prediction_columns`. `sureness` is `confidence` and `abstained`."""
    columns: list[Any] = [predicted]
    if sureness:
        columns += [_rounded(np.asarray(sureness[0])), map(bool, sureness[1])]
    pairs = zip(zip(*columns, strict=True), _rounded(probabilities), strict=True)
    return [[*first, *shares] for first, shares in pairs]


def _rounded(values: NDArray[np.float64]) -> Any:
    """To eight significant digits: past those, the order of a sum would show."""
    scale = 10.0 ** (7 - np.floor(np.log10(values.clip(1e-15))))
    return ((values * scale).round() / scale).tolist()


def answer_columns(classifier: Classifier) -> list[str]:
    word_columns = [] if classifier.window is None else ["position", "word"]
    abstains = classifier._abstention is not None
    return [*word_columns, *prediction_columns(classifier.labels, abstains=abstains)]


def answer_rows(classifier: Classifier, texts: Given) -> list[list[Row]]:
    """Each text's rows under `answer_columns`: one, or from a word-level model one a word."""
    if classifier._abstention:
        given, probabilities = answers_of(classifier, texts, {})
        predicted, confidences, abstained = ([one[at] for one in given] for at in range(3))
        rows = prediction_rows(predicted, probabilities, (confidences, abstained))
        return [[row] for row in rows]
    if classifier.window is None:
        probabilities = classifier.predict_proba(texts)
        return [[row] for row in prediction_rows(classifier.decide(probabilities), probabilities)]
    answers = []
    for words in classifier.predict_words(texts):
        probabilities = np.array([word.probabilities for word in words])
        rows = prediction_rows([word.predicted for word in words], probabilities)
        answers.append([[at, word.word, *rows[at]] for at, word in enumerate(words)])
    return answers
