"""What explainers return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textsweep.text.shading import shaded_html


class WordScore(NamedTuple):
    """How typical a word is of a label, to the model as a whole."""

    word: str
    label: str
    score: float  # higher is more typical of the label
    probability: float | None = None  # of the label, for the word alone
    occurrences: int | None = None  # in train
    occurrences_in_label: int | None = None  # in train's texts of this label


class Span(NamedTuple):
    """A token or sentence of a text, `text[start:end]`, with its score."""

    start: int  # offsets in the text as given
    end: int
    score: float  # towards the predicted label


class Attribution(NamedTuple):
    """An explainer's scores for one text."""

    tokens: Sequence[Span]  # in order; a token that the model did not read is absent
    sentences: Sequence[Span] = ()  # likewise, for a model that weighs sentences
    rest: float | None = (
        None  # if the scores are parts of a sum: the intercept, which is no token's
    )


class FeatureScore(NamedTuple):
    """What a feature column adds to a label's lead, against the column's typical value."""

    column: str
    value: str
    score: float


@dataclass(frozen=True)
class TextExplanation:
    """Why one text got a label. `tokens`, `sentences` and `rest` are its Attribution's."""

    text: str
    predicted: str  # the label that the scores are towards
    probability: float  # of `predicted`
    label: str | Sequence[str] | None  # the true one, or all the true ones, if that is known
    tokens: Sequence[Span] = ()
    sentences: Sequence[Span] = ()
    rest: float | None = None
    file: str | None = None  # where a row of a run's data came from
    line: int | None = None
    id: str | None = None  # the user's
    row: int | None = None  # the text's position among those that were explained
    given: bool = True  # with several labels, False if `predicted` stays under its threshold
    features: Sequence[FeatureScore] = ()
    against: str | None = None  # the true class, if the scores say why `predicted` beat it
    value: float | None = None  # of a model of numbers: its answer. `predicted` is then "higher"

    def _repr_html_(self) -> str:
        return shaded_html([self])


@dataclass(frozen=True)
class Explanation(Sequence[TextExplanation]):
    """Words for a whole model, scored texts, or both. As a sequence, it is its `texts`."""

    measure: str = ""  # what the scores of the words are, as an axis would be labelled
    words: Sequence[WordScore] = ()  # within a label, the most typical first
    boundary: Sequence[WordScore] = ()  # the words that the model is least decided about
    texts: Sequence[TextExplanation] = ()
    shading: str = ""  # what the scores in `texts` are, as a sentence for the reader

    def __bool__(self) -> bool:
        """Whether it holds anything. Its length counts only its texts."""
        return bool(len(self.words) or len(self.boundary) or len(self.texts))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, position: int) -> TextExplanation:  # type: ignore[override]
        return self.texts[position]

    def _repr_html_(self) -> str:
        return shaded_html(self.texts, self.shading)
