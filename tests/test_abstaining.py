"""A model that answers only where it is sure enough."""

import io
import json
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import samples
import textsweep
from samples import FILLER, QUICK, examples, write_csv
from textsweep import UserError
from textsweep.targets.precision_guarantees import threshold_for_precision

pytestmark = pytest.mark.slow

ASKED = "abstain.precision=0.95", "abstain.label=other", *QUICK


def with_off_topic(classes=3, label="other"):
    draw = random.Random(0)
    off_topic = [(" ".join(draw.sample(FILLER, 6)), label) for _ in range(200)]
    path = write_csv("a.csv", [*examples(classes, 400), *off_topic])
    return "dataset=table", f"dataset.path={path}"


@pytest.mark.parametrize(("rows", "most_lost"), [(500, 0.25), (3_000, 0.08)])
def test_the_promise_holds_nineteen_times_in_twenty_and_costs_little(rows, most_lost):
    draw, precision, kept, lost = np.random.default_rng(0), 0.9, [], []
    # Here a confidence is the true chance of being right, so any threshold's precision is known.
    everyone = draw.beta(5, 1, 100_000)
    ordered = np.sort(everyone)[::-1]
    best_coverage = (ordered.cumsum() / np.arange(1, len(ordered) + 1) >= precision).mean()
    for _ in range(300):
        confidence = draw.choice(everyone, rows)
        right = draw.random(rows) < confidence
        threshold = threshold_for_precision(confidence, right, np.arange(rows), precision)
        answered = everyone[everyone >= (threshold or 2)]
        kept.append(not len(answered) or answered.mean() >= precision)
        lost.append(best_coverage - len(answered) / len(everyone))
    assert np.mean(kept) >= 0.95
    assert np.mean(lost) < most_lost


@pytest.mark.parametrize("more", [(), ("folds=3",), ("folds=3", "refit=true")])
def test_off_topic_texts_are_not_learnt_and_get_no_answer(run, more):
    result = run(*with_off_topic(), *ASKED, *more)
    classifier = textsweep.load(result.folder)
    assert classifier.labels == ["food", "music", "sport"]
    sure, unsure = classifier.answer(["soup with bread and cheese", "the new today"])
    assert (sure.predicted, sure.abstained, unsure.abstained) == ("food", False, True)
    assert unsure.predicted in classifier.labels

    rows = pd.read_csv(result.folder / "predictions.csv")
    answered, is_off = rows[~rows["abstained"]], rows["label"] == "other"
    expected = {
        "coverage": len(answered) / len(rows),
        "answered_accuracy": (answered["label"] == answered["predicted"]).mean(),
        "off_topic_f1": f1_score(is_off, rows["abstained"]),
        "off_topic_auc": roc_auc_score(~is_off, rows["confidence"]),
    }
    assert {name: result.metrics[f"test/{name}"] for name in expected} == pytest.approx(expected)
    page = (result.folder / "report.html").read_text()
    assert "holds only for data like the validation rows" in page


def test_predict_and_serving_abstain_as_the_run_did(run, cli):
    import mlflow.pyfunc

    folder = run(*with_off_topic(), *ASKED).folder
    rows = pd.read_csv(folder / "predictions.csv")
    rows[["text"]].to_csv("new.csv", index=False)
    _, out, err = cli("predict", folder, "new.csv")
    served = mlflow.pyfunc.load_model(str(folder / "model")).predict(rows[["text"]])
    for answers in (pd.read_csv(io.StringIO(out)), served):
        assert answers["abstained"].tolist() == rows["abstained"].tolist()
        assert answers["confidence"].tolist() == pytest.approx(rows["confidence"].tolist())
    assert f"abstains: {rows['abstained'].sum()} of" in err
    assert ",true," in out


def test_too_few_rows_are_said_to_be_so(run):
    result = run(*samples.table(), "abstain.precision=0.99", *QUICK)
    assert any(
        "8 held-out rows are too few to demonstrate that precision, which takes at least 368" in n
        for n in result.notes
    )
    assert result.metrics["test/coverage"] == 0


def test_a_label_alone_parts_off_topic_texts_from_the_rest(run):
    metrics = run(*with_off_topic(), "abstain.label=other", *QUICK).metrics
    assert metrics["test/off_topic_f1"] > 0.9


def test_mistakes_in_the_options_are_refused(run):
    with pytest.raises(UserError, match="other"):
        run(*with_off_topic(), "abstain.label=othr")
    with pytest.raises(UserError, match=r"abstain\.precision"):
        run(*samples.table(), "abstain.precision=95")


def test_with_several_labels_an_answer_is_right_only_if_all_are(run):
    result = run(*samples.tagged_table(600), "abstain.precision=0.9", *QUICK)
    rows = pd.read_csv(result.folder / "predictions.csv").query("not abstained")
    right = rows["label"].map(json.loads) == rows["predicted"].map(json.loads)
    assert result.metrics["test/answered_accuracy"] == pytest.approx(right.mean())
    assert textsweep.load(result.folder).answer(["soup bread goal match"])[0].predicted == [
        "food",
        "sport",
    ]


@pytest.mark.parametrize("embedder", ["sentence", "union"])
def test_nearness_counts_where_there_are_sentence_vectors(run, sentence_model, embedder):
    name = f"embedder.{'sentence.' * (embedder == 'union')}name={sentence_model}"
    folder = run(*with_off_topic(), *ASKED, f"embedder={embedder}", name, "folds=3").folder
    rows = pd.read_csv(folder / "predictions.csv")
    largest = rows.filter(like="p_").max(axis=1)
    assert rows["confidence"].tolist() == pytest.approx((largest * rows["nearness"]).tolist())
    again = [answer.confidence for answer in textsweep.load(folder).answer(rows["text"])]
    assert again == pytest.approx(rows["confidence"].tolist(), abs=1e-4)
    held_out = pd.read_csv(folder / "held_out_predictions.csv")
    assert (held_out["nearness"] < 0.9999).mean() > 0.9  # no row is its own neighbour


def test_an_ensemble_abstains_too(store, cli, sentence_model, tmp_path):
    union = "embedder=union", f"embedder.sentence.name={sentence_model}"
    sweep = "model=svm,logreg", "ensemble=true", "hydra.sweep.dir=out"
    status, _, err = cli("-m", *with_off_topic(), *ASKED, *union, *sweep)
    assert status == 0, err
    folder = tmp_path / "out/ensemble"
    rows = pd.read_csv(folder / "predictions.csv")
    again = [answer.confidence for answer in textsweep.load(folder).answer(rows["text"])]
    assert again == pytest.approx(rows["confidence"].tolist(), abs=1e-4)
