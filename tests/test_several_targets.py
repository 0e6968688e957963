"""`dataset.target_columns`: one split, one encoder pass, one model and one report."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import samples
import textsweep
from loopback import served
from samples import QUICK, one_line, several_targets, write_rows
from textsweep.api.models import open_any_model
from textsweep.classifier.multi_target import side_by_side
from textsweep.records.targets import short_names
from textsweep.sweeps.search import worker_tasks
from textsweep.sweeps.search.strategy import Strategy
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions
from textsweep.targets.target_hierarchy import Nesting, arranged

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("converted_once")]

STORED = Path(__file__).parent / "saved_targets/format5"
EVERY_KIND = "dataset.target_columns=[topic,subject,tags:multilabel,stars:ordered,price:number]"
COLUMNS = ["topic", "subject", "tags", "stars", "price"]
NEW_TEXTS = [row["text"] for row in several_targets(60, seed=1)]


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def train(*overrides, rows=None, folder="out"):
    data = write_rows("data.csv", rows or several_targets())
    return textsweep.run([*data, *QUICK, f"hydra.run.dir={folder}", *overrides])


def rows_by_split(folder):
    """The texts that a run with `folds` has tested, and those that it has learned from."""
    return [set(read(folder / f"{name}predictions.csv")["text"]) for name in ("", "held_out_")]


def test_each_kind_of_target_is_trained_scored_and_predicted_by_one_model(cli):
    result = train(EVERY_KIND, "targets.stars.metric=kappa", "targets.tags.model=svm")

    test = read("out/predictions.csv")
    for column in ("topic", "subject"):
        labelled = test[test[column] != ""]
        accuracy = metrics.accuracy_score(labelled[column], labelled[f"predicted_{column}"])
        assert result.metrics[f"{column}/test/accuracy"] == pytest.approx(accuracy)
    errors = test["price"].astype(float) - test["predicted_price"].astype(float)
    assert result.metrics["price/test/mae"] == pytest.approx(errors.abs().mean(), rel=1e-4)
    records = {c: json.loads(Path(f"out/targets/{c}/run.json").read_text()) for c in COLUMNS}
    chosen_by = [record["metric"] for record in records.values()]
    assert chosen_by == ["accuracy", "accuracy", "f1_micro", "kappa", "mae"]
    assert [c for c in COLUMNS if records[c]["config"]["model"] == "svm"] == ["tags"]
    page = Path("out/report.html").read_text()
    assert all(f"Target: {column}" in page for column in COLUMNS)

    model = textsweep.load("out")
    answers = pd.DataFrame(model.predict(NEW_TEXTS))
    assert list(answers) == [f"predicted_{column}" for column in COLUMNS]
    for column in COLUMNS:
        assert list(answers[f"predicted_{column}"]) == model[column].predict(NEW_TEXTS)
    for column in ("tags", "stars", "price"):  # those outside the hierarchy
        alone = textsweep.load(f"out/targets/{column}").predict(NEW_TEXTS)
        assert list(answers[f"predicted_{column}"]) == alone
    tested = test[test["subject"] != ""]
    assert model["subject"].predict(tested["text"]) == list(tested["predicted_subject"])
    assert model.predict([]) == []

    samples.write_csv("new.csv", [(text, "x") for text in NEW_TEXTS], ("text", "predicted_topic"))
    assert cli("predict", "out", "new.csv", "--top", 1, "-o", "new.jsonl")[0] == 0
    written = pd.read_json("new.jsonl", lines=True, dtype=False)
    assert list(written["predicted_tags"]) == list(answers["predicted_tags"])
    assert {"input_predicted_topic", "topic_top1_label", "price_predicted_low"} <= set(written)
    with served(open_any_model("out", None, "cpu")) as address:
        rows = requests.post(f"{address}/predict", json={"texts": NEW_TEXTS}).json()["predictions"]
        document = requests.get(f"{address}/openapi.json").text
    assert [row["predicted_stars"] for row in rows] == list(answers["predicted_stars"])
    assert all(json.dumps(name) in document for name in rows[0])


@pytest.mark.parametrize(
    "options", [(), ("dataset.group_column=shop",), ("split.max_rows=200", "split.seed=3")]
)
def test_the_targets_share_one_split_whatever_labels_a_row_lacks(options):
    rows = several_targets()
    rows += [{**row, "topic": "", "stars": "2"} for row in rows[:40]]  # copies, labelled otherwise
    overrides = "dataset.target_columns=[topic,stars]", "folds=2", *options
    train(*overrides, "targets.stars.dataset.unlabelled=[1]", rows=rows)
    random.Random(0).shuffle(rows)
    train(*overrides, "dataset.only_target=topic", rows=rows, folder="shuffled")

    topic, stars = (rows_by_split(Path("out/targets", name)) for name in ("topic", "stars"))
    assert topic[0] & stars[0]
    assert (topic[0] | stars[0]).isdisjoint(topic[1] | stars[1])
    assert rows_by_split(Path("shuffled")) == topic
    if "dataset.group_column=shop" in options:
        shop_of = {row["text"]: row["shop"] for row in rows}
        assert {*map(shop_of.get, topic[0])}.isdisjoint(map(shop_of.get, stars[1]))
    if not options:  # no labelled row is lost
        assert topic[0] | topic[1] == {row["text"] for row in rows if row["topic"]}


def test_a_pair_and_its_reverse_stay_together_in_the_shared_split():
    texts = [row["text"] for row in several_targets(120)]
    rows = [
        {"one": one, "other": other, "longer": len(one) > len(other), "soup": "soup" in one}
        for first, second in zip(texts[::2], texts[1::2], strict=True)
        for one, other in ((first, second), (second, first))
    ]
    options = "dataset.target_columns=[longer,soup]", "dataset.pair_columns=[one,other]"
    result = train(*options, "split.near_copies=false", rows=rows)
    tested = set(read(result.folder / "predictions.csv")["row"].astype(int))
    assert tested == {row ^ 1 for row in tested}


def test_a_rare_class_of_any_target_is_in_every_split():
    rows = [row | {"flag": "rare" if i < 3 else "usual"} for i, row in enumerate(several_targets())]
    train("dataset.target_columns=[subject,flag]", rows=rows)
    for table in ("predictions", "held_out_predictions"):
        assert Counter(read(f"out/targets/flag/{table}.csv")["label"])["rare"] == 1


def test_a_split_by_time_and_a_kept_split_are_shared():
    rows = [row | {"day": day} for day, row in enumerate(several_targets())]
    train("dataset.target_columns=[topic,stars]", "dataset.time_column=day", rows=rows)
    tested = set(read("out/predictions.csv")["text"])
    assert tested == {row["text"] for row in rows[240:] if row["topic"] or row["stars"]}

    train("dataset.target_columns=[topic,stars]", "split.keep=out", rows=rows, folder="again")
    assert set(read("again/predictions.csv")["text"]) == tested


def test_no_target_is_taken_for_the_text():
    rows = [
        {"said": r["text"], "text": r["subject"], "stars": r["stars"]} for r in several_targets()
    ]
    train("dataset.target_columns=[stars,text]", rows=rows)
    assert textsweep.load("out").text_columns == ["said"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dataset.target=[topic,stars]"], 'set "dataset.target_columns=[topic,stars]"'),
        (["dataset.target=topic", "dataset.label_column=topic"], "dataset.target_columns=["),
        (["dataset.target_columns=ordered"], "To state the kind of one label column"),
        (["dataset.target_columns=topic,stars"], "dataset.target_columns=[topic,stars]"),
        (
            ["dataset.target_columns=[topic,starz]"],
            "Did you mean 'stars' in dataset.target_columns?",
        ),
        (["dataset.target_columns=[topic,stars:ordinal]"], "ends in no known kind"),
        (["dataset.target_columns=[topic,topic]"], "lists 'topic' twice"),
        (["dataset.target_columns=[topic,price]"], "put targets.price. before it"),
        (["targets.topic.model=svm"], "this command has one target"),
        (["dataset.only_target=topic"], "dataset.label_column=topic"),
        ([EVERY_KIND, "dataset.label_column=topic"], "Leave out one of the two options"),
        ([EVERY_KIND, "dataset.feature_columns=[price]"], "is one of dataset.target_columns"),
        ([EVERY_KIND, "dataset.text_column=[text,tags]"], "is one of dataset.target_columns"),
        ([EVERY_KIND, "dataset.classes=[food,sport]"], "Class names describe one target"),
        ([EVERY_KIND, "targets.topik.model=svm"], "Try targets.topic"),
        ([EVERY_KIND, "targets.topic.split.seed=1"], "All the targets share split.seed"),
        ([EVERY_KIND, "metric=f1_macro"], "Target 'stars': metric=f1_macro does not suit"),
        ([EVERY_KIND, "targets.tags.model=llm", "targets.tags.model.name=x"], "only_target=COLUMN"),
        ([EVERY_KIND, "-m", "model=svm,llm", "model.name=x"], "only_target=COLUMN"),
        ([EVERY_KIND, "-m", "split.seed=0,1"], "a sweep over split.seed cannot be combined"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_trained(overrides, message, cli):
    status, _, errors = cli(*write_rows("data.csv", several_targets(100)), *overrides)
    assert (status, message in one_line(errors)) == (1, True), errors
    assert not list(Path().rglob("classifier.json"))


def test_commands_work_on_one_target_or_ask_for_one(cli):
    train("dataset.target_columns=[topic,subject,stars:ordered]", "abstain.precision=0.5")
    new = several_targets(150, seed=1)
    write_rows("new.csv", [{k: v for k, v in row.items() if k != "stars"} for row in new])
    labelled = [row for row in new if row["subject"]]
    predicted = textsweep.load("out")["subject"].predict([row["text"] for row in labelled])
    accuracy = metrics.accuracy_score([row["subject"] for row in labelled], predicted)

    status, _, errors = cli("evaluate", "out", "new.csv", "-o", "all")
    assert (status, "lacks them: stars" in one_line(errors)) == (0, True)
    scores = json.loads(Path("all/metrics.json").read_text())
    assert scores["subject/test/accuracy"] == pytest.approx(accuracy)
    trained = json.loads(Path("out/metrics.json").read_text())
    assert scores["subject/saved/accuracy"] == pytest.approx(trained["subject/test/accuracy"])

    for command in (
        ["explain", "out", "new.csv"],
        ["shares", "out", "new.csv"],
        ["suggest", "out", "new.csv"],
        ["compare", "out", "out/targets/subject", "--on", "new.csv"],
        ["compare", "out"],
        ["predict", "out", "new.csv", "--fallback", "out/targets/subject"],
    ):
        status, _, errors = cli(*command)
        assert (status, "--target topic" in one_line(errors)) == (1, True), errors
        status, _, errors = cli(*command, "--target", "subject")
        assert status == 0, errors
    for command in (
        ["predict", "out", "new.csv", "--target", "subject", "--fallback", "out"],
        ["label", "new.csv", "--annotator", "out", "-n", 10],
    ):
        status, _, errors = cli(*command)
        assert (status, "targets/COLUMN" in one_line(errors)) == (1, True), errors
    assert "Try subject" in cli("predict", "out", "new.csv", "--target", "subjects")[2]
    with pytest.raises(ValueError, match="Fit an estimator for each column"):
        textsweep.TextClassifier(options={"dataset.target_columns": ["a"]}).fit(["a"], ["b"])
    with pytest.raises(textsweep.UserError, match="one target at a time"):
        textsweep.load("out").predict_proba(["soup"])


def test_no_answer_contradicts_the_hierarchy_and_inconsistent_rows_are_listed():
    rows = several_targets(500)
    spoiled = [row for row in rows if row["topic"] == "food" and row["subject"]][:3]
    for row in spoiled:
        row["topic"] = "sport"
    result = train("dataset.target_columns=[subject,topic]", "folds=3", rows=rows)

    issues = result.label_issues.query("reason == 'contradicts the hierarchy'")
    assert list(issues["text"]) == [row["text"] for row in spoiled]
    assert set(issues["suggested"]) == {"food"}
    assert "Each class of subject belongs to one class of topic." in result.notes[0]

    draw, words = random.Random(0), [word for each in samples.TOPICS.values() for word in each]
    texts = [" ".join(draw.sample(words, 3)) for _ in range(300)]

    def contradictions(topics, subjects):
        return sum(not s.startswith(t) for t, s in zip(topics, subjects, strict=True))

    alone = (textsweep.load(f"out/targets/{name}").predict(texts) for name in ("topic", "subject"))
    assert contradictions(*alone) > 0
    textsweep.export("out", "served")
    for folder in ("out", "served"):
        answers = pd.DataFrame(textsweep.load(folder).predict(texts))
        assert contradictions(answers["predicted_topic"], answers["predicted_subject"]) == 0
    with pytest.raises(textsweep.UserError, match="cannot be saved without them"):
        textsweep.export(textsweep.load("out")["topic"], "half")


@pytest.mark.parametrize("seed", range(20))
def test_no_decoded_answer_contradicts_a_hierarchy_that_branches(seed):
    generator = np.random.default_rng(seed)
    # The number of classes in each target. Class i of a fine target is in class i % n of a coarse.
    sizes = {"a": 2, "b": 3, "c": 4, "d": 10, "e": 12}
    nestings = [
        Nesting(coarse, fine, {str(i): str(i % sizes[coarse]) for i in range(sizes[fine])})
        for coarse, fine in generator.permutation(["ac", "ad", "ae", "be", "ce"]).tolist()
    ]
    separate = {
        name: Predictions.of(
            make_target("one label", list(map(str, range(size)))),
            generator.dirichlet(np.ones(size), 30),
        )
        for name, size in sizes.items()
    }
    (hierarchy,) = arranged(nestings)
    decoded = hierarchy.decode(separate)
    for coarse, fine, parents in nestings:
        assert hierarchy.implies(coarse, fine)
        assert list(decoded[coarse].predicted) == list(map(parents.get, decoded[fine].predicted))


def test_a_model_that_is_unsure_of_the_fine_class_still_answers_the_coarse_one():
    columns = "dataset.target_columns=[topic,subject,price:number]"
    result = train(columns, "abstain.precision=0.85", "folds=3", rows=several_targets(700))

    test = read("out/predictions.csv").query("topic != '' and subject != ''")
    answers = textsweep.load("out").answer(test["text"])
    coarse_only = [a["subject"].abstained and not a["topic"].abstained for a in answers]
    assert np.mean(test["topic"][coarse_only] == test["predicted_topic"][coarse_only]) > 0.7
    assert [json.dumps(a["subject"].abstained) for a in answers] == list(test["subject_abstained"])
    assert result.metrics["subject/dev/answered_accuracy"] >= 0.85


def test_a_search_embeds_each_text_once_and_so_does_its_model(sentence_model, monkeypatch):
    from textsweep_plugins.encoder.text_encoder import TextEncoder

    encoded, encode = Counter(), TextEncoder._encode
    monkeypatch.setattr(
        TextEncoder, "_encode", lambda self, texts: encoded.update(texts) or encode(self, texts)
    )
    monkeypatch.setattr("textsweep.classifier.saved_targets._MIN_SHARED_BYTES", 1_000)
    monkeypatch.setattr("textsweep.runs.steps.seconds_per_1000_texts", lambda *_: 1)
    frame = pd.DataFrame(several_targets(150)).replace("", None)
    options = ["candidate=layers", f"plan.encoders=[{sentence_model}]", "folds=2", *QUICK]
    result = textsweep.auto(frame, targets=["topic", "price:number"], overrides=options)

    assert {encoded[text] for text in frame["text"]} == {1}
    assert set(result.leaderboard["target"]) == {"topic", "price"} == set(result.targets)
    assert all((result.folder / each).is_dir() for each in result.leaderboard["folder"])
    assert "price" in result._repr_html_()
    textsweep.export(result.folder / "best", "served")
    for folder in (result.folder / "best/model", Path("served")):
        assert len(list(folder.rglob("*.onnx"))) == 1
        model = open_any_model(shutil.copytree(folder, f"copy of {folder.name}"), None, "cpu")
        with served(model) as address:
            encoded.clear()
            assert requests.post(f"{address}/predict", json={"texts": NEW_TEXTS}).ok
        assert encoded == Counter(NEW_TEXTS)


def test_a_sweep_chooses_each_targets_model_and_can_be_repeated_in_its_folder(cli):
    data = write_rows("data.csv", several_targets())
    sweep = ["-m", "model=svm,logreg", "hydra.sweep.dir=out", *data, *QUICK]
    assert cli(*sweep, "dataset.target_columns=[topic,tags]")[0] == 0
    Path("out/notes.txt").write_text("mine")
    assert cli(*sweep, "dataset.target_columns=[stars,topic]", "limit.megabytes=50")[0] == 0

    board, model = pd.read_csv("out/leaderboard.csv"), textsweep.load("out/best")
    assert model.targets == ["stars", "topic"]
    winners = board.drop_duplicates("target").set_index("target")["model"]
    assert {column: model[column].model_name for column in model.targets} == dict(winners)
    assert json.loads(Path("out/best/metrics.json").read_text())["export/share_of_limit"] < 1
    assert Path("out/notes.txt").exists()
    assert not Path("out/.rerun").exists()

    status, _, errors = cli(*sweep, "dataset.target_columns=[topic,tags]", "limit.megabytes=1")
    assert (status, "each target must meet limit.megabytes=0.5" in one_line(errors)) == (1, True)
    assert textsweep.load("out/best").targets == ["stars", "topic"]


def test_mlflow_has_one_run_with_the_model_and_a_child_for_each_target(store, monkeypatch):
    import mlflow

    rows = [
        {"text": r["text"], "Team (R&D)": r["topic"], "цена": r["price"]} for r in several_targets()
    ]
    result = train("dataset.target_columns=[Team (R&D),цена:number]", rows=rows)

    run = store.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert {"Team_R_D/test/accuracy", "target_2/test/mae"} <= set(run.data.metrics)
    query = f"tags.mlflow.parentRunId = '{result.run_id}'"
    assert len(store.search_runs([run.info.experiment_id], query)) == 2
    expected = textsweep.load(result.run_id).predict(NEW_TEXTS)
    pyfunc = mlflow.pyfunc.load_model("out/model")
    table = pyfunc.predict(NEW_TEXTS)
    assert list(table["predicted_Team (R&D)"]) == [row["predicted_Team (R&D)"] for row in expected]
    assert list(table) == pyfunc.metadata.get_output_schema().input_names()


def test_a_stored_run_still_predicts_and_can_be_compared(cli):
    """Never regenerate the folder. It has a hierarchy that branches, and files that are shared."""
    expected = json.loads((STORED / "expected.json").read_text())
    answers = textsweep.load(STORED).predict(list(expected))
    for actual, stored in zip(answers, expected.values(), strict=True):
        assert actual == stored | {"predicted_price": pytest.approx(stored["predicted_price"])}
    assert cli("compare", STORED, "--target", "topic")[0] == 0


def test_the_encoder_is_chosen_by_all_the_targets(sentence_model, monkeypatch):
    """The first target slightly prefers one encoder, and the second strongly prefers the other."""
    losses = {("topic", "a"): 0.50, ("topic", "b"): 0.52, ("stars", "a"): 0.9, ("stars", "b"): 0.5}
    run_trial = worker_tasks._run_trial

    def with_known_loss(*arguments):
        trial, record = run_trial(*arguments)
        config = record["config"]
        key = config["dataset.only_target"], config["embedder.sentence.name"]
        return trial, record | {"metrics": record["metrics"] | {"dev/log_loss": losses[key]}}

    monkeypatch.setattr(worker_tasks, "_run_trial", with_known_loss)
    for name in "ab":
        Path(name).symlink_to(sentence_model)
    options = ["candidate=layers", "plan.encoders=[a,b]", "folds=2", "ensemble=false", *QUICK]
    result = textsweep.auto(several_targets(120), targets=["topic", "stars"], overrides=options)
    winners = [each.runs[0].config["embedder.sentence.name"] for each in result.targets.values()]
    assert winners == ["b", "b"]


@pytest.mark.parametrize(("budget", "expected"), [(None, 630), (540, 540)])
def test_only_the_default_budget_grows_with_the_targets_and_is_not_thorough(
    budget, expected, monkeypatch
):
    strategies, rounds = [], Strategy.rounds
    monkeypatch.setattr(Strategy, "rounds", lambda self: strategies.append(self) or rounds(self))
    options = ["candidate=words", "folds=2", "ensemble=false", *QUICK]
    result = textsweep.auto(
        several_targets(80), targets=["topic", "stars"], budget=budget, overrides=options
    )
    assert {each.runs[0].config["budget"] for each in result.targets.values()} == {expected}
    assert [strategy.is_thorough for strategy in strategies] == [False, False]


def test_a_damaged_model_is_refused():
    train("dataset.target_columns=[topic,stars]")
    next(Path("out/model/model/1/model").iterdir()).write_bytes(b"")
    with pytest.raises(textsweep.UserError, match=r"out/model.* is damaged"):
        textsweep.load("out")


NAMES = st.lists(st.text("ab_", min_size=1, max_size=4) | st.just("predicted"), unique=True)


@given(NAMES, NAMES)
def test_no_output_column_collides_with_another(columns, labels):
    details = ["predicted", "predicted_low", *(f"p_{label}" for label in labels)]
    merged = side_by_side(
        {column: {name: (column, name) for name in details} for column in columns}
    )
    assert len(merged) == len(columns) * len(details)
    assert all(merged[f"predicted_{column}"] == (column, "predicted") for column in columns)


@given(st.lists(st.text("aA./ é_1", max_size=3), unique=True))
def test_each_target_gets_a_folder_of_its_own(columns):
    names = [name.lower() for name in short_names(columns).values()]
    assert len(set(names)) == len(columns)
    assert all(name.replace("_", "").isalnum() and name.isascii() for name in names)


def test_the_output_has_the_saved_models_thresholds_and_says_where_files_are(cli):
    data = write_rows("data.csv", several_targets(400))
    targets = "dataset.target_columns=[subject,topic]"
    options = "abstain.precision=0.6", "folds=3", "hydra.run.dir=out", *QUICK
    status, out, err = cli(*data, targets, *options)
    assert status == 0, err
    threshold = open_any_model("out", None, "cpu").members["subject"].abstention.threshold
    expected = "subject: Joint decoding changes the threshold. The model answers when its"
    assert f"{expected} confidence is at least {threshold:.3g}." in one_line(out)
    evaluated = one_line(" ".join(cli("evaluate", "out", "data.csv")[1:]))
    assert "trained_rows.csv under targets/" in evaluated
    assert "rows that the model was not trained on" in evaluated

    assert "holds an earlier run" in one_line(cli("-m", *data, targets, "hydra.sweep.dir=out")[2])
    typo = one_line(cli(*data, "dataset.target_columns=[subject,topik]")[2])
    assert "Did you mean 'topic' in dataset.target_columns?" in typo
    assert "Target 'subject'" not in typo
