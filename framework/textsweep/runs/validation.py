"""The final model and its dev scores: from the dev split or from folds, refitted or not."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean, median_high, stdev

import numpy as np

from textsweep.data.corpus import Corpus, Split, joined, label_counts
from textsweep.data.splitting import draw_folds
from textsweep.data.time_splits import held_out_by_folds, most_folds
from textsweep.evaluation.scoring import Evaluation
from textsweep.plugin.context import Context, check_time, silent
from textsweep.runs.deciding import decided_fairly, tuned_threshold, with_label_thresholds
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trained, Trainer, stage
from textsweep.system.errors import listing

# Under folds=auto: up to this many rows in train and dev, that many folds. More rows need none.
AUTO_FOLDS = {5_000: 5, 20_000: 3}
_MOST_OVER_SHARE = 1.5  # a fold whose dev is larger than so many times split.dev is fitted again


@dataclass(frozen=True)
class _Choices:
    """What a fit has chosen on its dev rows."""

    scale: float
    offset: float
    best_epoch: int | None


@dataclass(frozen=True)
class _Trial:
    """What is kept of a fit that was made only to be scored, such as a fold's."""

    held_out: Evaluation
    choices: _Choices
    fit_seconds: float


def train_and_validate(
    trainer: Trainer, data: Data, checkpoint: Path, context: Context
) -> tuple[Trained, Evaluation]:
    corpus, host = data.corpus, trainer.settings.host
    count = fold_count(host.folds, joined([corpus.train, corpus.dev]))
    trials = _cross_validate(trainer, data, count, context) if count else []
    if host.refit:
        trials = trials or [_trial(trainer, replace(corpus, test=corpus.dev), silent(context))]
        held_out = [trial.held_out for trial in trials]
        trained = _refit(trainer, corpus, [trial.choices for trial in trials], context, checkpoint)
        context.note(
            "The final model is fitted on train and dev together: "
            f"{len(corpus.train) + len(corpus.dev):,} rows."
        )
    else:
        trained = trainer.fit(corpus, context, checkpoint=checkpoint, final=True)
        # The training is done, so the budget must not throw it away.
        context = replace(context, _deadline=math.inf)
        trained = trainer.calibrate(trained, context)
        held_out = [trial.held_out for trial in trials] or [trained.evaluate(corpus.dev, context)]
    dev = _pooled(held_out, trainer.goal.task.labels)
    threshold = tuned_threshold(dev.task, dev.split, dev.probabilities, host.imbalance, context)
    classifier = replace(trained.classifier, threshold=threshold)
    classifier = with_label_thresholds(classifier, dev, context)
    if dev.task.thresholds is not None or (
        threshold and count and not host.imbalance.min_precision
    ):
        dev = decided_fairly(dev, host.imbalance, silent(context))
    elif threshold is not None:
        task = replace(dev.task, threshold=threshold)
        dev = replace(dev, task=task, predicted=task.decide(dev.probabilities))
    if count:
        _report_folds(trials, dev, context)
    return replace(trained, classifier=classifier), dev


def held_out_under_folds(corpus: Corpus) -> Split:
    pool = joined([corpus.train, corpus.dev])
    return pool if pool.times is None else pool.take(held_out_by_folds(pool.times))


def fold_count(asked: int | str | None, pool: Split) -> int | None:
    if not isinstance(asked, str):
        return asked
    count = next((count for most, count in AUTO_FOLDS.items() if len(pool) <= most), 0)
    if pool.times:
        count = min(count, most_folds(pool.times))
    return count if count > 1 else None


def _cross_validate(trainer: Trainer, data: Data, count: int, context: Context) -> list[_Trial]:
    """Cross-validate over train and dev together. Test stays out."""
    split, pool = trainer.settings.host.split, joined([data.corpus.train, data.corpus.dev])
    trials = []
    with stage("folds", f"Cross-validating in {count} folds", context):
        for fold in draw_folds(pool, count, split.dev, split.seed, data.families):
            corpus = data.corpus.with_splits(fold.splits)
            # A fold's own dev takes a row of every class, which may be half of them.
            is_starved = len(fold.dev) > _MOST_OVER_SHARE * split.dev * (len(pool) - len(fold.test))
            trials.append(_trial(trainer, corpus, silent(context), refit=is_starved))
            fits_left = count + 1 - len(trials)
            check_time(context, trials[-1].fit_seconds * fits_left)
    return trials


def _report_folds(trials: Sequence[_Trial], pooled: Evaluation, context: Context) -> None:
    context.metrics["cv/folds"] = len(trials)
    ends = accumulate((len(trial.held_out.split) for trial in trials), initial=0)
    by_fold = [pooled.on_rows(range(start, end)) for start, end in pairwise(ends)]
    for name in set(by_fold[0]).intersection(*by_fold):
        values = [metrics[name] for metrics in by_fold]
        context.metrics.update({f"cv/{name}_mean": fmean(values), f"cv/{name}_std": stdev(values)})
    folds = (trial.held_out for trial in trials)
    if unseen := {n for f in folds for n in label_counts(f.split) if n not in f.task.labels}:
        context.note(
            "Labels that a fold had no example to learn from, and so gets wrong: "
            f"{listing(sorted(unseen))}."
        )


def _trial(trainer: Trainer, corpus: Corpus, context: Context, *, refit: bool = False) -> _Trial:
    trained = trainer.calibrate(trainer.fit(corpus, context), context)
    choices = _Choices(trained.classifier.scale, trained.classifier.offset, trained.best_epoch)
    seconds = trained.fit_seconds
    if refit:
        trained = _refit(trainer, corpus, [choices], context)
        seconds += trained.fit_seconds
    return _Trial(trained.evaluate(corpus.test, context), choices, seconds)


def _refit(
    trainer: Trainer,
    corpus: Corpus,
    chosen: Sequence[_Choices],
    context: Context,
    checkpoint: Path | None = None,  # which the final fit alone has
) -> Trained:
    """On train and dev. No rows are left to stop or calibrate on, so those choices carry over."""
    kept = [one.best_epoch for one in chosen if one.best_epoch]
    epochs = median_high(kept) if kept else None
    whole, final = replace(corpus, train=joined([corpus.train, corpus.dev])), checkpoint is not None
    trained = trainer.fit(whole, context, checkpoint=checkpoint, epochs=epochs, final=final)
    scale, offset = fmean(one.scale for one in chosen), fmean(one.offset for one in chosen)
    return replace(trained, classifier=replace(trained.classifier, scale=scale, offset=offset))


def _pooled(parts: Sequence[Evaluation], known: Sequence[str]) -> Evaluation:
    if len(parts) == 1:
        return parts[0]
    labels = sorted(set(known).union(*(part.task.labels for part in parts)))
    probabilities = []
    for part in parts:
        probabilities.append(np.zeros((len(part.split), len(labels))))
        probabilities[-1][:, [labels.index(label) for label in part.task.labels]] = (
            part.probabilities
        )
    return Evaluation(
        joined([part.split for part in parts]),
        replace(parts[0].task, labels=labels),
        [label for part in parts for label in part.predicted],
        np.concatenate(probabilities),
        Counter(part.majority for part in parts).most_common(1)[0][0],
        [label for part in parts for label in part.looked_up],
    )
