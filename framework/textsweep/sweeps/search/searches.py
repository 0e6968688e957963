"""Sets up and runs a sweep's searches: one for each dataset, seed or other swept value."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module

from textsweep.plugin.context import silent
from textsweep.records.job import SearchTrial
from textsweep.runs.fitting import why_model_does_not_fit
from textsweep.runs.goal import define_goal
from textsweep.runs.job import job_workspace, unmet_conditions
from textsweep.runs.loading import DataSource
from textsweep.settings import Finish
from textsweep.sweeps.jobs import record_trial, registry_for
from textsweep.sweeps.search.candidates import Overrides
from textsweep.sweeps.search.evidence import called_for
from textsweep.sweeps.search.finalists import EnsembleSelector
from textsweep.sweeps.search.search import Search
from textsweep.sweeps.search.space import GridJob, candidate_templates, measure_workload
from textsweep.sweeps.search.state import Launcher, SearchState
from textsweep.sweeps.search.strategy import Strategy
from textsweep.system.errors import UserError
from textsweep.system.worker import Worker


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


def preload_libraries(searches: Sequence[SearchGrid], worker: Worker) -> None:
    """Start the worker, and have it import the plugins' libraries in the background.

    The libraries of pretrained networks take as long to import as a trial takes to run.
    """
    worker.start()
    all_settings = (job.settings for choices in searches for job in choices.jobs)
    plugins = (
        plugin
        for settings in all_settings
        for plugin in (settings.model, settings.embedder)
        if plugin
    )
    parts = (part for plugin in plugins for part in (plugin, *plugin.parts))
    for module in {module: None for part in parts for module in part.registration.requires}:
        worker.meanwhile(partial(import_module, module))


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
                search = _build_search(choices, choices.stand_in, typed, launcher, shared)
            except UserError as error:
                job = shared.new_job(choices.jobs[0].overrides, choices.label, SearchTrial())
                record_trial(job, {}, error)
                continue
            replace(search, kept_back=kept_back, blending=None if index else search.blending).run()


def _build_search(
    choices: SearchGrid,
    stand_in: GridJob,
    typed: Collection[str],
    launcher: Launcher,
    shared: SearchState,
) -> Search:
    """Read the data, leave out the jobs that do not suit it, and return a search of the rest."""
    settings, host, base = stand_in.settings, stand_in.settings.host, shared.base
    with job_workspace(settings, base, registry_for(base.parent_id)) as (context, cache):
        data = DataSource(settings, cache, base).read(context)
        for warning in data.audit.warnings:
            context.note(warning)
    goal, jobs = define_goal(data.corpus, host), []
    are_models_typed = not {"candidate", "model"}.isdisjoint(typed)
    for job in called_for(choices.jobs, data.corpus, are_models_typed, shared.tell):
        if not (unmet := unmet_conditions(job.settings.host.only_if, data)):
            jobs.append(job)
        elif (
            line := f"Left out: candidate={job.swept.get('candidate')}. {unmet}"
        ) not in shared.lines:
            shared.lines.append(line)  # shown in the report, but not printed
    workload, texts = measure_workload(data.corpus, settings)
    templates, fallback = (
        candidate_templates(jobs, typed, texts),
        candidate_templates([stand_in], (), texts)[0],
    )
    static_templates = candidate_templates(
        [job for job in choices.jobs if job.settings.host.guess.distilled], (), texts
    )
    static_defaults = [
        template
        for template in static_templates
        if not template.is_variation and template.distilled
    ]
    students = [*sorted(static_defaults, key=lambda template: template.guess.error), fallback]
    if templates and why_model_does_not_fit(settings.model, data.corpus):
        fallback = templates[0]
    finishes_all = host.plan.finish == Finish.all
    is_patient = "budget" in typed or host.limit.is_asked
    strategy = Strategy(
        templates or [fallback], workload, is_patient, finishes_all, host.ensemble, host.limit
    )
    is_ensemble_asked = "ensemble" in typed or finishes_all
    blending = EnsembleSelector(goal, host, silent(context), is_ensemble_asked, shared.worker)
    optional_blending = blending if host.ensemble else None
    return Search(
        strategy,
        fallback,
        optional_blending,
        launcher,
        shared,
        0,
        choices.label,
        data.is_unscored,
        students,
    )
