"""The estimates of `shares` on real held-out predictions, beside QuaPy's and ppi_py's.

It needs the packages quapy and ppi-python.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from quapy.method.aggregative import PACC
from sklearn.linear_model import LogisticRegression

from measure import DATA, dataset, empty_folder, textsweep
from textsweep.data.corpus import Split
from textsweep.evaluation import shares
from textsweep.records.answers import read_answers
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

TRIALS, HELD_OUT, TEXTS, LABELLED = 500, 1_000, 2_000, 200
draw = np.random.default_rng(0)


class Population:
    """A model's answers on test, to draw from with replacement."""

    def __init__(self, name: str) -> None:
        with empty_folder():
            textsweep(*dataset(name), "explainer=none", "learning_curve=false")
            table = pd.read_csv("out/predictions.csv", dtype={"label": str})
        self.chances = table.filter(regex="^p_").to_numpy()
        self.is_second = table["label"].to_numpy() == table.filter(regex="^p_").columns[1][2:]
        self.accuracy = np.mean(self.chances.argmax(axis=1) == self.is_second)

    def sample(self, rows: int, share: float, drift: float = 0) -> Predictions:
        """With drift, texts that the model is unsure of are commoner."""
        weights = np.exp(-drift * abs(self.chances[:, 1] - 0.5))
        for members, part in ((self.is_second, share), (~self.is_second, 1 - share)):
            weights[members] *= part / weights[members].sum()
        chosen = draw.choice(len(weights), rows, p=weights)
        split = Split([""] * rows, np.where(self.is_second[chosen], "b", "a").tolist())
        predictions = Predictions.of(
            make_target("one label", ["a", "b"]), self.chances[chosen], split
        )
        return replace(predictions, known_units=np.arange(rows))


def truth(predictions: Predictions) -> np.ndarray:
    return (np.array(predictions.truth) == "b") * 1


def by_quapy(held_out: Predictions, new: Predictions) -> float:
    method = PACC(
        LogisticRegression().fit([[0], [1]], [0, 1]), fit_classifier=False, val_split=None
    )
    method.aggregation_fit(held_out.outputs, truth(held_out))
    return method.aggregate(new.outputs)[1]


def corrected(held_out: Predictions, new: Predictions) -> shares.Estimate:
    counted = shares.label_amounts(new, of_answers=True).mean(axis=0)
    estimate = shares.Corrector(held_out).estimate(new.outputs.mean(0), counted, len(new))
    return shares.clip_to_valid_shares(estimate, held_out)


def many_classes(*overrides: str) -> str:
    """Every share moves by a random factor, and a tenth of the classes are absent."""
    with empty_folder():
        textsweep(*overrides, "model=svm", "explainer=none", "learning_curve=false")
        answers = read_answers(Path("out/answers.npz"))
    classes = answers.target.space.encode(answers.truth)
    count, trials = len(answers.target.labels), []

    def sample(rows: int, weights: np.ndarray) -> Predictions:
        chosen = draw.choice(len(classes), rows, p=weights[classes] / weights[classes].sum())
        return replace(answers.take(chosen), known_units=np.arange(rows))

    for _ in range(TRIALS // 5):
        factors = draw.lognormal(0, 0.7, count) * (draw.random(count) > 0.1)
        new = sample(TEXTS, factors)
        share, low, high = corrected(sample(HELD_OUT, np.ones(count)), new)
        true, counted = (
            shares.label_amounts(new, of_answers).mean(0) for of_answers in (False, True)
        )
        covered = np.mean((low <= true) & (true <= high))
        trials.append([covered, abs(share - true).sum(), abs(counted - true).sum()])
    figures = "covers {:.1%}; summed error {:.3f}, counting {:.3f}".format(*np.mean(trials, axis=0))
    return f"{count} classes, {answers.right.mean():.1%} right: {figures}"


def without_labels(population: Population) -> str:
    trials = []
    for share in np.linspace(0.05, 0.95, TRIALS):
        held_out, new = population.sample(HELD_OUT, 0.5), population.sample(TEXTS, share)
        estimate = corrected(held_out, new)
        (ours, low, high), true = np.array(estimate)[:, 1], truth(new).mean()
        counted = new.predicted.count("b") / TEXTS
        trials.append(
            [low <= true <= high, ours - true, counted - true, by_quapy(held_out, new) - true]
        )
    return "covers {:.1%}; error {:.4f}, counting {:.4f}, QuaPy {:.4f}".format(
        *np.abs(trials).mean(axis=0)
    )


def with_labels(population: Population, drift: float) -> str:
    trials = []
    for share in np.linspace(0.05, 0.95, TRIALS):
        sample, new = (population.sample(rows, share, drift) for rows in (LABELLED, TEXTS))
        given = new.outputs
        estimate = shares.prediction_powered(sample, given.mean(axis=0), given.var(axis=0), TEXTS)
        _, low, high = np.array(estimate)[:, 1]
        theirs = np.ravel(ppi_mean_ci(truth(sample), sample.outputs[:, 1], given[:, 1], alpha=0.05))
        alone = 3.92 * np.sqrt(share * (1 - share) / LABELLED)
        trials.append(
            [
                low <= share <= high,
                high - low,
                alone,
                theirs[0] <= share <= theirs[1],
                np.ptp(theirs),
            ]
        )
    figures = "covers {:.1%}; width {:.3f}, alone {:.3f}; ppi_py covers {:.1%}, width {:.3f}"
    return figures.format(*np.mean(trials, axis=0))


if __name__ == "__main__":
    for name in ("headlines", "polarity", "sst"):
        population = Population(name)
        print(f"{name}, {population.accuracy:.1%} right: {without_labels(population)}")
        for drift in (0, 4):
            print(f"  labelled, drift {drift}: {with_labels(population, drift)}", flush=True)
    print("banking77,", many_classes(*dataset("banking77")))
    clothing = f"dataset.path={DATA / 'clothing/train.csv.gz'}", "dataset.text_column=text"
    for column in ("department", "class_name"):
        print(column, many_classes("dataset=table", *clothing, f"dataset.label_column={column}"))
