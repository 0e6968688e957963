"""Every kind of target, with every feature, through every command that reads a model.

The cases cover all pairs among those, and not all combinations. Each pair gives a result that is
checked against a calculation of the test's own, or is listed as refused. To add a kind, a feature
or a command, add it to its table: the cases follow.
"""

import json
import random
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import samples
import textsweep
from loopback import served
from samples import FILLER, QUICK, TOPICS, one_line
from textsweep.api.models import open_model

pytestmark = pytest.mark.slow

KINDS = {
    "two classes": (),
    "classes": (),
    "several labels": (),
    "grades": ("dataset.target=ordered",),
    "number": ("dataset.target=number",),
    "words": (),
}
FEATURES = {
    "ensemble": ("-m", "model=svm,logreg", "ensemble=true"),
    "abstaining": ("abstain.precision=0.7", "split.dev=0.3"),
    "costs": ("costs=costs.csv",),
    "groups": ("dataset.group_column=shop",),
    "student": ("dataset.pool_path=pool.csv", "teacher=model=svm"),
    "ridge": ("model=ridge",),
    "export": (),
    "pairs": ("dataset.pair_columns=[text,query]",),
}
QUERY = "soup with bread"  # the second text of every pair
REFUSED_IN_TRAINING = {
    ("number", "abstaining"): "is for classes",
    ("words", "abstaining"): "need a model that labels whole texts",
    ("number", "costs"): "costs needs data with one class or grade",
    ("several labels", "costs"): "costs needs data with one class or grade",
    ("words", "groups"): "group_column",
    ("words", "student"): "pool_path",
    ("words", "pairs"): "pair_columns",
}
REFUSED_COMMANDS = {
    **{("words", name): "not texts" for name in ("evaluate", "compare", "shares", "suggest")},
    ("export", "shares"): "no record of its error rates",
    ("export", "export"): "exported already",
}
# A mistake in which the first label is taken for the second costs 5.
COSTLY = {
    "two classes": ("food", "sport"),
    "classes": ("food", "sport"),
    "grades": ("3", "4"),
    "words": ("strong", "other"),
}


def example(kind, draw):
    """A text and its label. One telling word in ten is misleading."""
    topics = sorted(TOPICS) if kind in ("classes", "several labels") else ["food", "sport"]
    if kind in ("grades", "number"):
        stars = draw.randint(1, 5)
        told = ["food"] * (stars - 1) + ["sport"] * (5 - stars)
        label = stars if kind == "grades" else round(3**stars * draw.lognormvariate(0, 0.2), 2)
    elif kind == "several labels":
        told = draw.sample(topics, draw.randint(1, 2))
        label, told = ",".join(sorted(told)), told * 2
    else:
        label = draw.choice(topics)
        told = [label] * 2
    words = [draw.choice(TOPICS[t if draw.random() < 0.9 else draw.choice(topics)]) for t in told]
    return " ".join(draw.sample([*words, *draw.sample(FILLER, 6)], len(words) + 6)), label


def table_of(kind, rows, seed):
    draw = random.Random(seed)
    table = pd.DataFrame([example(kind, draw) for _ in range(rows)], columns=["text", "label"])
    if kind == "words":
        return table.assign(text=table["text"] + " superb").head(10)
    return table.assign(shop=[f"shop {seed} {row % 30}" for row in range(rows)], query=QUERY)


def first_texts(texts):
    """An output table has the two texts of a pair in one cell."""
    return [text.partition("\n\n")[0] for text in texts]


@dataclass
class Case:
    kind: str
    features: tuple
    cli: object
    model: Path  # what the commands read
    run_folder: Path

    def call(self, command, *arguments):
        status, out, errors = self.cli(command, self.model, *arguments)
        assert status == 0, errors
        return out

    @property
    def new(self):
        return pd.read_csv("new.csv", dtype={"label": float if self.kind == "number" else str})

    def given(self, texts):
        """The texts as the model takes them."""
        if "pairs" not in self.features:
            return list(texts)
        return [{"text": text, "query": QUERY} for text in first_texts(texts)]

    def answers(self, texts, folder=None):
        """What the run's own model predicts, from Python."""
        model = textsweep.load(folder or self.run_folder)
        if self.kind == "words":
            return [word.predicted for words in model.predict_words(texts) for word in words]
        return model.predict(self.given(texts))

    def assert_same(self, given, expected):
        assert list(given) == (pytest.approx(expected) if self.kind == "number" else expected)

    def score(self, truth, predicted):
        """The name and the value of the metric that this case is judged by."""
        truth, predicted = list(truth), list(predicted)
        if "costs" in self.features:
            pairs = list(zip(truth, predicted, strict=True))
            return "cost", np.mean([5 if p == COSTLY[self.kind] else p[0] != p[1] for p in pairs])
        if self.kind in ("grades", "number"):
            return "mae", abs(np.array(truth, float) - np.array(predicted, float)).mean()
        if self.kind == "several labels":
            truth, predicted = (self.indicators(labels) for labels in (truth, predicted))
            return "f1_micro", metrics.f1_score(truth, predicted, average="micro")
        return "accuracy", metrics.accuracy_score(truth, predicted)

    def indicators(self, labels):
        def names(label):
            if not isinstance(label, str):
                return label
            return json.loads(label) if label.startswith("[") else label.split(",")

        classes = textsweep.load(self.run_folder).labels
        return MultiLabelBinarizer(classes=classes).fit_transform(map(names, labels))


# What each feature must do.


def check_ensemble(case):
    texts, model = case.given(case.new["text"]), case.run_folder / "model"

    def outputs(folder):
        classifier = textsweep.load(folder)
        if case.kind == "words":
            return np.array([w.probabilities for s in classifier.predict_words(texts) for w in s])
        is_number = case.kind == "number"
        return np.array(classifier.predict(texts) if is_number else classifier.predict_proba(texts))

    weights = json.loads((model / "model/weights.json").read_text())
    members = np.array([outputs(model / "model" / str(n)) for n in range(len(weights))])
    if case.kind == "number":  # a weighted mean on the log scale
        shift = json.loads((model / "classifier.json").read_text())["logarithm"][0]
        expected = np.exp(np.tensordot(weights, np.log(members + shift), 1)) - shift
    elif case.kind == "several labels":
        expected = expit(np.tensordot(weights, logit(members), 1))
    else:
        expected = softmax(np.tensordot(weights, np.log(members), 1), axis=1)
    assert outputs(model) == pytest.approx(expected, rel=1e-4, abs=1e-6)


def check_abstaining(case):
    recorded = json.loads((case.run_folder / "metrics.json").read_text())
    test = pd.read_csv(case.run_folder / "predictions.csv", dtype={"label": str, "predicted": str})
    answers = pd.DataFrame(textsweep.load(case.model).answer(case.given(test["text"])))
    assert list(answers["abstained"]) == list(test["confidence"] < recorded["model/min_confidence"])
    assert recorded["test/coverage"] == pytest.approx(1 - answers["abstained"].mean())
    if len(answered := test[~test["abstained"]]):
        is_correct = answered["label"] == answered["predicted"]
        assert recorded["test/answered_accuracy"] == pytest.approx(is_correct.mean())


def check_ridge(case):
    manifests = (case.run_folder / "model").rglob("classifier.json")
    assert "ridge" in [json.loads(path.read_text())["model"] for path in manifests]


def check_costs(case):
    test = pd.read_csv(case.run_folder / "predictions.csv", dtype={"predicted": str})
    labels = textsweep.load(case.model).labels
    costs = pd.DataFrame(1 - np.eye(len(labels)), labels, labels)
    costs.loc[COSTLY[case.kind]] = 5
    expected_costs = test[[f"p_{label}" for label in labels]].to_numpy() @ costs
    assert list(test["predicted"]) == list(expected_costs.idxmin(axis=1))


def check_groups(case):
    train, test = pd.read_csv("train.csv"), pd.read_csv(case.run_folder / "predictions.csv")
    assert sorted(train["text"][train["shop"].isin(test["group"])]) == sorted(
        first_texts(test["text"])
    )


def check_student(case):
    pool = table_of(case.kind, 80, seed=2)
    comparison = textsweep.compare(
        case.model, pool.assign(other=pool["label"][0]), columns="other", require="better"
    )
    assert comparison.passed is False


def check_pairs(case):
    model, rows = textsweep.load(case.model), case.new.head(5)
    outputs = model.predict if case.kind == "number" else model.predict_proba
    assert not np.allclose(outputs(rows), outputs(rows.assign(query=rows["text"])))


def check_export(case):
    case.assert_same(case.answers(case.new["text"], case.model), case.answers(case.new["text"]))


# What each command must give.


def predict(case):
    case.call("predict", "new.csv", "-o", "out.jsonl")
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    case.assert_same([row["predicted"] for row in rows], case.answers(case.new["text"]))


def explain(case):
    text = case.new["text"][0]
    case.new.head(1).to_csv("one.csv", index=False)
    given = ["one.csv"] if "pairs" in case.features else ["--text", text]
    case.call("explain", *given, "-o", "why.jsonl")
    first = json.loads(Path("why.jsonl").read_text().splitlines()[0])
    answer = case.answers([text])[0]
    if case.kind == "number":
        assert first["value"] == pytest.approx(answer)
    else:
        assert first["predicted"] in (answer if case.kind == "several labels" else [answer])
    assert any(token["score"] for token in first["tokens"])


def evaluate(case):
    case.call("evaluate", "new.csv", "-o", "e")
    name, expected = case.score(case.new["label"], case.answers(case.new["text"]))
    assert json.loads(Path("e/metrics.json").read_text())[f"test/{name}"] == pytest.approx(expected)


def compare(case):
    """The file has training rows too, which count only for an export, since that cannot tell."""
    rows = pd.concat([case.new, pd.read_csv("train.csv", dtype=case.new.dtypes.to_dict())])
    rows = rows.assign(other=np.roll(rows["label"], 1))
    rows.to_csv("mixed.csv", index=False)
    case.call("compare", "--on", "mixed.csv", "--column", "other", "-o", "c")
    if "export" not in case.features:
        trained = set(first_texts(pd.read_csv("c/trained_rows.csv")["text"]))
        tables = (case.run_folder / f"{name}predictions.csv" for name in ("", "held_out_"))
        held_out = set(first_texts(pd.concat(map(pd.read_csv, tables))["text"]))
        assert trained >= set(pd.read_csv("train.csv")["text"]) - held_out
        rows = rows[~rows["text"].isin(trained)]
        assert len(rows) > 0.95 * (len(case.new) + len(held_out))
    board = pd.read_csv("c/leaderboard.csv", index_col="kind")
    for kind, predicted in (("model", case.answers(rows["text"])), ("column", rows["other"])):
        name, expected = case.score(rows["label"], predicted)
        assert board[f"test/{name}"][kind] == pytest.approx(expected, abs=1e-4)


def shares(case):
    case.call("shares", "new.csv", "-o", "s")
    table, answers = pd.read_csv("s/shares.csv"), case.answers(case.new["text"])
    if case.kind == "number":
        counted, true = [np.mean(answers)], np.array([case.new["label"].mean()])
    else:
        counted, true = (
            case.indicators(rows).mean(axis=0) for rows in (answers, case.new["label"])
        )
    assert list(table["counted"]) == pytest.approx(list(counted), abs=1e-4)
    slack = (table["high"] - table["low"]) / 2  # so that the test holds for any seed
    assert ((table["low"] - slack <= true) & (true <= table["high"] + slack)).all()


def suggest(case):
    rows = pd.concat(map(pd.read_csv, ("train.csv", "new.csv")))
    rows.filter(["text", "query"]).to_csv("all.csv", index=False)
    at_random = ["--random"] if case.kind == "number" else []
    case.call("suggest", "all.csv", "-n", 30, "-o", "picked.csv", *at_random)
    picked = pd.read_csv("picked.csv")
    assert list(picked["sampling"]) == ["random" if at_random else "selected"] * 30
    if "export" not in case.features:
        assert set(picked["text"]) <= set(case.new["text"])
    if "guess_1" in picked:
        model = textsweep.load(case.run_folder)
        likeliest = np.array(model.labels)[model.predict_proba(picked).argmax(axis=1)]
        assert list(picked["guess_1"].astype(str)) == list(likeliest)


def export(case):
    case.call("export", "-o", "again")
    case.assert_same(case.answers(case.new["text"], "again"), case.answers(case.new["text"]))


def serve(case):
    texts = list(case.new["text"])
    with served(open_model(case.model, None, "cpu")) as address:
        request = {"rows" if "pairs" in case.features else "texts": case.given(texts)}
        rows = requests.post(f"{address}/predict", json=request).json()["predictions"]
    case.assert_same([row["predicted"] for row in rows], case.answers(texts))


CHECKS = {name: globals()[f"check_{name}"] for name in FEATURES}
COMMANDS = {
    command.__name__: command
    for command in (predict, explain, evaluate, compare, shares, suggest, export, serve)
}


def cases():
    """Choose few cases that together have every pair of a kind, a feature and a command."""
    chosen, trained = [], set()

    def is_trainable(kind, features):
        return not any((kind, feature) in REFUSED_IN_TRAINING for feature in features)

    def pairs_of(kind, features):
        return {(kind, feature) for feature in features} | set(combinations(features, 2))

    options = [
        (kind, features)
        for size in (1, 2, 3)
        for features in combinations(FEATURES, size)
        for kind in KINDS
        if is_trainable(kind, features)
    ]
    while pairs_of(*(best := max(options, key=lambda o: len(pairs_of(*o) - trained)))) - trained:
        trained |= pairs_of(*best)
        chosen.append((*best, []))

    for command in COMMANDS:
        for part in (*KINDS, *FEATURES):
            # A refusal that is due to another part of the case says nothing about this one.
            fitting = [
                commands
                for kind, features, commands in chosen
                if part in (kind, *features)
                and not any((o, command) in REFUSED_COMMANDS for o in {kind, *features} - {part})
            ]
            if not fitting:
                kind, features = (part, ()) if part in KINDS else ("classes", (part,))
                chosen.append((kind, features, [command]))
            elif not any(command in commands for commands in fitting):
                min(fitting, key=len).append(command)
    refused = [(kind, (feature,), []) for kind, feature in REFUSED_IN_TRAINING]
    return [
        pytest.param(*case, id="-".join([case[0], *case[1], *case[2]])) for case in chosen + refused
    ]


def training_arguments(kind, features):
    table_of(kind, 300, seed=0).to_csv("train.csv", index=False)
    table_of(kind, 120, seed=1).to_csv("new.csv", index=False)
    table_of(kind, 80, seed=2).filter(["text", "query"]).to_csv("pool.csv", index=False)
    costly = COSTLY.get(kind, ("food", "sport"))
    samples.write_csv("costs.csv", [(*costly, 5)], ("label", "predicted", "cost"))
    data = "dataset=table", "dataset.path=train.csv", "dataset.label_column=label"
    if kind == "words":
        data = "dataset=sst", "dataset.task=rare_words", f"dataset.path={samples.treebank()}"
    options = [option for feature in features for option in FEATURES[feature]]
    if {"ensemble", "ridge"} <= {*features}:
        options = [o.replace("logreg", "ridge") for o in options if o != "model=ridge"]
    return *options, *data, *KINDS[kind], *QUICK, "hydra.run.dir=out", "hydra.sweep.dir=out"


@pytest.mark.parametrize(("kind", "features", "commands"), cases())
def test_features_work_together_or_are_refused(kind, features, commands, cli):
    status, _, errors = cli(*training_arguments(kind, features))
    if features and (message := REFUSED_IN_TRAINING.get((kind, features[0]))):
        assert (status, message in one_line(errors), "Traceback" in errors) == (1, True, False)
        return
    assert status == 0, errors

    folder = Path("out/ensemble" if "ensemble" in features else "out")
    case = Case(kind, features, cli, folder, folder)
    test = pd.read_csv(folder / "predictions.csv", dtype={"label": str, "predicted": str})
    name, expected = case.score(test["label"], test["predicted"])
    recorded = json.loads((folder / "metrics.json").read_text())
    assert recorded[f"test/{name}"] == pytest.approx(expected, rel=1e-4)
    assert recorded["test/p_chance"] < 0.01
    if "export" in features:
        case.call("export", "-o", "served")
        case.model = Path("served")
    for feature in features:
        CHECKS[feature](case)

    for command in commands:
        refusals = [REFUSED_COMMANDS.get((part, command)) for part in (kind, *features)]
        if message := next(filter(None, refusals), None):
            with pytest.raises(AssertionError, match=message.replace(" ", r"\s+")):
                COMMANDS[command](case)
        else:
            COMMANDS[command](case)


REFUSED_WITH_AN_LLM = {
    "number": "does not learn numbers",
    "words": "cannot give a label for each word",
    "abstaining": "cannot be used with abstain",
    "student": "cannot be used with teacher",
}


@pytest.mark.parametrize(
    ("kind", "features"),
    [
        ("two classes", ("costs", "pairs")),
        ("classes", ("groups",)),
        ("several labels", ("pairs", "groups")),
        ("grades", ("costs",)),
        ("number", ()),
        ("words", ()),
        ("classes", ("abstaining",)),
        ("classes", ("student",)),
    ],
    ids=str,
)
def test_an_llm_works_with_each_kind_feature_and_command_or_is_refused(kind, features, cli, llm):
    arguments = training_arguments(kind, features)
    rows = pd.concat(map(pd.read_csv, ("train.csv", "new.csv")))
    labels = rows["label"].astype(str)
    # One reply in ten is that of another text.
    replies = dict(
        zip(rows["text"], labels.where(rows.index % 10 > 0, labels.iloc[0]), strict=True)
    )
    llm.reply = lambda text: replies[first_texts([text])[0].removeprefix("text: ")]
    status, _, errors = cli(*arguments, *samples.LLM)
    if refusals := [REFUSED_WITH_AN_LLM[p] for p in (kind, *features) if p in REFUSED_WITH_AN_LLM]:
        assert (status, refusals[0] in one_line(errors), llm.requests) == (1, True, [])
        return
    assert status == 0, errors
    case = Case(kind, features, cli, Path("out"), Path("out"))
    test = pd.read_csv("out/predictions.csv", dtype=str)
    name, expected = case.score(test["label"], test["predicted"])
    assert json.loads(Path("out/metrics.json").read_text())[f"test/{name}"] == pytest.approx(
        expected
    )
    if "groups" in features:
        check_groups(case)
    for command in (predict, evaluate, serve):
        command(case)
    for command in (explain, shares, suggest, export):
        with pytest.raises(AssertionError, match=r"gives\s+only\s+answers"):
            command(case)
    assert len(llm.texts) == len(set(llm.texts))


@pytest.mark.parametrize(
    ("kind", "features", "commands"),
    [
        ("two classes", ("costs", "pairs"), (explain,)),
        ("classes", ("ensemble", "abstaining"), (evaluate, suggest)),
        ("several labels", ("groups", "ridge"), (shares,)),
        ("grades", ("student",), (compare,)),
        ("number", ("pairs", "groups"), (evaluate,)),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_one_of_several_targets_works_as_a_single_target_does(kind, features, commands, cli):
    arguments = [
        f"targets.label.{line}" if line.startswith(("costs=", "dataset.target=")) else line
        for line in training_arguments(kind, features)
        if line != "dataset.label_column=label"
    ]
    for name in ("train.csv", "new.csv"):
        table = pd.read_csv(name)
        table.assign(soup=table["text"].str.contains("soup")).to_csv(name, index=False)
    status, _, errors = cli(*arguments, "dataset.target_columns=[soup,label]")
    assert status == 0, errors

    best, folder = ("best", "ensemble") if "ensemble" in features else ("", "")
    alone = Case(kind, features, cli, *[Path("out/targets/label", folder)] * 2)
    for feature in features:
        CHECKS[feature](alone)
    winner = Path("out/targets/label", best)
    case = Case(kind, features, lambda *a: cli(*a, "--target", "label"), Path("out", best), winner)
    for command in commands:
        command(case)
    assert cli("export", case.model, "-o", "served")[0] == 0
    answers = textsweep.load("served").predict(case.given(case.new["text"]))
    case.assert_same([row["predicted_label"] for row in answers], case.answers(case.new["text"]))
