"""Calls a model plugin's `fit`: once, or once for each label if it knows only one a text."""

from dataclasses import replace
from functools import partial
from statistics import median_high
from typing import cast

import numpy as np

from textsweep.classifier.once_per_label import OncePerLabel
from textsweep.classifier.one_label import OneLabel
from textsweep.evaluation.scoring import evaluate_scores
from textsweep.plugin.context import Context, silent
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Labelled, Model, Training
from textsweep.system.errors import MisfitError

_NETWORK = {"costly", "attention", "gradients"}
_SURE_SCORE = 5.0  # for a label that every training text has


def check_several_labels(model: Choice) -> None:
    provides = set(model.registration.provides)
    if "several_labels" not in provides and provides & _NETWORK:
        raise MisfitError(
            f"The model '{model.name}' learns one label a text, and the data has several. It is a "
            "network, which is too slow to train once for each label. Choose another model, or "
            "make it provide 'several_labels'."
        )


def fit_model(model: Choice, data: Training, context: Context) -> tuple[Model, int | None]:
    """The fitted model, and the epoch that it kept."""
    if data.train.targets.ndim == 2 and "several_labels" not in model.registration.provides:
        return _fit_once_per_label(model, data, context)
    kept: list[int] = []
    fitted = model.fit(data, replace(context, _on_epoch_kept=kept.append))
    if kept:
        return fitted, kept[-1]
    # A plugin may log the epoch as this metric instead of calling `epoch_kept`.
    logged = context.metrics.get("model/best_epoch")
    return fitted, int(logged) if logged else None


def _fit_once_per_label(
    model: Choice, data: Training, context: Context
) -> tuple[Model, int | None]:
    models, constants, epochs, notes = {}, [0.0] * len(data.labels), [], []
    with context.progress("A model for each label", len(data.labels)) as advance:
        for at, has_label in enumerate(data.train.targets.T):
            if has_label.all() or not has_label.any():
                constants[at] = _SURE_SCORE if has_label.all() else -_SURE_SCORE
            else:
                own = silent(context)
                models[at], kept = fit_model(model, _for_one_label(data, at), own)
                epochs += [kept] if kept else []
                notes += own.notes
            advance(1)
    context.note(f"The model '{model.name}' is trained once for each of {len(data.labels)} labels.")
    for note in list(dict.fromkeys(notes))[:3]:
        context.note(f"For some labels: {note}")
    return cast(Model, OncePerLabel(models, constants)), median_high(epochs) if epochs else None


def _for_one_label(data: Training, at: int) -> Training:
    labels = [f"not {data.labels[at]}", data.labels[at]]

    def two_classes(part: Labelled) -> Labelled:
        return replace(part, targets=part.targets[:, at].astype(np.intp))

    train, dev = two_classes(data.train), two_classes(data.dev)
    judge = partial(evaluate_scores, OneLabel(labels, labels[1]), [labels[t] for t in dev.targets])
    return replace(
        data, labels=labels, train=train, dev=dev, judge=judge, metric="f1", checkpoint=None
    )
