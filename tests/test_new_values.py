"""At prediction, equal values give equal answers, and what a model cannot read is told."""

import io
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import HAN, QUICK, TRANSFORMER, read_csv, write_csv
from textsweep.classifier.blend import Blend
from textsweep.classifier.blind_spots import find_long_texts
from textsweep.classifier.saved_model import load_predictor
from textsweep.data.feature_columns import fit_columns

pytestmark = pytest.mark.slow

DAYS = [date(2024, 1, day) for day in (1, 2, 3)]
PREAMBLE = " ".join(f"{word} {word}." for word in samples.FILLER * 5)


@pytest.mark.parametrize(
    "spellings",
    [
        [DAYS, pd.to_datetime(DAYS), [f"{day}T00:00:00.000Z" for day in DAYS]],
        [[True, False], ["TRUE", "false"], [1, 0], [1.0, 0.0]],
        [[0.1, 0.7, 2.3], np.float32([0.1, 0.7, 2.3]).tolist(), ["0.10", ".7", "2.30"]],
        [["a", ""], ["A", "NaN"], ["a ", "<NA>"]],
    ],
    ids=["dates", "flags", "float32", "missing"],
)
def test_equal_values_are_read_alike_whichever_spelling_was_trained_on(spellings):
    spellings = [list(map(str, values)) for values in spellings]
    for trained in spellings:
        blank = [""] * 3 * len(trained)
        (column,) = fit_columns(textsweep.Split(blank, blank, features={"x": trained * 3}), print)
        first, *others = (column.encode(cells).toarray() for cells in spellings)
        assert len(np.unique(first, axis=0)) == len(trained)
        if trained[1] not in ("NaN", "<NA>"):  # in training, such a word may be a category
            assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(("name", "wrong"), [("amount", "{} dollars"), ("channel", "by {}")])
def test_an_unreadable_column_stops_the_command_and_a_few_values_are_counted(cli, name, wrong):
    columns = "dataset.text_column=body", "dataset.label_column=urgent"
    features = "dataset.feature_columns=[amount,channel]"
    cli(*samples.tickets(), *columns, features, *QUICK, "hydra.run.dir=r")
    rows = pd.read_csv("tickets.csv", dtype=str)
    tail = rows.assign(**{name: rows[name].mask(rows.index >= 180, "other")})
    tail.to_csv("new.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:  # the last batch alone is all unreadable
        patch.setattr("textsweep.classifier.new_texts._BATCH_ROWS", 90)
        assert "cannot read 20 of 200 values of the column" in cli("predict", "r", "new.csv")[2]
    for count in (2, len(rows)):
        new = rows.assign(
            **{name: rows[name].mask(rows.index < count, rows[name].map(wrong.format))}
        )
        new.to_csv("new.csv", index=False)
        for command in ("predict", "evaluate"):
            status, _, err = cli(command, "r", "new.csv")
            assert (status, f"'{name}'" in err, f"{count} of 200" in err) == (count > 2, True, True)
    with pytest.raises(textsweep.UserError, match=name):
        textsweep.load("r").predict(new)


@pytest.fixture(params=["sentence", "transformer", "han"])
def limited(request, sentence_model):
    """The overrides of a model with a limit, and those that make it cut most training texts."""
    return {
        "sentence": (
            ("embedder=sentence", f"embedder.name={sentence_model}"),
            "embedder.max_tokens=6",
        ),
        "transformer": (
            (*TRANSFORMER, f"model.name={sentence_model}", "model.epochs=2"),
            "model.max_tokens=6",
        ),
        "han": ((*HAN, "model.epochs=2"), "model.max_words=3"),
    }[request.param]


@pytest.mark.parametrize("learnt_from", ["whole texts", "openings"])
def test_a_long_text_is_marked_and_read_as_those_of_training_were(cli, limited, learnt_from):
    plugins, cutting = limited
    more = [cutting] if learnt_from == "openings" else []
    assert cli(*samples.table(), *QUICK, *plugins, *more, "hydra.run.dir=r")[0] == 0
    rows = [(f"{PREAMBLE} Soup bread.", "food"), (f"{PREAMBLE} Goal match.", "sport")]
    write_csv("new.csv", [*rows, ("Soup", "food")])
    _, out, err = cli("predict", "r", "new.csv")
    answers = pd.read_csv(io.StringIO(out))
    assert (answers["long_text"].tolist(), "long_text): 2 of 3" in err) == (
        [True, True, False],
        True,
    )
    assert (answers["p_food"][0] == answers["p_food"][1]) == (learnt_from == "openings")
    if more:
        return
    textsweep.export("r", "served", texts="new.csv")  # which refuses if they answer differently
    assert "long_text): 2 of 3" in cli("predict", "served", "new.csv")[2]
    result = textsweep.evaluate("r", "new.csv")
    marks = [row["long_text"] for row in read_csv(result.folder / "predictions.csv")]
    assert (marks, result.metrics["data/long_texts"]) == (["true", "true", "false"], 2)


def test_an_ensemble_marks_what_a_member_cannot_read_at_once(cli):
    saved = Path(__file__).parent / "saved_models/format1"
    members = [load_predictor(saved / name) for name in ("tfidf_svm", "han")]
    blend = replace(members[0], scorer=Blend.of(members, [], [0.5, 0.5]))
    documents = blend.bare_documents([PREAMBLE, "soup"])
    assert find_long_texts(members[0], documents) is None
    assert find_long_texts(blend, documents).tolist() == [True, False]


def test_every_table_gives_the_row_that_pandas_gives(run):
    rows = [
        (text.replace(" ", "\n", at % 3), label)
        for at, (text, label) in enumerate(samples.examples())
    ]
    rows[5:5] = [("no label", ""), ("", ""), (), (rows[0][0], "sport")]
    frame = pd.read_csv(write_csv("a.csv", rows))
    folder = run("dataset=table", "dataset.path=a.csv", *QUICK).folder
    shutil.copy(textsweep.evaluate(folder, "a.csv").folder / "trained_rows.csv", folder)
    for name in ("predictions", "held_out_predictions", "label_issues", "audit", "trained_rows"):
        table = pd.read_csv(folder / f"{name}.csv")
        assert table["text"].tolist() == frame["text"][table["row"]].tolist() != []
