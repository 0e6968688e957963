"""The training of an ensemble: a blend of finished runs, from the predictions that they kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.attribution import BLEND_NAME
from textsweep.classifier.blend import Blend
from textsweep.classifier.classifier import Classifier, task_of
from textsweep.classifier.saved_model import labels_of, load_classifier
from textsweep.classifier.task import Matrix, Targets, Task
from textsweep.data.corpus import Label, Split, joined, pairing_order, rows_digest
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.blend_weights import choose_weights
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import paired_test
from textsweep.evaluation.scoring import Evaluation
from textsweep.plugin.context import Context, silent
from textsweep.plugin.protocols import Model
from textsweep.records.layout import HELD_OUT, MODEL, PREDICTIONS
from textsweep.records.prediction_tables import PredictionTable
from textsweep.records.result import HELD_OUT_TAG, RunResult
from textsweep.runs.deciding import (
    cross_fitting_parts,
    tuned_task,
    tuned_threshold,
    with_label_thresholds,
)
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.runs.validation import held_out_under_folds

# An ensemble must lead the best single model by about one standard error to be worth its cost.
_ONE_STANDARD_ERROR = 0.32  # as a two-sided p-value


@dataclass(frozen=True)
class Blended:
    classifier: Classifier
    held_out: Evaluation
    test: Evaluation
    earns_its_cost: bool


def blend_runs(
    runs: Sequence[RunResult], trainer: Trainer, data: Data, context: Context
) -> Blended:
    """The runs share their rows and labels, and the first is the best of them on dev."""
    corpus, host = data.corpus, trainer.settings.host
    task = replace(trainer.goal.task, labels=labels_of(runs[0].folder / MODEL))
    pool = joined([corpus.train, corpus.dev])
    under_folds = runs[0].tags[HELD_OUT_TAG] != rows_digest(corpus.dev)
    if under_folds:
        context.metrics["cv/folds"] = runs[0].metrics["cv/folds"]
    rows = held_out_under_folds(corpus) if under_folds else corpus.dev
    rows = rows.take(pairing_order(rows))
    kept = [_kept(run.folder / HELD_OUT, rows, task, data.off_topic) for run in runs]
    scores, targets = np.stack(list(map(task.scores_of, kept))), task.targets(rows.labels)
    # A row whose class its fold never saw has probability 0 in every run, and says nothing.
    row_weights = trainer.goal.weights(rows) * task.learnable(rows.labels, np.any(kept, axis=0))

    train = None if under_folds else corpus.train
    held_out, best_single = (
        _cross_fitted(task, some, targets, row_weights, rows, train, trainer, context)
        for some in (scores, scores[:1])
    )
    earns = _leads(held_out, best_single, trainer.goal.metric)

    weights = choose_weights(task, scores, targets, row_weights)
    blended = task.probabilities(np.tensordot(weights, scores, 1))
    threshold = tuned_threshold(task, rows, blended, host.imbalance, context)
    members = [run for run, weight in zip(runs, weights, strict=True) if weight]
    classifier = _classifier(members, weights[weights > 0].tolist(), threshold, str(host.device))
    classifier = with_label_thresholds(
        classifier, replace(held_out, probabilities=blended), context
    )
    for member in members:
        context.tags.update({k: v for k, v in member.tags.items() if k.startswith("revision.")})
    shares = (f"{w / weights.sum():.0%} {r.name}" for r, w in zip(runs, weights, strict=True) if w)
    context.note(f"The ensemble is {', '.join(shares)}.")
    baselines = Baselines(pool if host.refit else corpus.train)
    test = _on_test(task_of(classifier), members, weights[weights > 0], data, baselines)
    return Blended(classifier, held_out, test, earns)


def _kept(path: Path, rows: Split, task: Task, off_topic: str | None) -> Matrix:
    table = PredictionTable.read(path).on_topic(off_topic, several=task.thresholds is not None)
    return table.holding(rows.texts).probabilities(task.labels)


def _cross_fitted(
    task: Task,
    scores: NDArray[np.float64],
    targets: Targets,
    row_weights: NDArray[np.float64],
    rows: Split,
    train: Split | None,  # None under folds, where the held-out rows are the training rows too
    trainer: Trainer,
    context: Context,
) -> Evaluation:
    """Score each row with a blend of these runs, and a threshold, that were chosen without it."""
    options, probabilities = trainer.settings.host.imbalance, np.empty(scores.shape[1:])
    predicted: dict[int, Label] = {}
    looked_up: dict[int, Label | None] = {}
    baselines = Baselines(train or rows)
    for own, others in cross_fitting_parts(rows):
        weights = choose_weights(task, scores[:, others], targets[others], row_weights[others])
        blended = task.probabilities(np.tensordot(weights, scores, 1))
        tuned = tuned_task(task, rows.take(others), blended[others], options, silent(context))
        probabilities[own] = blended[own]
        predicted.update(zip(own, tuned.decide(blended[own]), strict=True))
        known = Baselines(rows.take(others)) if train is None and others else baselines
        looked_up.update(zip(own, known.look_up([rows.texts[row] for row in own]), strict=True))
    every = range(len(rows))
    answers, remembered = [predicted[row] for row in every], [looked_up[row] for row in every]
    return Evaluation(rows, task, answers, probabilities, baselines.majority, remembered)


def _leads(blend: Evaluation, single: Evaluation, metric: str) -> bool:
    ours, theirs = blend.pairable_answers, single.pairable_answers
    if measure(ours, [metric]).get(metric, 0) <= measure(theirs, [metric]).get(metric, 0):
        return False
    return paired_test([ours], [theirs], metric) <= _ONE_STANDARD_ERROR


def _classifier(
    members: Sequence[RunResult], weights: list[float], threshold: float | None, device: str
) -> Classifier:
    folders = [member.folder / MODEL for member in members]
    loaded = [load_classifier(folder, device) for folder in folders]
    return replace(
        loaded[0],
        embedder_name=None,
        embedder=None,
        model_name=BLEND_NAME,
        model=cast(Model, Blend(loaded, folders, weights)),
        scale=1.0,
        offset=0.0,
        _abstention=None,
        threshold=threshold,
        costly=any(member.costly for member in loaded),
        _features=max((member._features for member in loaded), key=len),
    )


def _on_test(
    task: Task,
    members: Sequence[RunResult],
    weights: NDArray[np.float64],
    data: Data,
    baselines: Baselines,
) -> Evaluation:
    """From the members' own predictions, which spares their networks a second reading."""
    test = data.corpus.test
    kept = [_kept(run.folder / PREDICTIONS, test, task, data.off_topic) for run in members]
    scores = np.stack(list(map(task.scores_of, kept)))
    probabilities = task.probabilities(np.tensordot(weights, scores, 1))
    predicted, looked_up = task.decide(probabilities), baselines.look_up(test.texts)
    return Evaluation(test, task, predicted, probabilities, baselines.majority, looked_up)
