"""Shows where a hierarchical model's attention goes: in single texts, and for each class."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from textsweep import (
    Attribution,
    Classifier,
    Context,
    Documents,
    Explanation,
    HasAttention,
    Labelled,
    Span,
    WordScore,
)
from textsweep_plugins.explainers import SampledWordsOptions
from textsweep_plugins.explainers.scales import word_counts

_EVEN_OCCURRENCES = 5  # imagined for each word at even attention, so that a one-off cannot lead


@dataclass
class Attention:
    options: SampledWordsOptions
    shading = (
        "A word's shade is its share of the text's attention: its weight in its sentence times the "
        "sentence's weight, which is on the left. Attention says where the model looked, not which "
        "way a word counted."
    )

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        model = cast(HasAttention, classifier.model)
        for row, read in enumerate(model.attention(documents)):
            tokens, sentences = [], []
            # The model reads only the start of a long text or sentence, hence strict=False.
            for (weight, shares), found in zip(read, documents.sentence_tokens(row), strict=False):
                sentences.append(Span(found.start, found.end, weight))
                pairs = zip(found.tokens, shares.tolist(), strict=False)
                tokens += [Span(token.start, token.end, weight * share) for token, share in pairs]
            yield Attribution(tokens, sentences)

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        """In a sample of train, by the class that each text is predicted to be."""
        train = splits["train"]
        sample = train.documents.take(range(min(len(train.targets), self.options.sample)))
        labels, found = classifier.labels, classifier.probabilities(sample)
        if train.has_numbers:
            labels = [*labels, "lower"]
            predicted = [labels[int(own < found.mean())] for own in found[:, 0]]
        else:
            predicted = classifier.decide(found)
        multiples = _multiples(classifier, sample, predicted)
        counts, by_class = word_counts(train, labels)
        entries = []
        for column, label in enumerate(labels):
            scores = {word: _mean(found) for word, found in sorted(multiples[label].items())}
            top = sorted(scores, key=scores.__getitem__, reverse=True)[: self.options.words]
            alone = _alone(classifier, top, 0 if train.has_numbers else column)
            entries += [
                WordScore(word, label, scores[word], p, counts[word], by_class[column][word])
                for word, p in zip(top, alone, strict=True)
            ]
        return Explanation("attention, as a multiple of an even share", entries)


def _multiples(
    classifier: Classifier, documents: Documents, predicted: list[Any]
) -> dict[str, dict[str, list[float]]]:
    model = cast(HasAttention, classifier.model)
    multiples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    texts = zip(predicted, model.attention(documents), documents.sentences, strict=True)
    for answer, read, sentences in texts:
        length = sum(len(shares) for _, shares in read)
        for (weight, shares), words in zip(read, sentences, strict=False):
            for word, multiple in zip(words, (length * weight * shares).tolist(), strict=False):
                for label in [answer] if isinstance(answer, str) else answer:
                    multiples[label][word].append(multiple)
    return multiples


def _alone(classifier: Classifier, words: list[str], column: int) -> list[float]:
    """A label's probability for each word as a text of its own."""
    documents = Documents(words, classifier.tokenizer)
    return list(classifier.probabilities(documents)[:, column].tolist()) if words else []


def _mean(multiples: list[float]) -> float:
    return (sum(multiples) + _EVEN_OCCURRENCES) / (len(multiples) + _EVEN_OCCURRENCES)
