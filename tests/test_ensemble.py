"""`ensemble=true`, and networks that a sweep keeps on disk once."""

import json
import random
import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest

import samples
import textsweep
from samples import QUICK, read_csv
from textsweep.evaluation.ensemble_weights import choose_weights
from textsweep.targets.kinds import make_target

pytestmark = pytest.mark.slow


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def two_views():
    """Word order tells half of the labels, and a word's spelling the other half."""
    draw, rows = random.Random(0), []
    for at in range(600):
        label, noise = "-+"[at % 2] + "ve", "".join(draw.choices("bcdfg", k=6))
        if at % 4 < 2:
            rows.append((f"{('up down', 'down up')[at % 2]} {noise}", label))
        else:
            rows.append((f"={noise}{('xxx', 'zzz')[at % 2]}", label))
    return "dataset=table", f"dataset.path={samples.write_csv('views.csv', rows)}"


@pytest.fixture
def views():
    Path("mine/experiment").mkdir(parents=True)
    for name, options in (("order", "ngrams: 2"), ("spelling", "{ngrams: 1, characters: true}")):
        Path(f"mine/experiment/{name}.yaml").write_text(
            f"# @package _global_\nembedder:\n  {options}\n"
        )
    return "-m", "--config-dir", "mine", "experiment=order,spelling", *two_views()


@pytest.mark.parametrize("more", [[], ["folds=3", "refit=true", "imbalance.tune_threshold=true"]])
def test_models_that_know_different_things_blend_into_a_winner(cli, store, views, more):
    status, _, err = cli(*views, *more, "ensemble=true", "hydra.sweep.dir=s")
    assert status == 0, err
    blend, *singles = read_csv("s/leaderboard.csv")
    assert (blend["folder"], blend["verdict"], singles[0]["verdict"]) == (
        "ensemble",
        "winner",
        "worse",
    )
    assert float(blend["test/accuracy"]) > 0.95 > 0.85 > float(singles[0]["test/accuracy"])
    assert store.get_run(blend["run_id"]).data.params["model"] == "ensemble"
    assert Path("s/best/explanations/occlusion.html").exists()

    rows = read_csv("s/best/predictions.csv")
    shutil.copytree("s/best/model", "alone")
    shutil.rmtree("s")
    classifier, texts = textsweep.load("alone"), [row["text"].lstrip("'") for row in rows]
    expected = [float(row["p_+ve"]) for row in rows]
    assert classifier.predict_proba(texts)[:, 0] == pytest.approx(expected, abs=1e-6)
    assert classifier.predict(texts) == [row["predicted"].lstrip("'") for row in rows]
    assert classifier.explain(["bbbxxx"])[0].tokens[0].score > 1
    served = mlflow.pyfunc.load_model("alone").predict(["bbbxxx", "down up"])
    assert served["predicted"].tolist() == ["-ve", "+ve"]


def test_an_ensemble_that_gains_nothing_does_not_win(cli):
    command = ("-m", *samples.table(), *QUICK, "model=svm,logreg", "hydra.sweep.dir=s")
    status, out, _ = cli(*command, "ensemble=true")
    assert (status, "The ensemble did not improve enough on the best single" in out) == (0, True)
    assert record("s/ensemble")["status"] == "FINISHED"
    assert record("s/best")["name"] != "ensemble"
    assert cli(*command, "ensemble=true", "resume=true")[2].count("Reused") == 3
    assert (cli(*command)[0], Path("s/ensemble").exists()) == (0, False)


def test_a_row_has_no_part_in_the_weights_that_it_is_scored_with(cli):
    """Flipping one dev label moves the others' probabilities, but never its own."""
    dev = [(f"{text} n{at}", label) for at, (text, label) in enumerate(samples.examples(seed=1))]
    probabilities = []
    for label in ("food", "sport"):
        samples.write_csv("dev.csv", [(dev[0][0], label), *dev[1:]])
        sweep = ("dataset.dev_path=dev.csv", "model=svm,logreg", f"hydra.sweep.dir={label}")
        with pytest.MonkeyPatch.context() as patch:  # the members stay the same
            patch.setattr("textsweep.targets.links.Softmax.calibrate", lambda *_: (1, 0))
            assert cli("-m", *samples.table(), *QUICK, *sweep, "ensemble=true")[0] == 0
        rows = read_csv(f"{label}/ensemble/held_out_predictions.csv")
        probabilities.append({row["text"]: float(row["p_food"]) for row in rows})
    moved = {
        text: abs(probabilities[0][text] - probabilities[1][text]) for text in probabilities[0]
    }
    assert moved[dev[0][0]] < 1e-4 < np.median(list(moved.values()))


def test_an_ensemble_needs_a_sweep_with_two_models(cli):
    assert "combines the models of a sweep" in cli("ensemble=true")[2]
    status, _, err = cli("-m", *samples.table(), *QUICK, "ensemble=true")
    assert (status, "needs at least two finished jobs" in err) == (0, True)


def test_a_sweep_and_its_store_keep_one_copy_of_a_network(store, cli, sentence_model):
    encoder = ("embedder=sentence", f"embedder.name={sentence_model}")
    sweep = ("-m", *samples.table(), *QUICK, *encoder, "hydra.sweep.dir=s", "resume=true")
    assert cli(*sweep, "model.C=1")[0] == cli(*sweep, "model.C=1,2,3", "ensemble=true")[0] == 0
    copies = [copy for copy in Path().rglob("*.onnx") if copy.parts[0] != "cache"]
    assert len(copies) >= 2 * (3 + 2) + 1
    assert len({copy.stat().st_ino for copy in copies}) == 1
    expected = textsweep.load("s/ensemble").predict_proba(["soup"])
    shutil.copytree("s/ensemble/model", "alone")
    for folder in ("s", "mlartifacts"):
        shutil.rmtree(folder)
    assert textsweep.load("alone").predict_proba(["soup"]) == pytest.approx(expected)


def test_classes_that_no_fold_saw_do_not_make_it_unsure(cli):
    rows = [*samples.examples(each=60), *((f"odd{at} one{at}", f"rare{at}") for at in range(8))]
    data = "dataset=table", f"dataset.path={samples.write_csv('rare.csv', rows)}"
    sweep = ("model=svm,logreg", "folds=2", "ensemble=true", "hydra.sweep.dir=s")
    assert cli("-m", *data, *QUICK, *sweep)[0] == 0
    losses = [record(f"s/{job}")["metrics"]["test/log_loss"] for job in (0, 1, "ensemble")]
    assert losses[2] < 1.5 * max(losses[:2])


def test_an_ensemble_keeps_its_name_and_beats_a_weak_stranger(cli, run):
    sweep = ("model=svm,logreg", "ensemble=true", "hydra.sweep.dir=s")
    assert cli("-m", *samples.table(), *QUICK, *sweep)[0] == 0
    weak = run(*samples.table(), *QUICK, "embedder.max_features=1")
    out = cli("compare", "s/ensemble", weak.folder)[1]
    assert "The best model in validation is an ensemble of 2 models." in out


@pytest.mark.parametrize(("balanced", "leader"), [(True, 0), (False, 1)])
def test_rows_count_in_a_blend_as_they_did_in_training(balanced, leader):
    draw, task = np.random.default_rng(0), make_target("one label", ["a", "b"], positive="b")
    targets = (draw.random(5_000) < 0.1).astype(np.intp)
    even_odds = 2 * draw.normal(2 * targets - 1)
    log_odds = np.stack([even_odds, even_odds + np.log(1 / 9)])  # the second heeds the class shares
    scores = np.stack([np.zeros_like(log_odds), log_odds], axis=2)
    rows = (
        task.space.balancing_weights(["ab"[target] for target in targets])
        if balanced
        else np.ones(5_000)
    )
    weights = choose_weights(task, scores, targets, rows)
    assert weights[leader] > 0.8 * weights.sum()
