"""Scoring a saved model on new labelled rows."""

import html
import json
from pathlib import Path

import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK, examples, read_csv, tagged_examples, write_csv
from textsweep import UserError

OLD = Path(__file__).parent / "saved_models/format1/tfidf_svm"


@pytest.fixture
def trained(run):
    return run(*samples.table(each=200), *QUICK)


def test_its_own_test_rows_give_its_own_scores(run, cli, store):
    result = run(*QUICK)
    rows = pd.read_csv(result.folder / "predictions.csv")[["text", "label"]]
    rows.to_csv("new.csv", index=False)
    status, out, err = cli("evaluate", result.folder / "model", "new.csv", "-o", "out")
    assert status == 0, err
    metrics = json.loads(Path("out/metrics.json").read_text())
    for name in ("accuracy", "accuracy_low", "f1_macro", "log_loss", "majority_accuracy"):
        run_score = result.metrics[f"test/{name}"]
        assert (metrics[f"test/{name}"], metrics[f"saved/{name}"]) == pytest.approx(
            (run_score, run_score)
        )
    assert (metrics["drift/texts"], metrics["drift/labels"], metrics["data/trained_rows"]) == (
        0,
    ) * 3
    assert len(read_csv("out/predictions.csv")) == len(rows)
    assert "At training, the model's test score was" in out
    assert "At training, the model's test score was" in html.unescape(
        Path("out/report.html").read_text()
    )
    experiment = store.get_experiment_by_name("textsweep").experiment_id
    latest = store.search_runs([experiment])[0]
    assert (latest.info.run_name, latest.info.status) == ("evaluate new.csv", "FINISHED")
    assert latest.data.metrics["test/accuracy"] == metrics["test/accuracy"]
    assert cli("compare")[0] == 0  # an evaluation is not among the runs to rank


def test_it_names_new_labels_and_the_rows_that_it_was_trained_on(trained):
    learnt = examples(each=200)[:20]
    held_out = {
        row["text"]
        for name in ("predictions.csv", "held_out_predictions.csv")
        for row in read_csv(trained.folder / name)
    }
    new = [(text, label.upper()) for text, label in examples(3, 20, seed=1)]
    evaluation = textsweep.evaluate(trained.folder, write_csv("new.csv", [*learnt, *new]))
    assert any("cannot predict: MUSIC (20)" in note for note in evaluation.notes)
    assert evaluation.metrics["test/accuracy"] == 0.75
    listed = [row["text"] for row in read_csv(evaluation.folder / "trained_rows.csv")]
    assert listed == [text for text, _ in learnt if text not in held_out]


def test_drift_is_told_of_texts_and_of_class_shares_apart(trained):
    rows = pd.DataFrame(examples(each=200, seed=1), columns=["text", "label"])

    def drift(frame):
        evaluation = textsweep.evaluate(trained.folder, frame)
        return (
            evaluation.metrics["drift/texts"],
            evaluation.metrics["drift/labels"],
            " ".join(evaluation.notes),
        )

    assert drift(rows)[:2] == (0, 0)
    texts, labels, notes = drift(rows.assign(text=rows["text"] + " Voucher."))
    assert (texts, labels, "more common than in training: voucher" in notes) == (1, 0, True)
    assert "'food' from 50.0% at training to 80.0% here" in drift(rows[:250])[2]


def test_several_labels_and_columns_are_read_as_in_training(run):
    model = run(*samples.tagged_table(), *QUICK).folder
    frame = pd.DataFrame(tagged_examples(60, seed=1), columns=["text", "labels"])
    assert textsweep.evaluate(textsweep.load(model), frame).metrics["test/f1_micro"] > 0.95
    columns = "dataset.text_column=[subject,body]", "dataset.feature_columns=[amount,channel]"
    model = run(*samples.tickets(), *columns, "dataset.label_column=urgent", *QUICK).folder
    assert textsweep.evaluate(model, "tickets.csv").metrics["test/accuracy"] > 0.95


def test_a_model_that_abstains_is_scored_with_its_threshold(run):
    model = run(*samples.table(each=200), "abstain.precision=0.9", *QUICK).folder
    new = write_csv("new.csv", [*examples(each=5, seed=1), *[("the", "food")] * 10])
    metrics = textsweep.evaluate(model, new).metrics
    assert metrics["test/coverage"] <= 0.5
    assert metrics["test/answered_accuracy"] == 1


def test_an_older_model_is_scored_and_says_what_it_cannot_tell(store):
    evaluation = textsweep.evaluate(OLD, write_csv("new.csv", examples(seed=1)))
    assert evaluation.metrics["test/accuracy"] > 0.9
    assert any("cannot check for drift" in note for note in evaluation.notes)


def test_a_mistake_loses_nothing(trained):
    good = write_csv("good.csv", examples(seed=1))
    textsweep.evaluate(trained.folder, good, output="out")
    with pytest.raises(UserError, match="none of the model's"):
        textsweep.evaluate(trained.folder, write_csv("bad.csv", [("a", "x")]), output="out")
    assert Path("out/report.html").exists()
    with pytest.raises(UserError):
        textsweep.evaluate(trained.folder, good, output=trained.folder)
    assert textsweep.load(trained.folder).labels == ["food", "sport"]
