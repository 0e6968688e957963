"""The look that all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from textsweep.atomic import atomic_path

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#888888"
_STYLE: Any = {
    "text.parse_math": False,  # or a label with two dollar signs is read as TeX
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this many inches, and save it when the block ends."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        for axis in (axis for axes in drawing.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":  # its usual labels are TeX, which is turned off
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        with atomic_path(path) as draft:
            drawing.savefig(draft, dpi=110)


def short(label: str, length: int = 32) -> str:
    return label if len(label) <= length else label[: length - 1] + "…"
