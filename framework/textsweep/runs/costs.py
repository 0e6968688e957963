"""What a model costs: to train, to keep, and to predict with."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split, shuffled
from textsweep.plugin.context import Context
from textsweep.records.job import Job
from textsweep.records.layout import MODEL
from textsweep.runs.exporting import as_exported, as_it_is
from textsweep.runs.trainer import stage
from textsweep.settings import LimitOptions, Settings

_TRAINING = ("embed", "fit", "folds", "calibrate", "members")
_SECONDS_TO_EXPORT_A_MEGABYTE, _SHARE_TO_EXPORT = 0.06, 0.1  # the second is of a budget
_MOST_TEXTS, _MOST_TEXTS_FOR_A_NETWORK = 100, 16


def training_seconds(metrics: Mapping[str, float]) -> float:
    return sum(metrics.get(f"time/{stage}", 0) for stage in _TRAINING)


def megabytes(model: Path) -> float:
    """Of the files that its answers depend on."""
    return sum(file.stat().st_size for file in model.glob("*/**/*") if file.is_file()) / 1e6


def seconds_a_thousand(predictor: Predictor, test: Split) -> float:
    """From raw text to probabilities, timed on one batch."""
    count = _MOST_TEXTS_FOR_A_NETWORK if predictor.scorer.costly else _MOST_TEXTS
    sample = shuffled(test, 0).take(range(min(count, len(test))))
    predictor.best_guesses(sample.take([0]))  # it may build its tables on first use
    mark = uuid.uuid4().hex[:4]  # so that no cache knows these texts
    sample = replace(sample, texts=[f"{text} {mark}" for text in sample.texts])
    started = time.perf_counter()
    predictor.probabilities(predictor.documents_of(sample))
    return 1000 * (time.perf_counter() - started) / len(sample)


def within_limits(
    predictor: Predictor, held_out: Split, limit: LimitOptions, context: Context
) -> Predictor:
    """Measure it against any limits. It then knows whether its export needs int8."""
    if not limit.is_asked:
        return predictor
    with stage("measure", "Measuring its export", context):
        shipped = as_exported(predictor, held_out, limit)
    context.metrics.update(shipped.metrics(limit))
    return replace(predictor, needs_int8=shipped.int8)


def measure_export(
    predictor: Predictor, held_out: Split, settings: Settings, job: Job, context: Context
) -> None:
    """Without limits, for the leaderboard alone. A network is left out if time is short."""
    limit, saved = settings.host.limit, job.folder / MODEL
    if limit.is_asked:
        return
    if not (predictor.scorer.costly or settings.model.registration.exported):
        context.metrics.update(as_it_is(predictor, held_out, saved).metrics(limit))
        return
    seconds, budget = _SECONDS_TO_EXPORT_A_MEGABYTE * megabytes(saved), job.budget
    if seconds < min(budget.end - time.time(), _SHARE_TO_EXPORT * budget.seconds):
        with stage("measure", "Measuring its export", context):
            context.metrics.update(as_exported(predictor, held_out, limit).metrics(limit))
