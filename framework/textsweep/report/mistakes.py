"""A run's mistakes for its page: by weakest class, by commonest confusion, and as one list."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, product
from pathlib import Path
from typing import Any, NamedTuple

from textsweep.data.corpus import Place, Split, names_in, places
from textsweep.evaluation.scoring import ClassScore
from textsweep.report.target_terms import terms_for
from textsweep.system.errors import counted, listing
from textsweep.targets.label_spaces import NO_ANSWER
from textsweep.targets.predictions import Predictions

# These bound the page's size.
_MAX_LISTED, _MAX_LISTED_CHARACTERS = 6_000, 800_000
_MAX_GROUPS, _EXAMPLES_PER_GROUP, _MAX_CHARACTERS = 10, 5, 400


class Mistake(NamedTuple):
    """A test row that the model got wrong, as the page shows it."""

    text: str
    truth: Sequence[str]
    predicted: Sequence[str]
    figure: float  # the model's confidence, or for grades and numbers the size of the error
    place: str  # the row's id, file and line
    abstained: bool

    @property
    def missed(self) -> list[str]:
        """The true labels that were not predicted (false negatives)."""
        return [name for name in self.truth if name not in self.predicted]

    @property
    def wrongly_given(self) -> list[str]:
        """The predicted labels that are not true (false positives)."""
        return [name for name in self.predicted if name not in self.truth]


class Button(NamedTuple):
    """A button that filters the page's list of mistakes."""

    title: str
    # The classes that the button filters the list by. "" matches any class.
    missed: str
    wrongly_given: str


class Group(NamedTuple):
    """The mistakes of one class, or of one pair of confused classes: counts and a few examples."""

    title: str
    figures: str
    examples: list[Mistake]
    buttons: list[Button]


class Mistakes(NamedTuple):
    """Everything that the page shows about a run's mistakes."""

    total: int
    listed: list[Mistake]  # the most confident first, or the largest errors
    numbers: dict[str, int]  # for each class in `listed`, its id in the page's filter
    weakest: list[Group]
    confusions: list[Group]
    figure_title: str  # the column title for `Mistake.figure`
    marks_labels: bool  # highlight the wrong labels, since a row's other labels may be correct


def find_mistakes(
    test: Predictions, classes: Sequence[ClassScore], answers: Predictions | None = None
) -> Mistakes:
    """Collect the mistakes on test, and group them by weakest class and by commonest confusion.

    Args:
        test: The predictions for the test rows.
        classes: The scores of each class. If there are none, as for numbers, there are no groups.
        answers: An abstaining model's test predictions, which tell where it abstains. They may
            include off-topic rows.
    """
    ranked, target = _ranked(test, answers.on_topic() if answers else test), test.target
    if not classes:
        return Mistakes(
            len(ranked),
            ranked[: _room_for(ranked)],
            {},
            [],
            [],
            terms_for(target).mistake_title,
            False,
        )
    listed = _spread_over_classes(ranked)
    names = sorted(
        {name for mistake in listed for name in (*mistake.missed, *mistake.wrongly_given)}
    )
    (missed, wrongly_given, confused), listed_by_class = _by_class(ranked), _by_class(listed)

    def button(
        in_list: Sequence[Mistake], in_total: Sequence[Mistake], description: str, *filters: str
    ) -> list[Button]:
        count = (
            f"the worst {len(in_list):,} of the {len(in_total):,}"
            if in_total[len(in_list) :]
            else f"{'the' if len(in_list) == 1 else 'all'} {len(in_list):,}"
        )
        return [Button(f"List {count} {description}".strip(), *filters)] if in_list else []

    weakest = []
    for scores in sorted(classes, key=lambda c: (c.f1, -c.support))[:_MAX_GROUPS]:
        name, false_negatives, false_positives = (
            scores.label,
            missed[scores.label],
            wrongly_given[scores.label],
        )
        summary = (
            f"F1 {scores.f1:.2f}; missed {len(false_negatives):,} of its {scores.support:,} texts, "
            f"wrongly predicted for {counted(len(false_positives), 'other text')}"
        )
        buttons = button(listed_by_class[0][name], false_negatives, "missed", name, "")
        buttons += button(listed_by_class[1][name], false_positives, "wrongly predicted", "", name)
        if examples := max(false_negatives, false_positives, key=len)[:_EXAMPLES_PER_GROUP]:
            weakest.append(Group(name, summary, examples, buttons))

    confusions = []
    for pair in sorted(confused, key=lambda pair: (-len(confused[pair]), pair))[:_MAX_GROUPS]:
        examples = confused[pair]
        times = "once" if len(examples) == 1 else f"{len(examples):,} times"
        buttons = button(listed_by_class[2][pair], examples, "", *pair)
        confusions.append(Group(" → ".join(pair), times, examples[:_EXAMPLES_PER_GROUP], buttons))
    numbers = {name: index for index, name in enumerate(names)}
    return Mistakes(
        len(ranked),
        listed,
        numbers,
        weakest,
        confusions,
        terms_for(target).mistake_title,
        target.space.is_multilabel,
    )


def named_place(place: Place) -> str:
    """Return a row's origin as "id (file, line n)", leaving out the parts that are not known."""
    location = f"{Path(place.file).name}, line {place.line}" if place.line else ""
    return f"{place.id[:40]} {location and f'({location})'}".strip() if place.id else location


def place_of(rows: Split, row: int) -> str:
    """Return the origin of one row of a split, as `named_place` formats it."""
    return named_place(places(rows.take([row]))[0])


def _by_class(mistakes: Sequence[Mistake]) -> list[dict[Any, list[Mistake]]]:
    """Group mistakes in three ways: by missed class, by wrongly given class, and by such pairs."""
    groupings: list[dict[Any, list[Mistake]]] = [defaultdict(list) for _ in range(3)]
    for mistake in mistakes:
        sides = mistake.missed, mistake.wrongly_given
        for grouping, keys in zip(groupings, (*sides, product(*sides)), strict=True):
            for key in keys:
                grouping[key].append(mistake)
    return groupings


def _ranked(test: Predictions, answers: Predictions) -> list[Mistake]:
    """Return every mistake, the most confident or the largest first."""
    origins, answered, mistakes = places(test.rows), answers.answered, []
    for row, (_, severity) in test.mistakes.items():
        text = listing([test.rows.texts[row]], 1, _MAX_CHARACTERS)
        truth, predicted = names_in(test.truth[row]), names_in(test.predicted_labels[row])
        predicted = [name for name in predicted if name != NO_ANSWER]
        if not test.target.space.has_classes:
            predicted = [f"{float(predicted[0]):.5g}"]
        mistakes.append(
            Mistake(text, truth, predicted, severity, named_place(origins[row]), not answered[row])
        )
    return sorted(mistakes, key=lambda mistake: (-mistake.figure, mistake.text))


def _spread_over_classes(ranked: Sequence[Mistake]) -> list[Mistake]:
    """Keep as many mistakes as the page has room for, in order, the worst of each class in turn.

    Each of the page's lists then starts with its worst mistakes, even if it is cut short.
    """
    counts, best_ranks = Counter[object](), []
    for mistake in ranked:
        lists: list[object] = [*product(mistake.missed, mistake.wrongly_given)]
        lists += [(name, None) for name in mistake.missed]
        lists += [(None, name) for name in mistake.wrongly_given]
        best_ranks.append(min((counts[key] for key in lists), default=0))
        counts.update(lists)
    order = sorted(range(len(ranked)), key=best_ranks.__getitem__)
    kept = order[: _room_for([ranked[index] for index in order])]
    return [ranked[index] for index in sorted(kept)]


def _room_for(mistakes: Sequence[Mistake]) -> int:
    """Return how many of these mistakes, from the first, fit on the page."""
    totals = accumulate(len(mistake.text) for mistake in mistakes[:_MAX_LISTED])
    return sum(total <= _MAX_LISTED_CHARACTERS for total in totals)
