"""Several text columns, feature columns and ids."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import HAN, QUICK, read_csv, tickets
from textsweep import Tokenizer, UserError
from textsweep.data.feature_columns import fit_columns, with_features
from textsweep.data.numbers import find_decimal_mark, parse_number
from textsweep.text.tokenizer import joined_text

TEXTS = "dataset.text_column=[subject,body]"
URGENT = TEXTS, "dataset.label_column=urgent", "dataset.feature_columns=[amount,channel]"
NEW = {
    "channel": ["mail", "phone", "chat", "pigeon", None],
    "amount": [990, 10, 20, 1e9, None],
    "body": ["the new"] * 5,
    "subject": ["soup", "goal", "", None, "a"],
}


@given(st.lists(st.text("a \n\r.", max_size=8), min_size=2, max_size=4))
def test_a_joined_text_parts_into_the_words_of_its_columns(columns):
    tokenizer = Tokenizer(columns=tuple(map(str, range(len(columns)))))
    parts = tokenizer.parts(joined_text(columns))
    assert list(map(tokenizer.words, parts)) == list(map(tokenizer.words, columns))


def test_to_tfidf_a_word_in_the_subject_is_its_own_feature(run):
    """The body's topic word is noise."""
    result = run(*tickets(), TEXTS, "dataset.label_column=topic", "model=svm")
    assert result.metrics["test/accuracy"] == 1
    top = read_csv(result.folder / "explanations/weights.csv")[0]
    assert top["word"].removeprefix("subject: ") in samples.TOPICS[top["label"]]
    classifier = textsweep.load(result.folder)
    crossed = {"subject": ["soup", "goal"], "body": ["goal", "soup"]}
    assert classifier.predict(crossed) == ["food", "sport"]
    (why, _), probability = classifier.explain(crossed), classifier.predict_proba(crossed)[0, 0]
    total = sum(token.score for token in why.tokens) + why.rest
    assert total == pytest.approx(np.log(probability / (1 - probability)), rel=1e-5)
    assert why.tokens[0].score > abs(why.tokens[1].score)


@pytest.mark.parametrize("model", [("model=vw_linear", "model.bits=14"), HAN])
def test_other_models_read_every_text_column_and_say_that_they_take_no_features(run, model):
    more = "dataset.label_column=topic", "dataset.feature_columns=amount", "explain.texts=3"
    result = run(*tickets(), TEXTS, *more, *model)
    assert any("ignores the feature columns (amount)" in note for note in result.notes)
    classifier = textsweep.load(result.folder)
    given = {"subject": ["soup", "goal"], "body": ["the new", "the new"]}
    assert classifier.predict(given) == ["food", "sport"]


@pytest.mark.parametrize("model", [("model=svm",), ("model=rf",), ("model=logreg", "glove")])
def test_feature_columns_are_learnt_with_missing_and_unseen_values(run, model):
    embedder = samples.glove() if "glove" in model else ()
    result = run(*tickets(400), *URGENT, model[0], *embedder, "explain.texts=5")
    assert result.metrics["test/accuracy"] > 0.9
    classifier = textsweep.load(result.folder)
    assert classifier.predict(NEW)[:4] == ["yes", "yes", "no", "yes"]
    for why, cause in zip(classifier.explain(NEW), ("amount", "channel"), strict=False):
        assert max(why.features, key=lambda feature: feature.score).column == cause
    assert "Feature columns</h2>" in (result.folder / "report.html").read_text()


def test_no_column_is_used_unasked(run):
    result = run(*tickets(), *URGENT[:2], *QUICK)
    assert result.metrics["test/accuracy"] < 0.7
    assert textsweep.load(result.folder).feature_columns == []


def test_the_audit_warns_of_a_column_that_gives_the_label_away(run):
    data, table = tickets(), pd.read_csv("tickets.csv")
    table.assign(team=table["topic"].str[0]).to_csv("tickets.csv", index=False)
    features = "dataset.feature_columns=[amount,channel,team,key]"
    result = run(*data, TEXTS, "dataset.label_column=topic", features, *QUICK)
    assert [note.split("'")[1] for note in result.notes if "nearly gives" in note] == ["team"]
    with pytest.raises(UserError, match="both label and feature"):
        run(*data, TEXTS, "dataset.label_column=topic", "dataset.feature_columns=[topic]")


def test_a_saved_model_reads_columns_by_name_from_anything(run, cli):
    folder = run(*tickets(), *URGENT, *QUICK).folder
    classifier, frame = textsweep.load(folder), pd.DataFrame(NEW)
    expected = classifier.predict_proba(NEW)
    shouted = frame.rename(columns=str.upper).assign(text="not this")
    for table in (frame, shouted, frame.to_dict("records"), pa.table(NEW)):
        assert classifier.predict_proba(table) == pytest.approx(expected)
    assert classifier.predict_proba(frame.iloc[0].to_dict()) == pytest.approx(expected[:1])
    shouted.to_csv("new.csv", index=False)
    written = pd.read_csv(io.StringIO(cli("predict", folder, "new.csv")[1]))
    assert written.filter(like="p_").to_numpy() == pytest.approx(expected, abs=1e-6)
    for absent in ("body", "amount"):
        with pytest.raises(UserError, match=f"no column '{absent}'"):
            classifier.predict(frame.drop(columns=absent))
        frame.drop(columns=absent).to_csv("new.csv", index=False)
        assert f"no column '{absent}'" in cli("predict", folder, "new.csv")[2]
    with pytest.raises(UserError, match="no column 'body', 'amount', 'channel'"):
        classifier.predict(["a bare text"])


def test_an_ensemble_of_models_with_and_without_features(cli):
    swept = "model=svm,vw_linear", "model.bits=14", "ensemble=true", "explain.texts=3"
    assert cli("-m", *tickets(), *URGENT, *swept, "hydra.sweep.dir=s")[0] == 0
    blend = textsweep.load("s/ensemble")
    assert blend.predict(NEW)[:3] == ["yes", "yes", "no"]
    assert [feature.column for feature in blend.explain(NEW)[0].features] == ["amount", "channel"]


def test_names_in_a_list_need_no_quotes(run):
    data, names = tickets(), {"subject": "Título (es)", "body": "the body"}
    pd.read_csv("tickets.csv").rename(columns=names).to_csv("tickets.csv", index=False)
    columns = "dataset.text_column=[Título (es), the body]", "dataset.label_column=topic"
    assert textsweep.load(run(*data, *columns, *QUICK).folder).text_columns == [*names.values()]


def test_every_table_that_names_a_row_gives_its_id(run, cli):
    data, table = tickets(), pd.read_csv("tickets.csv")
    table.loc[200] = table.loc[0].to_dict() | {"key": "T-200", "urgent": "maybe"}
    table.to_csv("tickets.csv", index=False)
    folder = run(*data, *URGENT[:2], "dataset.id_column=key").folder
    cli("explain", folder, "tickets.csv", "-o", "why.jsonl")
    tables = [
        read_csv(folder / f"{n}.csv") for n in ("predictions", "held_out_predictions", "audit")
    ]
    for path in (folder / "explanations/weights.jsonl", folder.cwd() / "why.jsonl"):
        tables.append(list(map(json.loads, path.read_text().splitlines())))
    for rows in tables:
        assert rows
        assert all(row["id"] == f"T-{int(row['line']) - 2}" for row in rows)
    assert "(id T-" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "0.25", "-7"],
        ["1,234.50", ".25", "(7)"],
        ["1.234,5", "0,25", "−7"],
        ["1 234,5 €", "0,25 €", "-7 €"],
        ["$1,234.5", "2.5e-1", "-$7"],
    ],
)
def test_numbers_as_people_write_them(cells):
    assert [parse_number(cell, find_decimal_mark(cells)) for cell in cells] == [1234.5, 0.25, -7]


def test_what_a_feature_column_becomes():
    notes, sizes = [], [*"1122223333", "NA", "big"]
    features = {"size": sizes, "zip": ["01", "01", "2"] * 4}
    columns = fit_columns(textsweep.Split([""] * 12, ["a"] * 12, features=features), notes.append)
    assert "1 non-numeric value (big). Such values are treated as missing" in notes[0]
    names = [name for column in columns for name in column.names()]
    vectors = with_features(np.zeros((2, 0)), columns, {"size": ["3.0", ""], "zip": ["01", "9"]})
    nonzero_features = [{n: x for n, x in zip(names, row, strict=True) if x} for row in vectors]
    assert nonzero_features == [
        {"size (higher)": 0.8, "size = 3": 1, "zip = 01": 1},
        {"size (higher)": 0.5, "size is missing": 1},
    ]
