"""Raw text in, labels and probabilities out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.abstention import Abstention, Answer, nearest_cosines
from textsweep.classifier.attribution import BLEND_NAME, attribute, token_explainer, with_labels
from textsweep.classifier.given import Given, Texts, read_given
from textsweep.classifier.history import History
from textsweep.classifier.label_types import relabelled_text, spelt, spelt_label
from textsweep.classifier.one_label import OneLabel
from textsweep.classifier.several_labels import SeveralLabels
from textsweep.classifier.task import Task
from textsweep.classifier.unreadable import Checked, Unreadable
from textsweep.data.corpus import Split
from textsweep.data.feature_columns import FeatureColumn, with_features
from textsweep.data.source import Source
from textsweep.plugin.capabilities import HasSentenceVectors
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.protocols import Embedder, Inputs, Model
from textsweep.system.errors import UserError
from textsweep.system.randomness import preserving_random_state
from textsweep.system.terminal import say
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer
from textsweep.text.word_task import split_words, word_contexts

_BATCH = 10_000  # texts held as tokens and vectors at one time


class MarkedWord(NamedTuple):
    word: str
    predicted: str
    probabilities: list[float]  # of each of the classifier's labels


@dataclass(frozen=True, kw_only=True, repr=False)
class Classifier:
    """A trained model that takes raw text. Get one from `textsweep.load`.

    It holds the tokenizer, the embedder, the model and its calibration. `labels` are the classes,
    in the order of the columns of `predict_proba`. `thresholds` is None unless a text may have
    several labels; it then gives the probability from which a text gets each.

    Example:
        >>> classifier = textsweep.load("best/model")
        >>> classifier.predict(["Arrived stale."])
        ['negative']
    """

    labels: Sequence[str]  # in the order of the columns of `predict_proba`
    positive: str | None  # of two classes, the one that precision and recall are about
    tokenizer: Tokenizer
    window: int | None = None  # of a word-level model: the words of context on each side
    fields: Sequence[str] = ()  # the context fields that it was trained with
    embedder_name: str | None  # None when the model takes no document vectors
    embedder: Embedder | None
    model_name: str
    model: Model
    scale: float = 1.0  # turns the model's scores into calibrated ones
    offset: float = 0.0  # is then added to them
    threshold: float | None = None  # on the probability of `positive`; None takes the likeliest
    thresholds: Mapping[str, float] | None = None
    costly: bool = False  # each text goes through a large network, so explainers ask sparingly
    _source: Source = field(default_factory=Source)
    _features: Sequence[FeatureColumn] = ()
    _abstention: Abstention | None = None
    _history: History | None = None
    _exported: bool = False

    @property
    def text_columns(self) -> list[str]:
        """The columns that it reads a text from. It is empty if it was trained on no table."""
        return list(self._source.text_columns)

    @property
    def feature_columns(self) -> list[str]:
        """The columns of numbers and categories that it needs beside the text."""
        return [column.name for column in self._features]

    def predict(self, texts: Given, *, fields: Mapping[str, Texts] | None = None) -> list[Any]:
        """Label each text.

        Args:
            texts: A list or a column of texts, in which a missing one counts as empty. Or a table
                with the model's `text_columns` and `feature_columns`: a DataFrame, a dict of
                columns, or a list of dicts.
            fields: For a model that was trained with context fields, a column for each of them.
                A field that is left out counts as empty.

        Returns:
            A label for each text, in order; or from a model of several labels, a list for each.

        Raises:
            TypeError: If `texts` is a single string.
            UserError: If a column is absent or mostly unreadable, a text is too long, or a field is
                unknown or has the wrong length.

        Example:
            >>> classifier.predict(["Lovely tea.", "Arrived stale."])
            ['positive', 'negative']
        """
        return self.decide(self.predict_proba(texts, fields=fields))

    def predict_proba(
        self, texts: Given, *, fields: Mapping[str, Texts] | None = None
    ) -> NDArray[np.float64]:
        """Give the probability of every label for each text.

        The arguments and errors are those of `predict`.

        Returns:
            An array with a row for each text, and a column for each of `labels`. With several
            labels a text, a row need not sum to 1.

        Example:
            >>> dict(zip(classifier.labels, classifier.predict_proba(["Lovely tea."])[0]))
            {'negative': 0.08, 'positive': 0.92}
        """
        parts = [self.probabilities(batch) for batch in self._batches(texts, fields or {})]
        return np.concatenate([np.empty((0, len(self.labels))), *parts])

    def answer(self, texts: Given, *, fields: Mapping[str, Texts] | None = None) -> list[Answer]:
        """Label each text, and say whether the model is sure enough to answer.

        The arguments and errors are those of `predict`. Only a model that was trained with
        `abstain.precision` or `abstain.label` ever abstains.

        Returns:
            For each text, `(predicted, confidence, abstained)`. `predicted` is the best guess,
            even where it abstains.

        Example:
            >>> classifier.answer(["Lovely tea.", "What time is it?"])[1]
            Answer(predicted='positive', confidence=0.21, abstained=True)
        """
        return answers_of(self, texts, fields or {})[0]

    def predict_words(self, sentences: Given) -> list[list[MarkedWord]]:
        """Label every word of each sentence in its context, with a word-level model.

        Args:
            sentences: A list or a column of sentences as people write them.

        Returns:
            For each sentence, a list of `(word, predicted, probabilities)`.

        Raises:
            UserError: If the model labels whole texts.

        Example:
            >>> [word.predicted for word in classifier.predict_words(["A superb film"])[0]]
            ['other', 'strong', 'other']
        """
        if self.window is None:
            raise UserError("This model labels whole texts, not words. Use predict.")
        split = [split_words(sentence) for sentence in read_given(self, sentences, {})[0]]
        words = list(chain.from_iterable(split))
        probabilities = self.predict_proba(words, fields=word_contexts(split, self.window))
        marked = map(MarkedWord, words, self.decide(probabilities), probabilities.tolist())
        return [list(islice(marked, len(sentence))) for sentence in split]

    def explain(
        self,
        texts: Given,
        explainer: str = "auto",
        *,
        fields: Mapping[str, Texts] | None = None,
        labels: Sequence[Any] | None = None,
    ) -> Explanation:
        """Score each text's tokens towards its predicted label.

        Args:
            texts: As for `predict`. A word-level model takes plain sentences, and explains each
                of their words.
            explainer: An explainer's name, or "auto" for the best one that fits the model.
            fields: As for `predict`.
            labels: The true label of each text, or None for one that has none. A mistake among
                three classes or more is then scored for why the prediction beat that label.

        Returns:
            A sequence with a `TextExplanation` for each text. A notebook shows it shaded. With
            several labels there is one for each label that a text gets, or for its likeliest if it
            gets none; `row` says which text it is of.

        Raises:
            UserError: If the explainer is unknown or does not fit the model.

        Example:
            >>> classifier.explain(["Arrived stale."])[0].tokens
            [Span(start=0, end=7, score=0.1), Span(start=8, end=13, score=1.7)]
        """
        choice = token_explainer(explainer, self)
        sentence_of = None  # each word, of a word-level model
        if self.window is not None and fields is None:
            split = [split_words(sentence) for sentence in read_given(self, texts, {})[0]]
            texts, fields = list(chain.from_iterable(split)), word_contexts(split, self.window)
            sentence_of = [row for row, words in enumerate(split) for _ in words]
        named, explained, shading = spelt(self), list[TextExplanation](), ""
        truth = None if labels is None or sentence_of else list(map(spelt_label, labels))
        if truth is not None and len(truth) != len(read_given(self, texts, fields or {})[0]):
            raise UserError("Give a label for every text, or None for one that has none.")
        with preserving_random_state():
            for at, batch in enumerate(self._batches(texts, fields or {})):
                part, start = attribute(choice, named, batch), at * _BATCH
                if truth is not None:
                    part = with_labels(part, truth[start:], choice, named, batch)
                explained += [replace(text, row=start + (text.row or 0)) for text in part]
                shading = part.shading
        if own := {
            name: label
            for name, label in zip(named.labels, self.labels, strict=True)
            if name != label
        }:
            explained = [relabelled_text(text, own) for text in explained]
        if sentence_of:
            explained = [replace(text, row=sentence_of[text.row or 0]) for text in explained]
        return Explanation(texts=explained, shading=shading)

    def decide(self, probabilities: NDArray[np.float64]) -> list[Any]:
        """Turn the result of `predict_proba` into the labels that `predict` gives."""
        task = task_of(self)
        own = dict(zip(task.labels, self.labels, strict=True))
        decided = task.decide(probabilities)
        return [own[one] if isinstance(one, str) else [own[n] for n in one] for one in decided]

    def probabilities(self, documents: Documents) -> NDArray[np.float64]:
        """For explainers: what `predict_proba` gives, but for `Documents`."""
        return task_of(self).probabilities(self.scores(self.inputs(documents)))

    def inputs(self, documents: Documents) -> Inputs:
        """For explainers: the documents as the model receives them, embedded if it needs that."""
        if not self.embedder:
            return Inputs(documents, None)
        vectors = self.embedder.embed(documents)
        return Inputs(documents, with_features(vectors, self._features, documents.fields))

    def feature_names(self) -> list[str]:
        """For explainers: the names of the vectors' last columns, made from `feature_columns`."""
        return [name for column in self._features for name in column.names()]

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """For explainers: the model's calibrated scores, (documents, labels)."""
        return self.scale * np.asarray(self.model.scores(inputs), dtype=np.float64) + self.offset

    def log_odds(self, inputs: Inputs) -> NDArray[np.float64]:
        """For explainers: log(p / (1 - p)) of each label, exact even where p rounds to 0 or 1."""
        return task_of(self).log_odds(self.scores(inputs))

    def leads(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For explainers: how far each row of scores speaks for each label.

        That is a label's score less the mean of the others, or with several labels a text, its
        own score. It is linear, so the leads of the parts of a score add up to that of the whole.
        """
        return task_of(self).leads(scores)

    def __repr__(self) -> str:
        parts = " + ".join(filter(None, (self.embedder_name, self.model_name)))
        return f"<Classifier {parts}, {len(self.labels)} labels>"

    def _batches(self, given: Given, fields: Mapping[str, Texts]) -> Iterator[Documents]:
        texts, columns = read_given(self, given, fields)
        if not isinstance(given, Checked):
            Unreadable(self._features).add(columns).report(say)
        for start in range(0, len(texts), _BATCH):
            rows = slice(start, start + _BATCH)
            yield Documents(texts[rows], self.tokenizer, {n: c[rows] for n, c in columns.items()})


def task_of(classifier: Classifier) -> Task:
    """A function and not a property, because a Task is no part of the public interface."""
    kind = OneLabel if classifier.thresholds is None else SeveralLabels
    classifier = spelt(classifier)
    return kind(classifier.labels, classifier.positive, classifier.threshold, classifier.thresholds)


def answers_of(
    classifier: Classifier, given: Given, fields: Mapping[str, Texts]
) -> tuple[list[Answer], NDArray[np.float64]]:
    """What `answer` and `predict_proba` give, from one reading of the texts."""
    answers, parts = list[Answer](), [np.empty((0, len(classifier.labels)))]
    least = classifier._abstention.threshold if classifier._abstention else 0
    task = task_of(classifier)
    for batch in classifier._batches(given, fields):
        parts.append(classifier.probabilities(batch))
        predicted = classifier.decide(parts[-1])
        confidence = task.confidences(task.decide(parts[-1]), parts[-1])
        if (near := nearness(classifier, batch)) is not None:
            confidence *= near
        answers += map(Answer, predicted, confidence.tolist(), (confidence < least).tolist())
    return answers, np.concatenate(parts)


def nearness(classifier: Classifier, documents: Documents) -> NDArray[np.float64] | None:
    """Each one's cosine to the nearest training text, for a model that abstains by that too."""
    if classifier._abstention is None:
        return None
    if (references := classifier._abstention.references) is None:
        blend: Any = classifier.model
        return blend.nearness(documents) if classifier.model_name == BLEND_NAME else None
    vectors = sentence_vectors(classifier, documents)
    return None if vectors is None else nearest_cosines(vectors, references)


def sentence_vectors(classifier: Classifier, documents: Documents) -> NDArray[Any] | None:
    embedder = classifier.embedder
    return (
        embedder.sentence_vectors(documents) if isinstance(embedder, HasSentenceVectors) else None
    )


def documents_of(classifier: Classifier, split: Split) -> Documents:
    features = {name: split.features[name] for name in classifier.feature_columns}
    return Documents(split.texts, classifier.tokenizer, {**split.fields, **features})


def probabilities_of(classifier: Classifier, split: Split) -> NDArray[np.float64]:
    documents, starts = documents_of(classifier, split), range(0, len(split), _BATCH)
    batches = (documents.take(range(at, min(len(split), at + _BATCH))) for at in starts)
    return np.concatenate([classifier.probabilities(batch) for batch in batches])
