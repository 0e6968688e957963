"""The confusion matrix, ROC, precision-recall and calibration plots of a run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.evaluation.scoring import ClassScore
from textsweep.report.axes import AxesSpec, framed
from textsweep.report.figures import COLOURS, GREY, figure, name_in_plots
from textsweep.targets.predictions import Predictions

_MAX_MATRIX_CLASSES = 20  # with more, the confusion matrix shows those that are missed most
_MAX_LABELS = 40


class Curve(NamedTuple):
    """The counts behind an ROC or a precision-recall curve.

    Attributes:
        name: The curve's name in the legend.
        hits: The true positives at each threshold, from the highest threshold down.
        false_alarms: The false positives at the same thresholds.
    """

    name: str
    hits: NDArray[np.intp]
    false_alarms: NDArray[np.intp]


def plot_scores(test: Predictions, classes: Sequence[ClassScore], folder: Path) -> None:
    """Save in `folder` each plot of the test predictions that suits their kind of target."""
    if test.target.space.is_single_choice:
        _plot_confusion(test, classes, folder / "confusion_matrix.png")
    if test.target.space.is_multilabel:
        _plot_label_scores(test, classes, folder / "labels.png")
    if test.target.space.has_distances:
        _plot_against_truth(test, folder / "against_truth.png")
    if not test.target.has_probabilities:
        return
    _plot_calibration(test, folder / "calibration.png")
    if curves := _curves(test):
        _plot_roc(curves, folder / "roc.png")
        _plot_precision_recall(curves, folder / "precision_recall.png")


def _plot_confusion(test: Predictions, all_classes: Sequence[ClassScore], path: Path) -> None:
    worst = sorted(all_classes, key=lambda c: (c.recall - 1) * c.support)[:_MAX_MATRIX_CLASSES]
    classes = [scored for scored in all_classes if scored in worst]
    pairs = Counter(zip(test.truth, test.predicted, strict=True))
    counts = np.array([[pairs[row.label, column.label] for column in classes] for row in classes])
    shares = counts / np.array([[max(1, row.support)] for row in classes])
    names, limits = tuple(_class_name(test, c.label) for c in classes), (-0.5, len(classes) - 0.5)
    title_suffix = (
        f": the {len(names)} classes with most errors" if len(names) < len(all_classes) else ""
    )
    frame = AxesSpec(
        f"Confusion matrix on test rows{title_suffix}",
        "Predicted",
        "True",
        limits,
        limits[::-1],
        names,
    )
    with framed(frame, path) as axes:
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour
            )


def _plot_against_truth(test: Predictions, path: Path) -> None:
    """Plot predicted against true values. Rows at the same point make a larger dot."""
    pairs = np.stack(
        [test.target.space.values(labels) for labels in (test.truth, test.scored)], axis=1
    )
    points, counts = np.unique(pairs, axis=0, return_counts=True)
    with figure(path, 4.7, 4.5) as drawing:
        axes = drawing.subplots()
        sizes = 8 + 600 * (counts - 1) / max(20, counts.max())
        axes.scatter(points[:, 0], points[:, 1], sizes, color=COLOURS[0], alpha=0.45, linewidths=0)
        axes.axline((pairs.mean(),) * 2, slope=1, linestyle=":", color=GREY)
        if test.target.space.is_ordered:
            names = [_class_name(test, label) for label in test.target.labels]
            axes.set_xticks(test.target.space.values(test.target.labels), names)
            axes.set_yticks(test.target.space.values(test.target.labels), names)
            axes.margins(0.12)
        axes.set(
            xlabel="True", ylabel="Predicted", title="Predicted against true values, on test rows"
        )


def _class_name(test: Predictions, label: str) -> str:
    """Return a class's name in plots. A class that train lacks is numbered after the others."""
    return name_in_plots(label, [*test.target.labels, label].index(label) + 1)


def _plot_label_scores(test: Predictions, all_classes: Sequence[ClassScore], path: Path) -> None:
    shown = sorted(all_classes, key=lambda scored: -scored.support)[:_MAX_LABELS]
    positions = range(len(shown))
    with figure(path, 7, 1.4 + 0.24 * len(shown)) as drawing:
        axes = drawing.subplots()
        axes.barh(positions, [scored.f1 for scored in shown], color="#cfe3f0", label="F1")
        axes.plot([c.precision for c in shown], positions, "o", color=COLOURS[0], label="precision")
        axes.plot([c.recall for c in shown], positions, "x", color=COLOURS[1], label="recall")
        axes.set_yticks(positions, [f"{_class_name(test, c.label)} ({c.support:,})" for c in shown])
        subject = "Each label" if len(shown) == len(all_classes) else "The most common labels"
        axes.set(
            xlim=(-0.01, 1.01), ylim=(len(shown) - 0.5, -0.5), title=f"{subject}, on test rows"
        )
        drawing.legend(loc="outside lower center", ncols=3, frameon=False)


def _curves(test: Predictions) -> list[Curve]:
    """Return the positive class's curve, or else a one-vs-rest curve for each class.

    If there are more classes than colours, all are pooled into one micro-averaged curve.
    """
    actual = test.target.space.indicators(test.truth)
    if len(test.target.labels) > len(COLOURS):
        return [Curve("micro-average of all classes", *_counts_by_threshold(actual, test.outputs))]
    return [
        Curve(
            _class_name(test, label),
            *_counts_by_threshold(actual[:, column], test.outputs[:, column]),
        )
        for column, label in enumerate(test.target.labels)
        if test.target.rule.positive in (None, label) and 0 < actual[:, column].sum() < len(actual)
    ]


def _counts_by_threshold(actual: NDArray[np.bool_], scores: Any) -> list[NDArray[np.intp]]:
    """Return the true and the false positives at each threshold, from the highest down.

    A curve changes direction only at a positive row's score, so the only thresholds needed are each
    such score and a value just above it.
    """
    positive_scores = np.unique(scores[actual])[::-1]
    thresholds = [
        *np.stack([np.nextafter(positive_scores, np.inf), positive_scores], axis=1).ravel(),
        -np.inf,
    ]
    sides = (np.sort(scores[side]) for side in (actual, ~actual))
    return [len(side) - np.searchsorted(side, thresholds) for side in sides]


def _plot_roc(curves: list[Curve], path: Path) -> None:
    with framed(
        AxesSpec("ROC curve on test rows", "False positive rate", "True positive rate"), path
    ) as axes:
        for (name, *counts), colour in zip(curves, COLOURS, strict=False):
            true_rate, false_rate = (np.append(0, count / max(1, count[-1])) for count in counts)
            axes.plot(
                false_rate,
                true_rate,
                color=colour,
                label=f"{name} (AUC {np.trapezoid(true_rate, false_rate):.3f})",
            )
        axes.plot([0, 1], [0, 1], ":", color=GREY, label="chance")
        axes.legend(loc="lower right")


def _plot_precision_recall(curves: list[Curve], path: Path) -> None:
    with framed(
        AxesSpec("Precision-recall curve on test rows", "Recall", "Precision"), path
    ) as axes:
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
        return f"'{_class_name(test, positive)}'", (rows, test.target.labels.index(positive))
    if test.target.space.is_multilabel:
        return "a label", slice(None)
    return "the top class", (rows, test.outputs.argmax(axis=1))


def _plot_calibration(test: Predictions, path: Path) -> None:
    subject, cells = _calibrated_cells(test)
    probabilities = test.outputs[cells].ravel()
    actual = test.target.space.indicators(test.truth)[cells].ravel()
    bins = np.unique(np.minimum(probabilities * 10, 9).astype(int), return_inverse=True)[1]
    counts = np.bincount(bins)
    means, shares = (np.bincount(bins, values) / counts for values in (probabilities, actual))
    titles = "Calibration on test rows", f"Predicted probability of {subject}", "Observed frequency"
    with framed(AxesSpec(*titles), path) as axes:
        axes.plot([0, 1], [0, 1], ":", color=GREY, label="perfect calibration")
        axes.plot(means, shares, color=COLOURS[0])
        sizes = 10 + 300 * counts / counts.sum()
        axes.scatter(means, shares, sizes, color=COLOURS[0], label="larger dots hold more texts")
        axes.legend(loc="upper left", markerscale=0.5)
