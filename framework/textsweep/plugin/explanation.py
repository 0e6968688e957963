"""The results of explainers: scores for words, tokens, sentences and feature columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textsweep.text.shading import shaded_html


class WordScore(NamedTuple):
    """How strongly the model as a whole associates a word with a label."""

    word: str
    label: str
    score: float  # higher is more typical of the label
    probability: float | None = None  # the label's probability, given the word alone
    occurrences: int | None = None  # the word's count in the training texts
    occurrences_in_label: int | None = None  # its count in the training texts with this label


class Span(NamedTuple):
    """A token or sentence of a text, `text[start:end]`, with its score."""

    start: int  # `start` and `end` are offsets in the original text
    end: int
    score: float  # how much the span counts towards the explained label


class Attribution(NamedTuple):
    """An explainer's scores for one text."""

    tokens: Sequence[Span]  # in order; a token that the model did not read is absent
    sentences: Sequence[Span] = ()  # in order; only for a model that weighs sentences
    # If the scores are the terms of a sum: the intercept, which belongs to no token.
    rest: float | None = None


class FeatureScore(NamedTuple):
    """How much a feature column favours a label, compared with the column's typical value."""

    column: str
    value: str
    score: float


@dataclass(frozen=True)
class TextExplanation:
    """The explanation of why one text got a label.

    Attributes:
        text: The text that is explained.
        predicted: The label that the scores explain. For a regression model, it is "higher".
        probability: The probability of `predicted`.
        label: The true label, or all the true labels, if known.
        tokens: The scored tokens, as in `Attribution`.
        sentences: The scored sentences, as in `Attribution`.
        rest: The intercept, as in `Attribution`.
        file: The file that the text came from, if it is a row of a run's data.
        line: The text's line in that file.
        id: The user's id for the row.
        row: The text's position among the texts that were explained.
        given: With a multi-label model, False if `predicted` stays under its threshold.
        features: The scores of the feature columns.
        against: The true class, if the scores explain why `predicted` was preferred to it.
        value: For a regression model, the predicted number.
        abstained: Whether the model abstains on the text, so that `predicted` is its best guess.
    """

    text: str
    predicted: str
    probability: float
    label: str | Sequence[str] | None
    tokens: Sequence[Span] = ()
    sentences: Sequence[Span] = ()
    rest: float | None = None
    file: str | None = None
    line: int | None = None
    id: str | None = None
    row: int | None = None
    given: bool = True
    features: Sequence[FeatureScore] = ()
    against: str | None = None
    value: float | None = None
    abstained: bool = False

    def _repr_html_(self) -> str:
        return shaded_html([self])


@dataclass(frozen=True)
class Explanation(Sequence[TextExplanation]):
    """Scored words for a whole model, scored texts, or both. It is a sequence of its `texts`."""

    measure: str = ""  # what the word scores measure, worded as an axis label
    words: Sequence[WordScore] = ()  # within a label, the most typical first
    boundary: Sequence[WordScore] = ()  # the words that the model is least certain about
    texts: Sequence[TextExplanation] = ()
    shading: str = ""  # a sentence that tells the reader what the scores in `texts` mean

    def __bool__(self) -> bool:
        """Return whether there are any words or texts. The length counts only the texts."""
        return bool(len(self.words) or len(self.boundary) or len(self.texts))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, position: int) -> TextExplanation:  # type: ignore[override]
        return self.texts[position]

    def _repr_html_(self) -> str:
        return shaded_html(self.texts, self.shading)
