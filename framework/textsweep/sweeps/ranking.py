"""Ranks runs on dev, and tests each against the winner on test."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from textsweep.evaluation.answers import Answers
from textsweep.evaluation.resampling import ALPHA, holm, paired_test
from textsweep.records.answers import read_answers
from textsweep.records.leaderboard import BETTER, UNCLEAR, WORSE, Leaderboard, Standing, dev_rank
from textsweep.records.result import POSITIVE_TAG, TEST_TAG, RunResult
from textsweep.settings import consequential


def rank(results: Sequence[RunResult]) -> Leaderboard:
    finished = [result for result in results if result.status == "FINISHED"]
    metric = _shared_metric(finished)
    pools: dict[str, dict[str, list[RunResult]]] = defaultdict(lambda: defaultdict(list))
    repeats: Counter[tuple[str, int]] = Counter()
    for result in sorted(finished, key=lambda result: dev_rank([result], metric)):
        kept = consequential(result.config, without="seed")
        identity = json.dumps([kept, result.tags["data.digest"]], sort_keys=True)
        # A repeat of a run with the same seed is no further seed, so it stands apart.
        repeats[identity, result.config["seed"]] += 1
        pool = f"{identity} {repeats[identity, result.config['seed']]}"
        pools[result.tags[TEST_TAG]][pool].append(result)
    tables = [
        [Standing(runs) for runs in sorted(same.values(), key=lambda runs: dev_rank(runs, metric))]
        for same in pools.values()
    ]
    for winner, *others in tables:
        _judge(winner, others, metric)
    return Leaderboard(metric, tables, [r for r in results if r.status != "FINISHED"])


def _shared_metric(results: Sequence[RunResult]) -> str:
    """Runs on different data may have settled on different ones. Every run has macro F1."""
    metrics = {result.metric for result in results}
    sides = {(result.tags[TEST_TAG], result.tags[POSITIVE_TAG]) for result in results}
    if len(metrics) == 1 and len(sides) == len(dict(sides)):
        metric = metrics.pop()
        if all(f"{s}/{metric}" in result.metrics for result in results for s in ("dev", "test")):
            return metric
    return "f1_macro"


def _judge(winner: Standing, others: Sequence[Standing], metric: str) -> None:
    best, key = _answers(winner), f"test/{metric}"
    corrected = holm([paired_test(best, _answers(other), metric) for other in others])
    for other, p_value in zip(others, corrected, strict=True):
        ahead = (other.mean(key) or 0) > (winner.mean(key) or 0)
        other.p_value = p_value
        other.verdict = UNCLEAR if p_value > ALPHA else BETTER if ahead else WORSE


def _answers(standing: Standing) -> list[Answers]:
    return [read_answers(run.folder) for run in standing.runs]
