"""Tunes on held-out rows the thresholds that turn probabilities into labels."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from textsweep.classifier.abstention import NEVER
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.task import Matrix, Task
from textsweep.data.corpus import Label, Split
from textsweep.data.units import unit_keys, units_of
from textsweep.evaluation.promises import threshold_for_precision, why_no_promise
from textsweep.evaluation.scoring import Evaluation
from textsweep.evaluation.threshold import FEWEST_TO_TUNE, label_thresholds, threshold_for_f1
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError, listing

_PARTS = 5  # of the held-out rows; each is scored with what was chosen on the others


def tuned_threshold(
    task: Task, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
) -> float | None:
    """For the positive one of two classes. None unless the options ask for it."""
    if task.positive is None or not (options.tune_threshold or options.min_precision):
        return None
    is_positive = np.array([label == task.positive for label in rows.labels])
    chances = probabilities[:, task.labels.index(task.positive)]
    if options.min_precision:
        context.metrics["model/min_precision"] = precision = options.min_precision
        units = units_of(rows)
        threshold = threshold_for_precision(chances, is_positive, units, precision) or NEVER
    elif len(set(is_positive)) < 2:
        raise UserError("Tuning the threshold needs both classes in dev. Add examples to dev.")
    else:
        threshold = threshold_for_f1(is_positive, chances)
    if (flagged := chances >= threshold).any():
        context.note(
            f"A text is '{task.positive}' from probability {threshold:.4g}, which gives precision "
            f"{is_positive[flagged].mean():.3f} and recall {flagged[is_positive].mean():.3f} on "
            "the held-out rows."
        )
    else:
        cause = why_no_promise(units[is_positive], precision, f"held-out '{task.positive}' rows")
        context.note(
            f"The model calls no text '{task.positive}', as it cannot promise precision "
            f"{precision}. {cause}. folds=5 holds out every row; or lower "
            "imbalance.min_precision, or add examples."
        )
    context.metrics["model/threshold"] = threshold
    return threshold


def tuned_task(
    task: Task, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
) -> Task:
    """With whatever thresholds it has, as far as these rows allow."""
    if task.thresholds is not None:
        thresholds, _ = label_thresholds(task.targets(rows.labels), probabilities)
        return replace(task, thresholds=dict(zip(task.labels, thresholds, strict=True)))
    if len(set(rows.labels)) < 2:
        return task
    return replace(task, threshold=tuned_threshold(task, rows, probabilities, options, context))


def with_label_thresholds(
    classifier: Classifier, held_out: Evaluation, context: Context
) -> Classifier:
    """With a threshold for each of several labels. A classifier of one label stays as it is."""
    if classifier.thresholds is None:
        return classifier
    labels, has_label = held_out.task.labels, held_out.task.indicators(held_out.split.labels)
    thresholds, shared = label_thresholds(has_label, held_out.probabilities)
    counts = has_label.sum(axis=0)
    own = {labels[at]: thresholds[at] for at in np.flatnonzero(counts >= FEWEST_TO_TUNE).tolist()}
    note = f"Each label's threshold is tuned for F1 on {len(has_label):,} held-out rows."
    if rare := [label for label in classifier.labels if label not in own]:
        note += (
            f" Those with under {FEWEST_TO_TUNE} examples there share the threshold {shared:.3g}: "
            f"{listing(rare)}."
        )
    context.note(note)
    return replace(
        classifier, thresholds={name: own.get(name, shared) for name in classifier.labels}
    )


def decided_fairly(held_out: Evaluation, options: ImbalanceOptions, context: Context) -> Evaluation:
    """With each row decided by thresholds that were tuned without it, and so do not flatter."""
    task, rows, probabilities = held_out.task, held_out.split, held_out.probabilities
    predicted: dict[int, Label] = {}
    for own, others in cross_fitting_parts(rows):
        tuned = tuned_task(task, rows.take(others), probabilities[others], options, context)
        predicted.update(zip(own, tuned.decide(probabilities[own]), strict=True))
    return replace(held_out, predicted=[predicted[row] for row in range(len(rows))])


def cross_fitting_parts(rows: Split) -> Iterator[tuple[list[int], list[int]]]:
    """Each part's rows, and all the others. A unit stays in one part."""
    keys = unit_keys(rows)
    parts = np.array([hashlib.sha256(key.encode()).digest()[0] % _PARTS for key in keys])
    for part in np.unique(parts):
        yield np.flatnonzero(parts == part).tolist(), np.flatnonzero(parts != part).tolist()


def note_unlabelled(test: Evaluation, context: Context) -> None:
    """With several labels, a text may get none."""
    if given_none := sum(label == () for label in test.predicted):
        have_none = sum(label == () for label in test.split.labels)
        context.note(
            f"Test texts that get no label, as none reaches its threshold: {given_none:,} of "
            f"{len(test.split):,}. Those that truly have none: {have_none:,}."
        )
