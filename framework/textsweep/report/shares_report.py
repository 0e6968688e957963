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
from textsweep.report.tables import Conclusion, TextTable, p_phrase, print_line, print_sheet
from textsweep.system.errors import listing
from textsweep.system.extras import extra

ALL = ""  # the name of the group that holds every text
CORRECTED, POWERED = "corrected", "prediction-powered"
_METHOD_DESCRIPTIONS = {
    CORRECTED: "corrected for the errors that the model made on its held-out rows. The correction "
    "assumes that each class's texts still look as they did in training, although the class may "
    "have become more or less common",
    POWERED: "computed from the model's predictions and your labelled rows together "
    "(prediction-powered inference). This is valid however the texts have changed, provided that "
    "the labelled rows are a random sample of them",
}
_PRINTED_ROWS, _MAX_ROWS, _MAX_TICKS = 30, 2_000, 24


class Share(NamedTuple):
    """The estimated share of one label in one group of texts, with its 95% interval."""

    group: str
    label: str
    share: float
    low: float
    high: float
    counted: float  # the uncorrected share, from counting the model's answers
    texts: int
    method: str  # CORRECTED or POWERED
    estimable: bool  # if not, the share rests mostly on the count, and its interval is 0 to 1


@dataclass(frozen=True)
class Shares:
    """The result of `textsweep shares`: each label's estimated share, overall and by group."""

    by: str | None  # what the texts are grouped by, if anything
    rows: Sequence[Share]
    is_mean: bool  # the target is a number, so each "share" is its mean
    remarks: Sequence[str]
    doubt: str | None  # why the correction may not hold
    trends: Mapping[str, Trend]  # by label, if the groups are periods
    blank_texts: int  # the number of blank texts, which no share includes

    @property
    def overall(self) -> list[Share]:
        """The shares among all texts, the largest first."""
        return sorted((row for row in self.rows if row.group == ALL), key=lambda row: -row.share)

    @property
    def table(self) -> tuple[list[str], list[Sequence[object]]]:
        """The header and the rows of shares.csv. With groups, the overall shares are left out."""
        if not self.by:
            return list(Share._fields[1:]), [row[1:] for row in self.rows]
        name = f"by_{self.by}" if self.by in Share._fields[1:] else self.by
        header, rows = [name, *Share._fields[1:]], [row for row in self.rows if row.group != ALL]
        if not self.trends:
            return header, [*rows]
        by_label = {label: (t.direction, t.p_value) for label, t in self.trends.items()}
        with_trends = [(*row, *by_label.get(row.label, ("", None))) for row in rows]
        return [*header, "trend", "trend_p_value"], [*with_trends]

    def shown(self, value: float) -> str:
        """Format a share as a percentage, or a mean to four significant digits."""
        return f"{value:.4g}" if self.is_mean else f"{value:.1%}"


def shares_conclusion(shares: Shares) -> Conclusion:
    """Return the conclusion: the largest share or the mean, any trends, and any caveats."""
    largest = shares.overall[0]
    share = shares.shown(largest.share)
    estimate = f"an estimated {share} are '{largest.label}'"
    if shares.is_mean:
        estimate = f"the estimated mean is {share}"
    bounds = f" (95% interval {_interval(shares, largest)})" if largest.estimable else ""
    answer = f"Of {largest.texts:,} texts, {estimate}{bounds}.{_trend_sentence(shares)}"
    figure = "the mean" if shares.is_mean else f"the share of '{largest.label}'"
    context = (
        f"Without correcting for the model's errors, {figure} would be "
        f"{shares.shown(largest.counted)}."
    )
    if shares.blank_texts:
        context += f" Another {shares.blank_texts:,} texts are blank, and are not counted."
    caveats = []
    if unknown := [row.label for row in shares.overall if not row.estimable]:
        caveats.append(
            "The shares of these classes cannot be estimated, because the model recognises them "
            f"poorly or was tested on too few of their rows: {listing(unknown)}."
        )
    if shares.doubt and any(row.method == CORRECTED for row in shares.rows):
        caveats.append(
            f"{shares.doubt}, so the correction may be wrong. Draw a random sample with "
            "`textsweep suggest --random`, label it, and pass it as --labelled."
        )
    return Conclusion(answer, caveats, context)


def _interval(shares: Shares, row: Share) -> str:
    if not row.estimable:
        return "not estimable"
    return f"{shares.shown(row.low)} to {shares.shown(row.high)}"


def _trend_sentence(shares: Shares) -> str:
    if not shares.trends:
        return ""
    text = ""
    for direction in (RISING, FALLING):
        if p_phrases := {
            label: f" ({p_phrase(trend.p_value)})"
            for label, trend in shares.trends.items()
            if trend.direction == direction
        }:
            text += (
                f" {_subject_and_verb(shares, p_phrases)} significantly {direction} by {shares.by}."
            )
    without_trend = {
        label: trend for label, trend in shares.trends.items() if trend.direction == NO_TREND
    }
    if text and without_trend:
        text += " No other share has a significant trend."
    # A sudden jump is no steady trend, but it must not pass for no change.
    if varying := {label: "" for label, trend in without_trend.items() if trend.varies}:
        text += (
            f" {_subject_and_verb(shares, varying)} significantly different from one {shares.by} "
            "to another, without a steady rise or fall."
        )
    return text or f" There is no significant trend by {shares.by}."


def _subject_and_verb(shares: Shares, suffixes: dict[str, str]) -> str:
    """Return an opening such as "The shares of food, sport are". Each label has its suffix."""
    if shares.is_mean:
        return f"The mean{''.join(suffixes.values())} is"
    named = listing((label + suffix for label, suffix in suffixes.items()), 8, 120)
    return f"The share of {named} is" if len(suffixes) == 1 else f"The shares of {named} are"


def print_shares(shares: Shares) -> None:
    """Print the verdict, the first rows of each table, and the remarks."""
    print_line(shares_conclusion(shares).text)
    for sheet in _sheets(shares):
        remainder_note = (
            " The file shares.csv has the other rows." if sheet.rows[_PRINTED_ROWS:] else ""
        )
        print_sheet(
            TextTable(sheet.header, sheet.rows[:_PRINTED_ROWS], sheet.caption + remainder_note)
        )
    for remark in shares.remarks:
        print_line(remark)


def write_shares(shares: Shares, command: str, folder: Path, note: Callable[[str], None]) -> None:
    """Write shares.csv, report.html and, if the texts are grouped, a plot.

    Args:
        shares: The estimates.
        command: The command line that made them, to show on the page.
        folder: Where to write.
        note: Called with a message if the plot or the page fails, which is not an error.
    """
    write_table(folder / SHARES.record, *shares.table)
    if shares.by:
        with extra("Plotting the shares", note):
            _plot_shares(shares, folder / "plots/shares.png")
    with extra("The report", note):
        write_page(
            folder / "report.html",
            "shares.html",
            title="Estimated mean" if shares.is_mean else "Estimated share of each class",
            conclusion=shares_conclusion(shares),
            sheets=_sheets(shares),
            remarks=shares.remarks,
            folder=folder,
            command_line=command,
        )


def _sheets(shares: Shares) -> list[TextTable]:
    def sheet(title: str, rows: Sequence[Share]) -> TextTable:
        table = TextTable(
            [title, "mean" if shares.is_mean else "share", "95% interval", "uncorrected", "texts"]
        )
        for row in rows[:_MAX_ROWS]:
            share, counted = shares.shown(row.share), shares.shown(row.counted)
            name = f"{row.group}: {row.label}" if row.group else row.label
            table.rows.append([name, share, _interval(shares, row), counted, f"{row.texts:,}"])
        methods = sorted({row.method for row in rows}, reverse=True)
        separator = ". Where there are too few labelled rows, the estimates are instead "
        descriptions = separator.join(_METHOD_DESCRIPTIONS[method] for method in methods)
        table.caption = f"The estimates are {descriptions}."
        return table

    groups = [row for row in shares.rows if row.group != ALL]
    overall = sheet("all texts", shares.overall)
    if not groups:
        return [overall]
    by_group = sheet(f"by {shares.by}", groups)
    overall.caption = overall.caption if overall.caption != by_group.caption else ""
    return [overall, by_group]


def _plot_shares(shares: Shares, path: Path) -> None:
    groups = list(dict.fromkeys(row.group for row in shares.rows if row.group != ALL))
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        for index, (overall, colour) in enumerate(zip(shares.overall, COLOURS, strict=False)):
            rows = [row for row in shares.rows if row.label == overall.label and row.group != ALL]
            positions = [groups.index(row.group) + 0.04 * index for row in rows]
            lows = [row.low if row.estimable else row.share for row in rows]
            highs = [row.high if row.estimable else row.share for row in rows]
            axes.vlines(positions, lows, highs, color=colour)
            axes.plot(
                positions,
                [row.share for row in rows],
                "o",
                color=colour,
                label=name_in_plots(overall.label, index + 1),
            )
        ticks = range(0, len(groups), 1 + len(groups) // _MAX_TICKS)
        axes.set_xticks(
            ticks, [short(groups[index], 16) for index in ticks], rotation=45, ha="right"
        )
        axes.set(
            xlabel=shares.by,
            ylabel="Mean" if shares.is_mean else "Share",
            title="Estimates with 95% intervals",
        )
        drawing.legend(loc="outside right upper", frameon=False)
