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
from textsweep_plugins.explainers.scales import Scores, with_lower_column, word_counts

_BATCH = 5_000
_MIN_SAMPLE, _MAX_SAMPLE, _SAMPLE_SHARE = 500, 3_000, 0.01  # the share is of the running words


@dataclass
class Vocabulary:
    """Explains any model by how it scores each word as a one-word text."""

    options: VocabularyOptions

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        """Return the top words of each label, and the words nearest to the decision boundary."""
        counts = Counter(chain(*(words for s in splits.values() for words in s.documents.words)))
        common = sorted(word for word, count in counts.items() if count >= self.options.min_count)
        lacks_token_vectors = classifier.embedder and not isinstance(
            classifier.embedder, HasTokenVectors
        )
        if classifier.costly or lacks_token_vectors:
            # For a network, a word costs about as much as a short text, so keep only the commonest.
            count = self.options.sample or _usual_sample(counts.total())
            common = sorted(sorted(common, key=lambda word: -counts[word])[:count])
        words, scores, log_odds = _score_words(classifier, common, context)
        probabilities, is_number = expit(log_odds), splits["train"].has_numbers
        if is_number:
            scores = log_odds - classifier.log_odds(
                classifier.inputs(Documents([""], classifier.tokenizer))
            )
        labels, scores = with_lower_column(classifier.labels, scores)
        train_counts, by_class = word_counts(splits["train"], labels)

        def entry(row: int, column: int) -> WordScore:
            word, label = words[row], labels[column]
            score, probability = (
                float(scores[row, column]),
                None if is_number else float(probabilities[row, column]),
            )
            return WordScore(
                word, label, score, probability, train_counts[word], by_class[column][word]
            )

        rows_per_label = max(1, self.options.max_rows // len(labels))
        ranked = [
            np.argsort(-column, kind="stable")[:rows_per_label].tolist() for column in scores.T
        ]
        runner_up, winner = np.partition(scores, -2, axis=1)[:, -2:].T
        undecided = np.argsort(winner - runner_up, kind="stable")[: self.options.boundary_words]
        # Multi-label models and numbers have no boundary between labels, and feature columns move
        # the boundary for each text.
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


def _usual_sample(running_words: int) -> int:
    """Return a number of words that a network scores in a small part of the run's time."""
    return min(_MAX_SAMPLE, max(_MIN_SAMPLE, int(_SAMPLE_SHARE * running_words)))


def _score_words(
    classifier: Classifier, words: list[str], context: Context
) -> tuple[list[str], Scores, Scores]:
    """Return the known words, the scores to rank them by, and their log-odds."""
    empty = np.empty((0, len(classifier.labels)))
    known_words, scores, log_odds = [], [empty], [empty]
    distances = classifier.model.distances if isinstance(classifier.model, HasDistances) else None
    with context.progress("Scoring the vocabulary", len(words)) as advance:
        for start in range(0, len(words), _BATCH):
            batch = words[start : start + _BATCH]
            inputs = classifier.inputs(Documents(batch, classifier.tokenizer))
            # A word without a vector scores as an empty text does, which says nothing about it.
            known = np.ones(len(batch), dtype=bool)
            if inputs.vectors is not None:
                text_vectors = inputs.vectors[:, : -len(classifier.feature_names()) or None]
                known = np.asarray(abs(text_vectors).sum(axis=1)).ravel() > 0
            known_words += [word for word, keep in zip(batch, known, strict=True) if keep]
            log_odds.append(classifier.log_odds(inputs)[known])
            scores.append(distances(inputs)[known] if distances else log_odds[-1])
            advance(len(batch))
    return known_words, np.concatenate(scores), np.concatenate(log_odds)
