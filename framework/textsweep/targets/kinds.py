"""Makes the `Target` of some data or of a saved model, and describes one for saving."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from textsweep.data.corpus import Corpus
from textsweep.system.errors import UserError
from textsweep.targets.answer_rule import AnswerRule
from textsweep.targets.class_rules import ClassRule, GradeRule
from textsweep.targets.decision_rule import DecisionRule
from textsweep.targets.label_set_rule import LabelSetRule
from textsweep.targets.label_spaces import Classes, Grades, LabelSets, LabelSpace
from textsweep.targets.number_rule import NumberRule
from textsweep.targets.number_space import Numbers
from textsweep.targets.target import Target

# Saved models and runs store these names.
KINDS: dict[str, tuple[type[LabelSpace], type[DecisionRule]]] = {
    "one label": (Classes, ClassRule),
    "several labels": (LabelSets, LabelSetRule),
    "ordered": (Grades, GradeRule),
    "number": (Numbers, NumberRule),
}
# The names of two of those kinds when each word is labelled.
_WORD_KINDS = {"one label": "a label a word", "several labels": "several labels a word"}
_NOT_STORED = ("space", "default_threshold")


def make_target(kind: str, labels: Sequence[str] = (), **values: Any) -> Target:
    """Make a target.

    Args:
        kind: A key of `KINDS`, or a name that `kind_name` gave.
        labels: The names of a model's output columns.
        values: `window`, and attributes of the kind's space or rule. Any others are ignored.
    """
    for text_kind, word_kind in _WORD_KINDS.items():
        if kind == word_kind:
            kind, values = text_kind, {"window": 0} | values
    space_type, rule_type = KINDS[kind]
    if values.get("gives_answers"):
        rule_type = AnswerRule
    space = space_type(labels, **_values_for(space_type, values))
    return Target(rule_type(space, **_values_for(rule_type, values)), values.get("window"))


def kind_name(target: Target) -> str:
    """Return the name under which a target's kind is stored."""
    name = next(name for name, (space, _) in KINDS.items() if type(target.space) is space)
    return _WORD_KINDS[name] if target.labels_words else name


def target_of(corpus: Corpus) -> Target:
    """Return the target that a corpus teaches."""
    has_lists = {isinstance(split.labels[0], tuple) for split in corpus.splits.values() if split}
    if len(has_lists) > 1:
        raise UserError(
            "Some splits have one label per text, and others have lists of labels. Use lists of "
            "labels in every split."
        )
    return unfitted_target(corpus, is_multilabel=True in has_lists).fitted_to(corpus)


def unfitted_target(corpus: Corpus, is_multilabel: bool = False) -> Target:
    """Return a target of the kind that a corpus has, without its labels."""
    if corpus.target not in ("ordered", "number"):
        kind = "several labels" if is_multilabel else "one label"
        return make_target(kind, window=corpus.window)
    if is_multilabel or corpus.window is not None:
        raise UserError(
            f"dataset.target={corpus.target} needs exactly one label per text, so it does not "
            "work with multi-label or word-level data. Leave out dataset.target."
        )
    return make_target(corpus.target)


def describe_target(target: Target) -> dict[str, Any]:
    """Return a target as plain values, for JSON."""
    described: dict[str, Any] = {"target": kind_name(target), "window": target.window}
    for part in (target.space, target.rule):
        names = (field.name for field in fields(part) if field.name not in _NOT_STORED)
        described |= {name: getattr(part, name) for name in names}
    if target.rule.gives_answers:
        described["gives_answers"] = True
    return described


def described_target(described: Mapping[str, Any]) -> Target:
    """Return the target that `describe_target` gave these values for. Other keys are ignored."""
    values = {name: value for name, value in described.items() if value is not None}
    # A model of format 3 or earlier does not name its kind.
    kind = values.get("target", "several labels" if "thresholds" in values else "one label")
    return make_target(kind, **values)


def _values_for(part: type, values: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(part) if field.name in values}
