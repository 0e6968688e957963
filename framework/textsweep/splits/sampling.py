"""Samples rows at random: from a file that is too large, or train and dev for a quick trial."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

from textsweep.data.corpus import Corpus, Split, names_in, shuffled_order
from textsweep.targets.kinds import target_of
from textsweep.targets.target import Target

_MIN_ROWS_PER_CLASS = 5  # so that sampling loses no class
# How much data each second of a search's budget allows, and the rows that any budget allows.
_ROWS_PER_SECOND, _CHARACTERS_PER_SECOND, _FEWEST_ROWS = 600, 160_000, 20_000


def sample_of(
    split: Split,
    target: Target,
    count: int,
    seed: int,
    kept: int = _MIN_ROWS_PER_CLASS,
    always: Collection[int] = (),
) -> Split:
    """Return a random sample of a split's rows.

    With one seed, a smaller sample is a subset of a larger one. Neither depends on the row order.

    Args:
        split: The rows to sample from.
        target: Tells the class of each row.
        count: The sample size. It is exceeded if `kept` and `always` require more rows.
        seed: The random seed.
        kept: The minimum number of rows to keep of each class.
        always: The positions of rows that must be kept.
    """
    class_counts, required, optional = Counter[str](), list[int](), list[int]()
    classes = target.space.as_classes(split.labels)
    for row in shuffled_order(split, seed):
        names = names_in(classes[row])
        (
            required
            if row in always or any(class_counts[name] < kept for name in names)
            else optional
        ).append(row)
        class_counts.update(names)
    return split.take(sorted([*required, *optional[: max(0, count - len(required))]]))


def limit_rows(
    corpus: Corpus,
    limit: int | str,
    budget: float,
    seed: int,
    required_rows: Callable[[Split], Collection[int]],
    note: Callable[[str], None],
) -> Corpus:
    """Apply `split.max_rows` to the main file, by sampling train if it has too many rows.

    Args:
        corpus: The corpus, before its splits are drawn.
        limit: The maximum number of rows, or "auto" to derive it from the budget.
        budget: The search's budget in seconds.
        seed: The random seed.
        required_rows: Returns the positions of the rows that must be kept.
        note: Receives a message if a sample is taken.
    """
    rows = len(corpus.train)
    max_rows = limit if isinstance(limit, int) else _rows_for_budget(budget, corpus.train)
    if rows <= max_rows:
        return corpus
    train = sample_of(
        corpus.train, target_of(corpus), max_rows, seed, always=set(required_rows(corpus.train))
    )
    advice = (
        "To use more rows, raise budget. To use all rows, set split.max_rows=null"
        if limit == "auto"
        else ""
    )
    note(f"A random sample of {len(train):,} of the {rows:,} rows is used. {advice}".strip())
    return replace(corpus, train=train)


def _rows_for_budget(budget: float, split: Split) -> int:
    """Return how many rows a budget in seconds allows, rounded to thousands."""
    mean_length = max(1, sum(map(len, split.texts)) / max(1, len(split)))
    rows = budget * min(_ROWS_PER_SECOND, _CHARACTERS_PER_SECOND / mean_length)
    return int(round(max(_FEWEST_ROWS, rows), -3))


def with_fewer_rows(corpus: Corpus, count: int, seed: int) -> Corpus:
    """Apply the `sample` option: shrink train and dev in proportion, to about `count` rows."""
    share = count / (len(corpus.train) + len(corpus.dev))
    target = target_of(corpus)
    train = sample_of(corpus.train, target, round(share * len(corpus.train)), seed, kept=3)
    return replace(
        corpus, train=train, dev=sample_of(corpus.dev, target, count - len(train), seed, kept=1)
    )
