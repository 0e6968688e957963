"""Draws docs/auto.png from the tables of `experiment=auto` in docs/benchmarks.md."""

import re
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).absolute().parents[1] / "docs"
COLOURS = {"textsweep": "#0072b2", "Plain script": "#009e73", "AutoIntent": "#d55e00"}

Points = dict[str, list[tuple[int, float]]]  # for each tool: seconds, and accuracy


def read_points() -> dict[str, Points]:
    points_by_dataset: dict[str, Points] = defaultdict(lambda: defaultdict(list))
    header: list[str] = []
    for line in (DOCS / "benchmarks.md").read_text("utf-8").splitlines():
        name, *cells = map(str.strip, line.strip("|").split("|"))
        header = cells if name == "Data" else header
        for title, cell in zip(header, cells, strict=False):
            if figures := re.fullmatch(r"\**(0\.\d+)\**, (\d+) s", cell):
                points_by_dataset[name][title].append((int(figures[2]), float(figures[1])))
    return {name: points for name, points in points_by_dataset.items() if "AutoIntent" in points}


def main() -> None:
    sets, figure = read_points(), Figure((10, 2.8), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, len(sets)), sets.items(), strict=True):
        for tool, colour in COLOURS.items():
            axes.plot(*zip(*sorted(points[tool]), strict=True), "o-", color=colour, label=tool)
        axes.set(title=name, xlabel="seconds")
        axes.margins(0.15)
        axes.set_xlim(0, 1.1 * axes.dataLim.xmax)
    figure.axes[0].set_ylabel("test accuracy")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(DOCS / "auto.png", dpi=100)


if __name__ == "__main__":
    main()
