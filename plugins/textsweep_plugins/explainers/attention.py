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

# Each word gets this many pseudo-occurrences with uniform attention, so that a word seen once
# cannot rank first.
_PRIOR_OCCURRENCES = 5


@dataclass
class Attention:
    """Explains a model by its attention weights."""

    options: SampledWordsOptions
    shading = (
        "A word's shade shows its share of the model's attention: the word's weight within its "
        "sentence, multiplied by the sentence's weight, which is shown on the left. Attention "
        "shows which words the model looked at, not whether they count for or against the label."
    )

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        """Yield the attention weights of each text's words and sentences."""
        model = cast(HasAttention, classifier.model)
        for row, attention in enumerate(model.attention(documents)):
            tokens, sentences = [], []
            # The model reads only the start of a long text or sentence, hence strict=False.
            for (weight, word_weights), sentence in zip(
                attention, documents.sentence_tokens(row), strict=False
            ):
                sentences.append(Span(sentence.start, sentence.end, weight))
                pairs = zip(sentence.tokens, word_weights.tolist(), strict=False)
                tokens += [Span(token.start, token.end, weight * share) for token, share in pairs]
            yield Attribution(tokens, sentences)

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        """Rank words by their mean attention in a sample of train, for each predicted class."""
        train = splits["train"]
        sample = train.documents.take(range(min(len(train.targets), self.options.sample)))
        labels, outputs = classifier.labels, classifier.probabilities(sample)
        if train.has_numbers:
            labels = [*labels, "lower"]
            predicted = [labels[int(value < outputs.mean())] for value in outputs[:, 0]]
        else:
            predicted = classifier.decide(outputs)
        ratios = _attention_ratios(classifier, sample, predicted)
        counts, by_class = word_counts(train, labels)
        entries = []
        for column, label in enumerate(labels):
            scores = {
                word: _smoothed_mean(outputs) for word, outputs in sorted(ratios[label].items())
            }
            top = sorted(scores, key=scores.__getitem__, reverse=True)[: self.options.words]
            probabilities = _one_word_probabilities(
                classifier, top, 0 if train.has_numbers else column
            )
            entries += [
                WordScore(word, label, scores[word], p, counts[word], by_class[column][word])
                for word, p in zip(top, probabilities, strict=True)
            ]
        return Explanation("attention relative to uniform attention", entries)


def _attention_ratios(
    classifier: Classifier, documents: Documents, predicted: list[Any]
) -> dict[str, dict[str, list[float]]]:
    """Return the attention of each word's occurrences, by predicted label and then by word.

    Attention is given as a ratio to uniform attention over the text.
    """
    model = cast(HasAttention, classifier.model)
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    texts = zip(predicted, model.attention(documents), documents.sentences, strict=True)
    for prediction, attention, sentences in texts:
        length = sum(len(word_weights) for _, word_weights in attention)
        for (weight, word_weights), words in zip(attention, sentences, strict=False):
            for word, ratio in zip(words, (length * weight * word_weights).tolist(), strict=False):
                for label in [prediction] if isinstance(prediction, str) else prediction:
                    ratios[label][word].append(ratio)
    return ratios


def _one_word_probabilities(classifier: Classifier, words: list[str], column: int) -> list[float]:
    """Return one label's probability for each word, taken as a one-word text."""
    documents = Documents(words, classifier.tokenizer)
    return list(classifier.probabilities(documents)[:, column].tolist()) if words else []


def _smoothed_mean(ratios: list[float]) -> float:
    """Return the mean of the ratios, shrunk towards 1."""
    return (sum(ratios) + _PRIOR_OCCURRENCES) / (len(ratios) + _PRIOR_OCCURRENCES)
