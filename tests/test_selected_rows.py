"""The `sampling` column, which marks the rows that `suggest` chose."""

import pandas as pd

import samples
import textsweep
from samples import QUICK, write_csv
from textsweep import read_corpus
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.saved_model import load_predictor
from textsweep.data.frames import Frame
from textsweep.runs.new_data import read_labelled

ROWS = samples.examples(each=4)
MARKS = ["random", "Selected", "", " SELECTED "] * 2
FLAGS = [False, True, False, True] * 2


def marked(path="marked.csv", marks=MARKS, header=("words", "answer", "sampling")):
    return write_csv(path, [(*row, mark) for row, mark in zip(ROWS, marks, strict=True)], header)


def test_the_column_marks_rows_and_is_neither_label_nor_text(context):
    corpus = read_corpus(marked(), context, test_path=marked("test.csv"))
    assert corpus.train.selected == corpus.test.selected == FLAGS
    assert corpus.train.labels == [label for _, label in ROWS]


def test_files_of_one_list_may_lack_the_column(context):
    plain = write_csv("plain.csv", ROWS, ("words", "answer"))
    assert read_corpus([plain, marked()], context).train.selected == [False] * 8 + FLAGS


def test_the_flags_follow_the_rows_that_have_a_label_in_a_dataframe(context):
    table = pd.read_csv(marked()).assign(day=range(8))
    table.loc[0, "answer"] = None
    for options in ({"time_column": "day"}, {"classes": ["food", "sport"]}):
        assert read_corpus(Frame(table, "table"), context, **options).train.selected == FLAGS[1:]


def test_there_are_no_flags_without_a_selected_row_or_with_other_values(context):
    assert read_corpus(marked(marks=["random"] * 8), context).train.selected is None
    other = marked(marks=["selected", "rejected"] * 4)
    assert read_corpus(other, context, label_column="answer").train.selected is None


def test_a_new_labelled_file_has_flags_too():
    result = textsweep.run([*samples.table(), *QUICK])
    predictor = load_predictor(result.folder)
    assert read_labelled(marked(), predictor, FileFlags(), print).selected == FLAGS
