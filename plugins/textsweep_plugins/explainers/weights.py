"""Reads a linear model's own weights, so that its explanations are exact."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from textsweep import (
    Attribution,
    Classifier,
    Context,
    Documents,
    Explanation,
    HasFeatureNames,
    HasNamedWeights,
    HasTokenTerms,
    HasTokenVectors,
    HasWeights,
    Labelled,
    Span,
    WordScore,
)
from textsweep_plugins.explainers import SampledWordsOptions
from textsweep_plugins.explainers.scales import COLOURS, Scores


@dataclass
class Weights:
    options: SampledWordsOptions
    shading = (
        "A word's shade is its exact part in the predicted label's lead over the others, which "
        f"for two classes is the log-odds. {COLOURS}"
    )

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        if classifier.embedder is None:
            train = splits["train"].documents
            sample = train.take(range(min(len(train), self.options.sample)))
            names, weights = cast(HasNamedWeights, classifier.model).named_weights(sample)
        elif isinstance(classifier.embedder, HasFeatureNames):
            names = classifier.embedder.feature_names()
            weights = cast(HasWeights, classifier.model).weights
        else:
            return Explanation()  # the dimensions of word vectors have no names
        every_lead, entries = classifier.leads(weights), []
        for column, label in enumerate(classifier.labels):
            leads = classifier.scale * every_lead[:, column]
            top = np.argpartition(-leads, min(len(leads) - 1, self.options.words))[
                : self.options.words
            ]
            found = sorted((-float(leads[row]), names[row]) for row in top)
            entries += [WordScore(name, label, -negated) for negated, name in found]
        return Explanation("weight, less the other classes' mean", entries)

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        wholes = classifier.leads(classifier.scores(classifier.inputs(documents)))
        for row, terms in enumerate(_terms(classifier, documents)):
            parts = classifier.leads(classifier.scale * terms)[:, targets[row]]
            pairs = zip(documents.tokens(row), parts.tolist(), strict=True)
            tokens = [Span(token.start, token.end, part) for token, part in pairs]
            yield Attribution(tokens, rest=float(wholes[row, targets[row]] - parts.sum()))


def _terms(classifier: Classifier, documents: Documents) -> Iterable[Scores]:
    """For each document, what each of its tokens adds to each class's score."""
    if classifier.embedder is None:
        return cast(HasTokenTerms, classifier.model).token_terms(documents)
    weights = np.asarray(cast(HasWeights, classifier.model).weights, float)
    by_token = cast(HasTokenVectors, classifier.embedder).token_vectors(documents)
    return (np.asarray(vectors @ weights) for vectors in by_token)
