"""How many rows from `suggest` do as well as 2,000 random ones, on banking77.

Each seed starts from five rows a class, which count among the rows. The pool is the rest of train.
"""

from statistics import fmean

import pandas as pd

import textsweep
from measure import empty_folder, files

SEEDS, ROUND, MOST_SUGGESTED, RANDOM = (0, 1, 2), 200, 1_200, 2_000
TRAIN, TEST = files("banking77")


def train(rows: pd.DataFrame) -> textsweep.RunResult:
    rows.to_csv("labelled.csv", index=False)
    data = ["dataset=table", "dataset.path=labelled.csv", f"dataset.test_path={TEST}"]
    quick = ["explainer=none", "learning_curve=false", "cache_dir=cache"]
    return textsweep.run([*data, "embedder=sentence", "model=logreg", "refit=true", *quick])


def accuracies(every: pd.DataFrame, seed: int) -> dict[str, float]:
    labelled = every.groupby("category").sample(5, random_state=seed)
    others = every.drop(labelled.index).sample(RANDOM - len(labelled), random_state=seed)
    accuracy_by_method = {
        f"{RANDOM} random": train(pd.concat([labelled, others])).metrics["test/accuracy"]
    }
    while True:
        result = train(labelled)
        accuracy_by_method[f"{len(labelled)} with suggest"] = result.metrics["test/accuracy"]
        if len(labelled) + ROUND > MOST_SUGGESTED:
            return accuracy_by_method
        pool = every.drop(labelled.index)
        picked = textsweep.suggest(result.folder, pool["text"], ROUND)
        labelled = pd.concat([labelled, pool.iloc[picked.index]])


def main() -> None:
    with empty_folder():
        by_seed = [accuracies(pd.read_csv(TRAIN), seed) for seed in SEEDS]
    for name in by_seed[0]:
        scores = [seed_scores[name] for seed_scores in by_seed]
        print(f"{name}: {fmean(scores):.4f}", *(f"{score:.4f}" for score in scores))


if __name__ == "__main__":
    main()
