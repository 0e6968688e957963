"""A run's mistakes for its page: by weakest class, by commonest confusion, and as one list."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from textsweep.data.corpus import names_in
from textsweep.evaluation.scoring import ClassScore
from textsweep.system.errors import listing
from textsweep.targets.predictions import Predictions

# These bound the page's size.
_MOST_LISTED, _MOST_GROUPS, _EXAMPLES_A_GROUP = 2_000, 10, 5
_MOST_CHARACTERS = 400


class Mistake(NamedTuple):
    text: str
    truth: Sequence[str]
    predicted: Sequence[str]
    sureness: float
    place: str  # its id or line


class Group(NamedTuple):
    title: str
    figures: str
    examples: list[Mistake]
    truth: str  # these two are what its button filters the list by; "" is any
    predicted: str


class Mistakes(NamedTuple):
    total: int
    listed: list[Mistake]  # the surest first
    numbers: dict[str, int]  # for each class among those, what the filter knows it by
    weakest: list[Group]
    confusions: list[Group]


def find_mistakes(test: Predictions, classes: Sequence[ClassScore]) -> Mistakes:
    every = _ranked(test)
    missed, claimed, confused = defaultdict(list), defaultdict(list), defaultdict(list)
    for mistake in every:
        has, given = set(mistake.truth), set(mistake.predicted)
        for name in has - given:
            missed[name].append(mistake)
        for name in given - has:
            claimed[name].append(mistake)
        for pair in product(has - given, given - has):
            confused[pair].append(mistake)

    weakest = []
    for one in sorted(classes, key=lambda c: (c.f1, -c.support))[:_MOST_GROUPS]:
        name, own, others = one.label, missed[one.label], claimed[one.label]
        figures = (
            f"F1 {one.f1:.2f}; missed {len(own):,} of {one.support:,}, "
            f"wrongly given {len(others):,}"
        )
        side = (name, "") if len(own) >= len(others) else ("", name)
        if examples := max(own, others, key=len)[:_EXAMPLES_A_GROUP]:
            weakest.append(Group(name, figures, examples, *side))
    confusions = []
    for pair in sorted(confused, key=lambda pair: (-len(confused[pair]), pair))[:_MOST_GROUPS]:
        own = confused[pair]
        times = "once" if len(own) == 1 else f"{len(own):,} times"
        confusions.append(Group(" → ".join(pair), times, own[:_EXAMPLES_A_GROUP], *pair))

    listed = _spread_over_classes(every)
    names = sorted({name for one in listed for name in (*one.truth, *one.predicted)})
    return Mistakes(len(every), listed, {n: at for at, n in enumerate(names)}, weakest, confusions)


def _ranked(test: Predictions) -> list[Mistake]:
    split, origins, found = test.rows, test.rows.origins, []
    for row, (_, sureness) in test.mistakes.items():
        origin, text = origins[row], listing([split.texts[row]], 1, _MOST_CHARACTERS)
        place = split.ids[row][:40] if split.ids else f"line {origin[1]}" if origin else ""
        labels = names_in(test.truth[row]), names_in(test.predicted[row])
        found.append(Mistake(text, *labels, sureness, place))
    return sorted(found, key=lambda one: (-one.sureness, one.text))


def _spread_over_classes(ranked: Sequence[Mistake]) -> list[Mistake]:
    """If they are too many, each class's surest, so that a filter finds some of every class."""
    seen, turns = Counter[Sequence[str]](), []
    for mistake in ranked:
        turns.append(seen[mistake.truth])
        seen[mistake.truth] += 1
    kept = sorted(range(len(ranked)), key=turns.__getitem__)[:_MOST_LISTED]
    return [ranked[at] for at in sorted(kept)]
