"""Shows where a hierarchical model's attention goes: in single texts, and for each class."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

from textsweep import (
    Classifier,
    Context,
    Corpus,
    Documents,
    Explanation,
    Span,
    TextExplanation,
    WordScore,
)
from textsweep_plugins.explainers import AttentionOptions

_SHADING = (
    "A word's shade is its share of the text's attention: its weight in its sentence times the "
    "sentence's weight, which is on the left. Attention says where the model looked, not which "
    "way a word counted."
)
_EVEN_OCCURRENCES = 5  # imagined for each word at even attention, so that a one-off cannot lead


@dataclass
class Attention:
    options: AttentionOptions

    def explain_model(
        self, classifier: Classifier, corpus: Corpus, context: Context
    ) -> Explanation:
        shown = corpus.test.sample(self.options.texts, context.seed)
        texts = self.explain_texts(classifier, Documents(shown.texts, classifier.tokenizer))
        return Explanation(
            "attention, as a multiple of an even share",
            words=self._most_attended(classifier, corpus, context),
            texts=[replace(t, label=label) for t, label in zip(texts, shown.labels, strict=True)],
            shading=_SHADING,
        )

    def explain_texts(self, classifier: Classifier, documents: Documents) -> list[TextExplanation]:
        model: Any = classifier.model
        probabilities = classifier.probabilities(documents)
        predicted = classifier.decide(probabilities)
        explained = []
        for row, read in enumerate(model.attention(documents)):
            tokens, sentences = [], []
            # The model reads only the start of a long text or sentence, hence strict=False.
            for (weight, shares), found in zip(read, documents.sentence_tokens(row), strict=False):
                sentences.append(Span(found.start, found.end, weight))
                pairs = zip(found.tokens, shares.tolist(), strict=False)
                tokens += [Span(token.start, token.end, weight * share) for token, share in pairs]
            probability = float(probabilities[row, classifier.labels.index(predicted[row])])
            text = documents.texts[row]
            explained.append(TextExplanation(text, predicted[row], probability, tokens, sentences))
        return explained

    def _most_attended(
        self, classifier: Classifier, corpus: Corpus, context: Context
    ) -> list[WordScore]:
        """In a sample of train, by the class that each text is predicted to be."""
        model: Any = classifier.model
        sample = corpus.train.sample(self.options.sample, context.seed)
        documents = Documents(sample.texts, classifier.tokenizer)
        predicted = classifier.decide(classifier.probabilities(documents))
        multiples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        texts = zip(predicted, model.attention(documents), documents.sentences, strict=True)
        for label, read, sentences in texts:
            length = sum(len(shares) for _, shares in read)
            for (weight, shares), words in zip(read, sentences, strict=False):
                for word, multiple in zip(words, (length * weight * shares).tolist(), strict=False):
                    multiples[label][word].append(multiple)

        counts = Counter(w for text in corpus.train.texts for w in classifier.tokenizer.words(text))
        entries = []
        for column, label in enumerate(classifier.labels):
            scores = {word: _mean(found) for word, found in sorted(multiples[label].items())}
            top = sorted(scores, key=scores.__getitem__, reverse=True)[: self.options.words]
            alone = classifier.predict_proba(top)[:, column].tolist()
            pairs = zip(top, alone, strict=True)
            entries += [WordScore(word, label, scores[word], p, counts[word]) for word, p in pairs]
        return entries


def _mean(multiples: list[float]) -> float:
    return (sum(multiples) + _EVEN_OCCURRENCES) / (len(multiples) + _EVEN_OCCURRENCES)
