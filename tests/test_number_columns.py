"""Numbers as people save them: notation, units, totals and codes for no answer."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import QUICK, write_csv
from textsweep import UserError, read_corpus
from textsweep.data.frames import Frame
from textsweep.data.notation import NumberColumn, NumberOptions, read_number_columns
from textsweep.targets.label_values import order_of_grades

SCALE = list("12345") * 6


def read(cells, separator=",", **options):
    column = NumberColumn("price", cells, lambda row: f"a.csv, line {row + 2}", separator)
    (plain,), _ = read_number_columns([column], NumberOptions(**options))
    return plain


def table(cells, more=(), separator=","):
    rows = [*((f"A fine item number {n}", cell) for n, cell in enumerate(cells)), *more]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("a.csv", sep=separator, index=False)
    return "a.csv"


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(["{}", "{} €", "${}", "EUR {}", "{} kr", "{}%"]),
)
def test_amounts_are_read_back_in_any_notation(cents, marks, form):
    cells = [form.format(f"{n / 100:,.2f}".translate(str.maketrans(",.", marks))) for n in cents]
    assert list(map(float, read(cells))) == [n / 100 for n in cents]


@given(st.lists(st.integers(1, 10**8)), st.sampled_from(".,"), st.sampled_from(",;"))
def test_whole_amounts_are_read_rightly_or_refused(amounts, mark, separator):
    cells = [f"{n:,} €".replace(",", mark) for n in amounts]
    try:
        plain = read(cells, separator)
    except UserError:
        plain = read(cells, separator, decimal_mark="," if mark == "." else ".")
    assert list(map(float, plain)) == amounts


@given(st.lists(st.floats(-1e9, 1e9).map(lambda n: f"{n:.3f}") | st.sampled_from(["", "n/a"])))
def test_numbers_that_a_program_wrote_are_left_unchanged(cells):
    assert [cell and cell != "n/a" and float(cell) for cell in read(cells)] == [
        cell and cell != "n/a" and float(cell) for cell in cells
    ]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["730 €", "2.915 €"], [730, 2915]),
        (["730", "2.915"], [730, 2915]),
        (["5", "1.500"], [5, 1500]),
        (["$1,359", "$2,001"], [1359, 2001]),
        (["2", "1.125", "3.375"], [2, 1.125, 3.375]),
        (["730", "2.915", "0.5"], [730, 2.915, 0.5]),
        (["41%", "0.25", "0"], [0.41, 0.25, 0]),
        (["41%", "25%", "0"], [41, 25, 0]),
        (["$5", "6 USD", "7"], [5, 6, 7]),
    ],
)
def test_the_column_settles_its_notation(cells, numbers):
    assert list(map(float, read(cells))) == numbers


@pytest.mark.parametrize(
    ("cells", "message", "fix", "numbers"),
    [
        (["1.250", "3.125"], "line 2: '1.250'.*decimal_mark=comma", "comma", [1250, 3125]),
        (["1,250", "3,125"], "line 2: '1,250'.*decimal_mark=point", "comma", [1.25, 3.125]),
        (["1.5", "2,5", "1,250"], "line 4: '1,250'.*both", "point", [1.5, 2.5, 1250]),
        (["£4", "5 EUR"], "line 3: '5 EUR'.*'£4'.*unit_rates", ["£=1", "€=0.8"], [4, 4]),
        (["41%", "56"], "line 2: '41%'.*'56'.*unit_rates", ["%=1"], [41, 56]),
    ],
)
def test_an_unclear_column_names_the_option_that_settles_it(context, cells, message, fix, numbers):
    path = table(cells, separator=";")
    with pytest.raises(UserError, match=f"a.csv, {message}"):
        read_corpus(path, context, target="number")
    option = {"decimal_mark" if isinstance(fix, str) else "unit_rates": fix}
    labels = read_corpus(path, context, target="number", **option).train.labels
    assert list(map(float, labels)) == numbers


def test_a_stored_number_beside_a_percentage_asks_for_the_rate(context):
    rows = [{"text": "Good tea", "label": "41%"}, {"text": "Bad tea", "label": 56.125}]
    Path("a.json").write_text(json.dumps(rows))
    with pytest.raises(UserError, match=r"'41%'.*different unit from '56.125'.*unit_rates"):
        read_corpus("a.json", context, target="number")


def test_a_stored_number_is_never_taken_for_grouped_thousands(context):
    rows = [{"text": "Good tea", "label": 730}, {"text": "Bad tea", "label": 2.915}]
    Path("a.json").write_text(json.dumps(rows))
    pd.DataFrame(rows).to_excel("a.xlsx", index=False)
    for path in ("a.json", "a.xlsx", Frame(rows, "table")):
        assert read_corpus(path, context, target="number").train.labels == ["730", "2.915"]


def test_weights_features_and_grades_use_the_same_parser(context):
    rows = [("Good tea", "500 €", "0,5", "730 €"), ("Bad tea", "1.000 €", "1,250", "2.915 €")]
    path = write_csv("a.csv", rows, ("text", "label", "weight", "amount"))
    options = {"weight_column": "weight", "feature_columns": "amount", "target": "ordered"}
    train = read_corpus(path, context, **options).train
    assert (train.labels, train.weights) == (["500", "1000"], [0.5, 1.25])
    assert train.features == {"amount": ["730", "2915"]}


def test_a_model_reads_new_numbers_in_their_own_notation_and_in_its_unit(cli):
    texts = [text for text, _ in samples.examples()]
    amounts = [f"{n:,} €".replace(",", ".") for n in range(100, 4100, 50)]
    header = ("text", "label", "amount")
    write_csv("a.csv", zip(texts, amounts, amounts, strict=True), header)
    options = "dataset.target=number", "dataset.feature_columns=[amount]", "hydra.run.dir=model"
    assert cli("dataset=table", "dataset.path=a.csv", *options, *QUICK)[0] == 0
    model = textsweep.load("model")
    forms = ["3.500 €", 3500, "3,500.00", "3500 EUR"]
    (answer,) = {model.predict({"text": ["soup"], "amount": [form]})[0] for form in forms}
    assert answer > model.predict({"text": ["soup"], "amount": [3.5]})[0]
    write_csv("new.csv", [("soup", "$5", "5"), ("goal", "$6", "6")], header)
    assert "--unit-rates" in cli("evaluate", "model", "new.csv")[2]


@pytest.mark.parametrize(
    "rows",
    [
        [("TOTAL:", "780")],
        [("Grand Total", "1.234,5")],
        [("", "780")],
        [("Yhteensä", "780")],
        [("Summe", "780"), ("Mittelwert", "19.5")],
    ],
)
def test_totals_are_left_out_with_their_line(context, rows):
    corpus = read_corpus(table(range(40), rows), context, target="number")
    assert corpus.train.labels == list(map(str, range(40)))
    assert any("line 42" in note and "left out" in note for note in context.notes)


@pytest.mark.parametrize("row", [("Average", "3"), ("Total rubbish", "0"), ("Total", "fuel")])
def test_a_last_row_that_only_sounds_like_a_total_is_kept(context, row):
    assert len(read_corpus(table(SCALE, [row]), context).train) == len(SCALE) + 1


@pytest.mark.parametrize("target", ["ordered", "number"])
@pytest.mark.parametrize("codes", [["99"], ["-999"], ["99", "98"], ["9"], ["-1"], ["999.0"]])
def test_a_code_for_no_answer_is_refused(context, target, codes):
    path = table([*SCALE, *codes])
    with pytest.raises(UserError, match=f"a.csv, line 32: '{codes[0]}'.*dataset.unlabelled"):
        read_corpus(path, context, target=target)
    assert len(read_corpus(path, context, target=target, unlabelled=codes).train) == 30
    assert len(read_corpus(path, context, target=target, keep_outliers=True).train) > 30


def test_a_code_among_amounts_is_refused(context):
    for codes in (["-999"], ["9999"] * 4):
        with pytest.raises(UserError, match=r"dataset\.unlabelled"):
            read_corpus(table([*range(20, 80), *codes]), context, target="number")


@pytest.mark.parametrize(
    "cells",
    [
        [*range(20, 80), 9999],
        [*range(20, 80), 25000],
        [*range(18, 90), 99, 99, 99],
        [*range(-5, 30), -9],
        [*range(30), -1],
        [-1, 0, 1] * 9,
        [*[0, 1, 1, 2, 2, 3] * 9, 4, 5, 6, 9],
        [*[f"${n}" for n in SCALE], "$99"],
        [9, 19, 29, 199, 999] * 6,
    ],
)
def test_a_real_outlier_is_kept(context, cells):
    assert len(read_corpus(table(cells), context, target="number").train) == len(cells)


@pytest.mark.parametrize("order", [None, list("12345")])
def test_a_word_among_grades_names_the_option_that_leaves_it_out(context, order):
    corpus = read_corpus(table([*SCALE, "n.a."]), context, target="ordered", order=order)
    with pytest.raises(UserError, match=r"a.csv, line 32.*dataset.unlabelled=\[n.a.\]"):
        order_of_grades(corpus)


def test_a_decimal_comma_is_never_taken_for_two_labels(context):
    path = table(["2", "4", "1", "4,2", "2,1"], separator=";")
    with pytest.raises(UserError, match=r"line 5: the label '4,2'.*dataset.target=number"):
        read_corpus(path, context)
    assert read_corpus(path, context, target="number").train.labels[3] == "4.2"
    assert read_corpus(path, context, multilabel=True).train.labels[3] == ("2", "4")
    assert read_corpus(table(["1", "2", "3", "3,1", "1,2,3"]), context).train.labels[3] == (
        "1",
        "3",
    )
