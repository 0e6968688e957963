"""`experiment=auto` on grades and numbers, and what costs do to the saved decision.

Usage: targets.py [CASE ...]
"""

import sys

import numpy as np
import pandas as pd

from measure import DATA, TREES, empty_folder, metrics, textsweep

CLOTHING = [
    f"dataset.{key}={DATA}/clothing/{name}.csv.gz"
    for key, name in (("path", "train"), ("test_path", "test"))
]
EMOBANK = [
    f"dataset.{key}={DATA}/emobank/{name}.csv.gz"
    for key, name in (("path", "train"), ("dev_path", "dev"), ("test_path", "test"))
]
GRADES = ["dataset=sst", f"dataset.path={TREES}", "dataset.task=fine", "dataset.target=ordered"]
CASES = {
    "sst": GRADES,
    "sst_kappa": [*GRADES, "metric=kappa"],
    "clothing": [
        *CLOTHING,
        "dataset.label_column=rating",
        "dataset.target=ordered",
        "metric=kappa",
    ],
    "emobank": [
        *EMOBANK,
        "dataset.label_column=valence",
        "dataset.target=number",
        "metric=pearson",
    ],
}


def search(name: str) -> None:
    cost, best_metrics = textsweep("experiment=auto", *CASES[name]), metrics("out/best")
    scores = [
        f"{n} {best_metrics[f'test/{n}']:.3f}"
        for n in ("mae", "kappa", "pearson", "in_range")
        if f"test/{n}" in best_metrics
    ]
    print(f"{name}: {', '.join(scores)}; {cost}", flush=True)


def costs() -> None:
    """Missing a review that does not recommend costs ten."""
    pd.DataFrame({"label": [0], "predicted": [1], "cost": [10]}).to_csv("costs.csv", index=False)
    textsweep("dataset=table", *CLOTHING, "costs=costs.csv", "explainer=none")
    rows, scores = pd.read_csv("out/predictions.csv"), metrics()
    is_bad = rows["label"] == 0
    hindsight = min(
        np.where(rows["p_0"] >= threshold, ~is_bad, 10 * is_bad).mean() for threshold in rows["p_0"]
    )
    plain = np.where(rows["p_0"] >= 0.5, ~is_bad, 10 * is_bad).mean()
    print(
        f"costs: saved {scores['test/cost']:.3f}, in hindsight {hindsight:.3f}, plain {plain:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["costs", *CASES]:
        with empty_folder():
            costs() if case == "costs" else search(case)
