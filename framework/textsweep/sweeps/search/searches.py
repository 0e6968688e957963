"""Sets up and runs a sweep's searches: one for each dataset, seed or other swept value."""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from textsweep.data.corpus import Corpus
from textsweep.plugin.context import silent
from textsweep.records.job import SearchTrial
from textsweep.runs.fitting import why_model_does_not_fit
from textsweep.runs.goal import define_goal
from textsweep.runs.job import job_workspace, unmet_conditions
from textsweep.runs.loading import DataSource
from textsweep.settings import Finish
from textsweep.sweeps.jobs import record_trial, registry_for
from textsweep.sweeps.search.candidates import Overrides
from textsweep.sweeps.search.class_names import called_for
from textsweep.sweeps.search.encoder_pass import EncoderPass, budget_ratio
from textsweep.sweeps.search.finalists import EnsembleSelector
from textsweep.sweeps.search.schedule import Schedule
from textsweep.sweeps.search.search import THOROUGH_BUDGET, Search
from textsweep.sweeps.search.space import GridJob, candidate_templates, measure_workload
from textsweep.sweeps.search.state import Launcher, SearchState
from textsweep.sweeps.search.strategy import Strategy
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError


@dataclass
class SearchGrid:
    """The jobs of a grid that one search chooses among.

    Attributes:
        label: The overrides that set this search apart from the sweep's others, such as "seed=1".
        jobs: The jobs whose settings are valid.
        broken: The overrides of each job that has an invalid value, with its error.
        stand_in: The baseline on the same data, which is used if no other job gives a model.
    """

    label: str
    jobs: list[GridJob] = field(default_factory=list)
    broken: list[tuple[Overrides, UserError]] = field(default_factory=list)
    stand_in: GridJob | None = None


def run_searches(
    searches: Sequence[SearchGrid], typed: Collection[str], launcher: Launcher, shared: SearchState
) -> None:
    """Run the searches in turn, each with an equal share of the time that is left.

    Only the first search may lead to an ensemble.

    Args:
        searches: The jobs that each search chooses among.
        typed: The config keys that the user set.
        launcher: Runs the trials and the final fits.
        shared: The state that the searches share, which they update.
    """
    for index, choices in enumerate(searches):
        for overrides, error in choices.broken:
            job = shared.new_job(overrides, " ".join(overrides), SearchTrial())
            record_trial(job, {}, error)
        later_count, seconds_left = len(searches) - index - 1, shared.base.budget.end - time.time()
        kept_back = (
            seconds_left * later_count / (later_count + 1)
            if later_count and seconds_left < float("inf")
            else 0
        )
        if choices.stand_in and choices.jobs and not shared.is_interrupted:
            try:
                search, corpus = _build_search(choices, typed, launcher, shared, kept_back)
            except UserError as error:
                job = shared.new_job(choices.jobs[0].overrides, choices.label, SearchTrial())
                record_trial(job, {}, error)
                continue
            replace(search, blending=None if index else search.blending).run()
            if shared.encoder_pass:
                ranked = search.strategy.schedule.ranked()
                shared.encoder_pass = shared.encoder_pass.after(ranked, corpus)


def _build_search(
    choices: SearchGrid,
    typed: Collection[str],
    launcher: Launcher,
    shared: SearchState,
    kept_back: float,
) -> tuple[Search, Corpus]:
    """Read the data, leave out the jobs that do not suit it, and return a search and the data."""
    stand_in = choices.stand_in
    assert stand_in
    settings, host, base = stand_in.settings, stand_in.settings.host, shared.base
    with job_workspace(settings, base, registry_for(base.parent_id)) as (context, cache):
        data = DataSource(settings, cache, base).read(context)
        for warning in data.audit.warnings:
            context.note(warning)
    goal, jobs = define_goal(data.corpus, host), []
    are_models_typed = not {"candidate", "model"}.isdisjoint(typed)
    for job in called_for(choices.jobs, data.corpus, are_models_typed, shared.tell):
        if not (unmet := unmet_conditions(job.settings.host.only_if, data, "It")):
            jobs.append(job)
        elif (
            line := f"The search left out candidate={job.swept.get('candidate')}. {unmet}"
        ) not in shared.lines:
            shared.lines.append(line)  # shown in the report, but not printed
    has_gpu = _has_gpu(jobs)
    workload, texts = measure_workload(data.corpus, settings, has_gpu)
    templates, fallback = (
        candidate_templates(jobs, typed, texts, workload.are_pairs),
        candidate_templates([stand_in], (), texts)[0],
    )
    if shared.encoder_pass:
        templates = shared.encoder_pass.usable(templates, may_fine_tune=bool(host.plan.thorough))
        workload = replace(
            workload,
            target_count=shared.encoder_pass.target_count,
            embedded_share=shared.encoder_pass.share_embedded(data.corpus) if host.cache_gb else 0,
        )
    static_templates = candidate_templates(
        [job for job in choices.jobs if job.settings.host.guess.distilled], (), texts
    )
    static_templates = [template for template in static_templates if template.distilled]
    students = [*sorted(static_templates, key=lambda template: -template.guess.cost), fallback]
    if templates and why_model_does_not_fit(settings.model, data.corpus):
        fallback = templates[0]
    finishes_all = host.plan.finish == Finish.all
    is_thorough = host.plan.thorough
    # With several targets, each search plans as a single search with this budget would.
    budget = (host.budget or math.inf) / budget_ratio(workload.target_count)
    if is_thorough is None:
        is_thorough = round(budget, 0) >= THOROUGH_BUDGET or has_gpu or host.limit.is_asked
    schedule = Schedule(
        workload, lambda: shared.time_left() - kept_back, launcher.width, finishes_all
    )
    strategy = Strategy(
        templates or [fallback],
        schedule,
        budget,
        is_thorough,
        host.limit,
        shared.encoder_pass or EncoderPass(),
    )
    is_ensemble_asked = "ensemble" in typed or finishes_all
    blending = EnsembleSelector(goal, host, silent(context), is_ensemble_asked, shared.worker)
    optional_blending = blending if host.ensemble else None
    search = Search(
        strategy,
        fallback,
        optional_blending,
        launcher,
        shared,
        choices.label,
        data.is_unscored,
        students,
    )
    return search, data.corpus


def _has_gpu(jobs: Sequence[GridJob]) -> bool:
    """Return whether the jobs' pretrained encoders will run on a GPU of this machine."""
    for job in jobs:
        if job.settings.host.guess.encoder:
            with suppress(UserError):  # on a cluster, only other machines may have the device
                return resolve_device(job.config.values["device"], ["gpu"]) != "cpu"
            return True
    return False
