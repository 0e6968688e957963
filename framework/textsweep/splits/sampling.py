"""Random samples of rows: of a file that is too large, and of train and dev for a quick trial."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

from textsweep.data.corpus import Corpus, Split, names_in, shuffled_order
from textsweep.targets.kinds import target_of
from textsweep.targets.target import Target

_KEPT_OF_A_CLASS = 5  # rows, so that no class is lost
# What a second of a search's budget can take on, and what any budget can.
_ROWS_A_SECOND, _CHARACTERS_A_SECOND, _FEWEST_ROWS = 600, 160_000, 20_000


def sample_of(
    split: Split,
    target: Target,
    count: int,
    seed: int,
    kept: int = _KEPT_OF_A_CLASS,
    always: Collection[int] = (),
) -> Split:
    """A smaller sample lies within a larger one, and neither depends on the order of rows."""
    seen, first, others = Counter[str](), list[int](), list[int]()
    classes = target.space.as_classes(split.labels)
    for row in shuffled_order(split, seed):
        names = names_in(classes[row])
        (first if row in always or any(seen[name] < kept for name in names) else others).append(row)
        seen.update(names)
    return split.take(sorted([*first, *others[: max(0, count - len(first))]]))


def within_limit(
    corpus: Corpus,
    limit: int | str,
    budget: float,
    seed: int,
    kept: Callable[[Split], Collection[int]],
    note: Callable[[str], None],
) -> Corpus:
    """`split.max_rows`, for the main file. `kept` finds the rows that must stay."""
    rows = len(corpus.train)
    most = limit if isinstance(limit, int) else _rows_for(budget, corpus.train)
    if rows <= most:
        return corpus
    train = sample_of(corpus.train, target_of(corpus), most, seed, always=set(kept(corpus.train)))
    cure = "A larger budget takes more, and split.max_rows=null all." if limit == "auto" else ""
    note(f"A random sample of {len(train):,} of the {rows:,} rows is used. {cure}".strip())
    return replace(corpus, train=train)


def _rows_for(budget: float, split: Split) -> int:
    length = max(1, sum(map(len, split.texts)) / max(1, len(split)))
    rows = budget * min(_ROWS_A_SECOND, _CHARACTERS_A_SECOND / length)
    return int(round(max(_FEWEST_ROWS, rows), -3))


def with_fewer_rows(corpus: Corpus, count: int, seed: int) -> Corpus:
    """`sample`, for train and dev."""
    share = count / (len(corpus.train) + len(corpus.dev))
    target = target_of(corpus)
    train = sample_of(corpus.train, target, round(share * len(corpus.train)), seed, kept=3)
    return replace(
        corpus, train=train, dev=sample_of(corpus.dev, target, count - len(train), seed, kept=1)
    )
