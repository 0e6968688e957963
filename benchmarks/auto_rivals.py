"""Runs experiment=auto beside a tuned TF-IDF pipeline and fastText, autotuned for as long.

    pip install fasttext
    python benchmarks/auto_rivals.py [headlines banking77 polarity sst]

The rivals learn from the same train and dev rows, and are scored on the same test rows.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from sklearn.utils import shuffle

from measure import DATA, FILES, TREES, dataset, empty_folder, metrics, textsweep
from textsweep import Context, read_examples
from textsweep_plugins.datasets import SstOptions, SstTask, sst

Rows = list[tuple[str, str]]


def read(name: str) -> tuple[Rows, Rows]:
    context = Context(Path("cache"), _on_note=None)
    if name == "sst":
        trees = sst.load(SstOptions(SstTask.binary, str(TREES), False, 0, "", ""), context)
        splits = list(trees.splits.values())
    else:
        splits = [read_examples(DATA / FILES[name].format(s), context) for s in ("train", "test")]
    *known, test = ([*zip(split.texts, split.labels, strict=True)] for split in splits)
    return shuffle([row for part in known for row in part], random_state=0), test


def tuned_tfidf(train: Rows, test: Rows) -> float:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    grid = {"tfidfvectorizer": [words, make_union(words, characters)], "linearsvc__C": [0.3, 1, 3]}
    search = GridSearchCV(make_pipeline(words, LinearSVC()), grid, cv=StratifiedKFold(3), n_jobs=-1)
    return search.fit(*zip(*train, strict=True)).score(*zip(*test, strict=True))


def autotuned_fasttext(train: Rows, test: Rows, seconds: float) -> float:
    """Its search takes the time given; then the best settings are fitted on train and dev."""
    import fasttext

    fit, dev = train_test_split(train, test_size=0.1, random_state=0)
    for name, rows in {"fit": fit, "dev": dev, "all": train, "test": test}.items():
        tokens = ((label, re.findall(r"\w+|[^\w\s]", text.lower())) for text, label in rows)
        lines = (f"__label__{label.replace(' ', '_')} {' '.join(own)}\n" for label, own in tokens)
        Path(name).write_text("".join(lines), encoding="utf-8")
    shared = {"thread": os.cpu_count(), "verbose": 0}
    search = {"autotuneValidationFile": "dev", "autotuneDuration": round(seconds)}
    found = fasttext.train_supervised("fit", **search, **shared).f.getArgs()
    tuned = ("epoch", "lr", "dim", "minCount", "wordNgrams", "minn", "maxn", "bucket")
    best = {name: getattr(found, name) for name in tuned}
    return fasttext.train_supervised("all", **best, **shared).test("test")[1]


def main() -> None:
    for name in sys.argv[1:] or [*FILES, "sst"]:
        with empty_folder():
            cost, scores = textsweep("experiment=auto", *dataset(name)), metrics("out/best")
            winner = json.loads(Path("out/best/run.json").read_text())["name"]
            print(f"{name}: textsweep {scores['test/accuracy']:.4f}, {cost} ({winner})", flush=True)
            train, test = read(name)
            for rival, more in ((tuned_tfidf, ()), (autotuned_fasttext, (cost.seconds,))):
                started = time.perf_counter()
                accuracy = rival(train, test, *more)
                seconds = time.perf_counter() - started
                print(f"{name}: {rival.__name__} {accuracy:.4f}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
