"""Compares combined votes with a majority vote and the best annotator, against the true labels.

The annotators are three language models on banking77, and then simulated ones. They are weighed on
one set of rows, and the same weights are applied to a second set.

    TEXTSWEEP_TEST_DATA=... python benchmarks/votes.py
"""

import os
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from textsweep.data.agreement import PairAgreement
from textsweep.data.dawid_skene import combine_votes, fit_vote_model

RECORDED = ["gpt35", "gpt4", "gpt4_b"]
SEEDS = 30
SCENARIOS = {
    "Equal annotators, 5 classes": {"classes": 5, "accuracies": [0.75] * 3},
    "One good annotator, 5 classes": {"classes": 5, "accuracies": [0.9, 0.6, 0.6]},
    "The same, 50 classes, 300 rows": {"classes": 50, "accuracies": [0.9, 0.6, 0.6], "rows": 300},
    "Two classes, 94% in one": {"classes": 2, "accuracies": [0.8] * 3, "skew": 4},
    "Habitual confusions, 20 classes": {"classes": 20, "accuracies": [0.7] * 3, "habits": 0.8},
    "20 annotators, 80% of votes missing": {
        "classes": 5,
        "accuracies": np.linspace(0.3, 0.95, 20),
        "missing": 0.8,
    },
    "Two people, three prompts of a model": {
        "classes": 5,
        "accuracies": [0.8, 0.8, 0.7],
        "prompts": 3,
    },
    "Two annotators": {"classes": 3, "accuracies": [0.8, 0.7]},
}


def majority_accuracy(votes, truth):
    """Return the expected accuracy of a majority vote that breaks ties at random."""
    hits = []
    for row, label in zip(votes, truth, strict=True):
        counts = Counter(filter(None, row))
        winners = [name for name, count in counts.items() if count == max(counts.values())]
        hits.append((label in winners) / len(winners))
    return np.mean(hits)


def accuracies(model, votes, truth):
    """Return the accuracy of the combined label, a majority and the best annotator."""
    labels, confidences = combine_votes(votes, model)
    columns, truth = np.array(votes), np.array(truth)
    best = max((column == truth)[column != ""].mean() for column in columns.T)
    return np.mean(labels == truth), majority_accuracy(votes, truth), best, np.mean(confidences)


def fitted(votes):
    """Weigh the annotators as a run does."""
    return fit_vote_model(votes, PairAgreement(votes, len(votes[0])).sources())


def simulate(seed, classes, accuracies, rows=1000, skew=0, habits=0, missing=0, prompts=1):
    """Return the votes and the true labels of twice `rows` rows."""
    random, shares = np.random.default_rng(seed), np.arange(1, classes + 1.0) ** -skew
    truth = random.choice(classes, 2 * rows, p=shares / shares.sum())

    def noisy(labels, accuracy):
        habitual = random.integers(1, classes, classes)[labels]
        stray = random.integers(1, classes, len(labels))
        shifts = np.where(random.random(len(labels)) < habits, habitual, stray)
        return np.where(random.random(len(labels)) < accuracy, labels, (labels + shifts) % classes)

    columns = [noisy(truth, accuracy) for accuracy in accuracies]
    if prompts > 1:
        columns[-1:] = [noisy(columns[-1], 0.96) for _ in range(prompts)]
    cells = np.array(columns).T.astype(str)
    cells[random.random(cells.shape) < missing] = ""
    has_vote = (cells != "").any(axis=1)
    return list(map(tuple, cells[has_vote].tolist())), truth[has_vote].astype(str)


def show(name, scores):
    """Print a row of the table."""
    print(f"| {name} | " + " | ".join(f"{score:.3f}" for score in scores) + " |")


def main():
    """Print the table, and the time to combine many rows."""
    print("| Votes | Combined | Majority | Best annotator | Mean confidence |\n|" + "---|" * 5)
    folder, model = Path(os.environ["TEXTSWEEP_TEST_DATA"], "llm"), None
    for part in ("pool", "test"):
        table = pd.read_csv(folder / f"banking_{part}.csv.gz").fillna("")
        votes = list(table[RECORDED].itertuples(index=False, name=None))
        model = model or fitted(votes)
        show(f"Three language models, {part}", accuracies(model, votes, table["label"]))
    for name, scenario in SCENARIOS.items():
        scores = []
        for seed in range(SEEDS):
            votes, truth = simulate(seed, **scenario)
            half = len(votes) // 2
            scores.append(accuracies(fitted(votes[:half]), votes[half:], truth[half:]))
        show(name, np.mean(scores, axis=0))
    print("Estimated accuracy of", dict(zip(RECORDED, model["accuracies"], strict=True)))
    votes, _ = simulate(0, 200, [0.9, 0.8, 0.8, 0.7, 0.7], rows=50_000)
    started = time.process_time()
    combine_votes(votes, fitted(votes))
    print(f"100,000 rows, 200 classes, 5 annotators: {time.process_time() - started:.1f} s")


if __name__ == "__main__":
    main()
