"""A sweep over datasets: a name for each of its tables, and its models side by side on them."""

from collections.abc import Sequence

from textsweep.records.leaderboard import Leaderboard, Standing, Verdict
from textsweep.records.result import Tag, is_made_of_runs
from textsweep.report.tables import Sheet, number


def table_titles(board: Leaderboard) -> list[str]:
    """The overrides that a table's jobs share, and another table's do not."""
    own = [_shared(table) for table in board.tables]
    everywhere = set(own[0]).intersection(*own)
    titles = [" ".join(line for line in lines if line not in everywhere) for lines in own]
    return [title or f"Table {at}" for at, title in enumerate(titles, 1)]


def datasets_sheet(board: Leaderboard) -> Sheet:
    """It has no rows unless the tables differ in their test rows."""
    if len({table[0].runs[0].tags[Tag.TEST] for table in board.tables}) < 2:
        return Sheet([])
    titles, cells = table_titles(board), dict[str, dict[int, str]]()
    for at, (title, table) in enumerate(zip(titles, board.tables, strict=True)):
        lines = [line for line in _shared(table) if line in title]
        for one in table:
            name = one.name
            for line in sorted(lines, key=len, reverse=True):
                name = name.replace(line, "")
            name = " ".join(name.split()) or f"model={one.runs[0].config['model']}"
            mark = "*" if one.verdict == Verdict.WINNER else " "
            cells.setdefault(name, {})[at] = number(one.mean(f"test/{one.metric}")) + mark
    header = [
        f"{t.rpartition('/')[2][-40:]} ({table[0].metric})"
        for t, table in zip(titles, board.tables, strict=True)
    ]
    rows = [[name, *(own.get(at, "") for at in range(len(titles)))] for name, own in cells.items()]
    return Sheet(
        ["on test", *header],
        [*rows],
        "* marks the best on dev for that data, if it beats the baseline.",
    )


def _shared(table: Sequence[Standing]) -> list[str]:
    runs = [run for one in table for run in one.runs if not is_made_of_runs(run)] or table[0].runs
    return [line for line in runs[0].overrides if all(line in run.overrides for run in runs)]
