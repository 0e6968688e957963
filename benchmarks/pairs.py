"""Models of pairs, against the plain cosine of the same encoder and against joining the two texts.

Usage: pairs.py [CASE ...]
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

from measure import DATA, empty_folder, metrics, textsweep
from textsweep.api.embedding import embedding_with

PAIR, JOINED = "dataset.pair_columns=[first,second]", "dataset.text_column=[first,second]"
ROWS = {"train": 4_000, "test": 1_500}


def read(name: str, seed: int = 0) -> pd.DataFrame:
    """The rows of a file that have all their texts, in random order."""
    table = pd.read_csv(DATA / name)
    table = table.dropna(subset=table.columns.intersection(["title", "text"]))
    return table.sample(frac=1, random_state=seed, ignore_index=True)


def duplicates(split: str) -> pd.DataFrame:
    """Two banking questions. Half have one intent, and the others have intents with like names."""
    table, random = read(f"banking77/{split}.csv"), np.random.default_rng(0)
    words = {name: set(name.split("_")) for name in sorted(set(table["category"]))}
    rows = []
    for row, (text, intent) in table[["text", "category"]].head(ROWS[split]).iterrows():
        others = [name for name in words if name != intent]
        similar = [name for name in others if words[name] & words[intent]] or others
        is_same = row % 2 == 0
        wanted = intent if is_same else random.choice(similar)
        partners = table["text"][(table["category"] == wanted) & (table.index != row)]
        rows.append((text, random.choice(partners), "same" if is_same else "different"))
    return pd.DataFrame(rows, columns=["first", "second", "label"])


def relevance(split: str) -> pd.DataFrame:
    """A clothing review, with its own title or that of another review."""
    table = read(f"clothing/{split}.csv.gz").head(ROWS[split])
    titles, is_own = table["title"].to_numpy(copy=True), table.index % 2 == 0
    titles[~is_own] = np.roll(titles[~is_own], 1)
    labels = np.where(is_own, "own", "other")
    return pd.DataFrame({"first": titles, "second": table["text"], "label": labels})


def preference(split: str) -> pd.DataFrame:
    """The titles of two reviews with different ratings. Reversing a pair reverses its label."""
    table = read(f"clothing/{split}.csv.gz")
    first, second = (table[start::2].reset_index()[: len(table) // 2] for start in (0, 1))
    labels = np.where(first["rating"] > second["rating"], "higher", "lower")
    pairs = pd.DataFrame({"first": first["title"], "second": second["title"], "label": labels})
    return pairs[first["rating"] != second["rating"]].head(ROWS[split])


def stsb(split: str) -> pd.DataFrame:
    return read(f"stsb/{split}.csv.gz").rename(columns={"score": "label"})


def cosine_score(encoder: str, is_number: bool) -> float:
    """Spearman's correlation of the cosine, or the accuracy of a threshold fitted on train."""
    train, test = pd.read_csv("train.csv").head(1_000), pd.read_csv("test.csv")
    with embedding_with([encoder], "cpu") as embed:

        def cosines(table: pd.DataFrame) -> np.ndarray:
            first, second = (embed(list(table[column])) for column in ("first", "second"))
            return (first * second).sum(axis=1, keepdims=True)

        if is_number:
            return spearmanr(cosines(test)[:, 0], test["label"]).statistic
        threshold = LogisticRegression(C=1e4).fit(cosines(train), train["label"])
        return threshold.score(cosines(test), test["label"])


def best_frozen_encoder() -> str:
    """The encoder of the frozen model that the search ranked highest in validation."""
    runs = (json.loads(path.read_text()) for path in Path("out").glob("[0-9]*/run.json"))
    encoders = {run["run_id"]: run["config"].get("embedder.sentence.name") for run in runs}
    return next(filter(None, map(encoders.get, pd.read_csv("out/leaderboard.csv")["run_id"])))


def compare(make: Callable[[str], pd.DataFrame]) -> None:
    is_number = make is stsb
    data = ["dataset=table", "dataset.label_column=label"]
    for split in ("train", "test", *(["dev"] if is_number else [])):
        make(split).to_csv(f"{split}.csv", index=False)
        data.append(f"dataset.{'' if split == 'train' else f'{split}_'}path={split}.csv")
    data += ["dataset.target=number"] if is_number else []
    metric = "test/spearman" if is_number else "test/accuracy"

    def report(title: str, score: float, remark: object = "") -> None:
        print(f"{make.__name__}, {title}: {score:.3f} {remark}", flush=True)

    cost = textsweep("experiment=auto", *data, PAIR)
    report("search", metrics("out/best")[metric], cost)
    for path in sorted(Path("out").glob("[0-9e]*/run.json")):
        run = json.loads(path.read_text())
        scores = {
            key: round(run["metrics"].get(key, np.nan), 3) for key in ("dev" + metric[4:], metric)
        }
        print(f"    {run['name']}: {run['status']}, {scores}")
    encoder = best_frozen_encoder()
    report(f"cosine of {encoder}", cosine_score(encoder, is_number))
    layers = "candidate=layers", f"embedder.sentence.name={encoder}"
    for title, options in {
        "default model": [PAIR],
        "joined, default model": [JOINED],
        "joined, ridge on the same encoder": [JOINED, *layers],
    }.items():
        Path("out").rename(f"before {title}")
        cost = textsweep(*data, *options, "refit=true", "explainer=none")
        report(title, metrics()[metric], cost)


CASES = {make.__name__: make for make in (stsb, duplicates, relevance, preference)}

if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        with empty_folder():
            compare(CASES[case])
