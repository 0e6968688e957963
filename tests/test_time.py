"""Dates as people write them, and splits and folds that only look back."""

from datetime import datetime
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samples import QUICK, examples, read_csv, tickets, write_csv
from textsweep import Corpus, Split, UserError
from textsweep.data.times import parse_times
from textsweep.splits.splitting import draw_folds
from textsweep.splits.time_splits import periods

DATES = [datetime(2023, 12, 31), datetime(2024, 1, 2), datetime(2024, 2, 1)]
BY_TIME = "dataset.text_column=subject", "dataset.label_column=topic", "dataset.time_column=opened"


def parsed(cells, day_first=None):
    return parse_times(cells, [("a.csv", 2 + at) for at in range(len(cells))], day_first)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%Y"),
        *("%d-%m-%Y", "%d-%b-%y", "%B %-d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%d.%m.%y %H:%M"),
        *(
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y-%m-%d 02:00:00+02",
            "%m/%d/%Y %I:%M %p",
        ),
        *("%Y-%m-%d %H:%M:%S UTC", "%a %b %d %H:%M:%S +0000 %Y"),
        *("%d.%m.%Y.", "%d%m%Y", "%d.%m.%Y 00.00", "%d%b%Y:00:00:00", "%Y年%-m月%-d日"),
        *("%Y-%m-%d 01:00 GMT+1", "%a %b %d %Y 01:00:00 GMT+0100 (Central European Time)"),
        *("%Y/%m/%d 1:00:00 AM CET", "%a %b %d 02:00:00 CEST %Y"),
    ],
)
def test_dates_read_the_same_however_they_are_written(form):
    assert parsed([date.strftime(form) for date in DATES]) == DATES


def test_months_are_no_decimals_and_a_short_year_first_is_not_taken_for_a_day():
    assert parsed(["12.2023", "01.2024"]) == [datetime(2023, 12, 1), datetime(2024, 1, 1)]
    with pytest.raises(UserError, match="Write the year in full"):
        parsed(["24/01/31", "24/02/01", "23/12/15"])


@pytest.mark.parametrize(("months", "folds"), [(8, 4), (4, None)])
def test_automatic_folds_are_as_many_as_the_times_allow(run, months, folds):
    rows = [(*row, f"2024-{1 + at % months:02}-01") for at, row in enumerate(examples(each=80))]
    path = write_csv("a.csv", rows, ("text", "label", "when"))
    data = "dataset=table", f"dataset.path={path}", "dataset.time_column=when"
    assert run(*data, "folds=auto", *QUICK).metrics.get("cv/folds") == folds


def test_numbers_are_dates_or_only_an_order():
    assert parsed(["45291", "45293", "45323"]) == DATES
    assert parsed(["1703980800", "1704153600", "1706745600"]) == DATES
    assert parsed(["1703980800000", "1704153600000", "1706745600000"]) == DATES
    assert parsed(["10", "9"]) == [10, 9]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (
            ["01/01/2024", "01/02/2024"],
            "line 3.*either the day or the month first.*dataset.day_first=true",
        ),
        (["13/01/2024", "01/13/2024"], "line 3.*month first"),
        (["24-01-31"], "its year"),
        (["2024-01-01", ""], "line 3.*is empty"),
        (["2024-01-01", "soon"], "line 3.*not a complete date"),
        (["31/02/2024"], "not a complete date"),
        (["10:30"], "not a complete date"),
        (["3 May"], "not a complete date"),
    ],
)
def test_an_unclear_date_is_refused_with_its_line(cells, cause):
    with pytest.raises(UserError, match=cause):
        parsed(cells)


def test_the_option_settles_day_and_month():
    assert parsed(["01/02/2024"], day_first=True) == DATES[2:]
    assert parsed(["01/02/2024", "2024-02-01"], day_first=False) == DATES[1:]
    with pytest.raises(UserError, match="not a complete date"):
        parsed(["31/12/2023"], day_first=False)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=40), st.integers(1, 5))
def test_periods_follow_one_another_and_part_no_time(times, count):
    period_rows = periods(times, [1 / count] * count)
    assert len(period_rows) == min(count, len(set(times)))
    assert sorted(row for rows in period_rows for row in rows) == list(range(len(times)))
    for earlier, later in pairwise(period_rows):
        assert max(times[row] for row in earlier) < min(times[row] for row in later)


def test_folds_only_look_back_and_hold_out_the_same_rows_however_many_they_are():
    times = [(7 * row) % 60 for row in range(120)]
    pool = Split(list(map(str, range(120))), ["a", "b", "b"] * 40, times=times)
    for count in (2, 5):
        folds = list(draw_folds(Corpus(pool), count, 0.1, 0, {}))
        assert sorted(t for fold in folds for t in fold.test.times) == sorted(times)[60:]
        for fold in folds:
            assert max(fold.train.times) < min(fold.dev.times)
            assert max(fold.dev.times) < min(fold.test.times)


@pytest.mark.draws
def test_the_latest_rows_are_test_and_the_report_shows_the_score_over_time(run):
    data, table = tickets(400), pd.read_csv("tickets.csv")
    table.loc[360:, "topic"] = table["topic"].map({"food": "sport", "sport": "food"})
    table.sample(frac=1, random_state=0).to_csv("tickets.csv", index=False)
    folder = run(*data, *BY_TIME, "dataset.id_column=key", *QUICK).folder
    for name, numbers in (
        ("predictions", range(320, 400)),
        ("held_out_predictions", range(280, 320)),
    ):
        assert {row["id"] for row in read_csv(folder / f"{name}.csv")} == {
            f"T-{n}" for n in numbers
        }
    page = (folder / "report.html").read_text()
    over_time = page[page.index("Scores over time") :].split("</table>")[0].split("<tr>")
    assert '"from">2024-11-16</td>' in over_time[-3]
    assert '"accuracy">1.000</td>' in over_time[-3]
    assert '"accuracy">0.000</td>' in over_time[-1]
    assert (folder / "plots/over_time.png").stat().st_size


def test_an_ensemble_under_folds_by_time(cli):
    swept = "model=svm,logreg", "folds=3", "refit=true", "ensemble=true", "hydra.sweep.dir=s"
    assert cli("-m", *tickets(), *BY_TIME, *swept, *QUICK)[0] == 0
    assert {row["table"] for row in read_csv("s/leaderboard.csv")} == {"1"}
    assert len(read_csv("s/ensemble/held_out_predictions.csv")) == 80


def test_a_given_test_file_that_is_not_the_latest_is_reported(run):
    tickets(20, "test.csv")
    result = run(*tickets(), "dataset.test_path=test.csv", *BY_TIME, *QUICK)
    assert any(note.startswith("The test split has 20 rows from before") for note in result.notes)


def test_too_few_times_are_refused(run):
    data = tickets()
    pd.read_csv("tickets.csv").assign(opened=2024).to_csv("tickets.csv", index=False)
    with pytest.raises(UserError, match="too few distinct times"):
        run(*data, *BY_TIME)
