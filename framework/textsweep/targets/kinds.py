"""Tells which kind of Target some data, a saved model or a run has."""

from collections.abc import Mapping
from typing import Any

from textsweep.data.corpus import Corpus
from textsweep.system.errors import UserError
from textsweep.targets.one_label import OneLabel
from textsweep.targets.several_labels import SeveralLabels
from textsweep.targets.target import Target
from textsweep.targets.words import SeveralWordLabels, WordLabel

KINDS: dict[str, type[Target]] = {
    kind.kind: kind for kind in (OneLabel, SeveralLabels, WordLabel, SeveralWordLabels)
}
_STORED = ("labels", "positive", "threshold", "thresholds", "window")


def target_of(corpus: Corpus) -> Target:
    has_lists = {isinstance(split.labels[0], tuple) for split in corpus.splits.values() if split}
    if len(has_lists) > 1:
        raise UserError("Some splits have a label a text, and others lists. Give all lists.")
    return _kind(True in has_lists, corpus.window)((), window=corpus.window).for_corpus(corpus)


def describe_target(target: Target) -> dict[str, Any]:
    """As plain values, for JSON."""
    return {"target": target.kind} | {name: getattr(target, name) for name in _STORED}


def described_target(described: Mapping[str, Any]) -> Target:
    """A model of format 3 or earlier does not name its kind."""
    values = {name: described[name] for name in _STORED if described.get(name) is not None}
    if "target" in described:
        return KINDS[described["target"]](**values)
    return _kind("thresholds" in values, values.get("window"))(**values)


def _kind(several: bool, window: int | None) -> type[Target]:
    if window is None:
        return SeveralLabels if several else OneLabel
    return SeveralWordLabels if several else WordLabel
