import csv
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samples import read_csv, write_csv
from textsweep import UserError, read_examples
from textsweep.data.writing import write_table

ROWS = [('Crème, "fraîche"', "007"), ("two\nlines; here", "NA"), ("None", "7")]


def delimited(delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("text", "label"), *ROWS])
    return text.getvalue()


def read(name, content, context, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    split = read_examples(name, context, **options)
    return list(zip(split.texts, split.labels, strict=True))


RECORDS = [{"text": text, "label": label} for text, label in ROWS]
SAVED = {
    "plain.csv": delimited(),
    "mark.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "semicolons.csv": delimited(";"),
    "unicode.txt": delimited("\t").encode("utf-16"),
    "tabs.tsv": delimited("\t"),
    "zipped.csv.gz": gzip.compress(delimited().encode()),
    "titled.csv": "My reviews\n\n" + delimited() + "\n,\n",
    "shouted.csv": delimited().replace("text,label", " TEXT ,Label"),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS, indent=2),
    "columns.parquet": pd.DataFrame(RECORDS).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(name, context):
    assert read(name, SAVED[name], context) == ROWS


CELLS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=20)


@given(st.lists(st.tuples(CELLS, st.sampled_from(["a", "b", "1"])), min_size=1, max_size=8))
def test_what_a_csv_writer_writes_comes_back_exactly(context, rows):
    split = read_examples(write_csv("any.csv", rows), context)
    assert list(zip(split.texts, split.labels, strict=True)) == rows


def test_a_file_without_a_header_keeps_its_first_row(context):
    rows = read("bare.tsv", 'a\t"Good" film\nb\tbad', context, text_column="1", label_column="0")
    assert rows == [('"Good" film', "a"), ("bad", "b")]


def test_rows_without_a_label_are_counted(context):
    assert len(read("gaps.csv", "text,label\nx,a\ny,\nz,b\n", context)) == 2
    assert "left out 1 row without a label (line 3)" in context.notes[-1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "foo,bar\nx,y\n", "dataset.text_column"),
        ("a.csv", 'text,label\nok,a\n"open,b\nmore,c\n', "line 3"),
        ("a.csv", "text,label\nok,a\nfine,a\none, two,b\n", "line 4"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-9], "cut short"),
        ("a.jsonl", '{"text": "x", "label": "a"}\n{"text": ', "line 2"),
        ("a.jsonl", '{"text": "x", "label": ["a", "b"]}', "several labels"),
        ("a.parquet", b"PAR1 and no more", "not a complete, valid Parquet"),
    ],
    # gzip's bytes hold the time, and every worker must collect the same ids.
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_refused_with_its_cause(name, content, cause, context):
    with pytest.raises(UserError, match=cause):
        read(name, content, context)


def test_a_bad_weight_names_its_line(context):
    with pytest.raises(UserError, match="line 3: the weight '-1'"):
        read("w.csv", "text,label,w\nx,a,2\ny,b,-1\n", context, weight_column="w")


def test_a_spreadsheet_would_run_no_text_as_a_formula():
    write_table(Path("out.csv"), ["text"], [["=1+1"], ["@home"], ["-1"], ["plain"]])
    assert [row["text"] for row in read_csv("out.csv")] == ["'=1+1", "'@home", "-1", "plain"]


def test_a_workbook_gives_its_cells_as_they_are_shown(context):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["Notes"]}).to_excel(book, sheet_name="Notes", index=False)
        rows = pd.DataFrame([*ROWS, (2024, 1)], columns=["Text", "Label"])
        rows.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert read("book.xlsx", Path("book.xlsx").read_bytes(), context) == [*ROWS, ("2024", "1")]
    assert "reading the sheet 'Data'" in context.notes[0]


def test_a_folder_for_each_class(context):
    for name, content in {"a/1.txt": "é one", "b/x/2.txt": "two\n", "a/.DS_Store": "\0"}.items():
        Path("texts", name).parent.mkdir(parents=True, exist_ok=True)
        Path("texts", name).write_text(content, encoding="utf-8")
    split = read_examples("texts", context)
    assert (split.texts, split.labels) == (["é one", "two"], ["a", "b"])


def test_fasttext_lines(context):
    assert read("f.txt", "__label__a one, two\r\n\r\nthree __label__b\r\n", context) == [
        ("one, two", "a"),
        ("three", "b"),
    ]


@pytest.mark.parametrize("header", ["", "nr;what they wrote;mood\n"], ids=["bare", "unusual"])
def test_columns_are_found_by_their_content_and_the_choice_is_said(header, context):
    rows = [(f"This is review {at}.", "ab"[at % 2]) for at in range(10)]
    content = header + "".join(f"{at};{text};{label}\n" for at, (text, label) in enumerate(rows))
    assert read("any.csv", content, context) == rows
    assert "texts from the column" in context.notes[-1]


def test_a_very_long_text_and_old_line_ends(context):
    assert read("a.csv", f"text,label\r{'x ' * 500_000},a\ry,b\r", context)[0][0] == "x " * 500_000


def test_an_id_column_taken_for_the_label_is_refused(run):
    write_csv("ids.csv", [(f"text {at}", at) for at in range(100)])
    with pytest.raises(UserError, match="an id or a text"):
        run("dataset=table", "dataset.path=ids.csv")


def test_a_value_that_reads_like_a_columns_name_is_no_header(context):
    rows = [(f"This is note {at}.", "ab"[at % 2]) for at in range(10)]
    rows[4] = ("Message", "a")
    assert read("bare.csv", "".join(f"{text},{label}\n" for text, label in rows), context) == rows


def test_rows_with_no_value_are_counted(context):
    assert len(read("gaps.csv", "text,label\nx,a\n,\nz,b\n,\n", context)) == 2
    assert "skipped 1 empty row" in context.notes[0]
