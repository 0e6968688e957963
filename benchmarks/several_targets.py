"""One search for four targets of the clothing reviews, against a separate search for each.

Usage: several_targets.py
"""

import json
from pathlib import Path

import pandas as pd

from measure import DATA, empty_folder, metrics, python, textsweep

TRAIN, TEST = DATA / "clothing/train.csv.gz", DATA / "clothing/test.csv.gz"
SEARCH = (
    *("experiment=auto", f"dataset.path={TRAIN}", f"dataset.test_path={TEST}"),
    "dataset.text_column=text",
)
KINDS = {"label": "classes", "rating": "ordered", "department": "classes", "class_name": "classes"}


def contradictions() -> int:
    """Count the test texts whose predicted class is not in the predicted department."""
    python("-m", "textsweep", "predict", "out/best", TEST, "-o", "answers.csv")
    answers, train = pd.read_csv("answers.csv"), pd.read_csv(TRAIN)
    known = set(zip(train["department"], train["class_name"], strict=True))
    pairs = zip(answers["predicted_department"], answers["predicted_class_name"], strict=True)
    return sum(pair not in known for pair in pairs)


def main() -> None:
    with empty_folder():
        columns = ",".join(f"{column}:{kind}" for column, kind in KINDS.items())
        together = textsweep(*SEARCH, f"dataset.target_columns=[{columns}]")
        scores = metrics("out/best")
        print(f"Together: {together}; answers that contradict the hierarchy: {contradictions()}")
    for column, kind in KINDS.items():
        with empty_folder():
            alone = textsweep(*SEARCH, f"dataset.label_column={column}", f"dataset.target={kind}")
            metric = json.loads(Path("out/best/run.json").read_text())["metric"]
            print(
                f"{column}: test {metric} {scores[f'{column}/test/{metric}']:.3f} together, "
                f"{metrics('out/best')[f'test/{metric}']:.3f} alone in {alone}; all four took "
                f"{together.seconds / alone.seconds:.2f} times as long"
            )


if __name__ == "__main__":
    main()
