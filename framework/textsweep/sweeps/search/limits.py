"""What a search does differently when the user has set `limit.ms` or `limit.megabytes`."""

from dataclasses import replace
from statistics import median

from textsweep.settings import LimitOptions
from textsweep.sweeps.search.candidates import Candidate, Workload
from textsweep.sweeps.search.schedule import Schedule

_DEFAULT_MS_PER_WORK = 0.004  # per token and million weights, until an export has been timed
_MAX_STUDENTS = 2


def may_meet_limits(candidate: Candidate, limit: LimitOptions, schedule: Schedule) -> bool:
    """Return whether a candidate's estimated latency and size are within the limits.

    A candidate is also ruled out if a trial of the same template and encoders, which did no more
    work, has exceeded them.
    """
    if not limit.is_asked:
        return True
    workload, rates = schedule.workload, []
    work = _inference_work(candidate, workload)
    for trial in schedule.trials:
        tried, tried_work = trial.candidate, _inference_work(trial.candidate, workload)
        is_alike = (tried.template, tried.encoders) == (candidate.template, candidate.encoders)
        if trial.is_over_limit and is_alike and not tried.teacher and tried_work <= work:
            return False
        if trial.ms and tried_work:
            rates.append(trial.ms / tried_work)
    ms = min(rates, default=_DEFAULT_MS_PER_WORK) * work
    return limit.share_used(ms, sum(encoder.megabytes for encoder in candidate.encoders)) <= 1


def _inference_work(candidate: Candidate, workload: Workload) -> float:
    """Return the cost of encoding a median text, as tokens times millions of weights."""
    tokens = min(candidate.tokens, median(workload.lengths))
    return tokens * sum(encoder.weights for encoder in candidate.encoders)


def students(schedule: Schedule) -> list[Candidate]:
    """Return the students of the best trial, if that trial exceeds the limits and there is a pool.

    The students are the best candidates within the limits, at most one from each family.
    """
    ranked = schedule.ranked(within_limits=False)
    if not (schedule.workload.can_teach and ranked and ranked[0].is_over_limit):
        return []
    best_of_family: dict[str, Candidate] = {}
    for candidate in (trial.candidate for trial in schedule.ranked()):
        if not candidate.template.guess.together:
            best_of_family.setdefault(candidate.template.family, candidate)
    best = list(best_of_family.values())[:_MAX_STUDENTS]
    return [replace(student, teacher=ranked[0].candidate) for student in best]
