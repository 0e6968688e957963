"""The protocols of a plugin's optional capabilities.

Most belong to a name in `Registration.provides`, and `conformity.py` checks that a plugin which
lists the name follows the protocol. The others need no entry in `provides`: the host uses them
whenever a plugin has the method.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from textsweep.plugin.calls import CallMeter, NoAnswer, Quote
from textsweep.plugin.context import Context
from textsweep.plugin.explanation import Attribution, Explanation
from textsweep.plugin.protocols import Inputs, Labelled, WordVectors
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Token

Classifier = Any  # `textsweep.Classifier`, which this lower layer cannot import


@runtime_checkable
class HasWordVectors(Protocol):
    """An embedder that provides "word_vectors"."""

    word_vectors: WordVectors


@runtime_checkable
class HasTokenVectors(Protocol):
    """An embedder that provides "token_parts"."""

    def token_vectors(self, documents: Documents) -> Iterable[Any]:
        """Return a matrix for each document, with a row for each of its words.

        The rows add up to the document's vector, except for anything that the symbols between the
        words contribute.
        """


@runtime_checkable
class HasFeatureNames(Protocol):
    """An embedder that provides "feature_names"."""

    def feature_names(self) -> Sequence[str]:
        """Return a name for each column of the document vectors."""


@runtime_checkable
class HasSentenceVectors(Protocol):
    """An embedder that gives similar meanings similar vectors. Needs no entry in `provides`."""

    def sentence_vectors(self, documents: Documents) -> NDArray[Any] | None:
        """Return a unit-length row for each document, or None if there are no such vectors.

        A model that abstains uses them in its confidence, to measure how similar a text is to the
        training texts.
        """


@runtime_checkable
class Exports(Protocol):
    """An embedder or model that supports `textsweep export`. Needs no entry in `provides`."""

    def export(self, folder: Path, int8: bool) -> Iterable[str]:
        """Write a form of the plugin that can be loaded without torch.

        Args:
            folder: Where to write. The plugin's `load` must be able to open the folder, or else
                the `load` of the class that `Registration.exported` names.
            int8: Whether a network may be quantised to 8-bit integers.

        Returns:
            The packages that the exported form needs, other than numpy.
        """


@runtime_checkable
class HasVocabulary(Protocol):
    """An embedder, or a model without an embedder, that knows only certain words.

    Needs no entry in `provides`.
    """

    def vocabulary(self) -> Iterable[str] | None:
        """Return the known words, or None if the plugin has no list of words.

        `predict` counts the texts that have no known word. If the result is a `Set`, the host tests
        words with `in`, so the set may contain more words than it yields when iterated.
        """


@runtime_checkable
class HasLengthLimit(Protocol):
    """An embedder or model that reads a limited length at once. Needs no entry in `provides`."""

    def too_long(self, documents: Documents) -> Sequence[bool] | None:
        """Return whether each document exceeds the limit, or None if there is no limit.

        `predict` and `evaluate` mark the documents that do.
        """


@runtime_checkable
class HasWeights(Protocol):
    """A linear model on document vectors that provides "weights"."""

    weights: NDArray[Any]  # (features, classes)


@runtime_checkable
class HasNamedWeights(Protocol):
    """A linear model that makes its own features, and provides "weights"."""

    def named_weights(self, documents: Documents) -> tuple[Sequence[str], NDArray[np.float64]]:
        """Return the names of these documents' features, and their weights, (features, classes)."""


@runtime_checkable
class HasTokenTerms(Protocol):
    """A model that makes its own features, and provides "token_parts"."""

    def token_terms(self, documents: Documents) -> Iterable[NDArray[np.float64]]:
        """Return, for each document, what each word adds to each score, (words, classes)."""


@runtime_checkable
class HasDistances(Protocol):
    """A model that provides "distances"."""

    def distances(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the signed distance to each class's decision boundary, (documents, classes)."""


@runtime_checkable
class HasAttention(Protocol):
    """A model that provides "attention"."""

    def attention(self, documents: Documents) -> Iterable[Sequence[tuple[float, NDArray[Any]]]]:
        """Return the attention weights of each document.

        Returns:
            For each document, a pair for each sentence that the model reads: the weight of the
            sentence, and the weights of its words.
        """


@runtime_checkable
class HasGradients(Protocol):
    """A torch model that provides "gradients"."""

    def differentiable(
        self, documents: Documents, row: int
    ) -> tuple[Sequence[Token], Any, Any, Callable[[Any], Any]]:
        """Return what integrated gradients needs to explain the document at position `row`.

        Returns:
            The tokens that the model reads; their vectors, (tokens, dimensions); the vector of an
            unknown word; and the function from a batch of such vectors, (copies, tokens,
            dimensions), to scores, (copies, classes).
        """


@runtime_checkable
class GivesAnswers(Protocol):
    """A model that provides "answers". It has this method in place of `scores`."""

    def answers(self, inputs: Inputs, meter: CallMeter) -> Sequence[str | NoAnswer]:
        """Return each text's answer as it was given, such as a class's name or an LLM's reply.

        textsweep maps each answer to one of the classes, or counts it as unmapped. With
        multi-label data, an answer is a JSON list of labels.

        Raises:
            AnswersError: If the model cannot go on answering.
        """


@runtime_checkable
class IsPaid(Protocol):
    """A model that provides "paid". It provides "answers" too, and charges each call to `meter`."""

    max_calls: int

    def quote(self, inputs: Inputs, meter: CallMeter) -> Quote:
        """Return what `answers` would cost, without making a call."""


@runtime_checkable
class ExplainsModel(Protocol):
    """An explainer that provides "words"."""

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        """Return the words that a classifier associates with each label.

        Args:
            classifier: The trained classifier.
            splits: The examples of each split, by the split's name. Their rows are shuffled.
            context: The run's context.
        """


@runtime_checkable
class ExplainsTexts(Protocol):
    """An explainer that provides "tokens"."""

    shading: str  # a sentence that tells the reader what the token scores mean

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterable[Attribution]:
        """Return the token scores of each document.

        Args:
            classifier: The trained classifier.
            documents: The texts to explain.
            targets: For each document, the position of the label to explain.
        """
