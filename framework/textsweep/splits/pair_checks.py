"""The audit's checks on pairs: texts that two splits share, and columns that may be a pair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from textsweep.data.corpus import Corpus, shuffled
from textsweep.data.duplicates import normalised_text
from textsweep.data.pairs import are_named_as_a_pair
from textsweep.splits.leaks import Leak
from textsweep.system.quoting import override_value
from textsweep.targets.kinds import target_of
from textsweep.text.overlap import shared_fractions
from textsweep.text.tokenizer import Tokenizer, pair_of

SHARED_TEXT = "shared text"

_MAX_ROWS = 2_000  # in which the overlap of two columns is measured
_MIN_EXPLAINED_VARIANCE = 0.05  # the share of the overlap's variance that the label must explain
_MAX_P_VALUE = 1e-4


def find_shared_texts(corpus: Corpus, name: str, earlier_splits: Sequence[str]) -> dict[int, Leak]:
    """Find the pairs of one split that have a text of some pair in an earlier split.

    Returns:
        For each such pair's position, an earlier pair with that text, as its first or second.
    """
    earlier: dict[str, Leak] = {}
    for other in earlier_splits:
        pairs = corpus.splits[other].texts
        for row in sorted(range(len(pairs)), key=pairs.__getitem__):
            for key in filter(None, map(normalised_text, pair_of(pairs[row]))):
                earlier.setdefault(key, Leak(SHARED_TEXT, other, row))
    return {
        row: earlier[key]
        for row, pair in enumerate(corpus.splits[name].texts)
        for key in map(normalised_text, pair_of(pair))
        if key in earlier
    }


def unnamed_pair_warnings(corpus: Corpus) -> Iterator[str]:
    """Yield a warning if two text columns are read as one text, but look like a pair."""
    columns = corpus.source.joined_columns
    if len(columns) != 2 or corpus.source.is_pair:
        return
    if _overlap_depends_on_label(corpus):
        reason = "the label depends on how many words they share"
    elif are_named_as_a_pair(*columns):
        reason = "they are named like one"
    else:
        return
    yield (
        f"The columns '{columns[0]}' and '{columns[1]}' are joined into one text, but they look "
        f"like a pair, because {reason}. If the label says how the two texts relate, replace "
        f'dataset.text_column with "dataset.pair_columns={override_value(list(columns))}"'
    )


def _overlap_depends_on_label(corpus: Corpus) -> bool:
    """Return whether the two columns share more words in some classes (one-way ANOVA).

    A title and a body may share words that are typical of their class. So each row's overlap is
    reduced by the overlap of its first text with the second text of another row of its class.
    """
    from scipy.special import fdtrc

    sample = shuffled(corpus.train, 0).take(range(min(len(corpus.train), _MAX_ROWS)))
    words, pairs_by_class = Tokenizer(punctuation="").words, defaultdict(list)
    classes = target_of(corpus).space.as_classes(sample.labels)
    for text, label in zip(sample.texts, classes, strict=True):
        first, second = (set(words(part)) for part in pair_of(text))
        if first and second:
            pairs_by_class[label].append((first, second))
    excesses = [
        [
            shared_fractions(first, second)[0] - shared_fractions(first, pairs[row - 1][1])[0]
            for row, (first, second) in enumerate(pairs)
        ]
        for pairs in pairs_by_class.values()
        if len(pairs) > 1
    ]
    if len(excesses) < 2:
        return False
    overall = np.concatenate(excesses)
    between_freedom, within_freedom = len(excesses) - 1, len(overall) - len(excesses)
    within = max(1e-9, sum(len(of_class) * float(np.var(of_class)) for of_class in excesses))
    between = len(overall) * overall.var() - within
    ratio = (between / between_freedom) / (within / within_freedom)
    is_significant = fdtrc(between_freedom, within_freedom, max(0, ratio)) < _MAX_P_VALUE
    return bool(is_significant and between >= _MIN_EXPLAINED_VARIANCE * (between + within))
