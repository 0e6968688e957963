"""What reports say of speed and size: whether the limits hold, and what they cost."""

from textsweep.records.leaderboard import Leaderboard, goodness, is_within_limits
from textsweep.records.result import LIMIT_USED, RunResult, Tag


def speed_and_size(run: RunResult) -> str:
    ms, size, int8 = (run.metrics[f"export/{name}"] for name in ("ms", "megabytes", "int8"))
    return f"{ms:.3g} ms a text and {size:,.1f} MB{' in int8' if int8 else ''}"


def limit_sentence(run: RunResult) -> str:
    """Empty for a run without limits."""
    if LIMIT_USED not in run.metrics:
        return ""
    side = "within" if is_within_limits(run) else "over"
    return f" Exported, it takes {speed_and_size(run)}, which is {side} {_limits(run)}."


def closest_sentence(board: Leaderboard) -> str:
    measured = [run for run in _runs(board) if LIMIT_USED in run.metrics]
    finished = [run for run in measured if run.status == "FINISHED"]
    closest = min(finished, key=lambda run: run.metrics[LIMIT_USED])
    return (
        f"Nothing is within {_limits(closest)}. The closest is {closest.name}, with "
        f"{speed_and_size(closest)}."
    )


def cost_sentence(board: Leaderboard) -> str:
    """Against the best on the same held-out rows, whatever its speed and size."""
    best, metric = board.best, board.metric
    if not best or LIMIT_USED not in best.metrics:
        return ""
    rows = best.tags.get(Tag.HELD_OUT)
    over = [r for r in _runs(board) if not is_within_limits(r) and r.tags.get(Tag.HELD_OUT) == rows]
    if not over:
        return " Nothing over the limits was tried."
    rival = max(over, key=lambda run: goodness(run, "dev", metric))
    if (cost := goodness(rival, "dev", metric) - goodness(best, "dev", metric)) <= 0:
        return " The limits cost nothing on dev, among the models that were tried."
    return (
        f" The limits cost {cost:.3f} on dev: {rival.name} has {rival.metrics[f'dev/{metric}']:.3f}"
        f", with {speed_and_size(rival)}."
    )


def _runs(board: Leaderboard) -> list[RunResult]:
    return [*(run for one in board.standings for run in one.runs), *board.unfinished]


def _limits(run: RunResult) -> str:
    asked = {key: run.config.get(key) for key in ("limit.ms", "limit.megabytes")}
    return " and ".join(f"{key}={value:g}" for key, value in asked.items() if value)
