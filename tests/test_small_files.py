"""Class lists, cost tables, blank labels, and some rarer kinds of table."""

import warnings
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import samples
from samples import QUICK, write_csv
from textsweep import UserError, read_corpus
from textsweep.config.plan import make_plan
from textsweep.data.class_names import read_classes
from textsweep.data.files import read_lines
from textsweep.data.frames import Frame
from textsweep.data.source import Source
from textsweep.targets.costs import read_costs

DESCRIBED = {"Café": "hot drinks and cakes", "Post Office": "letters: stamps and parcels"}
ROWS = "".join(f"{name};{description}\n" for name, description in DESCRIBED.items())
LINES = ROWS.replace(";", ": ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"label;scope\n{ROWS}"),
        ("a.csv", f"Our shops\n\nCATEGORY;What it covers\n;\n{ROWS}"),
        ("a.csv", f"Laden;Inhalt\n{ROWS}"),
        ("a.csv", f"Shop;Definition\n{ROWS}"),
        ("a.csv", ROWS),
        ("a.txt", LINES),
        ("a.txt", f"Our two shops\n\n{LINES}"),
        ("a.txt", f"Name: Description\n{LINES}"),
        ("a.md", "# Shops\n" + "".join(f"- **{n}**: {d}\n" for n, d in DESCRIBED.items())),
        ("a.json", pd.Series(DESCRIBED).to_json(indent=2)),
        (
            "a.json",
            pd.DataFrame(DESCRIBED.items(), columns=["name", "about"]).to_json(orient="records"),
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_descriptions_are_found(name, content, encoding):
    Path(name).write_text(content, encoding)
    assert read_classes([], Path(name), print) == DESCRIBED


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "top", ["", "Name\n", "Class name\n", "Our shops in town\n\n", "Topics:\n"]
)
def test_a_header_or_title_never_becomes_a_class(name, top):
    Path(name).write_text(f"{top}type: bug\ntype: idea\nother\n")
    assert list(read_classes([], Path(name), print)) == ["type: bug", "type: idea", "other"]


@pytest.mark.parametrize(
    "names",
    [
        ["R&D costs", "Café crème", "退款"],
        ["Men's wear", "Other (misc)", "C#"],
        ["007", "1.10", "null"],
    ],
)
def test_classes_are_taken_as_typed(names):
    plan = make_plan(
        ["dataset=table", "dataset.path=a.csv", f"dataset.classes=[{', '.join(names)}]"]
    )
    assert list(plan.settings(plan.overrides).dataset.options.classes) == names


@pytest.mark.parametrize(
    "content",
    [
        "label,predicted,cost\n{a},{b},1500\n{b},{a},2\n",
        "Label;Predicted;Cost\n{a};{b};1.500 €\n{b};{a};2 €\n",
        ",{a},{b}\n{a},,1500\n{b},2,\n",
        "Costs for 2024\n\ntrue\\predicted;{b};{a}\n{a};1.500,00;-\n;;\n{b};-;2,00\n",
        "predicted\t{a}\t{b}\n{a}\t\t2\n{b}\t1500\t\n",
    ],
)
@pytest.mark.parametrize("labels", [["fraud", "fine"], ["1", "2"]])
def test_costs_are_a_list_or_a_matrix(content, labels):
    (a, b), notes = labels, []
    Path("costs.csv").write_text(content.format(a=a.upper(), b=b), "utf-8")
    assert read_costs("costs.csv", labels, notes.append) == {a: {b: 1500}, b: {a: 2}}
    assert (
        f"really '{a}' but is predicted as '{b}' costs 1,500, and the reverse costs 2" in notes[0]
    )


def test_an_unclear_cost_is_settled_by_the_datasets_option():
    Path("costs.csv").write_text("label;predicted;cost\na;b;1.500\n")
    with pytest.raises(UserError, match=r"costs.csv, line 2: '1.500'.*dataset.decimal_mark"):
        read_costs("costs.csv", "ab", print)
    assert read_costs("costs.csv", "ab", print, Source(named_decimal_mark=",")) == {
        "a": {"b": 1500}
    }


def test_a_run_tells_one_of_its_costs(run):
    write_csv("costs.csv", [("food", 0, 7), ("sport", 1, 0)], ("", "food", "sport"))
    notes = run(*samples.table(), "costs=costs.csv", *QUICK).notes
    assert sum("'food' but is predicted as 'sport' costs 7" in note for note in notes) == 1


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        (["labels"], [["a,b"], ["a"], ["b"], [""]]),
        (["a", "b"], ["xx", ["x", ""], ["", "x"], ["", ""]]),
    ],
)
def test_many_blank_labels_are_ambiguous(context, columns, cells):
    path = write_csv("a.csv", [("Some text", *row) for row in cells], ("text", *columns))
    with pytest.raises(UserError, match=r"1 of 4 .*line 5.*unlabelled=\[''\].*blank_means_none"):
        read_corpus(path, context, label_column=columns)
    labelled = [("a", "b"), ("a",), ("b",)]
    assert (
        read_corpus(path, context, label_column=columns, unlabelled=[""]).train.labels == labelled
    )
    kept = read_corpus(path, context, label_column=columns, blank_means_none=True)
    assert kept.train.labels == [*labelled, ()]


def test_batches_lazy_tables_and_an_index_named_self():
    columns = {"self": [1, 2], "text": ["a", "b"]}
    tables = (
        pa.record_batch(columns),
        pl.LazyFrame(columns),
        pd.DataFrame(columns).set_index("self"),
    )
    with warnings.catch_warnings(action="error"):
        assert [Frame(table, "table").columns for table in tables] == [columns] * 3


def test_a_late_byte_is_reported_with_the_encoding_that_was_detected():
    line = "Кофе был очень вкусный, большое спасибо.\n".encode("cp1251")
    Path("a.txt").write_bytes(line * 30_000 + b"\xe4\xe0 \x98\n")
    with pytest.raises(UserError, match=r"(?i)line 30001 is not (cp|windows-)1251: .* 0x98"):
        list(read_lines("a.txt"))
