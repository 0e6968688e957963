"""Which candidates the labels, the names and the pool call for; and the recipe for no labels."""

from collections.abc import Callable, Sequence

from textsweep.data.class_names import phrases_for
from textsweep.data.corpus import Corpus, label_counts
from textsweep.runs.fitting import takes_names, why_model_does_not_fit
from textsweep.splits.unlabelled import supports_class_names
from textsweep.sweeps.search.candidates import Candidate, CandidateTemplate, Workload
from textsweep.sweeps.search.offers import together
from textsweep.sweeps.search.space import GridJob
from textsweep.system.errors import UserError

_FEW_ROWS_A_CLASS = 10  # with as many, a name adds nothing
# For a token and a million weights on a slow processor, and for all but reading.
_SLOW, _FOR_THE_REST = 1e-5, 25


def called_for(
    jobs: Sequence[GridJob], corpus: Corpus, are_typed: bool, tell: Callable[[str], None]
) -> list[GridJob]:
    models = {job.settings.model.name: job.settings.model for job in jobs}
    misfit = {name: why_model_does_not_fit(model, corpus) for name, model in models.items()}
    fitting = [job for job in jobs if not misfit[job.settings.model.name]]
    if not fitting and jobs:
        cure = "" if are_typed else " with the extra: pip install 'textsweep[sentence]'"
        raise UserError(f"{misfit[jobs[0].settings.model.name]}{cure}")
    are_needed = all(takes_names(job.settings.model) for job in fitting)
    if are_needed and corpus.dev and len(fitting) < len(jobs):
        tell("Some named classes have no labelled row, so only models that read names are tried.")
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
            f"The {len(corpus.pool):,} unlabelled texts are not used. That takes the extra "
            "`sentence`, one label a text, no feature columns, and half as many texts as there "
            "are labelled."
        )
    return chosen


def recipes(
    templates: Sequence[CandidateTemplate], workload: Workload, seconds: float
) -> list[Candidate]:
    """With nothing to choose by: the fullest that there is time for, and what needs no download."""
    template = max(templates, key=lambda template: template.guess.pool)
    if not (template.encoders and template.guess.together):
        return [Candidate(template)]
    rows = workload.rows + workload.pool_rows + workload.test_rows

    def fits(candidate: Candidate) -> bool:
        weights = sum(encoder.weights for encoder in candidate.encoders)
        tokens = rows * workload.tokens_per_row(candidate.tokens)
        return _FOR_THE_REST + _SLOW * weights * tokens <= seconds

    first, *others = together(template)
    best = [first, *filter(fits, others)][-1]
    here = tuple(encoder for encoder in best.encoders if encoder.is_here)
    return [
        best,
        *([Candidate(template, here, best.tokens)] if here not in ((), best.encoders) else []),
    ]
