"""Tells the user when labels that are treated as classes look like grades, numbers or paths."""

from collections.abc import Callable

from textsweep.data.corpus import Corpus, label_counts
from textsweep.data.numbers import parse_number
from textsweep.data.spelling import label_key
from textsweep.system.errors import UserError, listing
from textsweep.targets.kinds import target_of

_MANY_DISTINCT_NUMBERS = 20
_GRADE_SCALES = (["low", "medium", "high"], ["poor", "fair", "good", "excellent"])


def note_paths(corpus: Corpus, note: Callable[[str], None]) -> None:
    """Say so if the labels are paths, such as `Billing > Refund`."""
    target = target_of(corpus)
    if levels := target.paths.levels:
        top_classes = sorted({target.paths.ancestor(name, levels[0]) for name in target.labels})
        note(
            f"The labels are paths: the {len(target.labels):,} classes belong to "
            f"{len(top_classes):,} coarser ones ({listing(top_classes, 5)}). Each level gets its "
            "own scores and its own column of predictions."
        )


def hint_at_target(corpus: Corpus, note: Callable[[str], None]) -> None:
    """Suggest another kind of target, for a table whose `dataset.target` is not set.

    Raises:
        UserError: The labels are so many different numbers that they are unlikely to be classes.
    """
    rows = corpus.train
    if corpus.target or not (
        corpus.source.text_columns and rows and isinstance(rows.labels[0], str)
    ):
        return
    counts = label_counts(rows)
    for words in (scale for scale in _GRADE_SCALES if set(scale) == set(map(label_key, counts))):
        note(
            "The labels look like ordered grades. To use their order, add "
            f"'dataset.order=[{','.join(words)}]'"
        )
    numbers = [number for label in counts if (number := parse_number(label, ".")) is not None]
    if len(numbers) < 0.9 * len(counts):
        return
    are_whole = all(number.is_integer() for number in numbers)
    if len(counts) > _MANY_DISTINCT_NUMBERS and (not are_whole or counts.total() < 2 * len(counts)):
        raise UserError(
            f"The labels are {len(counts):,} different numbers ({listing(counts, 3)}). To predict "
            "the number, add dataset.target=number. If the numbers are class codes, add "
            "dataset.target=classes. If the column is an id or a text, name another column in "
            "dataset.label_column"
        )
    if len(counts) > _MANY_DISTINCT_NUMBERS and max(numbers) - min(numbers) >= len(counts):
        note(
            "The labels are many different numbers, which are treated as classes. If they are "
            "quantities to predict, add dataset.target=number"
        )
    elif min(numbers) >= 0.5 and len(counts) >= 4 and max(numbers) in (4, 5, 7, 10):
        note("The labels look like ratings. If they are, add dataset.target=ordered")
