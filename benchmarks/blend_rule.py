"""What each rule for preferring an ensemble gains, on held-out rows alone.

    python benchmarks/blend_rule.py CACHE...

Each CACHE is the `cache_dir` of one `experiment=auto`, which keeps its trials' held-out
predictions. Some of those rows stand for dev, and the others tell what a choice was worth.
"""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from textsweep import Context
from textsweep.evaluation.resampling import paired_test
from textsweep.runs.ensemble_selection import select_ensemble
from textsweep.runs.goal import Goal
from textsweep.settings import ImbalanceOptions
from textsweep.targets.predictions import Predictions

SIZES, SEEDS = (200, 800, 2_500), 8
PLAIN = ImbalanceOptions(False, 1, False, None, None)
RULES = ("textsweep", "always", "a standard error ahead of the best of many")


def trials_in(cache: Path) -> list[Predictions]:
    entries = sorted(cache.glob("stages/trial-*.entry"))
    trials = [pickle.loads(path.read_bytes()[4:])[0].held_out.paired for path in entries]
    return [trial for trial in trials if len(trial) == max(map(len, trials))]


def gains(trials: list[Predictions], size: int, seed: int) -> list[float]:
    """In points of accuracy over the best single trial, by each rule."""
    rows = np.random.default_rng(seed).permutation(len(trials[0])).tolist()
    dev, others = rows[:size], rows[size:]
    ranked = sorted(trials, key=lambda trial: -trial.right[dev].mean())
    offered = [*ranked[:3], *ranked[3 :: max(1, len(ranked) // 4)]][:7]
    target, single = offered[0].target, offered[0].take(dev)
    goal = Goal(target, "accuracy", False, 1)
    ensemble = select_ensemble([trial.take(dev) for trial in offered], goal, PLAIN, Context(Path()))
    scores = target.link.scores_of(np.stack([trial.outputs[others] for trial in offered]))
    answers = np.tensordot(ensemble.weights, scores, 1).argmax(axis=1)
    right = answers == target.space.encode(offered[0].truth)[others]
    gain = 100 * (right.mean() - offered[0].right[others].mean())
    p_value = paired_test([ensemble.held_out.paired], [single.paired], "accuracy")
    is_ahead = ensemble.held_out.right.mean() > single.right.mean() and p_value <= 0.32
    return [gain * ensemble.ensemble_wins, gain, gain * is_ahead]


def cases(caches: list[str]) -> Iterator[list[float]]:
    for cache in caches:
        trials = trials_in(Path(cache))
        for size in (size for size in SIZES if size < 0.7 * len(trials[0])):
            means = np.mean([gains(trials, size, seed) for seed in range(SEEDS)], axis=0)
            print(cache, size, *(f"{mean:.2f}" for mean in means), flush=True)
            yield means


if __name__ == "__main__":
    for rule, mean in zip(RULES, np.mean(list(cases(sys.argv[1:])), axis=0), strict=True):
        print(f"{rule}: {mean:.2f} points")
