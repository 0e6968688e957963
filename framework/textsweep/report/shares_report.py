"""What `textsweep shares` writes and prints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from textsweep.data.writing import write_table
from textsweep.records.layout import SHARES
from textsweep.report.figures import COLOURS, figure, name_in_plots, short
from textsweep.report.pages import write_page
from textsweep.report.tables import Sheet, print_line, print_sheet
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


@dataclass(frozen=True)
class Shares:
    by: str | None
    rows: Sequence[Share]
    is_mean: bool  # of a number
    remarks: Sequence[str]
    doubt: str | None  # why the correction may not hold

    @property
    def overall(self) -> list[Share]:
        return sorted((row for row in self.rows if row.group == ALL), key=lambda row: -row.share)

    @property
    def table(self) -> tuple[list[str], list[Sequence[object]]]:
        if not self.by:
            return list(Share._fields[1:]), [row[1:] for row in self.rows]
        name = f"by_{self.by}" if self.by in Share._fields[1:] else self.by
        return [name, *Share._fields[1:]], [row for row in self.rows if row.group != ALL]

    def shown(self, value: float) -> str:
        return f"{value:.4g}" if self.is_mean else f"{value:.1%}"


def verdict(found: Shares) -> str:
    first = found.overall[0]
    share = found.shown(first.share)
    what = f"the mean is {share}" if found.is_mean else f"{share} are '{first.label}'"
    text = (
        f"Of {first.texts:,} texts, {what} (95% interval "
        f"{found.shown(first.low)} to {found.shown(first.high)}). The model's answers alone give "
        f"{found.shown(first.counted)}."
    )
    if found.doubt and any(row.method == CORRECTED for row in found.rows):
        text += (
            f" {found.doubt}, so the correction is doubtful. Label a random sample (textsweep "
            "suggest --random), and give it as --labelled."
        )
    return text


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
            share, low, high, counted = map(found.shown, row[2:6])
            name = f"{row.group}: {row.label}" if row.group else row.label
            made.rows.append([name, share, f"{low} to {high}", counted, f"{row.texts:,}"])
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
            axes.vlines(places, [row.low for row in rows], [row.high for row in rows], color=colour)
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
