"""`ensemble=true`: the job that ends a sweep by blending its best models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from textsweep.classifier.default_explainer import default_explainer
from textsweep.classifier.saved_model import labels_of, learns_logarithm
from textsweep.plugin.options import Choice
from textsweep.plugin.registry import Registry
from textsweep.records.job import Ensemble, Job, SearchEnsemble
from textsweep.records.layout import ENSEMBLE, MODEL, jobs_of
from textsweep.records.leaderboard import comparable_groups, dev_rank, is_within_limits
from textsweep.records.result import RunResult, Tag, is_unscored
from textsweep.run_config import RunConfig
from textsweep.settings import Settings, consequential
from textsweep.sweeps.jobs import MakeSettings
from textsweep.sweeps.ranking import shared_metric
from textsweep.system.errors import MisfitError
from textsweep.system.terminal import close_logs_in

_MOST_CANDIDATES = 8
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
    finished = [r for r in jobs_of(base.sweep_folder, base.parent_id) if r.status == "FINISHED"]
    finished = [run for run in finished if not is_unscored(run)]
    candidates, best = _candidates(finished) if finished else [], None
    if len(candidates) > 1:
        # It runs where the sweep was started, which on a cluster may have no GPU.
        device = "cpu" if candidates[0].config["device"] == "cpu" else "auto"
        best = config_of(candidates[0]).with_values({"device": device})
    close_logs_in(base.sweep_folder)  # the last job's
    job = replace(
        base,
        folder=base.sweep_folder / ENSEMBLE,
        name=ENSEMBLE,
        flags=[*base.flags, "-m"],
        kind=replace(kind, candidates=candidates),
    )
    return partial(_for_blend, best, candidates), job


def _candidates(finished: Sequence[RunResult]) -> list[RunResult]:
    """From the leaderboard's first table, with its best run first.

    Models that differ gain most from blending, so the best of each kind comes before any second.
    """
    table = comparable_groups(finished)[0]
    metric = shared_metric(table)
    ranked = sorted(table, key=lambda run: dev_rank([run], metric))
    ranked = [run for run in ranked if _problem(run) == _problem(ranked[0])]
    ranked = list(filter(is_within_limits, ranked))
    best_of_kind: dict[str, RunResult] = {}
    for run in ranked:
        best_of_kind.setdefault(_kind(run), run)
    firsts = list(best_of_kind.values())
    return [*firsts, *(run for run in ranked if run not in firsts)][:_MOST_CANDIDATES]


def _problem(run: RunResult) -> object:
    model = run.folder / MODEL
    return (
        run.tags["data.digest"],
        run.tags[Tag.POSITIVE],
        labels_of(model),
        learns_logarithm(model),
    )


def _kind(run: RunResult) -> str:
    """Equal for runs that differ only in their seed and in the model's numeric options."""
    kept = {
        key: value
        for key, value in consequential(run.config, without="seed").items()
        if not key.startswith("model.") or isinstance(value, str)
    }
    return json.dumps(kept, sort_keys=True)


def _for_blend(
    best_config: RunConfig | None, candidates: Sequence[RunResult], registry: Registry
) -> Settings:
    """The best run's data and choices, with the explainers that work on any model."""
    if best_config is None:
        raise MisfitError(
            "An ensemble needs two finished jobs with the same rows and labels, within any limits."
        )
    best, explainers = best_config.settings(registry), dict[str, Choice]()
    if best.automatic_explainers:
        for explainer in registry.of_kind("explainer").values():
            if explainer.auto and not explainer.needs:
                explainers[explainer.name] = default_explainer(explainer)
    explainers |= {c.name: c for c in best.explainers if not c.registration.needs}
    plugins = ("model.", "embedder.", "explainer.", "teacher")
    flat = {key: value for key, value in best.flat.items() if not key.startswith(plugins)} | {
        "model": ENSEMBLE,
        "model.candidates": [run.tags[Tag.KEY] for run in candidates],
        "embedder": "none",
        "explainer": ",".join(explainers) or "none",
    }
    return replace(best, explainers=list(explainers.values()), flat=flat, teacher=None)
