"""Puts every word of the corpus through the classifier as a one-word document."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import expit

from textsweep import (
    Classifier,
    Context,
    Documents,
    Explanation,
    HasDistances,
    HasTokenVectors,
    Labelled,
    WordScore,
)
from textsweep_plugins.explainers import VocabularyOptions
from textsweep_plugins.explainers.scales import Scores, with_sides, word_counts

_BATCH = 5_000


@dataclass
class Vocabulary:
    options: VocabularyOptions

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        overall = Counter(chain(*(words for s in splits.values() for words in s.documents.words)))
        common = sorted(word for word, count in overall.items() if count >= self.options.min_count)
        opaque = classifier.embedder and not isinstance(classifier.embedder, HasTokenVectors)
        if classifier.costly or opaque:
            # To a network, a word costs about as much as a short text.
            common = sorted(sorted(common, key=lambda word: -overall[word])[: self.options.sample])
        words, scores, odds = _score(classifier, common, context)
        probabilities, is_number = expit(odds), splits["train"].has_numbers
        if is_number:
            scores = odds - classifier.log_odds(
                classifier.inputs(Documents([""], classifier.tokenizer))
            )
        labels, scores = with_sides(classifier.labels, scores)
        trained, by_class = word_counts(splits["train"], labels)

        def entry(row: int, column: int) -> WordScore:
            word, label = words[row], labels[column]
            score, probability = (
                float(scores[row, column]),
                None if is_number else float(probabilities[row, column]),
            )
            return WordScore(word, label, score, probability, trained[word], by_class[column][word])

        each = max(1, self.options.max_rows // len(labels))
        ranked = [np.argsort(-column, kind="stable")[:each].tolist() for column in scores.T]
        runner_up, winner = np.partition(scores, -2, axis=1)[:, -2:].T
        undecided = np.argsort(winner - runner_up, kind="stable")[: self.options.boundary_words]
        # Several labels have no boundary between them, and feature columns move it for each text.
        if classifier.thresholds is not None or classifier.feature_columns or is_number:
            undecided = undecided[:0]
        measure = (
            "distance to the boundary" if isinstance(classifier.model, HasDistances) else "log-odds"
        )
        return Explanation(
            "change from an empty text" if is_number else measure,
            words=[entry(row, column) for column, rows in enumerate(ranked) for row in rows],
            boundary=[entry(row, int(scores[row].argmax())) for row in undecided],
        )


def _score(
    classifier: Classifier, words: list[str], context: Context
) -> tuple[list[str], Scores, Scores]:
    """The words that the classifier knows, the scores to rank them by, and their log-odds."""
    none = np.empty((0, len(classifier.labels)))
    known_words, scores, odds = [], [none], [none]
    distances = classifier.model.distances if isinstance(classifier.model, HasDistances) else None
    with context.progress("Scoring the vocabulary", len(words)) as advance:
        for start in range(0, len(words), _BATCH):
            batch = words[start : start + _BATCH]
            inputs = classifier.inputs(Documents(batch, classifier.tokenizer))
            # A word without a vector scores as an empty text does, which says nothing about it.
            known = np.ones(len(batch), dtype=bool)
            if inputs.vectors is not None:
                of_text = inputs.vectors[:, : -len(classifier.feature_names()) or None]
                known = np.asarray(abs(of_text).sum(axis=1)).ravel() > 0
            known_words += [word for word, keep in zip(batch, known, strict=True) if keep]
            odds.append(classifier.log_odds(inputs)[known])
            scores.append(distances(inputs)[known] if distances else odds[-1])
            advance(len(batch))
    return known_words, np.concatenate(scores), np.concatenate(odds)
