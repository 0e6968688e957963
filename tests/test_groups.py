"""The groups of `shares --by`: their dates and their order."""

from datetime import UTC, datetime

import pytest

from textsweep.analyses.groups import Grouping, sort_groups
from textsweep.data.reading.table import Row

MOMENTS = [datetime(2023, 12, 31, 23, 40), datetime(2024, 1, 2, 0, 5), datetime(2024, 1, 2, 9, 15)]
FORMATS = [
    "%a %b %d %H:%M:%S +0000 %Y",
    "%a %b %d %H:%M:%S EST %Y",
    "%a %b %d %H:%M:%S %Y",
    "%a, %d %b %Y %H:%M:%S -0800",
    "%a %b %d %Y %H:%M:%S GMT+1300 (New Zealand Daylight Time)",
    "%Y-%m-%dT%H:%M:%S.123+14:00",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y%m%dT%H%M%S",
    "%d%b%Y:%H:%M:%S",
    "%d.%m.%Y %H.%M",
    "%m/%d/%Y %I:%M %p",
    "%B %d, %Y at %I:%M%p",
    "%I:%M %p %b %d, %Y",
    "%H:%M %d/%m/%Y",
    "%Y年%m月%d日%H:%M",
]
COLUMNS = [[moment.strftime(form) for moment in MOMENTS] for form in FORMATS]
UNIX = [int(moment.replace(tzinfo=UTC).timestamp()) for moment in MOMENTS]
COLUMNS += [[f"{n}" for n in UNIX], [f"{n}123" for n in UNIX], ["45291.98", "45293.01", "45293.4"]]


@pytest.mark.parametrize("cells", COLUMNS, ids=lambda cells: cells[0])
def test_a_date_counts_for_the_day_that_is_written_in_any_format_that_training_reads(cells):
    rows = [Row(line, ["Lovely tea", cell]) for line, cell in enumerate(cells, 2)]
    grouping = Grouping.of("day", None, None, ["text", "created"], rows, print)
    keys = list(map(grouping.key, cells))
    names = grouping.names(dict.fromkeys(keys, ("new.csv", 2)))
    assert [names[key] for key in keys] == ["2023-12-31", "2024-01-02", "2024-01-02"]
    assert keys[1] == keys[2]


@pytest.mark.parametrize(
    "ordered",
    [
        ["Jan", "Feb", "Sept", "December", "(empty)"],
        ["Nov 2023", "Jan 2024", "Apr 2024"],
        ["Dec-23", "Jan-24", "Feb-24"],
        ["2023 October", "2024 March", "2024 April"],
        ["MONDAY", "Tues", "thu", "Fri", "Sun"],
        ["Januar", "März", "Mai", "Dezember"],
        ["lunes", "martes", "jueves"],
        ["Q4 2023", "Q1 2024"],
        ["12/2023", "01/2024", "02/2024"],
        ["31/12/2023", "02/01/2024", "01/02/2024"],
        ["2024-01", "2024-02", "2024-10"],
        ["-3", "-1", "0.25", "0.5", "10"],
        ["week 2", "Week 10"],
        ["April", "Bob", "January"],
        [],
    ],
    ids=str,
)
def test_groups_are_in_calendar_or_natural_order(ordered):
    assert sort_groups(reversed(ordered)) == ordered
