"""Tries an ensemble: a trial that is made of other runs, from the predictions that they kept."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from textsweep.classifier.blend import Blend
from textsweep.classifier.saved_model import labels_of, load_predictor
from textsweep.data.corpus import Label, Split, joined, pairing_order, rows_digest
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.blend_weights import choose_weights
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import paired_test
from textsweep.plugin.context import Context
from textsweep.records.answers import for_rows, read_answers
from textsweep.records.layout import ANSWERS, HELD_OUT_ANSWERS, MODEL
from textsweep.records.result import RunResult, Tag
from textsweep.runs.trainer import Trainer
from textsweep.runs.trial import Final, Trial, cross_fitting_parts, tuned_if_possible
from textsweep.splits.time_splits import held_out_by_folds
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Matrix, Target, Values

# An ensemble must lead the best single model by about one standard error to be worth its cost.
_ONE_STANDARD_ERROR = 0.32  # as a two-sided p-value


def try_blend(runs: Sequence[RunResult], trainer: Trainer, context: Context) -> Trial:
    """The runs share their rows and labels, and the first is the best of them on dev."""
    started, corpus = time.perf_counter(), trainer.data.corpus
    target = replace(trainer.goal.target, labels=labels_of(runs[0].folder / MODEL))
    rows, under_folds = corpus.dev, runs[0].tags[Tag.HELD_OUT] != rows_digest(corpus.dev)
    if under_folds:
        context.metrics["cv/folds"] = runs[0].metrics["cv/folds"]
        rows = joined([corpus.train, corpus.dev])
        rows = rows if rows.times is None else rows.take(held_out_by_folds(rows.times))
    rows = rows.take(pairing_order(rows))
    kept = _kept(runs, HELD_OUT_ANSWERS, rows, target)
    # A row whose class its fold never saw has probability 0 in every run, and says nothing.
    row_weights = trainer.goal.weights(rows) * target.learnable(rows.labels, kept.max(axis=0) > 0)
    scores, train = target.scores_of(kept), None if under_folds else corpus.train
    held_out, best_single = (
        _cross_fitted(target, some, row_weights, rows, train, trainer, context)
        for some in (scores, scores[:1])
    )
    context.tags[Tag.EARNS] = str(_leads(held_out, best_single, trainer.goal.metric)).lower()
    context.tags[Tag.RIVAL] = runs[0].tags[Tag.KEY]

    weights = choose_weights(target, scores, target.encode(rows.labels), row_weights)
    blended = target.probabilities(np.tensordot(weights, scores, 1))
    tuned = target.tuned(rows, blended, trainer.settings.host.imbalance, context)
    members = [run for run, weight in zip(runs, weights, strict=True) if weight]
    shares = (f"{w / weights.sum():.0%} {r.name}" for r, w in zip(runs, weights, strict=True) if w)
    context.note(f"The ensemble is {', '.join(shares)}.")
    final = partial(_final, members, weights[weights > 0], tuned.with_labels(target.labels))
    return Trial(held_out, under_folds, time.perf_counter() - started, final)


def _final(
    members: Sequence[RunResult],
    weights: Values,
    target: Target,
    trainer: Trainer,
    context: Context,
    _: Path | None,
) -> Final:
    host, corpus = trainer.settings.host, trainer.data.corpus
    folders = [member.folder / MODEL for member in members]
    loaded = [load_predictor(folder, str(host.device)) for folder in folders]
    blend = Blend.of(loaded, folders, weights.tolist())
    known: dict[str, Predictions] = {}
    for member, own in zip(members, loaded, strict=True):
        context.tags.update({k: v for k, v in member.tags.items() if k.startswith("revision.")})
        if not known and own.abstention and own.abstention.references is not None:
            files = {"dev": HELD_OUT_ANSWERS, "test": ANSWERS}
            known = {split: read_answers(member.folder / name) for split, name in files.items()}

    def predict_test(test: Split, _: Context) -> Predictions:
        """From the members' own predictions, which spares their networks a second reading."""
        scores = np.tensordot(weights, target.scores_of(_kept(members, ANSWERS, test, target)), 1)
        learnt = joined([corpus.train, corpus.dev]) if host.refit else corpus.train
        found = Predictions.of(target, target.probabilities(scores), test)
        return Baselines(learnt, target).beside(found)

    predictor = replace(loaded[0], target=target, scorer=blend, abstention=None, history=None)
    return Final(predictor, predict_test, known=known)


def _kept(runs: Sequence[RunResult], file: str, rows: Split, target: Target) -> Matrix:
    """Their probabilities, (runs, rows, labels)."""
    found = (for_rows(read_answers(run.folder / file).on_topic(), rows) for run in runs)
    return np.stack([own.with_labels(target.labels).probabilities for own in found])


def _cross_fitted(
    target: Target,
    scores: Matrix,
    row_weights: Values,
    rows: Split,
    train: Split | None,  # None under folds, where the held-out rows are the training rows too
    trainer: Trainer,
    context: Context,
) -> Predictions:
    """Score each row with a blend of these runs, and a threshold, that were chosen without it."""
    options, probabilities = trainer.settings.host.imbalance, np.empty(scores.shape[1:])
    predicted: dict[int, Label] = {}
    looked_up: dict[int, Label | None] = {}
    baselines, truth = Baselines(train or rows, target), target.encode(rows.labels)
    for own, others in cross_fitting_parts(rows):
        weights = choose_weights(target, scores[:, others], truth[others], row_weights[others])
        blended, rest = target.probabilities(np.tensordot(weights, scores, 1)), rows.take(others)
        tuned = tuned_if_possible(target, rest, blended[others], options, context)
        probabilities[own] = blended[own]
        predicted.update(zip(own, tuned.decide(blended[own]), strict=True))
        known = Baselines(rest, target) if train is None and others else baselines
        looked_up.update(zip(own, known.look_up([rows.texts[row] for row in own]), strict=True))
    every = range(len(rows))
    found = Predictions(target, [predicted[row] for row in every], probabilities, rows)
    return replace(found, majority=baselines.majority, looked_up=[looked_up[row] for row in every])


def _leads(blend: Predictions, single: Predictions, metric: str) -> bool:
    ours, theirs = (measure(one, [metric]).get(metric, 0) for one in (blend, single))
    if blend.target.goodness(metric, ours - theirs) <= 0:
        return False
    return paired_test([blend.paired], [single.paired], metric) <= _ONE_STANDARD_ERROR
