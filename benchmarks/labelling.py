"""Replays banking77's labels as the answers to `textsweep label`, and draws docs/labelling.png.

python benchmarks/labelling.py FOLDER

The accuracies are those of the page's own model on the test set. FOLDER/loop.csv and
FOLDER/random.csv get the labels, for a run of experiment=auto.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.preprocessing import normalize

from measure import DATA
from textsweep.annotation.label_file import Annotation, LabelFile
from textsweep.annotation.learner import Learner
from textsweep.annotation.loop import LabellingLoop
from textsweep.api.embedding import embedding_with, encoders_for
from textsweep.data.unlabelled_table import read_unlabelled_table

LABELS = (100, 200, 300, 400, 500)
PLOT = Path(__file__).absolute().parents[1] / "docs/labelling.png"


def replay(loop: LabellingLoop, answers: pd.Series) -> list[int]:
    """Answer the loop's questions, print how long its steps take, and return the rows asked."""
    answer_seconds, refit_seconds = [], []
    question = loop.next_question()
    for _ in range(LABELS[-1]):
        started = time.perf_counter()
        loop.record(question.row, (answers[question.row],), "replay")
        question = loop.next_question()
        answer_seconds.append(time.perf_counter() - started)
        loop.refit()
        refit_seconds.append(time.perf_counter() - started - answer_seconds[-1])
    print(
        f"Slowest answer: {max(answer_seconds):.3f} s. Slowest refit: {max(refit_seconds):.3f} s."
    )
    print(f"The page's estimate: {loop.fit.curve[-1]}")
    return list(loop.file.annotations)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir()
    train, test = (pd.read_csv(DATA / f"banking77/{name}.csv") for name in ("train", "test"))
    train[["text"]].to_csv(folder / "texts.csv", index=False)
    table = read_unlabelled_table(folder / "texts.csv", (), print)
    file = LabelFile(folder / "loop.csv", table, is_multilabel=False)
    with file.locked():
        file.add_classes(dict.fromkeys(train.category, ""))
    with embedding_with(encoders_for(table.texts)[:1], "cpu") as embed:
        loop = LabellingLoop(file, table.texts, embed)
        asked = replay(loop, train.category)
        vectors = normalize(embed([*train.text, *test.text]) - loop._mean)
    random_rows = np.random.default_rng(0).permutation(len(train))[: LABELS[-1]].tolist()
    train.iloc[random_rows].to_csv(folder / "random.csv", index=False)

    def accuracy(rows: list[int]) -> float:
        answers = {row: Annotation((train.category[row],), "", False, {}) for row in rows}
        names = {name: vector for (name, _), vector in loop._class_vectors.items()}
        fit = Learner(vectors, is_multilabel=False).fit(answers, names)
        predicted = np.array(fit.classes)[fit.scores[len(train) :].argmax(axis=1)]
        return float((predicted == test.category).mean())

    figure = Figure((5, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, rows in (("textsweep label", asked), ("random sampling", random_rows)):
        scores = [accuracy(rows[:count]) for count in (0, *LABELS)]
        print(name, np.round(scores, 3))
        axes.plot((0, *LABELS), scores, "o-", label=name)
    axes.set(xlabel="labels", ylabel="test accuracy", title="banking77")
    axes.legend()
    figure.savefig(PLOT, dpi=100)


if __name__ == "__main__":
    main()
