"""Tries a candidate on dev or in folds. It writes no folder, and never sees test."""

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
from textsweep.plugin.context import Context, check_time, silent, until
from textsweep.runs.costs import within_limits
from textsweep.runs.trainer import Trained, Trainer, stage
from textsweep.runs.trial import Final, Trial, cross_fitting_parts, tuned_if_possible
from textsweep.settings import ImbalanceOptions
from textsweep.splits.splitting import draw_folds
from textsweep.splits.time_splits import max_time_folds
from textsweep.system.errors import listing
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.predictions import Predictions, pooled
from textsweep.targets.target import Target

# Under folds=auto: up to this many rows in train and dev, that many folds. More rows need none.
AUTO_FOLDS = {5_000: 5, 20_000: 3}
_MOST_OVER_SHARE = 1.5  # a fold whose dev is larger than so many times split.dev is fitted again


@dataclass(frozen=True)
class _Choices:
    """What a fit has chosen on its dev rows."""

    scale: float
    offset: Offset
    best_epoch: int | None


@dataclass(frozen=True)
class _Fold:
    """What is kept of a fit that was made only to be scored."""

    held_out: Predictions
    choices: _Choices
    fit_seconds: float
    predictor: Predictor | None  # of the last alone


def try_candidate(
    trainer: Trainer, context: Context, checkpoint: Path | None = None, *, keep_model: bool = True
) -> Trial:
    """`checkpoint` is for the fit whose model would be saved.

    Without `keep_model`, the trial is small enough to send elsewhere, and finishing fits again.
    """
    started, host = time.perf_counter(), trainer.settings.host
    corpus = replace(trainer.data.corpus, test=NO_EXAMPLES)
    count = fold_count(host.folds, joined([corpus.train, corpus.dev]))
    folds, kept = [], None
    if count:
        folds = _cross_validate(trainer, corpus, count, context)
        labels = set(trainer.goal.target.labels).union(*(f.held_out.target.labels for f in folds))
        held_out = pooled(
            [fold.held_out for fold in folds], trainer.goal.target.space.in_order(labels)
        )
    elif host.refit:
        folds = [_fold(trainer, replace(corpus, test=corpus.dev), silent(context))]
        held_out = folds[0].held_out
    else:
        kept = _on_train(trainer, corpus, context, checkpoint)
        held_out = kept.predict(corpus.dev, until(context, math.inf))

    target = held_out.target.tuned(held_out.rows, held_out.outputs, host.imbalance, context)
    if target.rule.needs_cross_fitting(host.imbalance, bool(count)):
        predicted = decided_fairly(held_out, host.imbalance, context)
    else:
        predicted = target.rule.decide(held_out.outputs)
    held_out = replace(held_out, target=target, predicted=predicted)
    if count:
        _report_folds(folds, held_out, context)

    if not keep_model and (last := kept.predictor if kept else folds[-1].predictor):
        within_limits(last, held_out.rows, host.limit, context)  # so that a search can tell now
    final = partial(_final, target, [fold.choices for fold in folds], kept if keep_model else None)
    return Trial(held_out, bool(count), time.perf_counter() - started, final)


def _final(
    target: Target,
    choices: Sequence[_Choices],
    kept: Trained | None,
    trainer: Trainer,
    context: Context,
    checkpoint: Path | None,
) -> Final:
    corpus = replace(trainer.data.corpus, test=NO_EXAMPLES)
    if trainer.settings.host.refit:
        trained = _refit(trainer, corpus, choices, context, checkpoint, final=True)
        rows = len(corpus.train) + len(corpus.dev)
        context.note(f"The final model is fitted on train and dev together: {rows:,} rows.")
    else:
        trained = kept or _on_train(trainer, corpus, context, checkpoint)
    trained = trained.with_rule_of(target)
    return Final(trained.predictor, trained.predict, trained)


def decided_fairly(
    found: Predictions, options: ImbalanceOptions, context: Context
) -> Sequence[Prediction]:
    """Each row by thresholds that were tuned without it, and so do not flatter."""
    predicted: dict[int, Prediction] = {}
    for own, others in cross_fitting_parts(found.rows):
        rows, probabilities = found.rows.take(others), found.outputs[others]
        tuned = tuned_if_possible(found.target, rows, probabilities, options, context)
        predicted.update(zip(own, tuned.rule.decide(found.outputs[own]), strict=True))
    return [predicted[row] for row in range(len(found))]


def fold_count(asked: int | str | None, pool: Split) -> int | None:
    if not isinstance(asked, str):
        return asked
    count = next((count for most, count in AUTO_FOLDS.items() if len(pool) <= most), 0)
    if pool.times:
        count = min(count, max_time_folds(random_rows(pool).times or ()))
    return count if count > 1 else None


def _cross_validate(trainer: Trainer, corpus: Corpus, count: int, context: Context) -> list[_Fold]:
    """Over train and dev together."""
    split, pool = trainer.settings.host.split, joined([corpus.train, corpus.dev])
    folds: list[_Fold] = []
    with stage("folds", f"Cross-validating in {count} folds", context):
        for part in draw_folds(corpus, count, split.dev, split.seed, trainer.data.families):
            # A fold's own dev takes a row of every class, which may be half of them.
            is_starved = len(part.dev) > _MOST_OVER_SHARE * split.dev * (len(pool) - len(part.test))
            folds = [replace(fold, predictor=None) for fold in folds]
            folds.append(_fold(trainer, part, silent(context), refit=is_starved))
            check_time(context, folds[-1].fit_seconds * (count + 1 - len(folds)))
    return folds


def _report_folds(folds: Sequence[_Fold], held_out: Predictions, context: Context) -> None:
    context.metrics["cv/folds"] = len(folds)
    parts = [fold.held_out for fold in folds]
    ends = accumulate(map(len, parts), initial=0)
    by_fold = [measure(held_out.take(range(start, end))) for start, end in pairwise(ends)]
    for name in set(by_fold[0]).intersection(*by_fold):
        values = [metrics[name] for metrics in by_fold]
        context.metrics.update({f"cv/{name}_mean": fmean(values), f"cv/{name}_std": stdev(values)})
    if unseen := {
        n for one in parts for n in one.target.space.counts(one.rows) if n not in one.target.labels
    }:
        context.note(
            "Labels that a fold had no example to learn from, and so gets wrong: "
            f"{listing(sorted(unseen))}."
        )


def _on_train(
    trainer: Trainer, corpus: Corpus, context: Context, checkpoint: Path | None
) -> Trained:
    trained = trainer.fit(corpus, context, checkpoint=checkpoint, final=True)
    # The training is done, so the budget must not throw it away.
    return trainer.calibrate(trained, until(context, math.inf))


def _fold(trainer: Trainer, corpus: Corpus, context: Context, *, refit: bool = False) -> _Fold:
    """The corpus's `test` is what it holds out."""
    trained = trainer.calibrate(trainer.fit(corpus, context), context)
    scorer, seconds = trained.predictor.scorer, trained.fit_seconds
    choices = _Choices(scorer.scale, scorer.offset, trained.best_epoch)
    if refit:
        trained = _refit(trainer, corpus, [choices], context)
        seconds += trained.fit_seconds
    return _Fold(trained.predict(corpus.test, context), choices, seconds, trained.predictor)


def _refit(
    trainer: Trainer,
    corpus: Corpus,
    chosen: Sequence[_Choices],
    context: Context,
    checkpoint: Path | None = None,
    final: bool = False,
) -> Trained:
    """On train and dev. No rows are left to stop or calibrate on, so those choices carry over."""
    kept = [one.best_epoch for one in chosen if one.best_epoch]
    epochs = median_high(kept) if kept else None
    trained = trainer.fit(
        corpus, context, checkpoint=checkpoint, epochs=epochs, final=final, with_dev=True
    )
    offset = np.mean(np.broadcast_arrays(*(c.offset for c in chosen)), axis=0)
    return trained.calibrated(fmean(c.scale for c in chosen), offset.tolist())
