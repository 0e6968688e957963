"""The plot of an explainer's words."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.report.figures import COLOURS, GREY, figure, name_in_plots, short

_MAX_CLASS_PANELS = 11


def top_words(explanation: Explanation, count: int) -> dict[str, list[WordScore]]:
    """Return each label's first `count` words, in the explanation's order."""
    by_label: dict[str, list[WordScore]] = defaultdict(list)
    for entry in explanation.words:
        if len(by_label[entry.label]) < count:
            by_label[entry.label].append(entry)
    return by_label


def plot_words(explanation: Explanation, path: Path) -> None:
    """Plot the top words: a panel for each class, and one for those nearest the boundary."""
    classes = len({entry.label for entry in explanation.words})
    count = 20 if classes <= 3 else 10
    ranked = list(top_words(explanation, count).items())[:_MAX_CLASS_PANELS]
    panels: list[tuple[str, Sequence[WordScore], str]] = [
        (name_in_plots(label, index + 1), words, COLOURS[index % len(COLOURS)])
        for index, (label, words) in enumerate(ranked)
    ]
    if explanation.boundary:
        panels.append(("nearest the boundary", explanation.boundary[:count], GREY))
    columns = min(len(panels), 4)
    rows = math.ceil(len(panels) / columns)
    scores = [0, *(entry.score for _, words, _ in panels for entry in words)]
    with figure(path, 3.2 * columns, 0.5 + rows * (0.6 + 0.19 * count), fitted=False) as drawing:
        height = drawing.get_figheight()
        grid = drawing.add_gridspec(
            rows,
            columns,
            left=0.38 / columns,
            right=0.99,
            top=1 - 0.35 / height,
            bottom=0.65 / height,
            wspace=0.7,
            hspace=3.3 / count,
        )
        for index, (title, words, colour) in enumerate(panels):
            axes = drawing.add_subplot(grid[index])
            axes.barh(range(len(words)), [entry.score for entry in words], color=colour)
            axes.set_yticks(range(len(words)), [short(entry.word, 15) for entry in words])
            axes.set(xlim=(min(scores), max(scores) * 1.03 + 1e-9), ylim=(count - 0.4, -0.6))
            axes.locator_params("x", nbins=3)
            axes.set_title(title, loc="left", size=9, y=1)
        suffix = f" (the first {len(ranked)} classes)" if len(ranked) < classes else ""
        drawing.supxlabel(explanation.measure.capitalize() + suffix, size=10, y=0.1 / height)
