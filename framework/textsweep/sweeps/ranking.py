"""Ranks runs on dev, and tests each against the winner on test."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from textsweep.evaluation.resampling import ALPHA, has_several_units, holm, paired_test
from textsweep.evaluation.target_metrics import common_metric, signed_score
from textsweep.evaluation.verdict import Verdict
from textsweep.records.answers import read_answers
from textsweep.records.layout import ANSWERS
from textsweep.records.leaderboard import (
    Leaderboard,
    LeaderboardEntry,
    beats_baseline,
    comparable_groups,
    dev_rank,
    is_within_limits,
    key_of_test_rows,
    signed_run_score,
)
from textsweep.records.result import (
    RunResult,
    Tag,
    is_unscored,
    target_in,
)
from textsweep.settings import consequential
from textsweep.targets.predictions import Predictions


def rank(results: Sequence[RunResult], asked: str | None = None) -> Leaderboard:
    """By the metric that is asked for, or else by the one that the runs were chosen by."""
    finished = [result for result in results if result.status == "FINISHED"]
    if finished and all(is_unscored(run) for run in finished):
        metric = asked or finished[0].metric
        finished.sort(key=lambda run: not is_within_limits(run))
        table = [LeaderboardEntry([run], metric, Verdict.UNSCORED) for run in finished]
        return Leaderboard(metric, [table], [run for run in results if run not in finished])
    results = [_left_out(run) if run in finished and is_unscored(run) else run for run in results]
    finished = [result for result in results if result.status == "FINISHED"]
    on_test_rows = defaultdict(list)
    for result in finished:
        on_test_rows[key_of_test_rows(result)].append(result)
    metric_of = {rows: asked or shared_metric(runs) for rows, runs in on_test_rows.items()}
    groups = comparable_groups(finished)
    tables = [_standings(group, metric_of[key_of_test_rows(group[0])]) for group in groups]
    for first, *others in tables:
        if not beats_baseline(first.runs[0], first.metric, 1 + len(others)):
            first.verdict = Verdict.FIRST
        for other, (verdict, p_value) in zip(others, _test(first, others), strict=True):
            other.verdict, other.p_value = verdict, p_value
    for standing in (standing for table in tables for standing in table):
        if not all(map(is_within_limits, standing.runs)):
            standing.verdict = Verdict.OVER
    if len(tables) > 1:
        _test_winners([table[0] for table in tables])
    for table in tables if len(on_test_rows) > 1 else ():
        _mark_the_top(table)
    unfinished = [result for result in results if result.status != "FINISHED"]
    unfinished.sort(key=lambda run: trial_rank(run) if run.status == "TRIED" else (2, 0, 0))
    board = Leaderboard(asked or shared_metric(finished), tables, unfinished)
    if board.is_before_and_after:
        first, *later = board.standings
        first.verdict = Verdict.FIRST if first.verdict == Verdict.FIRST else Verdict.REFERENCE
        for one in later:
            one.verdict, one.p_value = one.against_first or (Verdict.UNCLEAR, None)
    for rows, runs in on_test_rows.items():
        chosen_by = sorted({run.metric for run in runs})
        if chosen_by != [metric_of[rows]] and not asked:
            board.notes.append(
                f"The runs were chosen by {' and '.join(chosen_by)}, which they do not all "
                f"share for the same class, so they are ranked by {metric_of[rows]}."
            )
    return board


def _left_out(run: RunResult) -> RunResult:
    return replace(run, status="SKIPPED", error="It held no rows out, so it cannot be ranked.")


def trial_rank(trial: RunResult) -> tuple[float, ...]:
    """Those on a sample have other rows, and come after the rest."""
    return bool(trial.config.get("sample")), *dev_rank([trial], trial.metric)


def _standings(runs: Sequence[RunResult], metric: str) -> list[LeaderboardEntry]:
    """Best on dev first, with the runs that differ only in their seed pooled."""
    pools: dict[tuple[str, int], list[RunResult]] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for run in sorted(runs, key=lambda run: dev_rank([run], metric)):
        kept = consequential(run.config, without="seed")
        identity = json.dumps([kept, run.tags["data.digest"]], sort_keys=True)
        # A run that repeats another's seed adds no seed to the pool, so it stands apart.
        repeats[identity, run.config["seed"]] += 1
        pools[identity, repeats[identity, run.config["seed"]]].append(run)
    ranked = [
        LeaderboardEntry(pool, metric)
        for pool in sorted(pools.values(), key=lambda p: dev_rank(p, metric))
    ]
    keys = {run.tags[Tag.KEY] for run in runs}

    # An ensemble has had a contest of its own with the best job, which holds where that job is.
    blends = [one for one in ranked if one.runs[0].tags.get(Tag.RIVAL) in keys]
    singles = [one for one in ranked if one not in blends]
    earning = (one for one in blends if one.is_worth_its_cost and is_within_limits(one.runs[0]))
    winner = next(earning, singles[0])
    if singles[0].runs[0].tags[Tag.KEY] != winner.runs[0].tags.get(Tag.RIVAL):  # a later run leads
        winner = min(winner, singles[0], key=ranked.index)
    return [winner, *(standing for standing in ranked if standing is not winner)]


def shared_metric(results: Sequence[RunResult]) -> str:
    """The metric that all the runs chose by; or if they differ, one that every run has."""
    metrics = {result.metric for result in results}
    sides = {(result.tags[Tag.TEST], result.tags[Tag.POSITIVE]) for result in results}
    if len(metrics) == 1 and len(sides) == len(dict(sides)):
        metric = metrics.pop()
        if all(f"{s}/{metric}" in result.metrics for result in results for s in ("dev", "test")):
            return metric
    return common_metric(target_in(results[0])) if results else "f1_macro"


def _mark_the_top(table: Sequence[LeaderboardEntry]) -> None:
    metric = table[0].metric
    best = max(
        table, key=lambda one: fmean(signed_run_score(run, "test", metric) for run in one.runs)
    )
    others, best.is_top = [one for one in table if one is not best], True
    for other, (verdict, _) in zip(others, _test(best, others), strict=True):
        other.is_top = verdict == Verdict.UNCLEAR


def _test_winners(winners: Sequence[LeaderboardEntry]) -> None:
    """Runs on other dev rows cannot be ranked, but on the same test rows they can be paired."""
    first, *later = winners
    test_rows = key_of_test_rows(first.runs[0])
    paired = [winner for winner in later if key_of_test_rows(winner.runs[0]) == test_rows]
    for winner, (verdict, p_value) in zip(paired, _test(first, paired), strict=True):
        winner.against_first = None if p_value is None else (verdict, p_value)


def _test(
    winner: LeaderboardEntry, others: Sequence[LeaderboardEntry]
) -> list[tuple[str, float | None]]:
    """Each other's verdict and p-value against the winner, on test."""
    best, metric, key = _answers(winner), winner.metric, f"test/{winner.metric}"
    if not has_several_units(best[0]):
        return [(Verdict.UNTESTED, None) for _ in others]
    corrected = holm([paired_test(best, _answers(other), metric) for other in others])
    outcomes: list[tuple[str, float | None]] = []
    for other, p_value in zip(others, corrected, strict=True):
        lead = signed_score(metric, (other.mean(key) or 0) - (winner.mean(key) or 0))
        verdict = Verdict.BETTER if lead > 0 else Verdict.WORSE
        outcomes.append((Verdict.UNCLEAR if p_value > ALPHA else verdict, p_value))
    return outcomes


def _answers(standing: LeaderboardEntry) -> list[Predictions]:
    return [read_answers(run.folder / ANSWERS).on_topic() for run in standing.runs]
