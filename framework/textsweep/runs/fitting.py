"""Calls a model plugin's `fit`: once, or once for each label if it knows only one a text."""

import warnings
from dataclasses import replace
from functools import partial
from statistics import median_high
from typing import Any

import numpy as np

from textsweep.data.corpus import Corpus, Split
from textsweep.evaluation.scoring import scores_in_training
from textsweep.plugin.context import Context, silent, with_kept_epochs
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Labelled, Training
from textsweep.splits.unlabelled import classes_without_examples, supports_class_names
from textsweep.system.errors import MisfitError, listing
from textsweep.targets.kinds import make_target, target_of
from textsweep.targets.once_per_label import OncePerLabel, fit_each_label
from textsweep.targets.target import Target

_NETWORK = {"costly", "attention", "gradients"}


def check_model(model: Choice, target: Target) -> None:
    provides = set(model.registration.provides)
    if cause := _why_unfit(model, target):
        raise MisfitError(cause)
    if provides & _NETWORK and _needs_a_fit_per_label(model, target):
        raise MisfitError(
            f"The model '{model.name}' learns one label a text, and the data has several. It is a "
            "network, which is too slow to train once for each label. Choose another model, or "
            "make it provide 'several_labels'."
        )


def _why_unfit(model: Choice, target: Target) -> str | None:
    if target.space.has_classes or "numbers" in model.registration.provides:
        return None
    return f"The model '{model.name}' does not learn numbers. Choose another, such as model=logreg"


def _needs_a_fit_per_label(model: Choice, target: Target) -> bool:
    return target.space.is_multilabel and "several_labels" not in model.registration.provides


def takes_names(model: Choice) -> bool:
    return "names_and_pool" in model.registration.provides


def why_model_does_not_fit(model: Choice, corpus: Corpus) -> str | None:
    """As to its target, named classes and unlabelled texts."""
    if unfit := _why_unfit(model, target_of(corpus)):
        return unfit
    if takes_names(model):
        cause = "is for one class a text and no feature columns. Choose another."
        return None if supports_class_names(corpus) else f"The model '{model.name}' {cause}"
    if (lacking := classes_without_examples(corpus)) or not corpus.dev:
        cause = f"these classes have none: {listing(lacking)}" if lacking else "they are too few"
        return (
            f"The model '{model.name}' learns from labels alone, and {cause}. Try experiment=auto"
        )
    return None


def fit_model(
    model: Choice, target: Target, data: Training, context: Context
) -> tuple[Any, int | None]:
    """The fitted model, and the epoch that it kept."""
    if not _needs_a_fit_per_label(model, target):
        context, kept = with_kept_epochs(context)
        with warnings.catch_warnings():
            # With few rows a class, scikit-learn suspects that the labels are numbers.
            warnings.filterwarnings("ignore", "The number of unique classes")
            return model.fit(data, context), kept[-1] if kept else None
    models, (quiet, kept) = {}, with_kept_epochs(silent(context))

    def fit(at: int) -> None:
        models[at] = model.fit(_for_one_label(data, at), quiet)

    constants = fit_each_label(data.train, fit, context)
    context.note(f"The model '{model.name}' is trained once for each of {len(data.labels)} labels.")
    for note in list(dict.fromkeys(quiet.notes))[:3]:
        context.note(f"For some labels: {note}")
    return OncePerLabel(models, constants), median_high(kept) if kept else None


def _for_one_label(data: Training, at: int) -> Training:
    labels = [f"not {data.labels[at]}", data.labels[at]]

    def two_classes(part: Labelled) -> Labelled:
        return replace(part, targets=part.targets[:, at].astype(np.intp))

    train, dev = two_classes(data.train), two_classes(data.dev)
    rows = Split(dev.documents.texts, [labels[own] for own in dev.targets])
    judge = partial(scores_in_training, make_target("one label", labels, positive=labels[1]), rows)
    return replace(
        data, labels=labels, train=train, dev=dev, judge=judge, metric="f1", checkpoint=None
    )
