"""Scores the tokens of texts with one explainer."""

from typing import TYPE_CHECKING

import numpy as np

from textsweep.config.settings import Choice
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.registration import implementation
from textsweep.text.documents import Documents

if TYPE_CHECKING:
    from textsweep.pipeline.classifier import Classifier

_BATCH = 200  # texts


def shade(choice: Choice, classifier: "Classifier", documents: Documents) -> Explanation:
    explainer = implementation(choice.registration)(choice.options)
    texts = []
    for start in range(0, len(documents), _BATCH):
        batch = documents.take(range(start, min(len(documents), start + _BATCH)))
        probabilities = classifier.probabilities(batch)
        predicted = classifier.decide(probabilities)
        targets = np.array([classifier.labels.index(label) for label in predicted])
        sure = probabilities[range(len(batch)), targets].tolist()
        found = explainer.explain_texts(classifier, batch, targets)
        texts += [
            TextExplanation(text, label, probability, None, *attribution)
            for text, label, probability, attribution in zip(
                batch.texts, predicted, sure, found, strict=True
            )
        ]
    return Explanation(texts=texts, shading=explainer.shading)
