"""A sweep over datasets: a name for each of its tables, and its models side by side on them."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from textsweep.data.writing import write_table
from textsweep.records.layout import GRIDS
from textsweep.records.leaderboard import Leaderboard, Standing, rows_tested
from textsweep.records.result import is_made_of_runs
from textsweep.report.tables import Sheet, number

Cells = dict[str, dict[int, Standing]]  # by the model's name, and then by its table
_CAPTION = "Scores on test; over seeds, the mean ± the standard deviation."
_MARK = "marks those that a paired test cannot distinguish from the best in their column."
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {mark: f"${mark}$" for mark in "<>|"} | {"[": "{[}", "]": "{]}"}


def table_titles(board: Leaderboard) -> list[str]:
    """The overrides that a table's jobs share, and another table's do not."""
    own = [_shared(table) for table in board.tables]
    everywhere = set(own[0]).intersection(*own)
    titles = [" ".join(line for line in lines if line not in everywhere) for lines in own]
    return [title or f"Table {at}" for at, title in enumerate(titles, 1)]


def datasets_sheet(board: Leaderboard) -> Sheet:
    """It has no rows unless the tables differ in their test rows."""
    header, cells = _grid(board)
    return Sheet(header, _rows(cells, len(header), "{}*"), f"{_CAPTION} * {_MARK}")


def write_grids(board: Leaderboard, folder: Path) -> None:
    """The same for a paper, with bold for the mark."""
    header, cells = _grid(board)
    if not cells:
        return
    csv, markdown, latex = (folder / name for name in GRIDS)
    parts = ("mean", "std", "top")
    figures = [
        [name, *(value for at in range(len(header) - 1) for value in _figures(own.get(at)))]
        for name, own in cells.items()
    ]
    write_table(csv, [header[0], *(f"{h} {part}" for h in header[1:] for part in parts)], figures)

    def escaped(escape: Callable[[str], str], mark: str) -> list[Sequence[str]]:
        rows = _rows(cells, len(header), mark)
        return [list(map(escape, header)), *([escape(name), *own] for name, *own in rows)]

    first, *others = (f"| {' | '.join(row)} |" for row in escaped(_as_markdown, "**{}**"))
    rule = "|---|" + "--:|" * (len(header) - 1)
    markdown.write_text(
        "\n".join([first, rule, *others, "", f"{_CAPTION} Bold {_MARK}\n"]), "utf-8"
    )

    first, *others = (
        " & ".join(row).replace("±", r"$\pm$") + r" \\"
        for row in escaped(_as_latex, r"\textbf{{{}}}")
    )
    lines = [f"% {_CAPTION.replace('±', '+-')} Bold {_MARK} It needs the package booktabs."]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", first, r"\midrule"]
    latex.write_text("\n".join([*lines, *others, r"\bottomrule", r"\end{tabular}", ""]), "utf-8")


def _grid(board: Leaderboard) -> tuple[list[str], Cells]:
    if len({rows_tested(table[0].runs[0]) for table in board.tables}) < 2:
        return [], {}
    titles, cells = table_titles(board), Cells()
    for at, (title, table) in enumerate(zip(titles, board.tables, strict=True)):
        lines = [line for line in _shared(table) if line in title]
        for one in table:
            name = re.sub(r" \(\d+ seeds\)$", "", one.name)
            for line in sorted(lines, key=len, reverse=True):
                name = name.replace(line, "")
            name = " ".join(name.split()) or f"model={one.runs[0].config['model']}"
            cells.setdefault(name, {})[at] = one
    metrics = [table[0].metric for table in board.tables]
    if len(set(metrics)) == 1:
        return [metrics[0], *_short(titles)], cells
    return ["on test", *(f"{t} ({m})" for t, m in zip(_short(titles), metrics, strict=True))], cells


def _short(titles: Sequence[str]) -> list[str]:
    """Of each title's values, only the folders and names that the others lack."""
    values = [
        re.sub(r"(^| )[\w.]+=|['\"]|(\.[a-z]{2,7})+(?=['\"]?( |$))", " ", title) for title in titles
    ]
    parts = [list(dict.fromkeys(re.split(r"[/\\ ]+", own.strip()))) for own in values]
    everywhere = set(parts[0]).intersection(*parts)
    found = [" ".join([part for part in own if part not in everywhere][-2:]) for own in parts]
    return found if all(found) and len(set(found)) == len(found) else list(titles)


def _figures(one: Standing | None) -> tuple[float | None, float | None, bool | None]:
    if one is None:
        return None, None, None
    return one.mean(f"test/{one.metric}"), one.spread(f"test/{one.metric}"), one.is_top


def _rows(cells: Cells, width: int, mark: str) -> list[Sequence[str]]:
    def cell(one: Standing | None) -> str:
        mean, spread, is_top = _figures(one)
        text = number(mean) + ("" if spread is None else f" ± {spread:.3f}")
        return mark.format(text) if is_top else text

    return [[name, *(cell(own.get(at)) for at in range(width - 1))] for name, own in cells.items()]


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]]", r"\\\g<0>", text)


def _as_latex(text: str) -> str:
    return re.sub(r"[#$%&_{}\\~^<>|\[\]]", lambda mark: _LATEX.get(mark[0], f"\\{mark[0]}"), text)


def _shared(table: Sequence[Standing]) -> list[str]:
    runs = [run for one in table for run in one.runs if not is_made_of_runs(run)] or table[0].runs
    return [line for line in runs[0].overrides if all(line in run.overrides for run in runs)]
