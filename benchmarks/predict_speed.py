"""Times `textsweep predict` on a million rows against the same scikit-learn pipeline."""

import csv
import sys
from itertools import cycle, islice
from pathlib import Path

from measure import dataset, empty_folder, files, python, textsweep

ROWS = 1_000_000


def fit_pipeline() -> None:
    import joblib
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    train = pd.read_csv(files("polarity")[0])
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    joblib.dump(make_pipeline(words, LogisticRegression(C=10)).fit(train.text, train.label), "own")


def predict_with_pipeline() -> None:
    import joblib
    import pandas as pd

    model = joblib.load("own")
    for part in pd.read_csv("many.csv", chunksize=10_000):
        shares = model.predict_proba(part.text)
        part["predicted"], part[["p_0", "p_1"]] = model.classes_[shares.argmax(axis=1)], shares
        part.to_csv("theirs.csv", mode="a", index=False)


def main() -> None:
    import gzip

    with empty_folder():
        with gzip.open(files("polarity")[1], "rt", encoding="utf-8") as file:
            texts = [[row["text"]] for row in csv.DictReader(file)]
        with Path("many.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text"], *islice(cycle(texts), ROWS)])
        textsweep(*dataset("polarity"), "model=logreg", "explainer=none")
        python(__file__, "fit")
        ours = python("-m", "textsweep", "predict", "out/model", "many.csv", "-o", "ours.csv")
        theirs = python(__file__, "predict")
    print(f"textsweep: {ours}\nscikit-learn: {theirs}\n{ours.seconds / theirs.seconds:.2f} of that")


if __name__ == "__main__":
    {"fit": fit_pipeline, "predict": predict_with_pipeline}.get(sys.argv[-1], main)()
