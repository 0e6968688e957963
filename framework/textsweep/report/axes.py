"""Cached axes for the plots that every job has.

These axes are the same from job to job, so they are rendered once and reused as a background.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from textsweep.report.figures import DOTS_AN_INCH, styled
from textsweep.system.atomic import atomic_path

_UNIT_RANGE = (-0.02, 1.02)
_DRAWING_LOCK = threading.Lock()


class AxesSpec(NamedTuple):
    """The title, labels and ranges of a plot's axes. Plots with equal frames share a background."""

    title: str
    x_label: str
    y_label: str
    x_range: tuple[float, float] = _UNIT_RANGE
    y_range: tuple[float, float] = _UNIT_RANGE
    names: tuple[str, ...] = ()  # tick labels, for the rows and columns of a matrix


@contextmanager
def framed(frame: AxesSpec, path: Path) -> Iterator[Axes]:
    """Yield the axes for a frame, and save them as an image with what the block has plotted."""
    with _DRAWING_LOCK, styled():
        axes, canvas, background = _cached_axes(frame)
        before = set(axes.get_children())
        try:
            yield axes
            canvas.restore_region(background)
            for artist in sorted(
                _new_artists(axes, before), key=lambda artist: artist.get_zorder()
            ):
                axes.draw_artist(artist)
        finally:
            for artist in _new_artists(axes, before):
                artist.remove()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        with atomic_path(path) as draft:
            picture.save(draft, compress_level=1)


def _new_artists(axes: Axes, before: set[Any]) -> list[Any]:
    return [artist for artist in axes.get_children() if artist not in before]


@lru_cache(maxsize=8)
def _cached_axes(frame: AxesSpec) -> tuple[Axes, Any, Any]:
    """Render empty axes, and return them with their canvas and a copy of its pixels."""
    side, left, bottom, rotation = 3.7, 0.7, 0.5, 0  # three in inches, and the last in degrees
    if frame.names:
        longest = 0.075 * max(map(len, frame.names))
        side, left = 2 + 0.25 * len(frame.names), 0.45 + longest
        bottom, rotation = (left, 90) if len(frame.names) * longest > side else (bottom, 0)
    width, height = left + side + 0.3, bottom + side + 0.35
    canvas: Any = FigureCanvasAgg(Figure((width, height), DOTS_AN_INCH))
    axes = canvas.figure.add_axes((left / width, bottom / height, side / width, side / height))
    if frame.names:
        axes.set_xticks(range(len(frame.names)), frame.names, rotation=rotation)
        axes.set_yticks(range(len(frame.names)), frame.names)
    axes.set(title=frame.title, xlabel=frame.x_label, ylabel=frame.y_label)
    axes.set(xlim=frame.x_range, ylim=frame.y_range)
    canvas.draw()
    return axes, canvas, canvas.copy_from_bbox(canvas.figure.bbox)
