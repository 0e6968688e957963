"""Sentences about the latency and size limits: whether they hold, and what they cost in score."""

from textsweep.records.leaderboard import Leaderboard, is_within_limits, signed_run_score
from textsweep.records.result import LIMIT_USED, RunResult, Tag
from textsweep.report.agreement import as_measured
from textsweep.report.titles import full_name


def speed_and_size(run: RunResult) -> str:
    """Return a phrase with the exported model's milliseconds per text and its megabytes."""
    ms, size, int8 = (run.metrics[f"export/{name}"] for name in ("ms", "megabytes", "int8"))
    return f"{ms:.3g} ms per text and {size:,.1f} MB{' in int8' if int8 else ''}"


def limit_sentence(run: RunResult) -> str:
    """Return a sentence on whether the exported model meets its limits, or "" if it has none."""
    if LIMIT_USED not in run.metrics:
        return ""
    side = "within" if is_within_limits(run) else "over"
    return (
        f"The exported model takes {speed_and_size(run)}, which is {side} {_describe_limits(run)}."
    )


def closest_sentence(board: Leaderboard) -> str:
    """Return sentences that say that no run meets the limits, and name the one that is closest."""
    measured = [run for run in _all_runs(board) if LIMIT_USED in run.metrics]
    finished = [run for run in measured if run.status == "FINISHED"]
    closest = min(finished, key=lambda run: run.metrics[LIMIT_USED])
    return (
        f"No model is within {_describe_limits(closest)}. The closest is {full_name(closest)}, "
        f"with {speed_and_size(closest)}."
    )


def cost_sentence(board: Leaderboard) -> str:
    """Return a sentence on how much dev score the limits cost, or "" if there are no limits.

    The winner is compared with the best run on the same held-out rows that exceeds the limits.
    """
    best, metric = board.best, board.metric
    if not best or LIMIT_USED not in best.metrics:
        return ""
    held_out_digest = best.tags.get(Tag.HELD_OUT)
    over_limit = [
        r
        for r in _all_runs(board)
        if not is_within_limits(r) and r.tags.get(Tag.HELD_OUT) == held_out_digest
    ]
    if not over_limit:
        return "No model that exceeds the limits was tried."
    rival = max(over_limit, key=lambda run: signed_run_score(run, "dev", metric))
    if (
        cost := signed_run_score(rival, "dev", metric) - signed_run_score(best, "dev", metric)
    ) <= 0:
        return "No model that exceeds the limits did better in validation."
    shown = as_measured(metric, best, "dev")
    return (
        f"The limits cost {cost:.3f} in validation {shown}: without them, {full_name(rival)} "
        f"scores {rival.metrics[f'dev/{metric}']:.3f}, and takes {speed_and_size(rival)}."
    )


def _all_runs(board: Leaderboard) -> list[RunResult]:
    return [*(run for standing in board.standings for run in standing.runs), *board.unfinished]


def _describe_limits(run: RunResult) -> str:
    limits = {key: run.config.get(key) for key in ("limit.ms", "limit.megabytes")}
    return " and ".join(f"{key}={value:g}" for key, value in limits.items() if value)
