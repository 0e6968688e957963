"""Small data whose right answers are known by construction."""

import csv
import random
from pathlib import Path

import numpy as np

TOPICS = {
    "food": ["soup", "bread", "cheese", "salad", "pepper"],
    "sport": ["goal", "match", "coach", "league", "tennis"],
    "music": ["piano", "choir", "album", "guitar", "drums"],
}
FILLER = ["the", "a", "today", "with", "some", "very", "about", "again", "new", "our"]


def examples(classes=2, each=40, seed=0):
    """(text, label) pairs, sorted by label. Only its class's topic words tell a text's label."""
    draw = random.Random(seed)

    def sentence(topic):
        words = draw.sample(topic, 2) + draw.sample(FILLER, 4)
        return " ".join(draw.sample(words, len(words))).capitalize() + "."

    topics = list(TOPICS.items())[:classes]
    return [
        (" ".join(sentence(topic) for _ in range(draw.randint(1, 3))), label)
        for label, topic in topics
        for _ in range(each)
    ]


def write_csv(path, rows, header=("text", "label")):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return Path(path)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def table(classes=2, each=40, path="topics.csv"):
    """The overrides that train on `examples`."""
    return "dataset=table", f"dataset.path={write_csv(path, examples(classes, each))}"


def word_vectors():
    """A topic's words lie along its axis. "violin" is in no example."""
    noise = np.random.default_rng(0)
    topics = [*TOPICS.values(), FILLER]
    axes = {word: at for at, words in enumerate(topics) for word in words} | {"violin": 2}
    return {word: (np.eye(4)[at] + noise.normal(0, 0.05, 4)).round(3) for word, at in axes.items()}


def vector_text():
    return "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in word_vectors().items())


def glove(path="vectors.txt"):
    """The overrides that embed with `word_vectors`."""
    Path(path).write_text(vector_text())
    return "embedder=glove", f"embedder.path={path}"
