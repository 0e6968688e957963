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
from textsweep.records.result import Tag, is_ensemble, target_in
from textsweep.report.agreement import as_measured, with_annotators
from textsweep.report.coverage import abstention_sentence, broken_guarantee_sentence
from textsweep.report.datasets import table_titles
from textsweep.report.limits import closest_sentence, cost_sentence, limit_sentence
from textsweep.report.pool_report import unscored_conclusion
from textsweep.report.tables import ONE_GROUP, Conclusion, interval, number, p_phrase
from textsweep.report.titles import full_name
from textsweep.system.errors import counted, listing

AGAINST = {
    Verdict.BETTER: "significantly better than",
    Verdict.WORSE: "significantly worse than",
    Verdict.UNCLEAR: "not significantly different from",
}
_OTHERS = {
    Verdict.WORSE: "significantly worse than {}",
    Verdict.UNCLEAR: "not significantly different from {}",
    Verdict.BETTER: "significantly better than {}",
    Verdict.OVER: "over the limits",
}


def sweep_conclusion(board: Leaderboard) -> Conclusion:
    """Return a leaderboard's conclusion: the winner, its test score, and how the others compare.

    With several tables, each has a line of its own in the answer.
    """
    if not board.tables:
        return Conclusion("No job has finished.")
    if board.best and not is_within_limits(board.best):
        return Conclusion(closest_sentence(board))
    if board.best and board.is_unscored:
        if len(board.standings) == 1:
            return unscored_conclusion(board.best)
        return Conclusion(
            "There are too few labels to validate the models, so none is the winner. The folder "
            "best/ holds the first one."
        )
    if len(board.tables) == 1:
        conclusion = _table_conclusion(board.tables[0])
        return conclusion._replace(context=f"{conclusion.context} {cost_sentence(board)}".strip())
    paired = [
        f"On the same test rows, {table[0].name} is {AGAINST[comparison[0]]} "
        f"{board.tables[0][0].name} ({p_phrase(comparison[1])})."
        for table in board.tables
        if (comparison := table[0].against_first)
    ]
    if board.is_before_and_after and board.standings[0].verdict != Verdict.FIRST:
        scores = [_line_about(entry) for entry in board.standings]
        return Conclusion("\n".join([*paired, *scores]))
    by_table = (
        f"{title}: {_table_conclusion(table).text}"
        for title, table in zip(table_titles(board), board.tables, strict=True)
    )
    context = (
        "The jobs were validated or tested on different rows, so they are ranked in separate "
        "tables. A sweep's folder best/ holds the winner of the first table."
    )
    return Conclusion("\n".join([*by_table, *paired]), context=context)


def _table_conclusion(table: Sequence[LeaderboardEntry]) -> Conclusion:
    first, *others = table
    name = full_name(first)
    if is_ensemble(first.runs[0]):
        name = name.replace("Ensemble of", "an ensemble of", 1)
    opening = f"The best model in validation is {name}."
    context = [_tie_sentence(first, others), limit_sentence(first.runs[0])]
    if first.verdict == Verdict.FIRST:
        opening = (
            "No model is significantly better than a constant prediction. The texts may not "
            "predict the labels, or there may be too few rows. The first in validation is "
            f"{name}."
        )
        context = context[1:]
    if first.mean(f"test/{first.metric}_low") is not None:
        counts = Counter(other.verdict for other in others)
        leader = "the first" if first.verdict == Verdict.FIRST else "the winner"
        tallies = [
            f"{counted(counts[kind], 'other model')} {'is' if counts[kind] == 1 else 'are'} "
            f"{phrase.format(leader)}"
            for kind, phrase in _OTHERS.items()
            if counts[kind]
        ]
        if tallies:
            context.append(f"On the test rows, {', and '.join(tallies)}.")
        if not all(other.is_worth_its_cost for other in others):
            context.append(
                "The ensemble did not improve enough on the best single model in validation."
            )
    answer = broken_guarantee_sentence(first.runs[0].metrics), opening, _score_sentences(first)
    return Conclusion(
        " ".join(filter(None, answer)), _caveats(first), " ".join(filter(None, context))
    )


def _line_about(entry: LeaderboardEntry) -> str:
    broken = broken_guarantee_sentence(entry.runs[0].metrics)
    return " ".join(
        filter(None, [f"{entry.name}:", broken, _score_sentences(entry), *_caveats(entry)])
    )


def _tie_sentence(first: LeaderboardEntry, others: Sequence[LeaderboardEntry]) -> str:
    """Return why the winner won, if its validation score is not the single highest, or else ""."""
    metric, loss = first.metric, loss_metric(target_in(first.runs[0]))
    shown = as_measured(metric, first.runs[0], "dev")
    rivals = [o for o in others if o.is_worth_its_cost and o.verdict != Verdict.OVER]
    score = first.mean(f"dev/{metric}") or 0
    if tied := [o for o in rivals if math.isclose(o.mean(f"dev/{metric}") or 0, score)]:
        is_lower = (first.mean(f"dev/{loss}") or 0) < (tied[0].mean(f"dev/{loss}") or 0) - 5e-7
        cause = f"its {loss} is lower" if is_lower else "it came first"
        if Tag.ANSWERS_ONLY in tied[0].runs[0].tags and first.mean(f"dev/{loss}") is not None:
            cause = "it gives probabilities"
        names = listing((other.name for other in tied), 2, 80)
        return f"The winner ties with {names} in validation {shown}, and wins because {cause}."
    own_score = signed_run_score(first.runs[0], "dev", metric)
    is_behind = any(signed_run_score(o.runs[0], "dev", metric) > own_score for o in rivals)
    if is_ensemble(first.runs[0]) and is_behind:
        return (
            f"A single model has a slightly better validation {shown}, by less than a standard "
            f"error. The ensemble wins because its {loss} is lower."
        )
    return ""


def _score_sentences(entry: LeaderboardEntry) -> str:
    key, scores = f"test/{entry.metric}", entry.runs[0].metrics
    bounds = standing_interval(entry, key)
    title = with_annotators(as_measured(entry.metric, entry.runs[0]), entry.runs[0])
    score = f"Its test {title} is {number(entry.mean(key))}"
    score += f" (95% interval {bounds})." if bounds else "."
    return f"{score} {as_measured(abstention_sentence(scores), entry.runs[0])}".strip()


def _caveats(entry: LeaderboardEntry) -> list[str]:
    caveats = [] if standing_interval(entry, f"test/{entry.metric}") else [ONE_GROUP]
    if entry.runs[0].metrics.get("data/selected_test_rows"):
        caveats.append(ONLY_SELECTED_ROWS)
    return caveats


def standing_interval(standing: LeaderboardEntry, key: str) -> str:
    """Return a metric's interval, with both ends averaged over the seeds, or "" if it has none."""
    if standing.mean(f"{key}_low") is None:
        return ""
    return interval({end: standing.mean(end) or 0 for end in (f"{key}_low", f"{key}_high")}, key)
