"""A run's mistakes for its page: by weakest class, by commonest confusion, and as one list."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from textsweep.data.corpus import Place, Split, names_in, places
from textsweep.evaluation.scoring import ClassScore
from textsweep.report.target_terms import terms_for
from textsweep.system.errors import listing
from textsweep.targets.predictions import Predictions

# These bound the page's size.
_MOST_LISTED, _MOST_GROUPS, _EXAMPLES_A_GROUP = 2_000, 10, 5
_MOST_CHARACTERS = 400


class Mistake(NamedTuple):
    text: str
    truth: Sequence[str]
    predicted: Sequence[str]
    figure: float  # how sure the model was, or how far off
    place: str
    abstained: bool

    @property
    def missed(self) -> list[str]:
        return [name for name in self.truth if name not in self.predicted]

    @property
    def wrongly_given(self) -> list[str]:
        return [name for name in self.predicted if name not in self.truth]


class Button(NamedTuple):
    title: str
    missed: str  # these two are what it filters the list by; "" is any
    wrongly_given: str


class Group(NamedTuple):
    title: str
    figures: str
    examples: list[Mistake]
    buttons: list[Button]


class Mistakes(NamedTuple):
    total: int
    listed: list[Mistake]  # the surest first, or the largest
    numbers: dict[str, int]  # for each class among those, what the filter knows it by
    weakest: list[Group]
    confusions: list[Group]
    figure_title: str
    marks_labels: bool  # as a row may have some right


def find_mistakes(
    test: Predictions, classes: Sequence[ClassScore], answers: Predictions | None = None
) -> Mistakes:
    """`answers` is of a model that abstains, and may have off-topic rows too."""
    every, target = _ranked(test, answers.on_topic() if answers else test), test.target
    if not classes:
        return Mistakes(
            len(every), every[:_MOST_LISTED], {}, [], [], terms_for(target).mistake_title, False
        )
    listed = _spread_over_classes(every)
    names = sorted({name for one in listed for name in (*one.missed, *one.wrongly_given)})
    (missed, claimed, confused), shown = _by_class(every), _by_class(listed)

    def button(
        some: Sequence[Mistake], all_of: Sequence[Mistake], what: str, *sides: str
    ) -> list[Button]:
        count = (
            f"{len(some):,} of the {len(all_of):,}" if all_of[len(some) :] else f"the {len(some):,}"
        )
        return [Button(f"List {count} {what}".strip(), *sides)] if some else []

    weakest = []
    for one in sorted(classes, key=lambda c: (c.f1, -c.support))[:_MOST_GROUPS]:
        name, own, others = one.label, missed[one.label], claimed[one.label]
        figures = (
            f"F1 {one.f1:.2f}; missed {len(own):,} of {one.support:,}, "
            f"wrongly given {len(others):,}"
        )
        buttons = button(shown[0][name], own, "missed", name, "")
        buttons += button(shown[1][name], others, "wrongly given", "", name)
        if examples := max(own, others, key=len)[:_EXAMPLES_A_GROUP]:
            weakest.append(Group(name, figures, examples, buttons))

    confusions = []
    for pair in sorted(confused, key=lambda pair: (-len(confused[pair]), pair))[:_MOST_GROUPS]:
        own = confused[pair]
        times = "once" if len(own) == 1 else f"{len(own):,} times"
        buttons = button(shown[2][pair], own, "", *pair)
        confusions.append(Group(" → ".join(pair), times, own[:_EXAMPLES_A_GROUP], buttons))
    numbers = {name: at for at, name in enumerate(names)}
    return Mistakes(
        len(every),
        listed,
        numbers,
        weakest,
        confusions,
        terms_for(target).mistake_title,
        target.space.is_multilabel,
    )


def named_place(place: Place) -> str:
    where = f"{Path(place.file).name}, line {place.line}" if place.line else ""
    return f"{place.id[:40]} {where and f'({where})'}".strip() if place.id else where


def place_of(rows: Split, row: int) -> str:
    return named_place(places(rows.take([row]))[0])


def _by_class(mistakes: Sequence[Mistake]) -> list[dict[Any, list[Mistake]]]:
    """By the class that was missed, by the one that was wrongly given, and by such pairs."""
    found: list[dict[Any, list[Mistake]]] = [defaultdict(list) for _ in range(3)]
    for one in mistakes:
        sides = one.missed, one.wrongly_given
        for group, keys in zip(found, (*sides, product(*sides)), strict=True):
            for key in keys:
                group[key].append(one)
    return found


def _ranked(test: Predictions, answers: Predictions) -> list[Mistake]:
    stood, answered, found = places(test.rows), answers.answered, []
    for row, (_, figure) in test.mistakes.items():
        text = listing([test.rows.texts[row]], 1, _MOST_CHARACTERS)
        truth, predicted = names_in(test.truth[row]), names_in(test.predicted_labels[row])
        if not test.target.space.has_classes:
            predicted = [f"{float(predicted[0]):.5g}"]
        found.append(
            Mistake(text, truth, predicted, figure, named_place(stood[row]), not answered[row])
        )
    return sorted(found, key=lambda one: (-one.figure, one.text))


def _spread_over_classes(ranked: Sequence[Mistake]) -> list[Mistake]:
    """If they are too many, each class's surest, so that a filter finds some of every class."""
    seen, turns = Counter[Sequence[str]](), []
    for mistake in ranked:
        turns.append(seen[mistake.truth])
        seen[mistake.truth] += 1
    kept = sorted(range(len(ranked)), key=turns.__getitem__)[:_MOST_LISTED]
    return [ranked[at] for at in sorted(kept)]
