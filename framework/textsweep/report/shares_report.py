"""What `textsweep shares` writes and prints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from textsweep.data.writing import write_table
from textsweep.evaluation.trends import FALLING, NO_TREND, RISING, Trend
from textsweep.records.layout import SHARES
from textsweep.report.figures import COLOURS, figure, name_in_plots, short
from textsweep.report.pages import write_page
from textsweep.report.tables import Sheet, p_value, print_line, print_sheet
from textsweep.system.errors import listing
from textsweep.system.extras import extra

ALL = ""  # the group of every text
CORRECTED, POWERED = "corrected", "prediction-powered"
_METHODS = {
    CORRECTED: "corrected for the model's mistakes on its held-out rows. That holds if texts "
    "with each label are still like those, however common that label has become",
    POWERED: "from the model and the labelled rows together. That holds under any drift, if those "
    "rows were drawn at random from these texts",
}
_PRINTED_ROWS, _MOST_SHOWN, _MOST_TICKS = 30, 2_000, 24


class Share(NamedTuple):
    group: str
    label: str
    share: float
    low: float
    high: float
    counted: float  # the plain share of the model's answers
    texts: int
    method: str
    estimable: bool  # if not, the share rests mostly on the count, and its interval is 0 to 1


@dataclass(frozen=True)
class Shares:
    by: str | None
    rows: Sequence[Share]
    is_mean: bool  # of a number
    remarks: Sequence[str]
    doubt: str | None  # why the correction may not hold
    trends: Mapping[str, Trend]  # by label, if the groups are periods
    blank_texts: int  # which no share includes

    @property
    def overall(self) -> list[Share]:
        return sorted((row for row in self.rows if row.group == ALL), key=lambda row: -row.share)

    @property
    def table(self) -> tuple[list[str], list[Sequence[object]]]:
        if not self.by:
            return list(Share._fields[1:]), [row[1:] for row in self.rows]
        name = f"by_{self.by}" if self.by in Share._fields[1:] else self.by
        header, rows = [name, *Share._fields[1:]], [row for row in self.rows if row.group != ALL]
        if not self.trends:
            return header, [*rows]
        with_trends = [(*row, *self.trends.get(row.label, ("", None))) for row in rows]
        return [*header, "trend", "trend_p_value"], [*with_trends]

    def shown(self, value: float) -> str:
        return f"{value:.4g}" if self.is_mean else f"{value:.1%}"


def verdict(found: Shares) -> str:
    first = found.overall[0]
    share = found.shown(first.share)
    what = f"the mean is {share}" if found.is_mean else f"{share} are '{first.label}'"
    bounds = f" (95% interval {_interval(found, first)})" if first.estimable else ""
    text = (
        f"Of {first.texts:,} texts, {what}{bounds}. The model's answers alone give "
        f"{found.shown(first.counted)}."
    )
    if found.blank_texts:
        text += f" Another {found.blank_texts:,} texts are blank, and are in no share."
    if unknown := [row.label for row in found.overall if not row.estimable]:
        text += (
            " These cannot be estimated, because the model recognises them poorly or had too few "
            f"held-out rows of them: {listing(unknown)}."
        )
    text += _trend_sentence(found)
    if found.doubt and any(row.method == CORRECTED for row in found.rows):
        text += (
            f" {found.doubt}, so the correction is doubtful. Label a random sample (textsweep "
            "suggest --random), and give it as --labelled."
        )
    return text


def _interval(shares: Shares, row: Share) -> str:
    if not row.estimable:
        return "not estimable"
    return f"{shares.shown(row.low)} to {shares.shown(row.high)}"


def _trend_sentence(shares: Shares) -> str:
    if not shares.trends:
        return ""
    text = ""
    for direction in (RISING, FALLING):
        trends = (
            f"{label} (p {p_value(trend.p_value)})"
            for label, trend in shares.trends.items()
            if trend.direction == direction
        )
        if named := listing(trends, 8, 120):
            text += f" Significantly {direction} by {shares.by}: {named}."
    if not text:
        return f" There is no significant trend by {shares.by}."
    has_others = any(trend.direction == NO_TREND for trend in shares.trends.values())
    return f"{text} No other share has a significant trend." if has_others else text


def print_shares(found: Shares) -> None:
    print_line(verdict(found))
    for sheet in _sheets(found):
        cut = " shares.csv has the other rows." if sheet.rows[_PRINTED_ROWS:] else ""
        print_sheet(Sheet(sheet.header, sheet.rows[:_PRINTED_ROWS], sheet.caption + cut))
    for remark in found.remarks:
        print_line(remark)


def write_shares(found: Shares, command: str, folder: Path, note: Callable[[str], None]) -> None:
    write_table(folder / SHARES.record, *found.table)
    if found.by:
        with extra("Plotting the shares", note):
            _plot(found, folder / "plots/shares.png")
    with extra("The report", note):
        parts = {"verdict": verdict(found), "sheets": _sheets(found), "remarks": found.remarks}
        write_page(
            folder / "report.html", "shares.html", folder=folder, command_line=command, **parts
        )


def _sheets(found: Shares) -> list[Sheet]:
    def sheet(title: str, rows: Sequence[Share]) -> Sheet:
        made = Sheet(
            [title, "mean" if found.is_mean else "share", "95% interval", "uncorrected", "texts"]
        )
        for row in rows[:_MOST_SHOWN]:
            share, counted = found.shown(row.share), found.shown(row.counted)
            name = f"{row.group}: {row.label}" if row.group else row.label
            made.rows.append([name, share, _interval(found, row), counted, f"{row.texts:,}"])
        methods = sorted({row.method for row in rows}, reverse=True)
        otherwise = ". Where the labelled rows are too few, they are "
        made.caption = f"These are {otherwise.join(_METHODS[own] for own in methods)}."
        return made

    groups = [row for row in found.rows if row.group != ALL]
    whole = sheet("all texts", found.overall)
    if not groups:
        return [whole]
    parts = sheet(f"by {found.by}", groups)
    whole.caption = whole.caption if whole.caption != parts.caption else ""
    return [whole, parts]


def _plot(found: Shares, path: Path) -> None:
    groups = list(dict.fromkeys(row.group for row in found.rows if row.group != ALL))
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        for at, (one, colour) in enumerate(zip(found.overall, COLOURS, strict=False)):
            rows = [row for row in found.rows if row.label == one.label and row.group != ALL]
            places = [groups.index(row.group) + 0.04 * at for row in rows]
            lows = [row.low if row.estimable else row.share for row in rows]
            highs = [row.high if row.estimable else row.share for row in rows]
            axes.vlines(places, lows, highs, color=colour)
            axes.plot(
                places,
                [row.share for row in rows],
                "o",
                color=colour,
                label=name_in_plots(one.label, at + 1),
            )
        ticks = range(0, len(groups), 1 + len(groups) // _MOST_TICKS)
        axes.set_xticks(ticks, [short(groups[at], 16) for at in ticks], rotation=45, ha="right")
        axes.set(
            xlabel=found.by, ylabel="Mean" if found.is_mean else "Share", title="With 95% intervals"
        )
        drawing.legend(loc="outside right upper", frameon=False)
