"""Only rows that a model never saw, and that were sampled at random, support a claim."""

import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import QUICK, one_line

WORDS = [f"{a}{b}{c}" for a in "bdfgkl" for b in "aeiou" for c in ("mo", "ra", "ti", "sun", "pel")]


def arbitrary(count, seed=0, length=9):
    """Texts whose labels can only be memorised, and an `llm` column that is 75% correct."""
    draw = random.Random(seed)
    table = pd.DataFrame({"text": [" ".join(draw.sample(WORDS, length)) for _ in range(count)]})
    table["label"] = draw.choices(["no", "yes"], k=count)
    is_wrong = np.array(draw.choices([True, False], [1, 3], k=count))
    return table.assign(llm=table["label"].mask(is_wrong, table["label"].map(OTHER)))


OTHER = {"no": "yes", "yes": "no", "food": "sport", "sport": "food"}


def noisy(count, seed, **options):
    return pd.DataFrame(samples.noisy(count, seed, **options), columns=["text", "label"])


def train(table, *overrides, name="model"):
    table.to_csv(f"{name}.csv", index=False)
    data = "dataset=table", f"dataset.path={name}.csv", "dataset.label_column=label"
    return textsweep.run([*data, *QUICK, f"hydra.run.dir={name}", *overrides])


def held_out_texts(folder):
    files = (Path(folder, name) for name in ("predictions.csv", "held_out_predictions.csv"))
    return set(pd.concat(map(pd.read_csv, files))["text"])


@pytest.fixture
def memorised():
    """The rows that `model` was trained on, and knows by heart."""
    table = arbitrary(300)
    train(table, "model=svm")
    return table[~table["text"].isin(held_out_texts("model"))]


def test_an_export_passes_a_gate_only_if_the_user_says_that_the_rows_are_new(memorised, cli):
    memorised.to_csv("seen.csv", index=False)
    textsweep.export("model", "served")
    gate = "compare", "served", "--on", "seen.csv", "--column", "llm", "--require", "better"
    status, out, _ = cli(*gate)
    assert (status, "--assume-new" in out, "cascade" in out) == (3, True, False)
    status, out, _ = cli(*gate, "--assume-new")
    assert (status, "neither was trained on" in one_line(out)) == (0, False)


def test_no_gate_is_passed_on_copies_or_near_copies_of_training_rows(memorised):
    for edit in (
        str.upper,
        lambda text: f"{text} thanks",
        lambda text: f"Hi team, {text}. Thank you!",
        lambda text: text.replace(" ", ", ", 3) + " #20417",
        lambda text: text.rsplit(" ", 1)[0],
    ):
        rows = memorised.assign(text=memorised["text"].map(edit))
        comparison = textsweep.compare("model", rows, columns="llm", require="better")
        assert (comparison.passed, comparison.threshold) == (False, None)
        assert "worse" not in set(comparison.leaderboard["verdict"])


def test_scores_and_the_cascade_come_from_unseen_rows_alone(memorised):
    fresh = arbitrary(200, seed=1)
    alone = textsweep.compare("model", fresh, columns="llm")
    mixed = textsweep.compare("model", pd.concat([memorised, fresh]), columns="llm")
    pd.testing.assert_frame_equal(mixed.leaderboard, alone.leaderboard)
    assert mixed.threshold == alone.threshold
    with pytest.raises(textsweep.UserError, match="no model was trained on"):
        textsweep.compare("model", memorised, columns="llm", save_cascade="cascade")


def test_a_cascade_lowers_the_cost():
    """The LLM is more accurate, but all its mistakes are of the costly kind."""
    Path("costs.csv").write_text("label,predicted,cost\nfood,sport,20\n")
    train(noisy(600, 0, share=0.3, clarity=0.75), "costs=costs.csv")
    rows = noisy(1_000, 1, share=0.3, clarity=0.75)
    rows["llm"] = rows["label"].mask(rows.index % 4 == 0, "sport")
    textsweep.compare("model", rows, columns="llm", save_cascade="cascade")
    answers = pd.DataFrame(textsweep.load("cascade").answer(rows["text"]))

    def cost(predicted):
        return ((predicted != rows["label"]) * np.where(rows["label"] == "food", 20, 1)).mean()

    combined = answers["predicted"].mask(answers["abstained"], rows["llm"])
    assert cost(combined) <= cost(answers["predicted"]) < cost(rows["llm"])


def test_the_texts_that_a_student_was_taught_are_no_evidence():
    pool = noisy(200, seed=1)
    pool[["text"]].to_csv("pool.csv", index=False)
    train(noisy(200, seed=0), "dataset.pool_path=pool.csv", "teacher=model=svm")
    rows = pool.assign(llm="food")
    assert textsweep.compare("model", rows, columns="llm", require="better").passed is False
    assert textsweep.evaluate("model", pool).metrics["data/trained_rows"] == len(pool)
    assert len(textsweep.suggest("model", pool[["text"]], 10)) == 10


@pytest.mark.parametrize("overrides", [(), ("folds=3", "refit=true")], ids=["dev", "folds"])
def test_suggested_rows_are_trained_on_and_never_scored(overrides):
    first, pool = noisy(200, seed=0), noisy(600, seed=1)
    train(first)
    picked = textsweep.suggest("model", pool[["text"]], 100)
    picked["label"] = pool["label"][picked.index]
    result = train(pd.concat([first, picked]), *overrides, name="second")
    assert held_out_texts("second").isdisjoint(picked["text"])
    assert sum(result.metrics[f"data/{split}_rows"] for split in ("train", "dev", "test")) == 300
    fair = noisy(100, seed=2)
    assert textsweep.evaluate("model", pd.concat([fair, picked])).metrics["data/test_rows"] == 100


def test_selected_rows_are_scored_only_if_there_are_no_others(cli):
    result = train(noisy(200, seed=0).assign(sampling="selected"))
    assert result.metrics["data/selected_test_rows"] == result.metrics["data/test_rows"] == 40
    assert "The scores are from selected rows" in Path("model/report.html").read_text()
    noisy(100, seed=1).assign(sampling="selected").to_csv("hard.csv", index=False)
    assert "The scores are from selected rows" in one_line(cli("evaluate", "model", "hard.csv")[1])


@pytest.mark.parametrize("column", ["group", "time"])
def test_a_selected_row_that_would_leak_into_test_is_left_out_with_a_note(column):
    table = noisy(300, seed=0).assign(sampling=["random", "random", "selected"] * 100)
    table["place"] = table.index // 6
    result = train(table, f"dataset.{column}_column=place")
    assert held_out_texts("model").isdisjoint(table.query("sampling == 'selected'")["text"])
    assert result.metrics["data/leaked_test_rows"] == 0
    assert not [warning for warning in result.warnings if "overlap in time" in warning]
    left_out = 300 - sum(result.metrics[f"data/{name}_rows"] for name in ("train", "dev", "test"))
    notes = [note for note in result.notes if note.startswith(f"Left out {left_out:.0f} row")]
    assert any("with sampling=selected" in note for note in notes)


@pytest.mark.parametrize("at_random", [False, True])
def test_suggest_never_proposes_a_test_row_or_a_near_copy_of_one(at_random):
    table, fresh = arbitrary(200), arbitrary(20, seed=1)
    train(table)
    textsweep.export("model", "exported/model")
    shutil.copy("model/predictions.csv", "exported")
    pool = [*table["text"], *(table["text"] + " thanks"), *fresh["text"]]
    picked = textsweep.suggest("model", pool, 100, random=at_random)
    assert set(picked["text"]) == set(fresh["text"])
    assert set(picked["sampling"]) == {"random" if at_random else "selected"}
    # A model with no record of its test rows finds them in its run's folder.
    picked = textsweep.suggest("exported/model", pool, 500, random=at_random)
    assert set(picked["text"]).isdisjoint(pd.read_csv("model/predictions.csv")["text"])


def test_texts_that_share_only_a_template_are_new():
    opening, closing = " ".join(WORDS[:25]), " ".join(WORDS[25:50])
    learned, fresh = (arbitrary(100, seed, length=5) for seed in (0, 1))
    for table in (learned, fresh):
        table["text"] = f"{opening} " + table["text"] + f" {closing}"
    train(learned)
    assert textsweep.evaluate("model", fresh).metrics["data/trained_rows"] == 0


@given(st.lists(st.text(max_size=30), max_size=8), st.randoms())
def test_fingerprints_recognise_every_text_whatever_the_order(texts, draw):
    from textsweep.data.fingerprints import Fingerprints

    fingerprints, shuffled = Fingerprints.of(texts), Fingerprints.of(draw.sample(texts, len(texts)))
    assert fingerprints.recognises(texts).tolist() == [bool(text.strip()) for text in texts]
    assert np.array_equal(fingerprints.sketches, shuffled.sketches)


def test_a_stored_model_still_recognises_near_copies_of_its_training_texts():
    """The arithmetic of the fingerprints is part of the saved format."""
    folder = Path(__file__).parent / "saved_models/format5/vw_linear"
    rows = pd.DataFrame(samples.examples(3, 15), columns=["text", "label"])
    rows = rows[rows["text"].str.count(" ") > 16]
    exact = textsweep.evaluate(folder, rows).metrics["data/trained_rows"]
    near = textsweep.evaluate(folder, rows.assign(text=rows["text"] + " Thanks."))
    assert near.metrics["data/trained_rows"] == exact > 0
