"""Raw text in, labels and probabilities out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.attribution import attribute, token_explainer
from textsweep.classifier.one_label import OneLabel
from textsweep.classifier.task import Task
from textsweep.data.limits import check_lengths
from textsweep.errors import UserError, listing
from textsweep.plugin.explanation import Explanation
from textsweep.plugin.protocols import Embedder, Inputs, Model
from textsweep.randomness import preserving_random_state
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer
from textsweep.text.word_task import split_words, word_contexts

_BATCH = 10_000  # texts held as tokens and vectors at one time

Texts = Iterable[str | None]


class MarkedWord(NamedTuple):
    word: str
    predicted: str
    probabilities: list[float]  # of each of the classifier's labels


@dataclass(frozen=True, kw_only=True, repr=False)
class Classifier:
    """A trained model that takes raw text. Get one from `textsweep.load`.

    It holds the tokenizer, the embedder, the model and its calibration. `labels` are the classes,
    in the order of the columns of `predict_proba`.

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
    threshold: float | None = None  # on the probability of `positive`; None takes the likeliest
    costly: bool = False  # each text goes through a large network, so explainers ask sparingly

    def predict(self, texts: Texts, *, fields: Mapping[str, Texts] | None = None) -> list[str]:
        """Label each text.

        Args:
            texts: A list or a column of texts. A missing one counts as an empty text.
            fields: For a model that was trained with context fields, a column for each of them.
                A field that is left out counts as empty.

        Returns:
            A label for each text, in order.

        Raises:
            TypeError: If `texts` is a single string or a table.
            UserError: If a text is too long, or a field is unknown or has the wrong length.

        Example:
            >>> classifier.predict(["Lovely tea.", "Arrived stale."])
            ['positive', 'negative']
        """
        return self.decide(self.predict_proba(texts, fields=fields))

    def predict_proba(
        self, texts: Texts, *, fields: Mapping[str, Texts] | None = None
    ) -> NDArray[np.float64]:
        """Give the probability of every label for each text.

        The arguments and errors are those of `predict`.

        Returns:
            An array with a row for each text, and a column for each of `labels`.

        Example:
            >>> dict(zip(classifier.labels, classifier.predict_proba(["Lovely tea."])[0]))
            {'negative': 0.08, 'positive': 0.92}
        """
        parts = [self.probabilities(batch) for batch in self._batches(texts, fields or {})]
        return np.concatenate([np.empty((0, len(self.labels))), *parts])

    def predict_words(self, sentences: Texts) -> list[list[MarkedWord]]:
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
        split = [split_words(sentence) for sentence in _strings(sentences)]
        words = list(chain.from_iterable(split))
        probabilities = self.predict_proba(words, fields=word_contexts(split, self.window))
        marked = map(MarkedWord, words, self.decide(probabilities), probabilities.tolist())
        return [list(islice(marked, len(sentence))) for sentence in split]

    def explain(
        self, texts: Texts, explainer: str = "auto", *, fields: Mapping[str, Texts] | None = None
    ) -> Explanation:
        """Score each text's tokens towards its predicted label.

        Args:
            texts: As for `predict`. A word-level model takes plain sentences, and explains each
                of their words.
            explainer: An explainer's name, or "auto" for the best one that fits the model.
            fields: As for `predict`.

        Returns:
            A sequence with a `TextExplanation` for each text. A notebook shows it shaded.

        Raises:
            UserError: If the explainer is unknown or does not fit the model.

        Example:
            >>> classifier.explain(["Arrived stale."])[0].tokens
            [Span(start=0, end=7, score=0.1), Span(start=8, end=13, score=1.7)]
        """
        choice = token_explainer(explainer, self.model_name, self.embedder_name)
        if self.window is not None and fields is None:
            split = [split_words(sentence) for sentence in _strings(texts)]
            texts, fields = list(chain.from_iterable(split)), word_contexts(split, self.window)
        with preserving_random_state():
            parts = [attribute(choice, self, batch) for batch in self._batches(texts, fields or {})]
        explained = [text for part in parts for text in part.texts]
        return Explanation(texts=explained, shading=parts[0].shading if parts else "")

    def decide(self, probabilities: NDArray[np.float64]) -> list[str]:
        """Turn the result of `predict_proba` into the labels that `predict` gives."""
        return task_of(self).decide(probabilities)

    def probabilities(self, documents: Documents) -> NDArray[np.float64]:
        """For explainers: what `predict_proba` gives, but for `Documents`."""
        return task_of(self).probabilities(self.scores(self.inputs(documents)))

    def inputs(self, documents: Documents) -> Inputs:
        """For explainers: the documents as the model receives them, embedded if it needs that."""
        return Inputs(documents, self.embedder.embed(documents) if self.embedder else None)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """For explainers: the model's calibrated scores, (documents, labels)."""
        return self.scale * np.asarray(self.model.scores(inputs), dtype=np.float64)

    def log_odds(self, inputs: Inputs) -> NDArray[np.float64]:
        """For explainers: log(p / (1 - p)) of each label, exact even where p rounds to 0 or 1."""
        return task_of(self).log_odds(self.scores(inputs))

    def leads(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For explainers: how far each row of scores speaks for each label.

        That is a label's score less the mean of the others. It is linear, so the leads of the
        parts of a score add up to the lead of the whole.
        """
        return task_of(self).leads(scores)

    def __repr__(self) -> str:
        parts = " + ".join(filter(None, (self.embedder_name, self.model_name)))
        return f"<Classifier {parts}, {len(self.labels)} labels>"

    def _batches(self, texts: Texts, fields: Mapping[str, Texts]) -> Iterator[Documents]:
        strings, given = _strings(texts), {name: _strings(c) for name, c in fields.items()}
        check_lengths(strings)
        if any(len(column) != len(strings) for column in given.values()):
            raise UserError("Each field needs a value for every text.")
        if unknown := given.keys() - set(self.fields):
            known = listing(self.fields) or "none"
            raise UserError(f"The model has no field {listing(unknown)}. Its fields: {known}.")
        columns = {name: given.get(name, [""] * len(strings)) for name in self.fields}
        for start in range(0, len(strings), _BATCH):
            rows = slice(start, start + _BATCH)
            yield Documents(strings[rows], self.tokenizer, {n: c[rows] for n, c in columns.items()})


def task_of(classifier: Classifier) -> Task:
    """A function and not a property, because a Task is no part of the public interface."""
    return OneLabel(classifier.labels, classifier.positive, classifier.threshold)


def _strings(texts: Texts) -> list[str]:
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise TypeError("Pass a list or a column of texts, as in predict([text]).")
    return [_as_text(text) for text in texts]


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    import pandas as pd

    return "" if pd.isna(value) else str(value)
