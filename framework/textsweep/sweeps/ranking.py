"""Ranks runs by their dev scores, and compares each with the winner on the test rows."""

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
from textsweep.settings import output_affecting_values
from textsweep.targets.predictions import Predictions


def rank(results: Sequence[RunResult], requested_metric: str | None = None) -> Leaderboard:
    """Build the leaderboard of some runs, with a table for each set of dev and test rows.

    Args:
        results: The runs. Those that have not finished are listed apart from the tables.
        requested_metric: The metric to rank by, or None for the one that the runs were chosen by.
    """
    finished = [result for result in results if result.status == "FINISHED"]
    if finished and all(is_unscored(run) for run in finished):
        metric = requested_metric or finished[0].metric
        finished.sort(key=lambda run: not is_within_limits(run))
        table = [LeaderboardEntry([run], metric, Verdict.UNSCORED) for run in finished]
        return Leaderboard(metric, [table], [run for run in results if run not in finished])
    results = [_as_skipped(run) if run in finished and is_unscored(run) else run for run in results]
    finished = [result for result in results if result.status == "FINISHED"]
    by_test_rows = defaultdict(list)
    for result in finished:
        by_test_rows[key_of_test_rows(result)].append(result)
    metric_of = {
        rows_key: requested_metric or shared_metric(runs) for rows_key, runs in by_test_rows.items()
    }
    groups = comparable_groups(finished)
    tables = [_ranked_entries(group, metric_of[key_of_test_rows(group[0])]) for group in groups]
    for first, *others in tables:
        if not beats_baseline(first.runs[0], first.metric, 1 + len(others)):
            first.verdict = Verdict.FIRST
        for other, (verdict, p_value) in zip(others, _paired_verdicts(first, others), strict=True):
            other.verdict, other.p_value = verdict, p_value
    for entry in (entry for table in tables for entry in table):
        if not all(map(is_within_limits, entry.runs)):
            entry.verdict = Verdict.OVER
    if len(tables) > 1:
        _test_winners([table[0] for table in tables])
    for table in tables if len(by_test_rows) > 1 else ():
        _mark_best_on_test(table)
    unfinished = [result for result in results if result.status != "FINISHED"]
    unfinished.sort(key=lambda run: trial_rank(run) if run.status == "TRIED" else (2, 0, 0))
    board = Leaderboard(requested_metric or shared_metric(finished), tables, unfinished)
    if board.is_before_and_after:
        first, *later = board.standings
        first.verdict = Verdict.FIRST if first.verdict == Verdict.FIRST else Verdict.REFERENCE
        for entry in later:
            entry.verdict, entry.p_value = entry.against_first or (Verdict.UNCLEAR, None)
    for rows_key, runs in by_test_rows.items():
        chosen_by = sorted({run.metric for run in runs})
        if chosen_by != [metric_of[rows_key]] and not requested_metric:
            board.notes.append(
                "The runs do not all share one selection metric and positive class (they were "
                f"selected by {' and '.join(chosen_by)}), so they are ranked by "
                f"{metric_of[rows_key]}."
            )
    return board


def _as_skipped(run: RunResult) -> RunResult:
    return replace(
        run, status="SKIPPED", error="The run has no validation rows, so it cannot be ranked."
    )


def trial_rank(trial: RunResult) -> tuple[float, ...]:
    """Return the sort key of a search's trial. Lower is better.

    Trials on a sample were scored on other rows, so they come after all the rest.
    """
    return bool(trial.config.get("sample")), *dev_rank([trial], trial.metric)


def _ranked_entries(runs: Sequence[RunResult], metric: str) -> list[LeaderboardEntry]:
    """Return a table's entries: the winner, and then the others from best to worst on dev.

    Runs that differ only in their seed are pooled in one entry.
    """
    pools: dict[tuple[str, int], list[RunResult]] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for run in sorted(runs, key=lambda run: dev_rank([run], metric)):
        config = output_affecting_values(run.config, without="seed")
        identity = json.dumps([config, run.tags["data.digest"]], sort_keys=True)
        # A run that repeats another's seed adds no seed to the pool, so it gets another entry.
        repeats[identity, run.config["seed"]] += 1
        pools[identity, repeats[identity, run.config["seed"]]].append(run)
    ranked = [
        LeaderboardEntry(pool, metric)
        for pool in sorted(pools.values(), key=lambda pool: dev_rank(pool, metric))
    ]
    job_keys = {run.tags[Tag.KEY] for run in runs}

    # An ensemble has already been compared with the best job of its sweep, its rival. That outcome
    # applies only if the rival is in this table.
    ensembles = [entry for entry in ranked if entry.runs[0].tags.get(Tag.RIVAL) in job_keys]
    singles = [entry for entry in ranked if entry not in ensembles]
    winning_ensembles = (
        entry for entry in ensembles if entry.is_worth_its_cost and is_within_limits(entry.runs[0])
    )
    winner = next(winning_ensembles, singles[0])
    # If a later run has overtaken the rival, the dev ranking decides between it and the ensemble.
    if singles[0].runs[0].tags[Tag.KEY] != winner.runs[0].tags.get(Tag.RIVAL):
        winner = min(winner, singles[0], key=ranked.index)
    return [winner, *(entry for entry in ranked if entry is not winner)]


def shared_metric(results: Sequence[RunResult]) -> str:
    """Return the metric that all the runs were chosen by, or else one that every run has.

    The fallback is also used if runs on the same test rows have different positive classes, or if a
    run lacks a dev or test score for the metric.
    """
    metrics = {result.metric for result in results}
    positives = {(result.tags[Tag.TEST], result.tags[Tag.POSITIVE]) for result in results}
    if len(metrics) == 1 and len(positives) == len(dict(positives)):
        metric = metrics.pop()
        if all(f"{s}/{metric}" in result.metrics for result in results for s in ("dev", "test")):
            return metric
    return common_metric(target_in(results[0])) if results else "f1_macro"


def _mark_best_on_test(table: Sequence[LeaderboardEntry]) -> None:
    """Set `is_top` on the best entry on test, and on each that is not distinguishable from it."""
    metric = table[0].metric
    best = max(
        table, key=lambda entry: fmean(signed_run_score(run, "test", metric) for run in entry.runs)
    )
    others, best.is_top = [entry for entry in table if entry is not best], True
    for other, (verdict, _) in zip(others, _paired_verdicts(best, others), strict=True):
        other.is_top = verdict == Verdict.UNCLEAR


def _test_winners(winners: Sequence[LeaderboardEntry]) -> None:
    """Compare each later table's winner with the first table's, and set its `against_first`.

    Runs on different dev rows cannot be ranked, but a paired test is possible if they have the same
    test rows.
    """
    first, *later = winners
    test_rows = key_of_test_rows(first.runs[0])
    paired = [winner for winner in later if key_of_test_rows(winner.runs[0]) == test_rows]
    for winner, (verdict, p_value) in zip(paired, _paired_verdicts(first, paired), strict=True):
        winner.against_first = None if p_value is None else (verdict, p_value)


def _paired_verdicts(
    winner: LeaderboardEntry, others: Sequence[LeaderboardEntry]
) -> list[tuple[str, float | None]]:
    """Return each entry's verdict and p-value from a paired test against the winner on test.

    The p-values have Holm's correction. They are None if the rows are all one independent group.
    """
    winner_predictions, metric, key = (
        _test_predictions(winner),
        winner.metric,
        f"test/{winner.metric}",
    )
    if not has_several_units(winner_predictions[0]):
        return [(Verdict.UNTESTED, None) for _ in others]
    corrected = holm(
        [paired_test(winner_predictions, _test_predictions(other), metric) for other in others]
    )
    outcomes: list[tuple[str, float | None]] = []
    for other, p_value in zip(others, corrected, strict=True):
        lead = signed_score(metric, (other.mean(key) or 0) - (winner.mean(key) or 0))
        verdict = Verdict.BETTER if lead > 0 else Verdict.WORSE
        outcomes.append((Verdict.UNCLEAR if p_value > ALPHA else verdict, p_value))
    return outcomes


def _test_predictions(standing: LeaderboardEntry) -> list[Predictions]:
    return [read_answers(run.folder / ANSWERS).on_topic() for run in standing.runs]
