"""Grades and numbers, wherever classes work."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import cross_val_score

import samples
import textsweep
from samples import GRADES, NUMBERS, QUICK
from textsweep.data.corpus import Split
from textsweep.targets.kinds import make_target

pytestmark = pytest.mark.slow

HIGH, LOW = "soup bread cheese salad the", "goal match coach league the"
EITHER = pytest.mark.parametrize("target", [GRADES, NUMBERS], ids=["grades", "numbers"])


def answers(result):
    return pd.read_csv(result.folder / "predictions.csv")


def test_the_scores_of_grades_agree_with_scikit_learn_and_scipy(run):
    result = run(*samples.rated(), *GRADES, *QUICK, "model=rf", "model.max_depth=3")
    true, given = answers(result)[["label", "predicted"]].to_numpy().T
    assert 0 < result.metrics["test/accuracy"] < 1
    assert [result.metrics[f"test/{n}"] for n in ("mae", "kappa", "spearman")] == pytest.approx(
        [
            metrics.mean_absolute_error(true, given),
            metrics.cohen_kappa_score(true, given, weights="quadratic", labels=range(1, 6)),
            stats.spearmanr(true, given)[0],
        ]
    )


def test_the_scores_of_numbers_agree_with_scikit_learn_and_scipy(run):
    result = run(*samples.rated(), *NUMBERS, *QUICK)
    predictions = answers(result)
    true, given = predictions["label"], predictions["predicted"]
    expected = {
        "mae": metrics.mean_absolute_error(true, given),
        "rmse": metrics.root_mean_squared_error(true, given),
        "pearson": stats.pearsonr(true, given)[0],
        "spearman": stats.spearmanr(true, given)[0],
        "in_range": true.between(
            predictions["predicted_low"], predictions["predicted_high"]
        ).mean(),
    }
    assert {n: result.metrics[f"test/{n}"] for n in expected} == pytest.approx(expected, rel=1e-3)
    assert expected["mae"] < 40


def test_the_default_model_of_a_number_is_not_called_logistic(run):
    report = (run(*samples.rated(), *NUMBERS, *QUICK).folder / "report.html").read_text()
    assert "Linear regression on TF-IDF" in report
    assert "Logistic" not in report


@pytest.mark.parametrize("rows", [40, 300])
@pytest.mark.parametrize("errors", ["normal", "exponential", "standard_cauchy"])
def test_ranges_hold_nine_new_values_in_ten(errors, rows, context):
    draw, held = getattr(np.random.default_rng(0), errors), []
    for _ in range(200):
        split = Split([""] * rows, list(map(str, draw(size=rows))))
        target = make_target("number", ["higher"]).tuned(split, np.zeros((rows, 1)), None, context)
        (low, high), new = target.rule.details(np.zeros((1, 1)))[0], draw(size=200)
        held.append(np.mean((low <= new) & (new <= high)))
    assert 0.88 <= np.mean(held) <= 0.92


@EITHER
@pytest.mark.parametrize(
    "model", ["svm", "logreg", "ridge", "rf", "vw_linear", "han", "transformer"]
)
def test_every_model_learns_them_and_explains(model, target, run, request):
    chosen = samples.HAN if model == "han" else [f"model={model}"]
    if model == "transformer":
        path = request.getfixturevalue("sentence_model")
        chosen = [*samples.TRANSFORMER, f"model.name={path}", "model.epochs=6"]
    result = run(*samples.rated(), *target, *chosen, "learning_curve=false")
    assert result.metrics["test/spearman"] > 0.75
    high, low = textsweep.load(result.folder).predict([HIGH, LOW])
    assert float(high) > float(low)


@EITHER
def test_they_go_through_a_search_folds_export_and_evaluation(target, cli, no_sentence_extra):
    assert cli("experiment=auto", *samples.rated(), *target, "folds=2", "hydra.sweep.dir=s")[0] == 0
    assert "mae" in Path("s/report.html").read_text()
    samples.rated(60, "new.csv", seed=1)
    assert cli("export", "s/best", "-o", "served")[0] == 0
    for model in ("s/best", "served"):
        assert cli("predict", model, "new.csv", "-o", f"{Path(model).name}.csv")[0] == 0
    saved, exported = pd.read_csv("best.csv"), pd.read_csv("served.csv")
    assert list(saved["predicted"]) == pytest.approx(list(exported["predicted"]), abs=0.1)

    scores = textsweep.evaluate("s/best", "new.csv").metrics
    true = saved[target[0].partition("=")[2]]
    assert scores["test/mae"] == pytest.approx(abs(true - saved["predicted"]).mean(), rel=1e-3)
    status, _, legend = cli("explain", "s/best", "--text", HIGH)
    assert (status, "moves the predicted number" in legend) == (0, target == NUMBERS)
    assert "put --text before it" in cli("explain", "s/best", HIGH)[2]


@EITHER
def test_an_ensemble_of_them_is_tested_against_its_members(target, cli):
    swept = "model=svm,rf", "ensemble=true", "folds=3", "hydra.sweep.dir=s"
    assert cli("-m", *samples.rated(), *target, *QUICK, *swept)[0] == 0
    board = pd.read_csv("s/leaderboard.csv")
    assert board["dev/mae"][~board["overrides"].str.contains("svm,rf")].is_monotonic_increasing
    assert board["p_value"].notna().sum() == len(board) - 1 >= 1


def test_a_number_that_is_far_off_is_the_first_suspect(run):
    more = [(f"{HIGH} {word}", 5, 100, "north") for word in samples.FILLER[:3]]
    result = run(*samples.rated(more=more), *NUMBERS, *QUICK, "folds=3")
    assert pd.read_csv(result.folder / "label_issues.csv")["text"][0].startswith(HIGH)


def test_grades_in_words_follow_their_order(run, cli):
    names = {"1": "Low", "2": "Low", "3": "medium", "4": "high", "5": "high"}
    samples.rated()
    rows = [(row["text"], names[row["stars"]]) for row in samples.read_csv("rated.csv")]
    data = "dataset=table", f"dataset.path={samples.write_csv('words.csv', rows)}", *QUICK
    assert "dataset.order=[low,medium,high]" in " ".join(run(*data).notes)
    assert "Give their order" in cli(*data, "dataset.target=ordered")[2]
    assert "lacks these labels" in cli(*data, "dataset.order=[low,high]")[2]
    model = textsweep.load(run(*data, "dataset.order=[low,medium,high]").folder)
    assert (model.labels, model.predict([LOW, HIGH])) == (
        ["Low", "medium", "high"],
        ["Low", "high"],
    )


def test_the_decision_follows_the_metric(run):
    scores = {
        metric: run(
            *samples.rated(600),
            *GRADES,
            *QUICK,
            "model=rf",
            "model.max_depth=1",
            f"metric={metric}",
        )
        for metric in ("accuracy", "kappa")
    }
    assert scores["kappa"].metrics["dev/kappa"] > scores["accuracy"].metrics["dev/kappa"]


@pytest.mark.parametrize(
    ("overrides", "more", "message"),
    [
        (NUMBERS[:1], [], "dataset.target=number"),
        (NUMBERS, [("soup", 1, "cheap", "north")], "line 202: 'cheap' is not a number"),
        ((*NUMBERS, "abstain.precision=0.9"), [], "is for classes"),
        ((*NUMBERS, "imbalance.balanced=true"), [], "is for classes"),
        ((*NUMBERS, "metric=accuracy"), [], "mae"),
        ((*GRADES, "metric=pearson"), [], "kappa"),
    ],
)
def test_what_makes_no_sense_is_refused(overrides, more, message, cli):
    status, _, errors = cli(*samples.rated(more=more), *overrides, *QUICK)
    assert status != 0
    assert message in " ".join(errors.split())


def test_ratings_get_a_hint(run):
    notes = run(*samples.rated(), GRADES[0], *QUICK).notes
    assert any("dataset.target=ordered" in note for note in notes)


def test_numbers_are_read_as_people_type_them(run):
    clean = run(*samples.rated(), *NUMBERS, *QUICK).metrics["test/mae"]
    table = pd.read_csv("rated.csv")
    table.to_csv("rated.csv", sep=";", decimal=",", index=False)
    data = "dataset=table", "dataset.path=rated.csv"
    assert run(*data, *NUMBERS, *QUICK).metrics["test/mae"] == pytest.approx(clean)


def test_python_gives_numbers_and_their_ranges(run):
    model = textsweep.load(run(*samples.rated(), *NUMBERS, *QUICK).folder)
    (number,), ((low, high),) = model.predict([HIGH]), model.predict_range([HIGH])
    assert 400 < low < number < high < low + 150
    table = pd.read_csv("rated.csv")
    assert (
        cross_val_score(textsweep.TextRegressor(), table["text"], table["price"], cv=2).min() > 0.9
    )


def prices(count, seed):
    """Each item costs five times the one before, give or take a third."""
    draw, items = np.random.default_rng(seed), samples.TOPICS["food"]
    levels = draw.choice(5, count, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    texts = [" ".join([items[level], *draw.choice(samples.FILLER, 7)]) for level in levels]
    return pd.DataFrame({"text": texts, "label": 2 * 5.0**levels * draw.lognormal(0, 0.3, count)})


@pytest.mark.parametrize("metric", ["mae", "rmse"])
def test_skewed_prices_are_never_negative_and_their_ranges_hold_at_every_level(metric, run):
    prices(1_500, seed=0).to_csv("prices.csv", index=False)
    data = "dataset=table", "dataset.path=prices.csv", "dataset.target=number", "folds=3"
    model, new = textsweep.load(run(*data, f"metric={metric}", *QUICK).folder), prices(3_000, 1)
    predicted, (low, high) = np.array(model.predict(new)), model.predict_range(new).T
    assert min(predicted.min(), low.min()) >= 0
    coverage = new["label"].between(low, high).groupby(pd.qcut(predicted, 4, labels=False)).mean()
    assert coverage.between(0.85, 0.95).all(), coverage


@pytest.mark.parametrize("noise", [np.ones_like, np.sqrt, np.positive], ids=lambda f: f.__name__)
def test_a_range_is_as_wide_as_the_errors_at_its_prediction(noise, context):
    draw, coverage = np.random.default_rng(0), []
    for _ in range(40):
        predicted = np.sort(draw.lognormal(3, 1, (2, 400)))
        true = predicted + noise(predicted) * (draw.lognormal(0, 0.5, (2, 400)) - 1)
        split = Split([""] * 400, list(map(str, true[0])))
        target = make_target("number", ["higher"]).tuned(
            split, predicted[0, :, None], None, context
        )
        low, high = target.rule.details(predicted[1, :, None]).T
        coverage.append(((low <= true[1]) & (true[1] <= high)).reshape(4, -1).mean(axis=1))
    assert np.mean(coverage, axis=0) == pytest.approx([0.9] * 4, abs=0.05)


def test_a_rating_stays_on_its_scale(run):
    result = run(*samples.rated(), "dataset.label_column=stars", "dataset.target=number", *QUICK)
    model, extremes = textsweep.load(result.folder), ["soup bread cheese salad pepper", LOW[:-4]]
    assert model.predict(extremes) == [5, 1]
    assert (model.predict_range(extremes).min(), model.predict_range(extremes).max()) == (1, 5)


def test_an_int8_export_reports_its_change_in_the_labels_units(run, cli):
    folder = run(*samples.rated(), *NUMBERS, *QUICK, *samples.glove()).folder
    texts = pd.read_csv("rated.csv")["text"]
    agreement = textsweep.export(folder, "small", int8=True, texts=texts)
    before, after = (np.array(textsweep.load(model).predict(texts)) for model in (folder, "small"))
    assert agreement.largest_difference == pytest.approx(abs(before - after).max(), rel=0.01)
    assert agreement.same_answers == pytest.approx(np.mean(abs(before - after) < 0.014), abs=0.05)
    message = " ".join(cli("export", folder, "-o", "again", "--int8")[2].split())
    assert "in the label's units" in message
    assert "answers are the same" not in message


def test_imbalanced_grades_are_reported_and_no_word_is_listed_for_two_grades(run):
    more = [(f"{HIGH} n{number}", 5, 500, "north") for number in range(600)]
    overrides = "explainer=weights", "learning_curve=false", "split.near_copies=false"
    result = run(*samples.rated(more=more), *GRADES, *overrides)
    assert any("imbalanced" in warning for warning in result.warnings)
    words = pd.read_csv(result.folder / "explanations/weights.csv")
    assert words["word"].is_unique
    assert set(words["label"]) == {1, 2, 3, 4, 5}
