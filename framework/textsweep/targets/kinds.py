"""Tells which kind of Target some data, a saved model or a run has."""

from collections.abc import Mapping
from typing import Any

from textsweep.data.corpus import Corpus
from textsweep.system.errors import UserError
from textsweep.targets.number import Number
from textsweep.targets.one_label import OneLabel
from textsweep.targets.ordered import Ordered
from textsweep.targets.several_labels import SeveralLabels
from textsweep.targets.target import Target
from textsweep.targets.words import SeveralWordLabels, WordLabel

KINDS: dict[str, type[Target]] = {
    kind.kind: kind
    for kind in (OneLabel, SeveralLabels, WordLabel, SeveralWordLabels, Ordered, Number)
}
_ASKED: dict[str | None, type[Target]] = {"ordered": Ordered, "number": Number}


def target_of(corpus: Corpus) -> Target:
    has_lists = {isinstance(split.labels[0], tuple) for split in corpus.splits.values() if split}
    if len(has_lists) > 1:
        raise UserError("Some splits have a label a text, and others lists. Give all lists.")
    return kind_of(corpus, True in has_lists).for_corpus(corpus)


def kind_of(corpus: Corpus, several: bool = False) -> Target:
    """Before it knows its labels."""
    if corpus.target not in _ASKED:
        return _kind(several, corpus.window)((), window=corpus.window)
    if several or corpus.window is not None:
        raise UserError(f"dataset.target={corpus.target} is for one label a text. Leave it out.")
    return _ASKED[corpus.target](())


def describe_target(target: Target) -> dict[str, Any]:
    """As plain values, for JSON."""
    return {"target": target.kind} | {name: getattr(target, name) for name in target.stored}


def described_target(described: Mapping[str, Any]) -> Target:
    """A model of format 3 or earlier does not name its kind."""
    values = {name: value for name, value in described.items() if value is not None}
    kind = (
        KINDS[values["target"]]
        if "target" in values
        else _kind("thresholds" in values, values.get("window"))
    )
    return kind(**{name: values[name] for name in kind.stored if name in values})


def _kind(several: bool, window: int | None) -> type[Target]:
    if window is None:
        return SeveralLabels if several else OneLabel
    return SeveralWordLabels if several else WordLabel
