"""What a plugin must have for each name in its `provides`. `conformity.py` holds it to that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from textsweep.plugin.context import Context
from textsweep.plugin.explanation import Attribution, Explanation
from textsweep.plugin.protocols import Inputs, Labelled, WordVectors
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Token

Classifier = Any  # `textsweep.Classifier`, which is built on this package


@runtime_checkable
class HasWordVectors(Protocol):
    """An embedder that provides "word_vectors"."""

    word_vectors: WordVectors


@runtime_checkable
class HasTokenVectors(Protocol):
    """An embedder that provides "token_parts"."""

    def token_vectors(self, documents: Documents) -> Iterable[Any]:
        """For each document, a row for each of its words. The rows add up to its vector.

        What symbols between the words add, if anything, is left out.
        """


@runtime_checkable
class HasFeatureNames(Protocol):
    """An embedder that provides "feature_names"."""

    def feature_names(self) -> Sequence[str]:
        """A name for each column of its vectors."""


@runtime_checkable
class HasSentenceVectors(Protocol):
    """An embedder in whose space a text's meaning is near to another's. It needs no `provides`."""

    def sentence_vectors(self, documents: Documents) -> NDArray[Any] | None:
        """A row of unit length a document, for the confidence of a model that abstains; or None."""


@runtime_checkable
class Exports(Protocol):
    """An embedder or model that `textsweep export` can take. It needs no `provides`."""

    def export(self, folder: Path, int8: bool) -> Iterable[str]:
        """Write what `load`, or that of `Registration.exported`, opens without torch.

        With `int8`, a network may be quantised. Returns the packages that it needs beside numpy.
        """


@runtime_checkable
class HasVocabulary(Protocol):
    """An embedder, or a model with none, that knows only certain words. It needs no `provides`."""

    def vocabulary(self) -> Iterable[str] | None:
        """Those words, or None if it has no list. `predict` counts the texts without one.

        A Set is asked with `in`, so it may hold more words than it lists.
        """


@runtime_checkable
class HasLengthLimit(Protocol):
    """An embedder or model that reads only so much at once. It needs no `provides`."""

    def too_long(self, documents: Documents) -> Sequence[bool] | None:
        """Whether each is longer, for `predict` and `evaluate` to mark; or None for no limit."""


@runtime_checkable
class HasWeights(Protocol):
    """A linear model on document vectors that provides "weights"."""

    weights: NDArray[Any]  # (features, classes)


@runtime_checkable
class HasNamedWeights(Protocol):
    """A linear model that makes its own features, and provides "weights"."""

    def named_weights(self, documents: Documents) -> tuple[Sequence[str], NDArray[np.float64]]:
        """The names of these documents' features, and their weights, (features, classes)."""


@runtime_checkable
class HasTokenTerms(Protocol):
    """A model that makes its own features, and provides "token_parts"."""

    def token_terms(self, documents: Documents) -> Iterable[NDArray[np.float64]]:
        """For each document, what each of its words adds to each score, (words, classes)."""


@runtime_checkable
class HasDistances(Protocol):
    """A model that provides "distances"."""

    def distances(self, inputs: Inputs) -> NDArray[np.float64]:
        """The signed distance to each class's boundary, (documents, classes)."""


@runtime_checkable
class HasAttention(Protocol):
    """A model that provides "attention"."""

    def attention(self, documents: Documents) -> Iterable[Sequence[tuple[float, NDArray[Any]]]]:
        """For each sentence that is read of each document: its weight, and its words' weights."""


@runtime_checkable
class HasGradients(Protocol):
    """A torch model that provides "gradients"."""

    def differentiable(
        self, documents: Documents, row: int
    ) -> tuple[Sequence[Token], Any, Any, Callable[[Any], Any]]:
        """What integrated gradients needs for one document.

        Returns:
            The tokens that are read; their vectors, (tokens, dimensions); the vector of an unknown
            word; and the function from (copies, tokens, dimensions) to (copies, classes).
        """


@runtime_checkable
class ExplainsModel(Protocol):
    """An explainer that provides "words"."""

    def explain_model(
        self, classifier: Classifier, splits: Mapping[str, Labelled], context: Context
    ) -> Explanation:
        """The words that a classifier has picked up on. The splits are shuffled."""


@runtime_checkable
class ExplainsTexts(Protocol):
    """An explainer that provides "tokens"."""

    shading: str  # what its token scores are, as a sentence for the reader

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterable[Attribution]:
        """For each document, its tokens' scores towards the label at its position in `targets`."""
