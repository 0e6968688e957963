"""Any table, in any format, dialect and encoding, reads back as it was written."""

import csv
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from textsweep import UserError, decode, read_corpus

WORDS = st.sampled_from(
    [
        "tea",
        "café",
        "it's",
        "'tis",
        '"so"',
        "a,b",
        "x;y",
        "p|q",
        "C:\\temp",
        "€5",
        "7",
        "two\nlines",
    ]
)
TEXTS = st.lists(WORDS, max_size=4).map(lambda words: " ".join(["One", *words, "text"]))
LABELS = st.sampled_from(["good", "très bon", "007", "NA", "1.10", "true"])
TABLES = st.lists(st.tuples(TEXTS, LABELS), min_size=1, max_size=12)


def read(path, context, **options):
    train = read_corpus(path, context, multilabel=False, **options).train
    return list(zip(train.texts, train.labels, strict=True))


def written(rows, header=True, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("text", "label"), *rows] if header else rows)
    return text.getvalue()


def as_spark_writes(rows, separator):
    def cell(value):
        if not set(value) & {separator, '"', "\n"}:
            return value
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "".join(separator.join(map(cell, row)) + "\n" for row in [("text", "label"), *rows])


@settings(max_examples=300)
@given(
    TABLES,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_usual_dialects_need_no_option(context, rows, separator, quoting, end, encoding, zipped):
    data = written(rows, delimiter=separator, quoting=quoting, lineterminator=end).encode(encoding)
    Path("a.csv").write_bytes(gzip.compress(data) if zipped else data)
    try:
        assert read("a.csv", context) == rows
    except UserError as error:  # a few letters may be too few to tell the encoding by
        assert encoding == "cp1252"
        assert "dataset.encoding" in str(error)  # noqa: PT017
        assert read("a.csv", context, encoding=encoding) == rows


@settings(max_examples=200)
@given(TABLES, st.sampled_from(",;@~\t"), st.sampled_from("\"'"), st.booleans(), st.booleans())
def test_any_dialect_reads_back_when_it_is_named(context, rows, separator, quote, escaped, header):
    marks = {"escapechar": "\\", "doublequote": False} if escaped else {}
    Path("a.txt").write_text(
        written(rows, header, delimiter=separator, quotechar=quote, **marks), newline=""
    )
    columns = {} if header else {"text_column": 0, "label_column": 1}
    named = {"separator": separator, "quote": quote, "escape": "\\" if escaped else "none"}
    assert read("a.txt", context, **named, **columns) == rows


@given(TABLES, st.sampled_from(",;"))
def test_backslashes_and_single_quotes_are_found(context, rows, separator):
    rows = [('One "quoted", text; too', "good"), *rows]
    Path("a.csv").write_text(as_spark_writes(rows, separator))
    assert read("a.csv", context) == rows
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
        text = written(rows, delimiter=separator, quotechar="'", quoting=quoting)
        Path("a.csv").write_text(text, newline="")
        assert read("a.csv", context) == rows


WRITERS = {
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("columns", "index", "records", "split", "table")
    },
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(TABLES)
def test_every_other_format(context, name, rows):
    WRITERS[name](pd.DataFrame(rows, columns=["text", "label"]), name)
    assert read(name, context) == rows


@given(TABLES)
def test_fasttext_lines_and_class_folders(context, rows):
    flat = [(text.replace("\n", " "), label.replace(" ", "_")) for text, label in rows]
    Path("a.txt").write_text("".join(f"__label__{label} {text}\n" for text, label in flat))
    assert read("a.txt", context) == flat
    folder = Path(f"texts{len(list(Path().iterdir()))}")
    for at, (text, label) in enumerate(rows):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{at}.txt").write_text(text)
    assert sorted(read(folder, context)) == sorted(rows)


def test_numbers_in_json_stay_as_they_were_written(context):
    Path("a.jsonl").write_text('{"text": "x", "label": 1.10}\n{"text": "y", "label": 7}\n')
    assert read("a.jsonl", context) == [("x", "1.10"), ("y", "7")]


@pytest.mark.parametrize("separator", ["@", " :: "])
def test_a_separator_that_is_not_found_is_asked_for(separator, context):
    rows = [(f"Sales rose by {at} percent .", "ab"[at % 2]) for at in range(8)]
    Path("a.txt").write_text("".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(UserError, match=r"no separator.*dataset\.separator"):
        read("a.txt", context)
    assert read("a.txt", context, separator=separator) == rows


def test_a_file_that_quotes_nothing(context):
    Path("a.csv").write_text('text,label\n"Good" film,a\n')
    with pytest.raises(UserError, match=r"dataset\.quote=none"):
        read("a.csv", context)
    assert read("a.csv", context, quote="none") == [('"Good" film', "a")]


def test_a_table_in_a_markdown_fence(context):
    Path("a.csv").write_text("```csv\ntext,label\nx,a\n```\n")
    assert read("a.csv", context) == [("x", "a")]
    assert not any("left out" in note for note in context.notes)


SENTENCES = {
    "cp1251": "Посылка пришла очень поздно и коробка была помята",
    "gbk": "包裹来得太晚了而且盒子也坏了，我很不满意",
    "shift_jis": "荷物がとても遅く届いて、箱もつぶれていました",
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_another_script_is_read_and_a_named_encoding_overrules(encoding, context):
    rows = [(SENTENCES[encoding], "a")] * 5
    Path("a.csv").write_bytes(written(rows).encode(encoding))
    for at in range(5):
        Path("texts/a").mkdir(parents=True, exist_ok=True)
        Path(f"texts/a/{at}.txt").write_bytes(SENTENCES[encoding].encode(encoding))
    for path in ("a.csv", "texts"):
        assert read(path, context) == read(path, context, encoding=encoding) == rows
        assert read(path, context, encoding="latin-1") != rows


def test_too_few_words_to_tell_an_encoding_by_are_refused(context):
    Path("a.csv").write_bytes(written([("naïve £5", "a")]).encode("cp1252"))
    with pytest.raises(UserError, match=r"dataset\.encoding=cp1252"):
        read("a.csv", context)


def test_one_cut_character_names_its_line(context):
    text = written([(SENTENCES["cp1251"], "a")] * 9).encode().splitlines(keepends=True)
    text[6] = text[6][1:]
    Path("a.csv").write_bytes(b"".join(text))
    with pytest.raises(UserError, match="line 7 is not UTF-8"):
        read("a.csv", context)


def test_a_guessed_encoding_shows_what_it_gives(context):
    Path("a.csv").write_bytes(written([("Un café très bon", "a")] * 3).encode("cp1252"))
    read("a.csv", context)
    assert "which gives words such as café, très" in context.notes[0]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\ufeff")))
@example("?")
def test_utf8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode()) == (text, "utf-8")
    assert json.loads(decode(json.dumps(text).encode("utf-16"))[0]) == text
