"""The confusion matrix, ROC, precision-recall and calibration plots of a run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.evaluation.scoring import ClassScore
from textsweep.report.axes import Frame, framed
from textsweep.report.figures import COLOURS, GREY, figure, name_in_plots
from textsweep.targets.predictions import Predictions

_MOST_CLASSES = 20  # in the matrix; past that, those with the most mistakes
_MOST_LABELS = 40


class Curve(NamedTuple):
    """At each threshold, from the highest down: the positives and the negatives that reach it."""

    name: str
    hits: NDArray[np.intp]
    false_alarms: NDArray[np.intp]


def plot_scores(test: Predictions, classes: Sequence[ClassScore], folder: Path) -> None:
    if test.target.space.is_single_choice:
        _confusion(test, classes, folder / "confusion_matrix.png")
    if test.target.space.is_multilabel:
        _labels(test, classes, folder / "labels.png")
    if test.target.space.has_distances:
        _against_truth(test, folder / "against_truth.png")
    if not test.target.space.has_classes:
        return
    _calibration(test, folder / "calibration.png")
    if curves := _curves(test):
        _roc(curves, folder / "roc.png")
        _precision_recall(curves, folder / "precision_recall.png")


def _confusion(test: Predictions, every: Sequence[ClassScore], path: Path) -> None:
    worst = sorted(every, key=lambda c: (c.recall - 1) * c.support)[:_MOST_CLASSES]
    classes = [scored for scored in every if scored in worst]
    pairs = Counter(zip(test.truth, test.predicted, strict=True))
    counts = np.array([[pairs[row.label, column.label] for column in classes] for row in classes])
    shares = counts / np.array([[max(1, row.support)] for row in classes])
    names, ends = tuple(_name(test, c.label) for c in classes), (-0.5, len(classes) - 0.5)
    cut = f": the {len(names)} classes most missed" if len(names) < len(every) else ""
    frame = Frame(f"Confusion on test{cut}", "Predicted", "True", ends, ends[::-1], names)
    with framed(frame, path) as axes:
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour
            )


def _against_truth(test: Predictions, path: Path) -> None:
    """Rows on one spot make a larger dot."""
    pairs = np.stack(
        [test.target.space.values(own) for own in (test.truth, test.predicted)], axis=1
    )
    spots, counts = np.unique(pairs, axis=0, return_counts=True)
    with figure(path, 4.7, 4.5) as drawing:
        axes = drawing.subplots()
        sizes = 8 + 600 * (counts - 1) / max(20, counts.max())
        axes.scatter(spots[:, 0], spots[:, 1], sizes, color=COLOURS[0], alpha=0.45, linewidths=0)
        axes.axline((pairs.mean(),) * 2, slope=1, linestyle=":", color=GREY)
        if test.target.space.is_ordered:
            names = [_name(test, label) for label in test.target.labels]
            axes.set_xticks(test.target.space.values(test.target.labels), names)
            axes.set_yticks(test.target.space.values(test.target.labels), names)
            axes.margins(0.12)
        axes.set(xlabel="True", ylabel="Predicted", title="Predicted against true, on test")


def _name(test: Predictions, label: str) -> str:
    """A class that train lacks is numbered after the others."""
    return name_in_plots(label, [*test.target.labels, label].index(label) + 1)


def _labels(test: Predictions, every: Sequence[ClassScore], path: Path) -> None:
    shown = sorted(every, key=lambda scored: -scored.support)[:_MOST_LABELS]
    places = range(len(shown))
    with figure(path, 7, 1.4 + 0.24 * len(shown)) as drawing:
        axes = drawing.subplots()
        axes.barh(places, [scored.f1 for scored in shown], color="#cfe3f0", label="F1")
        axes.plot([c.precision for c in shown], places, "o", color=COLOURS[0], label="precision")
        axes.plot([c.recall for c in shown], places, "x", color=COLOURS[1], label="recall")
        axes.set_yticks(places, [f"{_name(test, c.label)} ({c.support:,})" for c in shown])
        which = "Each label" if len(shown) == len(every) else "The commonest labels"
        axes.set(xlim=(-0.01, 1.01), ylim=(len(shown) - 0.5, -0.5), title=f"{which} on test")
        drawing.legend(loc="outside lower center", ncols=3, frameon=False)


def _curves(test: Predictions) -> list[Curve]:
    """The positive class; or each class against the rest; or, of many, all pooled."""
    actual = test.target.space.indicators(test.truth)
    if len(test.target.labels) > len(COLOURS):
        return [Curve("all classes pooled", *_counts_from_the_top(actual, test.outputs))]
    return [
        Curve(_name(test, label), *_counts_from_the_top(actual[:, at], test.outputs[:, at]))
        for at, label in enumerate(test.target.labels)
        if test.target.rule.positive in (None, label) and 0 < actual[:, at].sum() < len(actual)
    ]


def _counts_from_the_top(actual: NDArray[np.bool_], scores: Any) -> list[NDArray[np.intp]]:
    """A curve turns only at a positive's score, so it is counted just above each, and at it."""
    turns = np.unique(scores[actual])[::-1]
    thresholds = [*np.stack([np.nextafter(turns, np.inf), turns], axis=1).ravel(), -np.inf]
    sides = (np.sort(scores[side]) for side in (actual, ~actual))
    return [len(side) - np.searchsorted(side, thresholds) for side in sides]


def _roc(curves: list[Curve], path: Path) -> None:
    with framed(Frame("ROC on test", "False positive rate", "True positive rate"), path) as axes:
        for (name, *counts), colour in zip(curves, COLOURS, strict=False):
            true, false = (np.append(0, own / max(1, own[-1])) for own in counts)
            axes.plot(
                false, true, color=colour, label=f"{name} (AUC {np.trapezoid(true, false):.3f})"
            )
        axes.plot([0, 1], [0, 1], ":", color=GREY, label="chance")
        axes.legend(loc="lower right")


def _precision_recall(curves: list[Curve], path: Path) -> None:
    with framed(Frame("Precision and recall on test", "Recall", "Precision"), path) as axes:
        for (name, hits, false_alarms), colour in zip(curves, COLOURS, strict=False):
            recall, precision = hits / max(1, hits[-1]), hits / (hits + false_alarms).clip(1)
            label = f"{name} (average precision {np.diff(recall, prepend=0) @ precision:.3f})"
            axes.step(recall[hits > 0], precision[hits > 0], where="pre", color=colour, label=label)
        if len(curves) == 1:
            axes.axhline(precision[-1], linestyle=":", color=GREY, label="chance")
        axes.legend(loc="lower left")


def _calibrated_cells(test: Predictions) -> tuple[str, Any]:
    """Return which probabilities the calibration plot shows: in words, and as an index."""
    positive, rows = test.target.rule.positive, np.arange(len(test))
    if positive:
        return f"'{_name(test, positive)}'", (rows, test.target.labels.index(positive))
    if test.target.space.is_multilabel:
        return "a label", slice(None)
    return "the likeliest class", (rows, test.outputs.argmax(axis=1))


def _calibration(test: Predictions, path: Path) -> None:
    subject, cells = _calibrated_cells(test)
    said = test.outputs[cells].ravel()
    right = test.target.space.indicators(test.truth)[cells].ravel()
    bins = np.unique(np.minimum(said * 10, 9).astype(int), return_inverse=True)[1]
    counts = np.bincount(bins)
    means, shares = (np.bincount(bins, values) / counts for values in (said, right))
    titles = "Calibration on test", f"Probability given to {subject}", "Share that is of that class"
    with framed(Frame(*titles), path) as axes:
        axes.plot([0, 1], [0, 1], ":", color=GREY, label="calibrated")
        axes.plot(means, shares, color=COLOURS[0])
        sizes = 10 + 300 * counts / counts.sum()
        axes.scatter(means, shares, sizes, color=COLOURS[0], label="larger dots hold more texts")
        axes.legend(loc="upper left", markerscale=0.5)
