"""Builds an ensemble's trial from the predictions that its member runs have saved."""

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
from textsweep.plugin.context import Context
from textsweep.records.answers import in_order_of_rows, read_answers
from textsweep.records.job import Ensemble, SearchEnsemble
from textsweep.records.layout import ANSWERS, HELD_OUT_ANSWERS, MODEL
from textsweep.records.result import RunResult, Tag
from textsweep.runs.ensemble_selection import members_within_limits, select_ensemble
from textsweep.runs.trainer import Trainer
from textsweep.runs.trial import FinalModel, Trial, cross_fitting_parts
from textsweep.splits.splitting import rows_held_out_by_folds
from textsweep.system.errors import MisfitError, counted
from textsweep.targets.arrays import Values
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


def validate_ensemble(
    ensemble: Ensemble | SearchEnsemble, trainer: Trainer, context: Context
) -> Trial:
    """Choose an ensemble's weights, and tag the run with whether it beats the best single job."""
    runs = ensemble.candidates
    started, corpus = time.perf_counter(), trainer.data.corpus
    target = trainer.goal.target.with_labels(labels_of(runs[0].folder / MODEL))
    rows, under_folds = corpus.dev, runs[0].tags[Tag.HELD_OUT] != rows_digest(corpus.dev)
    if under_folds:
        context.metrics["cv/folds"] = runs[0].metrics["cv/folds"]
        rows = rows_held_out_by_folds(corpus)
    rows = rows.take(pairing_order(rows))
    options, models = (
        trainer.settings.host.imbalance,
        _saved_predictions(runs, HELD_OUT_ANSWERS, rows, target),
    )
    if len(chosen := members_within_limits(models, runs, trainer.settings.host.limit)) < 2:
        raise MisfitError(
            "No ensemble of the best models fits within the limits on latency and size."
        )
    runs, models = [runs[i] for i in chosen], [models[i] for i in chosen]
    weights, blended, held_out, ensemble_wins = select_ensemble(
        models, trainer.goal, options, context
    )
    held_out = _with_baselines(held_out, None if under_folds else corpus.train)
    if isinstance(ensemble, SearchEnsemble):  # the search has compared it with more trials
        ensemble_wins = ensemble.is_winner
    context.tags[Tag.ENSEMBLE_WINS] = str(ensemble_wins).lower()
    context.tags[Tag.RIVAL] = runs[0].tags[Tag.KEY]
    tuned = target.tuned(rows, blended, options, context)
    held_out = replace(held_out, target=tuned)
    members = [run for run, weight in zip(runs, weights, strict=True) if weight]
    context.tags[Tag.TITLE] = f"Ensemble of {counted(len(members), 'model')}"
    context.metrics["time/members"] = sum(run.metrics.get("time/train", 0) for run in members)
    shares = (f"{w / weights.sum():.0%} {r.name}" for r, w in zip(runs, weights, strict=True) if w)
    context.note(f"The ensemble's members and weights are {', '.join(shares)}.")
    final = partial(
        _final_ensemble, members, weights[weights > 0], tuned.with_labels(target.labels)
    )
    return Trial(held_out, under_folds, time.perf_counter() - started, final)


def _final_ensemble(
    members: Sequence[RunResult],
    weights: Values,
    target: Target,
    trainer: Trainer,
    context: Context,
    _: Path | None,
) -> FinalModel:
    """Load the members' saved models, and combine them into one predictor."""
    host, corpus = trainer.settings.host, trainer.data.corpus
    folders = [member.folder / MODEL for member in members]
    loaded = [load_predictor(folder, str(host.device)) for folder in folders]
    blend = Blend.of(loaded, folders, weights.tolist())
    known: dict[str, Predictions] = {}
    for member, model in zip(members, loaded, strict=True):
        context.tags.update({k: v for k, v in member.tags.items() if k.startswith("revision.")})
        if not known and model.abstention and model.abstention.references is not None:
            files = {"dev": HELD_OUT_ANSWERS, "test": ANSWERS}
            known = {split: read_answers(member.folder / name) for split, name in files.items()}

    def predict_test(test: Split, _: Context) -> Predictions:
        """Blend the members' saved test predictions, so that no network has to run again."""
        member_outputs = np.stack(
            [saved.outputs for saved in _saved_predictions(members, ANSWERS, test, target)]
        )
        scores = np.tensordot(weights, target.link.scores_of(member_outputs), 1)
        learned_from = joined([corpus.train, corpus.dev]) if host.refit else corpus.train
        predictions = Predictions.of(target, target.link.outputs(scores), test)
        return Baselines(learned_from, target).beside(predictions)

    predictor = replace(
        loaded[0], target=target, scorer=blend, abstention=None, history=None, needs_int8=False
    )
    return FinalModel(predictor, predict_test, known=known)


def _saved_predictions(
    runs: Sequence[RunResult], file: str, rows: Split, target: Target
) -> list[Predictions]:
    """Read each run's predictions from `file`, aligned with `rows` and the target's labels."""
    aligned = (in_order_of_rows(read_answers(run.folder / file).on_topic(), rows) for run in runs)
    return [replace(predictions.with_labels(target.labels), rows=rows) for predictions in aligned]


def _with_baselines(predictions: Predictions, train: Split | None) -> Predictions:
    """Add the answers of the majority and look-up baselines to held-out predictions.

    Under folds `train` is None, so each part of the rows is looked up in the other parts.
    """
    rows, looked_up = predictions.rows, dict[int, Label | None]()
    baselines = Baselines(train or rows, predictions.target)
    for part, others in cross_fitting_parts(rows):
        part_baselines = (
            Baselines(rows.take(others), predictions.target)
            if train is None and others
            else baselines
        )
        looked_up.update(
            zip(part, part_baselines.look_up([rows.texts[row] for row in part]), strict=True)
        )
    in_order = [looked_up[row] for row in range(len(rows))]
    return replace(predictions, majority=baselines.majority, looked_up=in_order)
