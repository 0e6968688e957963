"""A sweep's searches: one for each dataset, seed or other value that the user sweeps."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module

from textsweep.plugin.context import silent
from textsweep.records.job import SearchTrial
from textsweep.runs.fitting import why_model_does_not_fit
from textsweep.runs.goal import define_goal
from textsweep.runs.job import unmet_conditions, working
from textsweep.runs.loading import DataSource
from textsweep.settings import Finish
from textsweep.sweeps.jobs import record_trial, registry_for
from textsweep.sweeps.search.candidates import Lines
from textsweep.sweeps.search.evidence import called_for
from textsweep.sweeps.search.finalists import Blending
from textsweep.sweeps.search.search import Launcher, Search, Shared
from textsweep.sweeps.search.space import GridJob, measured, ways_of
from textsweep.sweeps.search.strategy import Strategy
from textsweep.system.errors import UserError
from textsweep.system.worker import Worker


@dataclass
class Choices:
    """The jobs of a grid that one search chooses among."""

    label: str
    jobs: list[GridJob] = field(default_factory=list)
    broken: list[tuple[Lines, UserError]] = field(default_factory=list)  # by a bad value
    stand_in: GridJob | None = None


def import_ahead(every: Sequence[Choices], worker: Worker) -> None:
    """The libraries of pretrained networks take as long to import as a trial takes."""
    worker.start()
    chosen = (job.settings for choices in every for job in choices.jobs)
    plugins = (plugin for own in chosen for plugin in (own.model, own.embedder) if plugin)
    parts = (part for plugin in plugins for part in (plugin, *plugin.parts))
    for module in {module: None for part in parts for module in part.registration.requires}:
        worker.meanwhile(partial(import_module, module))


def run_searches(
    every: Sequence[Choices], typed: Collection[str], launcher: Launcher, shared: Shared
) -> None:
    """Each gets an equal share of the time that is left."""
    for done, choices in enumerate(every):
        for overrides, error in choices.broken:
            job = shared.new_job(overrides, " ".join(overrides), SearchTrial())
            record_trial(job, {}, error)
        later, left = len(every) - done - 1, shared.base.budget.end - time.time()
        kept_back = left * later / (later + 1) if later and left < float("inf") else 0
        if choices.stand_in and choices.jobs and not shared.is_interrupted:
            try:
                search = _search(choices, choices.stand_in, typed, launcher, shared)
            except UserError as error:
                job = shared.new_job(choices.jobs[0].overrides, choices.label, SearchTrial())
                record_trial(job, {}, error)
                continue
            replace(search, kept_back=kept_back, blending=None if done else search.blending).run()


def _search(
    choices: Choices, stand_in: GridJob, typed: Collection[str], launcher: Launcher, shared: Shared
) -> Search:
    settings, host, base = stand_in.settings, stand_in.settings.host, shared.base
    with working(settings, base, registry_for(base.parent_id)) as (context, cache):
        data = DataSource(settings, cache, base).read(context)
        for warning in data.audit.warnings:
            context.note(warning)
    goal, jobs = define_goal(data.corpus, host), []
    are_typed = not {"candidate", "model"}.isdisjoint(typed)
    for job in called_for(choices.jobs, data.corpus, are_typed, shared.tell):
        if not (unmet := unmet_conditions(job.settings.host.only_if, data)):
            jobs.append(job)
        elif (
            line := f"Left out: candidate={job.swept.get('candidate')}. {unmet}"
        ) not in shared.lines:
            shared.lines.append(line)  # for the report
    workload, texts = measured(data.corpus, settings)
    ways, plain = ways_of(jobs, typed, texts), ways_of([stand_in], (), texts)[0]
    static = ways_of([job for job in choices.jobs if job.settings.host.guess.distilled], (), texts)
    usual = [way for way in static if not way.is_variation and way.distilled]
    students = [*sorted(usual, key=lambda way: way.guess.error), plain]
    if ways and why_model_does_not_fit(settings.model, data.corpus):
        plain = ways[0]
    finishes_all = host.plan.finish == Finish.all
    is_patient = "budget" in typed or host.limit.is_asked
    strategy = Strategy(
        ways or [plain], workload, is_patient, finishes_all, host.ensemble, host.limit
    )
    is_asked = "ensemble" in typed or finishes_all
    blending = Blending(goal, host, silent(context), is_asked, shared.worker)
    kept = blending if host.ensemble else None
    return Search(
        strategy, plain, kept, launcher, shared, 0, choices.label, data.is_unscored, students
    )
