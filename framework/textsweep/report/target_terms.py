"""The words that a report uses for each kind of target."""

from typing import NamedTuple

from textsweep.targets.target import Target


class Terms(NamedTuple):
    """The words for one kind of target."""

    label: str  # the noun for one of the target's labels
    constant_title: str  # the best constant answer, as the title of a column
    constant_phrase: str  # the best constant answer, within a sentence
    mistake_title: str  # the title of the column that says how bad a mistake is, if any


def terms_for(target: Target) -> Terms:
    """Return the words for a target's kind."""
    terms = _terms_for_space(target)
    return terms._replace(mistake_title="") if target.rule.gives_answers else terms


def _terms_for_space(target: Target) -> Terms:
    if not target.space.has_classes:
        return Terms("number", "median", "the median", "error")
    if target.space.is_ordered:
        return Terms("grade", "median grade", "the median grade", "error")
    if target.space.is_multilabel:
        return Terms("label", "most common labels", "the most common labels", "confidence")
    return Terms("class", "majority class", "the most common class", "confidence")
