"""The candidates that learn from class names: when they are tried, and with which encoders."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from textsweep.data.class_names import phrases_for
from textsweep.data.corpus import Corpus, label_counts
from textsweep.runs.fitting import takes_names, why_model_does_not_fit
from textsweep.splits.unlabelled import supports_class_names
from textsweep.sweeps.search.candidates import (
    DEFAULT_MAX_TOKENS,
    Candidate,
    CandidateTemplate,
)
from textsweep.sweeps.search.schedule import Schedule
from textsweep.sweeps.search.space import GridJob
from textsweep.system.errors import UserError

_FEW_ROWS_A_CLASS = 10  # with this many labelled rows, a class name adds nothing
_SLOWNESS = 3  # a slow processor's time to embed, as a multiple of the estimate
_RESERVED_SECONDS = 25  # for everything but embedding


def called_for(
    jobs: Sequence[GridJob], corpus: Corpus, are_typed: bool, tell: Callable[[str], None]
) -> list[GridJob]:
    """Return the jobs that suit the labels, the class names and the unlabelled texts.

    Args:
        jobs: The jobs of the grid.
        corpus: The data.
        are_typed: Whether the user chose the models, which are then kept if they can run at all.
        tell: Receives a message if something that the user gave is not used.

    Raises:
        UserError: If no job can learn from this data.
    """
    models = {job.settings.model.name: job.settings.model for job in jobs}
    misfit = {name: why_model_does_not_fit(model, corpus) for name, model in models.items()}
    fitting = [job for job in jobs if not misfit[job.settings.model.name]]
    if not fitting and jobs:
        cure = (
            ""
            if are_typed or corpus.source.is_pair
            else " with the extra: pip install 'textsweep[sentence]'"
        )
        raise UserError(f"{misfit[jobs[0].settings.model.name]}{cure}")
    are_needed = all(takes_names(job.settings.model) for job in fitting)
    if are_needed and corpus.dev and len(fitting) < len(jobs):
        tell(
            "Some of the classes that you named have no labelled row, so the search tries only "
            "models that can learn from class names."
        )
    counts = label_counts(corpus.train, corpus.dev)
    is_pool_large = supports_class_names(corpus) and len(corpus.pool) >= max(1, counts.total() / 2)
    are_few = counts.total() < _FEW_ROWS_A_CLASS * len(counts)
    do_names_help = are_few and bool(phrases_for(list(counts), corpus.classes))

    def helps(job: GridJob) -> bool:
        if job.settings.host.guess.pool:
            return is_pool_large or (are_needed and bool(corpus.pool))
        return not job.settings.host.guess.together or are_needed or do_names_help

    chosen = [job for job in fitting if are_typed or helps(job)]
    if corpus.pool and not any(job.settings.host.guess.pool for job in chosen):
        tell(
            f"The {len(corpus.pool):,} unlabelled texts are not used. The search uses them only if "
            "the extra `sentence` is installed, each text has one label, there are no feature "
            "columns, and there are at least half as many unlabelled texts as labelled ones."
        )
    return chosen


def with_more_encoders(template: CandidateTemplate) -> list[Candidate]:
    """Return a template with its first encoder, with its first two, and so on."""
    longest = max(encoder.most_tokens for encoder in template.encoders)
    tokens = template.fixed.get("max_tokens", DEFAULT_MAX_TOKENS) or longest
    counts = range(1, len(template.encoders) + 1)
    return [Candidate(template, tuple(template.encoders[:count]), tokens) for count in counts]


def recipes(templates: Sequence[CandidateTemplate], schedule: Schedule) -> list[Candidate]:
    """Return what to fit if there are no held-out rows by which to compare candidates.

    That is the candidate with the most encoders that there is time for. In case an encoder cannot
    be downloaded, the same candidate follows with only the encoders that are on this machine.
    """
    template = max(templates, key=lambda template: template.guess.pool)
    if not (template.encoders and template.guess.together):
        return [Candidate(template)]
    first, *others = with_more_encoders(template)
    # No encoder has been timed, so allow for a slow processor.
    seconds = (schedule.time_left() - _RESERVED_SECONDS) / _SLOWNESS
    workload = schedule.workload
    rows = workload.rows + workload.pool_rows + workload.test_rows
    best = [first, *(c for c in others if schedule.costs.reading(c, rows) <= seconds)][-1]
    downloaded = tuple(encoder for encoder in best.encoders if encoder.is_here)
    if downloaded in ((), best.encoders):
        return [best]
    return [best, replace(best, encoders=downloaded)]
