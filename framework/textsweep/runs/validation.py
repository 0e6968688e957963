"""Validates a candidate on dev or by cross-validation. It writes no folder, and never sees test."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean, median_high, stdev

import numpy as np

from textsweep.classifier.pipeline import Offset
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Split, joined
from textsweep.data.evidence import random_rows
from textsweep.evaluation.metrics import measure
from textsweep.plugin.context import Context, check_time, silent, with_deadline
from textsweep.runs.costs import measured_against_limits
from textsweep.runs.trainer import TrainedModel, Trainer, stage
from textsweep.runs.trial import FinalModel, Trial, cross_fitting_parts, tuned_if_possible
from textsweep.settings import ImbalanceOptions
from textsweep.splits.splitting import draw_folds
from textsweep.splits.time_splits import max_time_folds
from textsweep.system.errors import listing
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.predictions import Predictions, pooled
from textsweep.targets.target import Target

# Under folds=auto, the number of folds by the maximum number of rows in train and dev. A larger
# dataset needs no folds.
AUTO_FOLDS = {5_000: 5, 20_000: 3}
# If a fold's dev is over this many times the size that split.dev asks for, the fold is fitted
# again, on its train and dev together.
_MAX_DEV_EXCESS = 1.5


@dataclass(frozen=True)
class _DevChoices:
    """The calibration and the epoch that a fit has chosen on its dev rows."""

    scale: float
    offset: Offset
    best_epoch: int | None


@dataclass(frozen=True)
class _Fold:
    """What is kept of a fit that was made only to be scored."""

    held_out: Predictions
    choices: _DevChoices
    fit_seconds: float
    predictor: Predictor | None  # kept for the last fold only


def validate_model(
    trainer: Trainer, context: Context, checkpoint: Path | None = None, *, keep_model: bool = True
) -> Trial:
    """Validate a model on dev or in folds, and tune its decision rule on the held-out rows.

    Args:
        trainer: The candidate's settings and data.
        context: Receives notes and metrics, and sets the deadline.
        checkpoint: Where the fit whose model would be saved keeps its progress.
        keep_model: If False, the trial holds no model, so that it is small enough to send to
            another process. Finishing the trial then fits the model again.
    """
    started, host = time.perf_counter(), trainer.settings.host
    corpus = replace(trainer.data.corpus, test=NO_EXAMPLES)
    count = fold_count(host.folds, joined([corpus.train, corpus.dev]))
    folds, trained = [], None
    if count:
        folds = _cross_validate(trainer, corpus, count, context)
        labels = set(trainer.goal.target.labels).union(
            *(fold.held_out.target.labels for fold in folds)
        )
        held_out = pooled(
            [fold.held_out for fold in folds], trainer.goal.target.space.in_order(labels)
        )
    elif host.refit:
        # A fold predicts its corpus's `test`, which here stands for the held-out rows.
        folds = [_fit_fold(trainer, replace(corpus, test=corpus.dev), silent(context))]
        held_out = folds[0].held_out
    else:
        trained = _fit_on_train(trainer, corpus, context, checkpoint)
        held_out = trained.predict(corpus.dev, with_deadline(context, math.inf))

    target = held_out.target.tuned(held_out.rows, held_out.outputs, host.imbalance, context)
    if target.rule.needs_cross_fitting(host.imbalance, bool(count)):
        predicted = cross_fitted_decisions(held_out, host.imbalance, context)
    else:
        predicted = target.rule.decide(held_out.outputs)
    held_out = replace(held_out, target=target, predicted=predicted)
    if count:
        _report_folds(folds, held_out, context)

    if not keep_model and (last_model := trained.predictor if trained else folds[-1].predictor):
        # Measure the model before it is dropped, so that a search knows if it meets the limits.
        measured_against_limits(last_model, held_out.rows, host.limit, context)
    final = partial(
        _final_model, target, [fold.choices for fold in folds], trained if keep_model else None
    )
    return Trial(held_out, bool(count), time.perf_counter() - started, final)


def _final_model(
    target: Target,
    choices: Sequence[_DevChoices],
    validated_fit: TrainedModel | None,
    trainer: Trainer,
    context: Context,
    checkpoint: Path | None,
) -> FinalModel:
    """Make the model to save: a refit on train and dev under `refit`, or else a fit on train."""
    corpus = replace(trainer.data.corpus, test=NO_EXAMPLES)
    if trainer.settings.host.refit:
        trained = _refit(trainer, corpus, choices, context, checkpoint, final=True)
        rows = len(corpus.train) + len(corpus.dev)
        context.note(
            f"The final model is fitted on the training and validation splits together: {rows:,} "
            "rows."
        )
    else:
        trained = validated_fit or _fit_on_train(trainer, corpus, context, checkpoint)
    trained = trained.with_rule_of(target)
    return FinalModel(trained.predictor, trained.predict, trained)


def cross_fitted_decisions(
    held_out: Predictions, options: ImbalanceOptions, context: Context
) -> Sequence[Prediction]:
    """Decide each row by thresholds tuned without it, so that the scores are not inflated."""
    predicted: dict[int, Prediction] = {}
    for part, others in cross_fitting_parts(held_out.rows):
        rows, probabilities = held_out.rows.take(others), held_out.outputs[others]
        tuned = tuned_if_possible(held_out.target, rows, probabilities, options, context)
        predicted.update(zip(part, tuned.rule.decide(held_out.outputs[part]), strict=True))
    return [predicted[row] for row in range(len(held_out))]


def fold_count(folds: int | str | None, train_and_dev: Split) -> int | None:
    """Return the number of folds, or None to validate on dev.

    Args:
        folds: The option's value. A number or None is returned as it is, and "auto" is resolved.
        train_and_dev: The rows of train and dev together.
    """
    if not isinstance(folds, str):
        return folds
    count = next(
        (count for max_rows, count in AUTO_FOLDS.items() if len(train_and_dev) <= max_rows), 0
    )
    if train_and_dev.times:
        count = min(count, max_time_folds(random_rows(train_and_dev).times or ()))
    return count if count > 1 else None


def _cross_validate(trainer: Trainer, corpus: Corpus, count: int, context: Context) -> list[_Fold]:
    """Fit and predict `count` folds, drawn from train and dev together."""
    split, train_and_dev = trainer.settings.host.split, joined([corpus.train, corpus.dev])
    folds: list[_Fold] = []
    with stage("folds", f"Cross-validating in {count} folds", context):
        for part in draw_folds(corpus, count, split.dev, split.seed, trainer.data.families):
            # A fold's own dev takes a row of every class, which may be half of the rows.
            is_dev_oversized = len(part.dev) > _MAX_DEV_EXCESS * split.dev * (
                len(train_and_dev) - len(part.test)
            )
            folds = [replace(fold, predictor=None) for fold in folds]
            folds.append(_fit_fold(trainer, part, silent(context), refit=is_dev_oversized))
            check_time(context, folds[-1].fit_seconds * (count + 1 - len(folds)))
    return folds


def _report_folds(folds: Sequence[_Fold], held_out: Predictions, context: Context) -> None:
    """Record each metric's mean and deviation over the folds, and note labels that one lacked."""
    context.metrics["cv/folds"] = len(folds)
    parts = [fold.held_out for fold in folds]
    ends = accumulate(map(len, parts), initial=0)
    by_fold = [measure(held_out.take(range(start, end))) for start, end in pairwise(ends)]
    for name in set(by_fold[0]).intersection(*by_fold):
        values = [metrics[name] for metrics in by_fold]
        context.metrics.update({f"cv/{name}_mean": fmean(values), f"cv/{name}_std": stdev(values)})
    if unseen := {
        label
        for part in parts
        for label in part.target.space.counts(part.rows)
        if label not in part.target.labels
    }:
        context.note(
            "A cross-validation fold had no training example of these labels, so it could not "
            "predict them: "
            f"{listing(sorted(unseen))}."
        )


def _fit_on_train(
    trainer: Trainer, corpus: Corpus, context: Context, checkpoint: Path | None
) -> TrainedModel:
    trained = trainer.fit(corpus, context, checkpoint=checkpoint, final=True)
    # The training is done, so the budget must not throw it away.
    return trainer.calibrate(trained, with_deadline(context, math.inf))


def _fit_fold(trainer: Trainer, corpus: Corpus, context: Context, *, refit: bool = False) -> _Fold:
    """Fit and calibrate on one fold, and predict `corpus.test`, which is its held-out part."""
    trained = trainer.calibrate(trainer.fit(corpus, context), context)
    scorer, seconds = trained.predictor.scorer, trained.fit_seconds
    choices = _DevChoices(scorer.scale, scorer.offset, trained.best_epoch)
    if refit:
        trained = _refit(trainer, corpus, [choices], context)
        seconds += trained.fit_seconds
    return _Fold(trained.predict(corpus.test, context), choices, seconds, trained.predictor)


def _refit(
    trainer: Trainer,
    corpus: Corpus,
    choices: Sequence[_DevChoices],
    context: Context,
    checkpoint: Path | None = None,
    final: bool = False,
) -> TrainedModel:
    """Fit on train and dev together.

    No rows are left for early stopping or calibration, so the model takes the median epoch and the
    mean calibration of the earlier fits.
    """
    best_epochs = [choice.best_epoch for choice in choices if choice.best_epoch]
    epochs = median_high(best_epochs) if best_epochs else None
    trained = trainer.fit(
        corpus, context, checkpoint=checkpoint, epochs=epochs, final=final, with_dev=True
    )
    offset = np.mean(np.broadcast_arrays(*(choice.offset for choice in choices)), axis=0)
    return trained.calibrated(fmean(choice.scale for choice in choices), offset.tolist())
