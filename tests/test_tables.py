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
    assert "left out: 1 (line 3)" in context.notes[-1]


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
        ("a.parquet", b"PAR1 and no more", "not a whole Parquet"),
    ],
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
