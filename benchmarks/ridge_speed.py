"""Times model=ridge's fit on made-up vectors: against RidgeClassifierCV, and on many rows.

Each fit runs in a process of its own, whose peak memory includes the vectors.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from measure import empty_folder, python

CLASSES, DIMENSIONS, WORDS, WORDS_A_TEXT = 5, 384, 100_000, 30
AGAINST_SCIKIT_LEARN = [("mixed", 3_000), ("dense", 50_000)]
ALONE = {5_500: ["mixed"], 50_000: ["sparse", "mixed"], 500_000: ["dense", "sparse", "mixed"]}


def dense_vectors(labels, random):
    """Like an encoder's: of about unit length, with a few directions that hold most variance."""
    spreads = np.arange(1, DIMENSIONS + 1, dtype=np.float32) ** -0.5
    vectors = random.standard_normal((len(labels), DIMENSIONS), np.float32)
    for label in range(CLASSES):
        vectors[labels == label] += random.normal(0, 0.1, DIMENSIONS).astype(np.float32)
    rotation = np.linalg.qr(random.normal(size=(DIMENSIONS, DIMENSIONS))).Q
    mixing = (spreads[:, None] / np.linalg.norm(spreads) * rotation).astype(np.float32)
    for part in np.array_split(vectors, 100):  # in place, so that the fit sets the peak memory
        part[:] = part @ mixing
    return vectors


def sparse_vectors(labels, random):
    """TF-IDF of words that follow Zipf's law. One word in five depends on the class."""
    from sklearn.feature_extraction.text import TfidfTransformer

    words = (WORDS ** random.random((len(labels), WORDS_A_TEXT), np.float32)).astype(np.int32)
    words[:, ::5] += (labels[:, None] - words[:, ::5]) % CLASSES
    starts = np.arange(0, words.size + 1, WORDS_A_TEXT)
    counts = sparse.csr_matrix((np.ones(words.size, np.float32), words.ravel(), starts))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts)


def fit(tool: str, form: str, rows: int) -> float:
    """Return the seconds of one fit, with its choice of the penalty."""
    from sklearn.linear_model import RidgeClassifierCV

    from textsweep import Context, Documents, Labelled, Training
    from textsweep_plugins.models import RidgeOptions
    from textsweep_plugins.models.ridge import RidgeModel
    from textsweep_plugins.models.ridge.selection import RELATIVE_PENALTIES

    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=rows)
    vectors = (dense_vectors if form == "dense" else sparse_vectors)(labels, random)
    if form == "mixed":
        vectors = sparse.hstack([vectors, sparse.csr_matrix(dense_vectors(labels, random))], "csr")
    train = Labelled(Documents([""] * rows), vectors, labels, np.ones(rows))
    started = time.perf_counter()
    if tool == "scikit-learn":
        RidgeClassifierCV(RELATIVE_PENALTIES).fit(vectors, labels)
    else:
        data = Training(list(map(str, range(CLASSES))), train, train)
        RidgeModel.fit(RidgeOptions(penalty=None), data, Context(Path("cache")))
    return time.perf_counter() - started


def report(tool: str, form: str, rows: int) -> float:
    gigabytes = python(Path(__file__).absolute(), tool, form, rows).gigabytes
    seconds = float(Path("seconds.txt").read_text())
    print(f"{tool:12} {form:6} {rows:7,} rows: {seconds:5.1f} s, {gigabytes:.2f} GB", flush=True)
    return seconds


def main() -> None:
    with empty_folder():
        for case in AGAINST_SCIKIT_LEARN:
            print(f"Ratio: {report('textsweep', *case) / report('scikit-learn', *case):.2f}x")
        for rows, forms in ALONE.items():
            for form in forms:
                report("textsweep", form, rows)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        Path("seconds.txt").write_text(str(fit(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
    else:
        main()
