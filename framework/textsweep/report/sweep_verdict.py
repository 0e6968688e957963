"""A leaderboard's conclusion, in words."""

import math
from collections import Counter
from collections.abc import Sequence

from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.evaluation.target_metrics import loss_metric
from textsweep.evaluation.verdict import Verdict
from textsweep.records.leaderboard import (
    Leaderboard,
    LeaderboardEntry,
    is_within_limits,
    signed_run_score,
)
from textsweep.records.result import is_ensemble, target_in
from textsweep.report.coverage import abstention_sentence, broken_guarantee_sentence
from textsweep.report.datasets import table_titles
from textsweep.report.limits import closest_sentence, cost_sentence, limit_sentence
from textsweep.report.pool_report import unscored_verdict
from textsweep.report.run_sheets import BASELINE_BY_LUCK
from textsweep.report.tables import ONE_GROUP, interval, number, p_value
from textsweep.system.errors import listing

AGAINST = {
    Verdict.BETTER: "better than",
    Verdict.WORSE: "worse than",
    Verdict.UNCLEAR: "not distinguishable from",
}


def sweep_verdict(board: Leaderboard) -> str:
    """Return a leaderboard's conclusion: the winner, its test score, and how the others compare.

    With several tables, each has a line of its own.
    """
    if not board.tables:
        return "No job has finished."
    if board.best and not is_within_limits(board.best):
        return closest_sentence(board)
    if board.best and board.is_unscored:
        if len(board.standings) == 1:
            return unscored_verdict(board.best)
        return "The labels are too few to hold any out, so there is no winner. best/ is the first."
    if len(board.tables) == 1:
        return _table_verdict(board.tables[0]) + cost_sentence(board)
    paired = [
        f"On the same test rows, {table[0].name} is {AGAINST[comparison[0]]} "
        f"{board.tables[0][0].name} (p {p_value(comparison[1])})."
        for table in board.tables
        if (comparison := table[0].against_first)
    ]
    if board.is_before_and_after and board.standings[0].verdict != Verdict.FIRST:
        scores = [
            f"{standing.name}: {_broken_guarantee(standing)}{_score_sentence(standing)}"
            for standing in board.standings
        ]
        return "\n".join([*paired, *scores])
    titles = table_titles(board)
    verdicts = (
        f"{title}: {_table_verdict(table)}"
        for title, table in zip(titles, board.tables, strict=True)
    )
    explanation = (
        "The tables have other dev or test rows, so each is ranked apart, and a sweep's best/ is "
        "the first's."
    )
    return "\n".join([*verdicts, *paired, explanation])


def _table_verdict(table: Sequence[LeaderboardEntry]) -> str:
    first, *others = table
    opening = f"The winner on dev is {first.name}."
    key, loss = f"dev/{first.metric}", loss_metric(target_in(first.runs[0]))
    rivals = (
        other for other in others if other.is_worth_its_cost and other.verdict != Verdict.OVER
    )
    if tied := [o for o in rivals if math.isclose(o.mean(key) or 0, first.mean(key) or 0)]:
        is_lower = (first.mean(f"dev/{loss}") or 0) < (tied[0].mean(f"dev/{loss}") or 0) - 5e-7
        cause = f"its lower {loss}" if is_lower else "coming first"
        opening += (
            f" It ties there with {listing((o.name for o in tied), 2, 80)}, and wins by {cause}."
        )
    elif is_ensemble(first.runs[0]) and any(
        signed_run_score(o.runs[0], "dev", first.metric)
        > signed_run_score(first.runs[0], "dev", first.metric)
        for o in others
        if o.verdict != Verdict.OVER
    ):
        opening += f" Another is ahead there by less than noise, and it wins by its lower {loss}."
    if first.verdict == Verdict.FIRST:
        opening = (
            f"No job beats {BASELINE_BY_LUCK}: the texts may not tell the labels, or the rows are "
            f"too few. First on dev is {first.name}."
        )
    text = (
        f"{_broken_guarantee(first)}{opening} {_score_sentence(first)}"
        f"{limit_sentence(first.runs[0])}"
    )
    counts = Counter(other.verdict for other in others)
    if first.mean(f"test/{first.metric}_low") is None:
        return text
    if tallies := [
        f"{counts[kind]} {kind}"
        for kind in (Verdict.WORSE, Verdict.UNCLEAR, Verdict.BETTER, Verdict.OVER)
        if counts[kind]
    ]:
        text += f" The others, against it on test: {', '.join(tallies)}."
    if not all(other.is_worth_its_cost for other in others):
        text += (
            " The ensemble does not beat the best job alone on dev, so it is not worth its cost."
        )
    return text


def _broken_guarantee(standing: LeaderboardEntry) -> str:
    return broken_guarantee_sentence(standing.runs[0].metrics)


def _score_sentence(standing: LeaderboardEntry) -> str:
    key = f"test/{standing.metric}"
    scores, bounds = standing.runs[0].metrics, standing_interval(standing, key)
    text = f"Its {standing.metric} on test is {number(standing.mean(key))}"
    text += f" (95% interval {bounds})." if bounds else f". {ONE_GROUP}"
    if scores.get("data/selected_test_rows"):
        text += f" {ONLY_SELECTED_ROWS}"
    return text + abstention_sentence(scores)


def standing_interval(standing: LeaderboardEntry, key: str) -> str:
    """Return a metric's interval, with both ends averaged over the seeds, or "" if it has none."""
    if standing.mean(f"{key}_low") is None:
        return ""
    return interval({end: standing.mean(end) or 0 for end in (f"{key}_low", f"{key}_high")}, key)
