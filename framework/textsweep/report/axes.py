"""The plots that every job has. Their axes are the same from job to job, and so are drawn once."""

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

_SHARES = (-0.02, 1.02)
_ONE_AT_A_TIME = threading.Lock()


class Frame(NamedTuple):
    title: str
    x_label: str
    y_label: str
    x_range: tuple[float, float] = _SHARES
    y_range: tuple[float, float] = _SHARES
    names: tuple[str, ...] = ()  # of the rows and columns of a matrix


@contextmanager
def framed(frame: Frame, path: Path) -> Iterator[Axes]:
    """Yield the axes, and save what the block has added to them."""
    with _ONE_AT_A_TIME, styled():
        axes, canvas, empty = _drawn(frame)
        before = set(axes.get_children())
        try:
            yield axes
            canvas.restore_region(empty)
            for artist in sorted(_added(axes, before), key=lambda artist: artist.get_zorder()):
                axes.draw_artist(artist)
        finally:
            for artist in _added(axes, before):
                artist.remove()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        with atomic_path(path) as draft:
            picture.save(draft, compress_level=1)


def _added(axes: Axes, before: set[Any]) -> list[Any]:
    return [artist for artist in axes.get_children() if artist not in before]


@lru_cache(maxsize=8)
def _drawn(frame: Frame) -> tuple[Axes, Any, Any]:
    side, left, below, turn = 3.7, 0.7, 0.5, 0  # inches, and degrees
    if frame.names:
        longest = 0.075 * max(map(len, frame.names))
        side, left = 2 + 0.25 * len(frame.names), 0.45 + longest
        below, turn = (left, 90) if len(frame.names) * longest > side else (below, 0)
    width, height = left + side + 0.3, below + side + 0.35
    canvas: Any = FigureCanvasAgg(Figure((width, height), DOTS_AN_INCH))
    axes = canvas.figure.add_axes((left / width, below / height, side / width, side / height))
    if frame.names:
        axes.set_xticks(range(len(frame.names)), frame.names, rotation=turn)
        axes.set_yticks(range(len(frame.names)), frame.names)
    axes.set(title=frame.title, xlabel=frame.x_label, ylabel=frame.y_label)
    axes.set(xlim=frame.x_range, ylim=frame.y_range)
    canvas.draw()
    return axes, canvas, canvas.copy_from_bbox(canvas.figure.bbox)
