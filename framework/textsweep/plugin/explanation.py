"""What an explainer returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class WordScore(NamedTuple):
    word: str
    label: str
    score: float  # higher is more typical of the label
    probability: float  # of the label, for the word alone
    occurrences: int  # in train


@dataclass(frozen=True)
class Explanation:
    measure: str  # what the scores are, as an axis would be labelled
    words: Sequence[WordScore] = ()  # within a label, the most typical first
    boundary: Sequence[WordScore] = ()  # the words that the model is least decided about
