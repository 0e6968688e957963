"""Our linear models beside model2vec's own classifier, on the same static vectors and rows.

Usage: static_rival.py [DATASET ...]
"""

import sys
from pathlib import Path

import pandas as pd

from measure import empty_folder, files, python, textsweep

RIVAL = Path(__file__).absolute().parent / "rivals/with_model2vec.py"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DISTIL = f"""
from model2vec.distill import distill
distill({ENCODER!r}, sif_coefficient=None, device="cpu").save_pretrained("vectors")
"""
OURS = {
    "vectors alone": ["embedder=static", "model=svm", "embedder.name=vectors"],
    "static": ["candidate=static", "embedder.name=vectors"],
    "static_beside": ["candidate=static_beside", "embedder.static.name=vectors"],
}
TEXTS = 100_000


def report(title: str, test: pd.DataFrame, *command: object) -> None:
    seconds = python(*command, "out.csv").seconds
    right = pd.read_csv("out.csv", nrows=len(test), dtype=str)["predicted"] == test["label"]
    print(
        f"  {title}: accuracy {right.mean():.3f}, {TEXTS / seconds:,.0f} texts a second", flush=True
    )
    Path("out.csv").unlink()


def main(names: list[str]) -> None:
    with empty_folder():
        python("-c", DISTIL)
        for name in names or ("headlines", "banking77_10", "banking77", "polarity"):
            tables = (pd.read_csv(file, dtype=str, keep_default_na=False) for file in files(name))
            train, test = (
                t.rename(columns={"category": "label"})[["text", "label"]] for t in tables
            )
            train.to_csv("train.csv", index=False)
            test.to_csv("test.csv", index=False)
            pd.concat([test] * (TEXTS // len(test) + 1))[:TEXTS][["text"]].to_csv(
                "many.csv", index=False
            )

            print(name)
            data = "dataset=table", "dataset.path=train.csv", "dataset.test_path=test.csv"
            for title, overrides in OURS.items():
                textsweep(*data, *overrides, "refit=true", "explainer=none", "learning_curve=false")
                predict = (
                    "-m",
                    "textsweep",
                    "predict",
                    "out",
                    "many.csv",
                    "--no-probabilities",
                    "-o",
                )
                report(title, test, *predict)
            python(RIVAL, "fit", "vectors", "train.csv", "theirs")
            report("model2vec", test, RIVAL, "predict", "theirs", "many.csv")


if __name__ == "__main__":
    main(sys.argv[1:])
