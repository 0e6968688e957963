"""The quality of `discover`, on training texts whose labels are hidden from it.

python benchmarks/discovery.py [purity] [count] [new]
"""

import sys

import numpy as np
import pandas as pd

import textsweep
from measure import DATA, empty_folder

NEW_INTENTS = 10


def read(path: str) -> pd.DataFrame:
    rows = pd.read_csv(DATA / path).set_axis(["text", "label"], axis=1)
    return rows[rows.label != "oos"].reset_index(drop=True)


def purity(truth: pd.Series, found: list[str | None]) -> float:
    return float(pd.crosstab(pd.Series(found), truth.to_numpy()).max(axis=1).sum() / len(truth))


def some_classes(rows: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(rows.label.unique(), count, replace=False)


def count_new_classes(seed: int) -> None:
    """Train without some intents, and look for them in the validation texts."""
    train, traffic = read("clinc150/train.csv.gz"), read("clinc150/dev.csv.gz")
    withheld = some_classes(train, NEW_INTENTS, seed)
    known = train[~train.label.isin(withheld)]
    with empty_folder():
        known.to_csv("known.csv", index=False)
        options = ["embedder=sentence", "explainer=none", "learning_curve=false"]
        model = textsweep.run(["dataset=table", "dataset.path=known.csv", *options]).folder
        found = textsweep.discover(traffic.text.tolist(), model=model)
    # An intent is found if it makes up more than half of a new class.
    shares = pd.crosstab(pd.Series(found.labels), traffic.label, normalize="index")
    intents = {row.idxmax() for _, row in shares.iterrows() if row.max() > 0.5} & set(withheld)
    print(f"RESULT seed {seed}: {len(intents)} withheld intents in {len(found.classes)} classes")


def main() -> None:
    parts = sys.argv[1:] or ["purity", "count", "new"]
    for path in ("banking77/train.csv", "clinc150/train.csv.gz"):
        rows = read(path)
        if "purity" in parts:
            found = textsweep.discover(rows.text.tolist(), rows.label.nunique())
            print(f"RESULT {path}: purity {purity(rows.label, found.labels):.3f}")
        for count in (5, 20, 77) if "count" in parts else ():
            subset = rows[rows.label.isin(some_classes(rows, count, seed=0))]
            found = textsweep.discover(subset.text.tolist())
            unassigned = found.labels.count(None) / len(subset)
            print(f"RESULT {path}: {len(found.classes)} of {count}, {unassigned:.1%} unassigned")
    for seed in range(3) if "new" in parts else ():
        count_new_classes(seed)


if __name__ == "__main__":
    main()
