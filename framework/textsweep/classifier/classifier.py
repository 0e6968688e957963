"""Raw text in, labels and probabilities out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.attribution import attribute, token_explainer
from textsweep.classifier.calibration import softmax
from textsweep.data.limits import check_lengths
from textsweep.errors import UserError, listing
from textsweep.plugin.explanation import Explanation
from textsweep.plugin.protocols import Embedder, Inputs, Model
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
    """Text processing, embedder, model and calibration as one object. `textsweep.load` makes it."""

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

    def predict(self, texts: Texts, *, fields: Mapping[str, Texts] | None = None) -> list[str]:
        """A label for each text. A missing text, or context field, counts as an empty one."""
        return self.decide(self.predict_proba(texts, fields=fields))

    def predict_proba(
        self, texts: Texts, *, fields: Mapping[str, Texts] | None = None
    ) -> NDArray[np.float64]:
        """A row for each text, and a column for each of `labels`."""
        parts = [self.probabilities(batch) for batch in self._batches(texts, fields or {})]
        return np.concatenate([np.empty((0, len(self.labels))), *parts])

    def predict_words(self, sentences: Texts) -> list[list[MarkedWord]]:
        """For a word-level model: every word of each plain sentence, judged in its context."""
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
        """Each text's tokens, scored towards its predicted label. A notebook shows them shaded.

        A word-level model takes plain sentences, and explains each of their words.
        """
        choice = token_explainer(explainer, self.model_name, self.embedder_name)
        if self.window is not None and fields is None:
            split = [split_words(sentence) for sentence in _strings(texts)]
            texts, fields = list(chain.from_iterable(split)), word_contexts(split, self.window)
        parts = [attribute(choice, self, batch) for batch in self._batches(texts, fields or {})]
        explained = [text for part in parts for text in part.texts]
        return Explanation(texts=explained, shading=parts[0].shading if parts else "")

    def decide(self, probabilities: NDArray[np.float64]) -> list[str]:
        """The labels that `predict` gives for these probabilities."""
        if self.threshold is None or self.positive is None:
            return [self.labels[position] for position in probabilities.argmax(axis=1)]
        column = self.labels.index(self.positive)
        flagged = probabilities[:, column] >= self.threshold
        return [self.labels[column if flag else 1 - column] for flag in flagged]

    def probabilities(self, documents: Documents) -> NDArray[np.float64]:
        """For explainers: `predict_proba` for documents."""
        return softmax(self.scores(self.inputs(documents)))

    def inputs(self, documents: Documents) -> Inputs:
        """For explainers: documents as the model receives them."""
        return Inputs(documents, self.embedder.embed(documents) if self.embedder else None)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """For explainers: calibrated scores, whose softmax is the probabilities."""
        return self.scale * np.asarray(self.model.scores(inputs), dtype=np.float64)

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


def prediction_columns(labels: Sequence[str]) -> list[str]:
    return ["predicted", *(f"p_{label}" for label in labels)]


def _strings(texts: Texts) -> list[str]:
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise TypeError("Pass a list or a column of texts, as in predict([text]).")
    return [_as_text(text) for text in texts]


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    import pandas as pd

    return "" if pd.isna(value) else str(value)
