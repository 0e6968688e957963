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
from textsweep_plugins.explainers.scales import COLOURS, Scores, with_lower_column


@dataclass
class Weights:
    """Explains a linear model by its coefficients."""

    options: SampledWordsOptions
    shading = (
        "A word's shade shows its exact contribution to the predicted label's score relative to "
        f"the other labels. With two classes or multi-label data, the unit is log-odds. {COLOURS}"
    )

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        """Return the strongest features of each label, or nothing if the features have no names."""
        if classifier.embedder is None:
            train = splits["train"].documents
            sample = train.take(range(min(len(train), self.options.sample)))
            names, weights = cast(HasNamedWeights, classifier.model).named_weights(sample)
        elif isinstance(classifier.embedder, HasFeatureNames):
            names = [*classifier.embedder.feature_names(), *classifier.feature_names()]
            weights = cast(HasWeights, classifier.model).weights
        elif names := classifier.feature_names():  # the dimensions of word vectors have no names
            weights = cast(HasWeights, classifier.model).weights[-len(names) :]
        else:
            return Explanation()
        labels, all_leads = with_lower_column(classifier.labels, classifier.leads(weights))
        measure, entries = "weight", []
        if classifier.ordered:
            measure, all_leads = (
                "weight minus the highest weight of any other grade",
                _margins(weights),
            )
        elif classifier.thresholds is None and classifier.labels[1:]:
            measure = "weight minus the mean weight of the other classes"
        column_features = len(classifier.feature_names())
        for column, label in enumerate(labels):
            leads = classifier.scale * all_leads[:, column]
            # A feature column's weight is on another scale than a word's, so they do not compete.
            by_kind = np.split(np.arange(len(leads)), [len(leads) - column_features])
            top = [row for rows in by_kind for row in _top_rows(rows, leads, self.options.words)]
            if classifier.ordered:
                top = [row for row in top if leads[row] > 0]
            ranked = sorted((-float(leads[row]), names[row]) for row in top)
            entries += [WordScore(name, label, -negated) for negated, name in ranked]
        return Explanation(measure, entries)

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        """Yield each token's exact contribution to the lead of its text's target label."""
        total_leads = classifier.leads(classifier.scores(classifier.inputs(documents)))
        for row, terms in enumerate(_token_contributions(classifier, documents)):
            contributions = classifier.leads(classifier.scale * terms)[:, targets[row]]
            pairs = zip(documents.tokens(row), contributions.tolist(), strict=True)
            tokens = [Span(token.start, token.end, contribution) for token, contribution in pairs]
            yield Attribution(
                tokens, rest=float(total_leads[row, targets[row]] - contributions.sum())
            )


def _margins(weights: Scores) -> Scores:
    """Return each grade's weight less the highest of any other grade.

    A word that indicates a high grade raises the grades just below it too. So it is listed only
    for the grade that it raises most.
    """
    second, first = np.partition(weights, -2, axis=1)[:, -2:].T
    return np.asarray(
        weights - np.where(weights == first[:, None], second[:, None], first[:, None])
    )


def _top_rows(rows: NDArray[np.intp], leads: Scores, count: int) -> NDArray[np.intp]:
    """Return the `count` rows with the largest leads, in no particular order."""
    return rows if len(rows) <= count else rows[np.argpartition(-leads[rows], count)[:count]]


def _token_contributions(classifier: Classifier, documents: Documents) -> Iterable[Scores]:
    """Return, for each document, what each of its tokens adds to each class's score."""
    if classifier.embedder is None:
        return cast(HasTokenTerms, classifier.model).token_terms(documents)
    weights = np.asarray(cast(HasWeights, classifier.model).weights, float)
    weights = weights[: -len(classifier.feature_names()) or None]  # drop the feature columns
    by_token = cast(HasTokenVectors, classifier.embedder).token_vectors(documents)
    return (np.asarray(vectors @ weights) for vectors in by_token)
