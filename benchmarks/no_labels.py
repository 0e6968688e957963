"""Accuracy with no labels, on even and on skewed pools, beside plain cosine and an NLI model.

    python benchmarks/no_labels.py CACHE [commands] [skewed] [nli] [curve]

`commands` times experiment=auto, and fills the empty folder CACHE. The other parts take their
vectors from there, and call the model itself. `curve` draws docs/labels.png.
"""

import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from auto_rivals import read
from measure import DATA, empty_folder, metrics, python
from textsweep import Context, Documents, Inputs, Labelled, Training
from textsweep.data.class_names import label_as_words, phrases_for
from textsweep.data.pool import Sample
from textsweep.evaluation.suggesting import pick_varied
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
from textsweep_plugins.models import NamesOptions
from textsweep_plugins.models.mixture import softmax, unit_length
from textsweep_plugins.models.names import NamesModel

CACHE = Path(sys.argv[1]).absolute()
ENCODERS = [
    "intfloat/e5-small-v2",
    *(f"sentence-transformers/all-{n}-v2" for n in ("MiniLM-L6", "mpnet-base")),
]
SEEDS, SKEWED_TEXTS, NLI_TEXTS = range(3), 900, 100
LABELS = (0, 100, 250, 500, 1_000)


def embed(texts: list[str]) -> np.ndarray:
    options = SentenceOptions(ENCODERS[0], 128, 32, precision="auto", beside=ENCODERS[1:])
    context = Context(CACHE, bounded_dir=CACHE / "bounded")
    return SentenceVectors.fit(options, Documents(["a"]), context).embed(Documents(texts))


def labelled(vectors: np.ndarray, targets: np.ndarray, weights: object = None) -> Labelled:
    weights = np.ones(len(targets)) if weights is None else np.array(weights, float)
    return Labelled(Documents([""] * len(targets)), vectors, targets, weights)


@dataclass
class Task:
    name: str

    def __post_init__(self) -> None:
        if self.name == "clinc150":
            parts = (pd.read_csv(DATA / f"clinc150/{split}.csv.gz") for split in ("train", "test"))
            self.train, self.test = (part[part["label"] != "oos"] for part in parts)
        else:
            self.train, self.test = (
                pd.DataFrame(r, columns=["text", "label"]) for r in read(self.name)
            )
        self.classes = sorted(set(self.train["label"]))
        self.truth = self.test["label"].map(self.classes.index).to_numpy()

    @cached_property
    def pool(self) -> Labelled:
        """As the command draws it. The labels only serve to skew it, or to reveal some."""
        sample, label_of = Sample(5_000), dict(self.train[["text", "label"]].to_numpy())
        for text in self.train["text"]:
            sample.add(text)
        tested = set(self.test["text"])
        texts = [text for text in sample.texts if text not in tested]
        return labelled(embed(texts), np.array([self.classes.index(label_of[t]) for t in texts]))

    @cached_property
    def names(self) -> Labelled:
        rows = phrases_for(self.classes, {})
        targets = np.array(list(map(self.classes.index, rows.labels)))
        return labelled(embed(list(rows.texts)), targets, rows.weights)

    @cached_property
    def vectors(self) -> np.ndarray:
        return embed(list(self.test["text"]))

    def fit(self, known: list[int], pool: list[int]) -> NamesModel:
        train, unlabelled = self.pool.take(known), self.pool.take(pool)
        data = Training(self.classes, train, train, names=self.names, pool=lambda: unlabelled)
        return NamesModel.fit(NamesOptions(bool(pool)), data, Context(CACHE))

    def right(self, model: NamesModel) -> np.ndarray:
        return model.scores(Inputs(Documents([]), self.vectors)).argmax(axis=1) == self.truth


def commands(task: Task) -> None:
    with empty_folder():
        task.train[["text"]].to_csv("texts.csv", index=False)
        task.test.to_csv("test.csv", index=False)
        Path("classes.txt").write_text("\n".join(task.classes))
        given = (
            "dataset.path=texts.csv",
            "dataset.classes_path=classes.txt",
            "dataset.test_path=test.csv",
        )
        cost = python(
            "-m",
            "textsweep",
            "experiment=auto",
            *given,
            f"cache_dir={CACHE}",
            "hydra.sweep.dir=out",
        )
        print(f"{task.name}: {metrics('out/best')['test/accuracy']:.3f}, {cost}", flush=True)


def skewed(task: Task) -> None:
    """Of two classes, one has 85%. Of many, sizes fall by a power law, and a tenth never occur."""
    count, seed_scores = len(task.classes), []
    plain = task.names.vectors[task.names.weights == 1, :384]
    by_cosine = (task.vectors[:, :384] @ plain.T).argmax(axis=1) == task.truth
    by_names = task.right(task.fit([], []))
    for seed in SEEDS:
        sizes = np.array([85, 15]) if count == 2 else np.arange(1.0, count + 1) ** -0.55
        sizes[count - count // 10 :] = 0
        order = (
            np.roll([0, 1], seed) if count == 2 else np.random.default_rng(seed).permutation(count)
        )
        wanted = np.round(SKEWED_TEXTS * sizes / sizes.sum()).astype(int)[order]
        rows = [
            row
            for label in range(count)
            for row in np.flatnonzero(task.pool.targets == label)[: wanted[label]]
        ]
        shares = np.bincount(task.pool.targets[rows], minlength=count) / len(rows)
        weights = (shares / np.bincount(task.truth))[task.truth]
        every = by_cosine, by_names, task.right(task.fit([], rows))
        seed_scores.append(
            [*(np.average(is_right, weights=weights) for is_right in every), shares.max() * count]
        )
    print(f"{task.name}, even: cosine {by_cosine.mean():.3f}, names {by_names.mean():.3f}")
    print(
        "  skewed: cosine, names, pool, the largest class's multiple:",
        np.mean(seed_scores, axis=0).round(3),
    )
    print(
        "  the pool's least gain:",
        min(scores[2] - scores[1] for scores in seed_scores).round(3),
        flush=True,
    )


def nli(task: Task) -> None:
    from sentence_transformers import CrossEncoder

    model, rows = (
        CrossEncoder("cross-encoder/nli-deberta-v3-xsmall"),
        task.test.sample(NLI_TEXTS, random_state=0),
    )
    pairs = [
        (text, f"This example is {label_as_words(label)}.")
        for text in rows["text"]
        for label in task.classes
    ]
    started, entails = time.perf_counter(), model.config.label2id["entailment"]
    guesses = model.predict(pairs, batch_size=77)[:, entails].reshape(len(rows), -1).argmax(axis=1)
    seconds, right = time.perf_counter() - started, np.array(task.classes)[guesses] == rows["label"]
    print(f"{task.name}: NLI {right.mean():.2f}, {seconds / len(rows):.3f} s a text", flush=True)


def curve(task: Task) -> None:
    every, lines = np.random.default_rng(0).permutation(len(task.pool.targets)).tolist(), {}
    for size in LABELS:
        known, rest = task.pool.take(every[:size]), every[size:]
        if size:
            centre = known.vectors.mean(axis=0)
            plain = LogisticRegression(C=30).fit(known.vectors - centre, known.targets)
            lines.setdefault("labels alone", {})[size] = plain.score(
                task.vectors - centre, task.truth
            )
        for title, pool in (("with names", []), ("with names and pool", rest)):
            lines.setdefault(title, {})[size] = task.right(task.fit(every[:size], pool)).mean()
    picked: list[int] = []
    for size, following in zip(LABELS, (*LABELS[1:], LABELS[-1]), strict=True):
        rest = sorted(set(every) - set(picked))
        model = task.fit(picked, rest)
        lines.setdefault("and rows from suggest", {})[size] = task.right(model).mean()
        second, first = np.sort(softmax(model.scores(task.pool.take(rest))), axis=1)[:, -2:].T
        vectors = unit_length(task.pool.vectors[rest])
        picked += [rest[at] for at in pick_varied(1 - first + second, vectors, following - size)]
    axes = (figure := Figure((6, 3.6), layout="constrained")).subplots()
    for title, line in lines.items():
        print(title, {size: round(float(score), 3) for size, score in line.items()})
        axes.plot(list(line), list(line.values()), "o-", label=title)
    axes.set(title="banking77", xlabel="labelled rows", ylabel="test accuracy")
    axes.legend()
    figure.savefig(Path(__file__).absolute().parents[1] / "docs/labels.png", dpi=100)


if __name__ == "__main__":
    tasks = [Task(name) for name in ("banking77", "clinc150", "headlines", "sst")]
    for part in sys.argv[2:]:
        for task in tasks[:1] if part == "curve" else tasks:
            {"commands": commands, "skewed": skewed, "nli": nli, "curve": curve}[part](task)
