"""Times model=svm on 500 labels and 50,000 texts, against scikit-learn's one-against-rest.

Each text joins two or three real review sentences. A label stands for a word of middling frequency,
and a fifth of its marks are taken away again, so that it is learnt but not perfectly.
"""

import json
import re
import time
from collections import Counter

import numpy as np
import pandas as pd
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from measure import REVIEWS, empty_folder, metrics, textsweep
from textsweep import Documents, load

LABELS, TRAIN, DEV, TEST = 500, 50_000, 5_000, 5_000


def made_up_table() -> pd.DataFrame:
    draw = np.random.default_rng(0)
    reviews = pd.read_csv(REVIEWS)["Text"].dropna()
    sentences = sorted(
        {s for text in reviews for s in re.split(r"(?<=[.!?]) +", text) if len(s) > 20}
    )
    picks = (
        draw.integers(len(sentences), size=draw.integers(2, 4)) for _ in range(TRAIN + DEV + TEST)
    )
    texts = [" ".join(sentences[index] for index in pick) for pick in picks]
    words = [sorted(set(text_words)) for text_words in Documents(texts).words]
    ranked = [
        word for word, _ in Counter(w for text_words in words for w in text_words).most_common()
    ]
    names = set([word for word in ranked if word.isalpha()][300 : 300 + LABELS])
    labels = [
        [word for word in text_words if word in names and draw.random() < 0.8]
        for text_words in words
    ]
    return pd.DataFrame({"text": texts, "labels": labels})


def main() -> None:
    table = made_up_table()
    with empty_folder():
        parts = {"": table[:TRAIN], "dev_": table[TRAIN:-TEST], "test_": table[-TEST:]}
        for name, part in parts.items():
            part.assign(labels=part["labels"].map(json.dumps)).to_csv(f"{name}a.csv", index=False)
        cost = textsweep(
            "dataset=table", *(f"dataset.{n}path={n}a.csv" for n in parts), "model=svm"
        )
        scores, train = metrics(), parts[""]
        vectors = load("out").embedder.embed(Documents(train["text"].tolist()))
    targets = MultiLabelBinarizer().fit_transform(train["labels"])
    started = time.perf_counter()
    OneVsRestClassifier(LinearSVC(max_iter=2000, random_state=0)).fit(vectors, targets)
    theirs, ours = time.perf_counter() - started, scores["time/fit"] + scores["time/calibrate"]
    print(f"{vectors.shape[1]:,} features, micro F1 {scores['test/f1_micro']:.3f}")
    print(f"Training {ours:.0f} s, scikit-learn {theirs:.0f} s: {ours / theirs:.2f}x")
    print(
        f"The whole run: {cost}", {k: round(v) for k, v in scores.items() if k.startswith("time/")}
    )


if __name__ == "__main__":
    main()
