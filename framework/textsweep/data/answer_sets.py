"""Maps raw answers that may each give several labels, such as an LLM's, to sets of labels."""

from collections.abc import Collection, Sequence

from textsweep.data.answers import map_answer, unwrap
from textsweep.data.label_cells import find_names
from textsweep.data.label_objects import NotLabelsError


def labels_in_answers(
    answers: Collection[str], classes: Sequence[str]
) -> dict[str, set[str | None]]:
    """Return the labels that each answer gives, with None for a name that is not a class.

    Raises:
        NotLabelsError: If an answer is a JSON object or list with a shape that holds no labels.
    """
    unwrapped = {answer: unwrap(answer, any_prefix=answer not in classes) for answer in answers}
    names = find_names(set(unwrapped.values()), None, True, sorted(classes), lambda _: None)
    return {
        answer: {map_answer(name, classes) for name in names[text]}
        for answer, text in unwrapped.items()
    }


def map_answer_set(answer: str, classes: Sequence[str]) -> tuple[str, ...] | None:
    """Return the sorted labels that one answer gives, or None if any part of it is not a class."""
    try:
        labels = labels_in_answers([answer], classes)[answer]
    except NotLabelsError:
        return None
    return None if None in labels else tuple(sorted(filter(None, labels)))
