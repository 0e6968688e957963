"""The style that all plots share, and helpers to save a figure and shorten its labels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from textsweep.system.atomic import atomic_path

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#888888"
DOTS_AN_INCH = 110
_STYLE: Any = {
    "text.parse_math": False,  # otherwise a label with two dollar signs is read as TeX
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # placing a title automatically takes as long as drawing the rest
    "font.size": 9,
}
# Fonts for the scripts that matplotlib's default font lacks. Those that are installed are used.
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Noto Sans Devanagari"),
    *("Noto Sans Thai", "PingFang SC", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"),
)
_MAX_NAME_LENGTH = 32


@contextmanager
def styled() -> Iterator[None]:
    """Apply the shared style within the block, and silence warnings about missing glyphs."""
    with matplotlib.rc_context(_STYLE | {"font.family": _fonts()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@contextmanager
def figure(path: Path, width: float, height: float, *, fitted: bool = True) -> Iterator[Figure]:
    """Yield a styled figure, and save it when the block ends.

    Args:
        path: The image file to write.
        width: The width in inches.
        height: The height in inches.
        fitted: Fit the margins to the labels (constrained layout), which is slow for many panels.
    """
    with styled():
        drawing = Figure(figsize=(width, height), layout="constrained" if fitted else None)
        yield drawing
        for axis in (axis for axes in drawing.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":  # the default tick labels are TeX, which is turned off
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        with atomic_path(path) as draft:
            drawing.savefig(draft, dpi=DOTS_AN_INCH)


def short(label: str, length: int = _MAX_NAME_LENGTH) -> str:
    """Shorten a label to `length` characters. The middle is cut, as names often begin alike."""
    label, end = " ".join(label.split()), length // 2
    return label if len(label) <= length else f"{label[: length - end - 1]}…{label[-end:]}"


def name_in_plots(label: str, number: int) -> str:
    """Return the name that plots show for a class.

    A name that has to be shortened gets the class's number in front, as in "#3 Some na…me". A name
    that no installed font can draw is replaced by that number.
    """
    name = short(label) if _can_draw(label) else ""
    return name if name == label else f"#{number} {name}".strip()


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]


def _can_draw(text: str) -> bool:
    fonts = (
        []
        if text.isascii()
        else [font_manager.get_font(font_manager.findfont(n)) for n in _fonts()]
    )
    return all(c.isascii() or any(font.get_char_index(ord(c)) for font in fonts) for c in text)
