"""The classes that `discover` has found, and their report and tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.data.fingerprints import text_hashes
from textsweep.data.selection import is_set_aside
from textsweep.data.writing import write_table
from textsweep.records.layout import ASSIGNMENTS, DISCOVERED
from textsweep.report.commands import NextStep
from textsweep.report.figures import COLOURS, figure, name_in_plots
from textsweep.report.pages import write_page
from textsweep.report.tables import Conclusion, TextTable, number, print_line, print_sheet
from textsweep.system.errors import counted
from textsweep.system.extras import extra

CLASS_COLUMNS = ("label", "description", "size")
_PRINTED_CLASSES, _NAMES_ON_THE_MAP = 20, 40
_EXAMPLE_CHARACTERS = 160


class DiscoveredClass(NamedTuple):
    """A class, with its number of rows and the texts that are nearest to its centre."""

    name: str
    phrases: Sequence[str]
    size: int
    examples: Sequence[str]

    @property
    def description(self) -> str:
        """The key phrases and the most typical text, from which a model can learn the class."""
        sentences = [f"Texts about {', '.join(self.phrases)}."] if self.phrases else []
        # `label` learns from descriptions, so one must not quote a text of its random sample.
        quotable = list(compress(self.examples, ~is_set_aside(text_hashes(self.examples))))
        if quotable:
            example = " ".join(quotable[0].split())
            ending = "…" if len(example) > _EXAMPLE_CHARACTERS else ""
            sentences.append(f"For example: {example[:_EXAMPLE_CHARACTERS]}{ending}")
        return " ".join(sentences)


class SimilarPair(NamedTuple):
    """Two classes that may be one, and the cosine similarity of their centres."""

    first: str
    second: str
    similarity: float


@dataclass(frozen=True)
class DiscoveredClasses:
    """The result of a search for classes.

    Attributes:
        classes: The classes, with the largest first.
        clusters: For each row, its position in `classes`, or -1 if it is in no class.
        blank_count: The number of rows without a text.
        unassigned_examples: Some texts that fit no class.
        similar_pairs: The pairs of classes that may be one, with the most similar first.
        are_new_to_a_model: Whether the search was only for classes that a model does not know.
        map_points: The positions on a map of a sample of the texts, if a map was asked for.
        map_clusters: The cluster of each text in that sample.
    """

    classes: Sequence[DiscoveredClass]
    clusters: NDArray[np.intp]
    blank_count: int
    unassigned_examples: Sequence[str]
    similar_pairs: Sequence[SimilarPair]
    are_new_to_a_model: bool
    map_points: NDArray[np.float32] | None
    map_clusters: NDArray[np.intp]

    @property
    def class_rows(self) -> list[tuple[str, str, int]]:
        """The rows of classes.csv."""
        return [
            (discovered.name, discovered.description, discovered.size)
            for discovered in self.classes
        ]

    @property
    def labels(self) -> list[str | None]:
        """Each row's class, or None if it is in no class."""
        names = [*(discovered.name for discovered in self.classes), None]
        return [names[cluster] for cluster in self.clusters.tolist()]


def discovery_conclusion(result: DiscoveredClasses) -> Conclusion:
    """Return how many classes were found, and how many texts they leave out."""
    texts = len(result.clusters) - result.blank_count
    assigned = sum(discovered.size for discovered in result.classes)
    attention = []
    if result.blank_count:
        attention.append(f"Rows with no text, which are in no class: {result.blank_count:,}.")
    if not result.classes:
        kind = "class that is new to the model" if result.are_new_to_a_model else "class"
        return Conclusion(f"The {texts:,} texts hold no {kind}.", attention)

    classes = "1 class" if len(result.classes) == 1 else f"{len(result.classes):,} classes"
    if result.are_new_to_a_model:
        answer = f"Of the {texts:,} texts, {assigned:,} form {classes} that the model may not know."
        attention.append(
            "These are groups of similar texts on which the model has unusually low confidence. "
            "Read their examples, because some may be difficult cases of a class that it knows."
        )
    else:
        answer = f"The {texts:,} texts form {classes}."
        if assigned < texts:
            answer += f" Texts that fit none of them: {texts - assigned:,}."
    largest = result.classes[0]
    answer += f' The largest class is "{largest.name}", with {counted(largest.size, "text")}.'
    return Conclusion(answer, attention)


def print_discovery(result: DiscoveredClasses) -> None:
    """Print the largest classes, and the conclusion."""
    shown = result.classes[:_PRINTED_CLASSES]
    sheet = TextTable(
        ["class", "texts"], [[discovered.name, f"{discovered.size:,}"] for discovered in shown]
    )
    if len(shown) < len(result.classes):
        sheet.caption = f"These are the {len(shown)} largest classes."
    if shown:
        print_sheet(sheet)
    print_line(discovery_conclusion(result).text)


def write_discovery(
    result: DiscoveredClasses,
    steps: Sequence[NextStep],
    command: str,
    folder: Path,
    note: Callable[[str], object],
) -> None:
    """Write classes.csv, assignments.csv and the report into a folder."""
    write_table(folder / DISCOVERED, CLASS_COLUMNS, result.class_rows)
    write_table(folder / ASSIGNMENTS, ["row", "label"], enumerate(result.labels))
    with extra("The map", note):
        _draw_map(result, folder / "plots/map.png")
    pairs = [[pair.first, pair.second, number(pair.similarity, 2)] for pair in result.similar_pairs]
    write_page(
        folder / "report.html",
        "discovery.html",
        result=result,
        conclusion=discovery_conclusion(result),
        steps=steps,
        pairs=TextTable(["class", "similar class", "similarity"], list(pairs)),
        folder=folder,
        command_line=command,
    )


def _draw_map(result: DiscoveredClasses, path: Path) -> None:
    points, clusters = result.map_points, result.map_clusters
    assert points is not None
    palette = COLOURS[:-1]  # the last colour is black, which the names have
    colours = [
        palette[cluster % len(palette)] if cluster >= 0 else "#cccccc" for cluster in clusters
    ]
    with figure(path, 9, 6.5) as drawing:
        axes = drawing.subplots()
        axes.scatter(
            points[:, 0], points[:, 1], s=9 if len(points) > 300 else 25, c=colours, linewidths=0
        )
        axes.set_axis_off()
        named_places: list[NDArray[np.float32]] = []
        span = np.ptp(points, axis=0)
        for cluster, discovered in enumerate(result.classes):
            if not (clusters == cluster).any() or len(named_places) == _NAMES_ON_THE_MAP:
                continue
            place = np.median(points[clusters == cluster], axis=0)
            if any((abs(place - other) < span * (0.15, 0.035)).all() for other in named_places):
                continue  # the name would cover that of a larger class
            named_places.append(place)
            box = {"facecolor": "white", "alpha": 0.7, "edgecolor": "none", "pad": 1}
            name = name_in_plots(discovered.name, cluster + 1)
            axes.annotate(name, (place[0], place[1]), ha="center", va="center", bbox=box)
