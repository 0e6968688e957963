"""Measures what a model costs: its training time, its size, and its prediction time."""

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
from textsweep.runs.exporting import as_exported, measure_saved_model
from textsweep.runs.trainer import stage
from textsweep.settings import LimitOptions, Settings

_TRAINING_STAGES = ("embed", "fit", "folds", "calibrate", "members")
_SECONDS_TO_EXPORT_A_MEGABYTE, _BUDGET_SHARE_TO_EXPORT = 0.06, 0.1
_MAX_TIMED_TEXTS, _MAX_TIMED_TEXTS_FOR_A_NETWORK = 100, 16


def training_seconds(metrics: Mapping[str, float]) -> float:
    """Return the total time of the training stages, from a run's `time/*` metrics."""
    return sum(metrics.get(f"time/{stage}", 0) for stage in _TRAINING_STAGES)


def megabytes(model: Path) -> float:
    """Return the size of a model folder's subfolders, which hold what its predictions need."""
    return sum(file.stat().st_size for file in model.glob("*/**/*") if file.is_file()) / 1e6


def seconds_per_1000_texts(predictor: Predictor, test: Split) -> float:
    """Return the seconds from raw text to probabilities for 1,000 texts, timed on one batch."""
    count = _MAX_TIMED_TEXTS_FOR_A_NETWORK if predictor.scorer.costly else _MAX_TIMED_TEXTS
    sample = shuffled(test, 0).take(range(min(count, len(test))))
    predictor.best_guesses(sample.take([0]))  # warm up: a model may build tables on first use
    suffix = uuid.uuid4().hex[:4]  # so that no cache has these texts
    sample = replace(sample, texts=[f"{text} {suffix}" for text in sample.texts])
    started = time.perf_counter()
    predictor.probabilities(predictor.documents_of(sample))
    return 1000 * (time.perf_counter() - started) / len(sample)


def measured_against_limits(
    predictor: Predictor, held_out: Split, limit: LimitOptions, context: Context
) -> Predictor:
    """Measure the model's export against the `limit.*` options, if any are set.

    The measurements become metrics. A model that exceeds a limit is not refused here.

    Returns:
        The model, with `needs_int8` set to whether its export is to be quantised.
    """
    if not limit.is_asked:
        return predictor
    with stage("measure", "Measuring latency and size", context):
        costs = as_exported(predictor, held_out, limit)
    context.metrics.update(costs.metrics(limit))
    return replace(predictor, needs_int8=costs.int8)


def measure_export(
    predictor: Predictor, held_out: Split, settings: Settings, job: Job, context: Context
) -> None:
    """Record the export's latency and size for the leaderboard, if no limit is set.

    Under a limit, `measured_against_limits` has already recorded them. A model that must be
    converted to be exported, such as a network, is skipped if that would take too much of the
    budget.
    """
    limit, model_folder = settings.host.limit, job.folder / MODEL
    if limit.is_asked:
        return
    if not (predictor.scorer.costly or settings.model.registration.exported):
        context.metrics.update(
            measure_saved_model(predictor, held_out, model_folder).metrics(limit)
        )
        return
    seconds, budget = _SECONDS_TO_EXPORT_A_MEGABYTE * megabytes(model_folder), job.budget
    if seconds < min(budget.end - time.time(), _BUDGET_SHARE_TO_EXPORT * budget.seconds):
        with stage("measure", "Measuring latency and size", context):
            context.metrics.update(as_exported(predictor, held_out, limit).metrics(limit))
