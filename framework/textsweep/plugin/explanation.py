"""What an explainer returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class WordScore(NamedTuple):
    word: str
    label: str
    score: float  # higher is more typical of the label
    probability: float | None = None  # of the label, for the word alone
    occurrences: int | None = None  # in train


class Span(NamedTuple):
    start: int  # offsets in the text as given
    end: int
    score: float  # towards the predicted label


@dataclass(frozen=True)
class TextExplanation:
    """Why one text got its label."""

    text: str
    predicted: str
    probability: float  # of `predicted`
    tokens: Sequence[Span]  # in order; a token that the model did not read is absent
    sentences: Sequence[Span] = ()  # likewise, for a model that weighs sentences
    rest: float | None = None  # if the scores are parts of a sum: the part that no token has
    label: str | None = None  # the true one, if it is known


@dataclass(frozen=True)
class Explanation:
    measure: str  # what the scores are, as an axis would be labelled
    words: Sequence[WordScore] = ()  # within a label, the most typical first
    boundary: Sequence[WordScore] = ()  # the words that the model is least decided about
    texts: Sequence[TextExplanation] = ()
    shading: str = ""  # what the scores in `texts` are, as a sentence for the reader of the page
