"""Reports a sweep over datasets: a title for each leaderboard table, and a grid of test scores."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from textsweep.data.writing import write_table
from textsweep.records.layout import GRIDS
from textsweep.records.leaderboard import Leaderboard, LeaderboardEntry, key_of_test_rows
from textsweep.records.result import is_ensemble
from textsweep.report.tables import TextTable, number

Cells = dict[
    str, dict[int, LeaderboardEntry]
]  # by the model's name, then by the index of its table
_CAPTION = "Test scores. With several seeds, each is the mean ± the standard deviation."
_MARK_MEANING = "marks a score that is not significantly different from the best in its column."
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_ESCAPES |= {mark: f"${mark}$" for mark in "<>|"} | {"[": "{[}", "]": "{]}"}


def table_titles(board: Leaderboard) -> list[str]:
    """Return each table's title: the overrides that its jobs share, less those all tables share."""
    by_table = [_shared_overrides(table) for table in board.tables]
    common = set(by_table[0]).intersection(*by_table)
    titles = [
        " ".join(override for override in overrides if override not in common)
        for overrides in by_table
    ]
    return [title or f"Table {position}" for position, title in enumerate(titles, 1)]


def datasets_sheet(board: Leaderboard) -> TextTable:
    """Return the grid of models by datasets. It is empty unless the tables' test rows differ."""
    header, cells = _grid(board)
    return TextTable(header, _rows(cells, len(header), "{}*"), f"{_CAPTION} * {_MARK_MEANING}")


def write_grids(board: Leaderboard, folder: Path) -> None:
    """Write the grid of models by datasets as CSV, Markdown and LaTeX, unless it is empty.

    In Markdown and LaTeX, which are meant for a paper, the top scores are bold.
    """
    header, cells = _grid(board)
    if not cells:
        return
    csv, markdown, latex = (folder / name for name in GRIDS)
    statistics = ("mean", "std", "top")
    csv_rows = [
        [
            name,
            *(
                value
                for column in range(len(header) - 1)
                for value in _test_summary(by_table.get(column))
            ),
        ]
        for name, by_table in cells.items()
    ]
    write_table(
        csv, [header[0], *(f"{h} {part}" for h in header[1:] for part in statistics)], csv_rows
    )

    def escaped(escape: Callable[[str], str], mark: str) -> list[Sequence[str]]:
        rows = _rows(cells, len(header), mark)
        return [list(map(escape, header)), *([escape(name), *scores] for name, *scores in rows)]

    first, *others = (f"| {' | '.join(row)} |" for row in escaped(_as_markdown, "**{}**"))
    rule = "|---|" + "--:|" * (len(header) - 1)
    markdown.write_text(
        "\n".join([first, rule, *others, "", f"{_CAPTION} Bold {_MARK_MEANING}\n"]), "utf-8"
    )

    first, *others = (
        " & ".join(row).replace("±", r"$\pm$") + r" \\"
        for row in escaped(_as_latex, r"\textbf{{{}}}")
    )
    lines = [f"% {_CAPTION.replace('±', '+-')} Bold {_MARK_MEANING} It needs the package booktabs."]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", first, r"\midrule"]
    latex.write_text("\n".join([*lines, *others, r"\bottomrule", r"\end{tabular}", ""]), "utf-8")


def _grid(board: Leaderboard) -> tuple[list[str], Cells]:
    """Return the grid's header and cells. A model's name omits the overrides in a table's title."""
    if len({key_of_test_rows(table[0].runs[0]) for table in board.tables}) < 2:
        return [], {}
    titles, cells = table_titles(board), Cells()
    for column, (title, table) in enumerate(zip(titles, board.tables, strict=True)):
        overrides = [override for override in _shared_overrides(table) if override in title]
        for standing in table:
            name = re.sub(r" \(\d+ seeds\)$", "", standing.name)
            for override in sorted(overrides, key=len, reverse=True):
                name = name.replace(override, "")
            name = " ".join(name.split()) or f"model={standing.runs[0].config['model']}"
            cells.setdefault(name, {})[column] = standing
    metrics = [table[0].metric for table in board.tables]
    if len(set(metrics)) == 1:
        return [metrics[0], *_short_titles(titles)], cells
    return [
        "on test",
        *(f"{t} ({m})" for t, m in zip(_short_titles(titles), metrics, strict=True)),
    ], cells


def _short_titles(titles: Sequence[str]) -> list[str]:
    """Shorten each title to the last two words or path components that not all titles have.

    The full titles are returned if any short one would be empty or ambiguous.
    """
    values = [
        re.sub(r"(^| )[\w.]+=|['\"]|(\.[a-z]{2,7})+(?=['\"]?( |$))", " ", title) for title in titles
    ]
    parts = [list(dict.fromkeys(re.split(r"[/\\ ]+", value.strip()))) for value in values]
    common = set(parts[0]).intersection(*parts)
    shortened = [
        " ".join([part for part in title_parts if part not in common][-2:]) for title_parts in parts
    ]
    return shortened if all(shortened) and len(set(shortened)) == len(shortened) else list(titles)


def _test_summary(
    standing: LeaderboardEntry | None,
) -> tuple[float | None, float | None, bool | None]:
    """Return the test score's mean and standard deviation, and whether it ties with the best."""
    if standing is None:
        return None, None, None
    return (
        standing.mean(f"test/{standing.metric}"),
        standing.spread(f"test/{standing.metric}"),
        standing.is_top,
    )


def _rows(cells: Cells, width: int, mark: str) -> list[Sequence[str]]:
    """Format the grid's rows. `mark` is the format string that highlights a top score."""

    def cell(standing: LeaderboardEntry | None) -> str:
        mean, spread, is_top = _test_summary(standing)
        text = number(mean) + ("" if spread is None else f" ± {spread:.3f}")
        return mark.format(text) if is_top else text

    return [
        [name, *(cell(by_table.get(column)) for column in range(width - 1))]
        for name, by_table in cells.items()
    ]


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]]", r"\\\g<0>", text)


def _as_latex(text: str) -> str:
    return re.sub(
        r"[#$%&_{}\\~^<>|\[\]]", lambda mark: _LATEX_ESCAPES.get(mark[0], f"\\{mark[0]}"), text
    )


def _shared_overrides(table: Sequence[LeaderboardEntry]) -> list[str]:
    """Return the overrides that all of a table's jobs have, ignoring ensembles."""
    runs = [run for standing in table for run in standing.runs if not is_ensemble(run)] or table[
        0
    ].runs
    return [
        override for override in runs[0].overrides if all(override in run.overrides for run in runs)
    ]
