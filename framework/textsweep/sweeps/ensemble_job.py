"""Builds the job of `ensemble=true`, which ends a sweep by combining its best models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from textsweep.classifier.default_explainer import default_explainer
from textsweep.classifier.saved_model import labels_of, learns_logarithm
from textsweep.plugin.options import Choice
from textsweep.plugin.registry import Registry
from textsweep.records.job import Ensemble, Job, SearchEnsemble
from textsweep.records.layout import ENSEMBLE, MODEL, job_results
from textsweep.records.leaderboard import comparable_groups, dev_rank, is_within_limits
from textsweep.records.result import RunResult, Tag, is_unscored
from textsweep.run_config import RunConfig
from textsweep.settings import Settings, output_affecting_values
from textsweep.sweeps.jobs import MakeSettings
from textsweep.sweeps.ranking import shared_metric
from textsweep.system.errors import MisfitError
from textsweep.system.terminal import close_logs_in

_MAX_CANDIDATES = 8
ConfigOf = Callable[[RunResult], RunConfig]


def ensemble_job(
    base: Job, kind: Ensemble | SearchEnsemble, config_of: ConfigOf
) -> tuple[MakeSettings, Job]:
    """Choose the finished jobs that an ensemble may blend.

    Args:
        base: What the sweep's jobs share.
        kind: The kind of ensemble, still without its candidates.
        config_of: Gives the config of a finished job.

    Returns:
        A function that makes the ensemble's settings, and its job.
    """
    assert base.sweep_folder
    finished = [r for r in job_results(base.sweep_folder, base.parent_id) if r.status == "FINISHED"]
    finished = [run for run in finished if not (is_unscored(run) or Tag.ANSWERS_ONLY in run.tags)]
    candidates, best_config = _candidates(finished) if finished else [], None
    if len(candidates) > 1:
        # The ensemble runs where the sweep was started, which on a cluster may have no GPU.
        device = "cpu" if candidates[0].config["device"] == "cpu" else "auto"
        best_config = config_of(candidates[0]).with_values({"device": device})
    close_logs_in(base.sweep_folder)  # the last job's log is still open
    job = replace(
        base,
        folder=base.sweep_folder / ENSEMBLE,
        name=ENSEMBLE,
        flags=[*base.flags, "-m"],
        kind=replace(kind, candidates=candidates),
    )
    return partial(_ensemble_settings, best_config, candidates), job


def _candidates(finished: Sequence[RunResult]) -> list[RunResult]:
    """Return the runs that an ensemble may use, from the leaderboard's first table.

    The best run comes first. Models that differ gain most from being combined, so the best run of
    each model family comes before the second best of any family.
    """
    table = comparable_groups(finished)[0]
    metric = shared_metric(table)
    ranked = sorted(table, key=lambda run: dev_rank([run], metric))
    ranked = [run for run in ranked if _prediction_task(run) == _prediction_task(ranked[0])]
    ranked = list(filter(is_within_limits, ranked))
    best_of_family: dict[str, RunResult] = {}
    for run in ranked:
        best_of_family.setdefault(_model_family(run), run)
    leaders = list(best_of_family.values())
    return [*leaders, *(run for run in ranked if run not in leaders)][:_MAX_CANDIDATES]


def _prediction_task(run: RunResult) -> object:
    """Return a key that is equal for runs with the same data, labels and output scale."""
    model_folder = run.folder / MODEL
    return (
        run.tags["data.digest"],
        run.tags[Tag.POSITIVE],
        labels_of(model_folder),
        learns_logarithm(model_folder),
    )


def _model_family(run: RunResult) -> str:
    """Return a key shared by runs that differ only in their seed and numeric model options."""
    family_config = {
        key: value
        for key, value in output_affecting_values(run.config, without="seed").items()
        if not key.startswith("model.") or isinstance(value, str)
    }
    return json.dumps(family_config, sort_keys=True)


def _ensemble_settings(
    best_config: RunConfig | None, candidates: Sequence[RunResult], registry: Registry
) -> Settings:
    """Return the best run's settings, adapted to an ensemble.

    The teacher is dropped, and only the explainers that work on any model are used.

    Raises:
        MisfitError: If `best_config` is None, which means that there are under two candidates.
    """
    if best_config is None:
        raise MisfitError(
            "An ensemble needs at least two finished jobs that have the same rows and labels, and "
            "that meet any limits on latency and size."
        )
    best, explainers = best_config.settings(registry), dict[str, Choice]()
    if best.automatic_explainers:
        for explainer in registry.of_kind("explainer").values():
            if explainer.auto and not explainer.needs:
                explainers[explainer.name] = default_explainer(explainer)
    explainers |= {c.name: c for c in best.explainers if not c.registration.needs}
    plugin_prefixes = ("model.", "embedder.", "explainer.", "teacher")
    flat = {
        key: value for key, value in best.flat.items() if not key.startswith(plugin_prefixes)
    } | {
        "model": ENSEMBLE,
        "model.candidates": [run.tags[Tag.KEY] for run in candidates],
        "embedder": "none",
        "explainer": ",".join(explainers) or "none",
    }
    return replace(best, explainers=list(explainers.values()), flat=flat, teacher=None)
