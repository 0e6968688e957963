"""Times vw_linear's fit against `python -m vowpalwabbit` on the examples that it exports."""

from contextlib import chdir
from pathlib import Path

import pandas as pd

from measure import REVIEWS, TREES, dataset, empty_folder, metrics, python, textsweep

QUICK = ("model=vw_linear", "explainer=none", "learning_curve=false", "model.export_dir=vw")


def against_vw(name: str, *overrides: str) -> float:
    textsweep(*overrides, *QUICK)
    with chdir("vw"):
        theirs = python("-m", "vowpalwabbit", *Path("arguments.txt").read_text().split()).seconds
    ours = metrics()["time/fit"]
    print(f"{name:20} fit {ours:6.2f} s, VW alone {theirs:6.2f} s: {ours / theirs:.2f}x")
    return ours


def main() -> None:
    with empty_folder():
        against_vw("rare words, recipe", "experiment=sst_rare_words", f"dataset.path={TREES}")
        against_vw("banking77", *dataset("banking77"))
        against_vw("polarity", *dataset("polarity"))
        reviews, times = pd.read_csv(REVIEWS).sample(frac=1, random_state=0), []
        for rows in (4_600, 46_000):
            reviews[:rows].to_csv("some.csv", index=False)
            data = ("dataset=table", "dataset.path=some.csv", "dataset.label_column=Score")
            fixed = ("model.passes=10", "model.patience=10")
            times.append(against_vw(f"{rows:,} reviews", *data, *fixed))
        print(f"Ten times the examples: {times[1] / times[0]:.2f}x")


if __name__ == "__main__":
    main()
