"""`dataset.vote_columns`: several annotators' answers, combined into one label."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import textsweep
from samples import QUICK, examples
from textsweep import UserError, read_corpus
from textsweep.classifier.model_files import MANIFEST
from textsweep.data.agreement import PairAgreement, krippendorff_alpha
from textsweep.data.dawid_skene import combine_votes, commonest_vote, fit_vote_model

VOTES = "dataset.vote_columns=[ann,bob,cy]"


def noisy(truth, accuracy, random):
    """Return votes that are right with this probability, and otherwise any other class."""
    classes = sorted(set(truth))
    return [
        label
        if random.random() < accuracy
        else str(random.choice([c for c in classes if c != label]))
        for label in truth
    ]


def simulated(rows, classes, accuracies, skew=0):
    random, shares = np.random.default_rng(0), np.arange(1, classes + 1.0) ** -skew
    truth = list(map(str, random.choice(classes, rows, p=shares / shares.sum())))
    return truth, [noisy(truth, accuracy, random) for accuracy in accuracies]


def combined(columns):
    votes = list(zip(*columns, strict=True))
    model = fit_vote_model(votes, PairAgreement(votes, len(columns)).sources())
    return *combine_votes(votes, model), model


def accuracy(labels, truth):
    return np.mean(np.array(labels) == truth)


def majority(columns):
    return list(map(commonest_vote, zip(*columns, strict=True)))


def voted_table(rows_per_class=60):
    table = pd.DataFrame(examples(3, rows_per_class), columns=["text", "label"])
    random = np.random.default_rng(1)
    for name, share in (("ann", 0.95), ("bob", 0.65), ("cy", 0.6)):
        table[name] = noisy(table["label"], share, random)
    return table


def read(context, rows, **options):
    rows = [(f"text {number}", *row) for number, row in enumerate(rows)]
    pd.DataFrame(rows, columns=["text", "a", "b", "c"]).to_csv("votes.csv", index=False)
    return read_corpus("votes.csv", context, vote_columns=["a", "b", "c"], **options).train


@pytest.mark.parametrize(
    ("rows", "classes", "accuracies", "skew"),
    [(300, 50, [0.9, 0.6, 0.6], 0), (1500, 2, [0.9, 0.7, 0.6, 0.55], 0), (1500, 2, [0.8] * 3, 4)],
)
def test_reliability_is_recovered_and_beats_a_majority(rows, classes, accuracies, skew):
    truth, columns = simulated(rows, classes, accuracies, skew)
    labels, confidences, model = combined(columns)
    assert model["accuracies"] == pytest.approx(accuracies, abs=0.06)
    assert accuracy(labels, truth) > accuracy(majority(columns), truth) + 0.03
    assert np.mean(confidences) == pytest.approx(accuracy(labels, truth), abs=0.05)


def test_a_mistake_that_two_annotators_make_on_one_class_is_learned():
    truth, columns = simulated(1500, 5, [0.9, 0.9, 0.9])
    columns[1] = [
        "1" if label == "0" else vote for label, vote in zip(truth, columns[1], strict=True)
    ]
    columns[2] = [
        "2" if label == "0" else vote for label, vote in zip(truth, columns[2], strict=True)
    ]
    columns[0] = [{"0": "z"}.get(vote, vote) for vote in columns[0]]  # it loses alphabetical ties
    labels, *_ = combined(columns)
    assert np.mean([a == "z" for a, b in zip(labels, truth, strict=True) if b == "0"]) > 0.85


def test_prompts_of_one_model_share_one_vote():
    truth, (*people, model_answers) = simulated(1000, 6, [0.8, 0.8, 0.65])
    random = np.random.default_rng(1)
    columns = [*people, *(noisy(model_answers, 0.97, random) for _ in range(3))]
    labels, _, model = combined(columns)
    assert len(set(model["sources"])) == 3
    assert len(set(model["sources"][2:])) == 1
    assert accuracy(labels, truth) > accuracy(majority(columns), truth) + 0.1
    independent = simulated(1000, 6, [0.98, 0.97, 0.7, 0.6, 0.6])[1]
    assert combined(independent)[2]["sources"] == [0, 1, 2, 3, 4]


def test_the_order_of_rows_and_columns_decides_nothing():
    for seed in range(20):
        random = np.random.default_rng(seed)
        votes = [tuple(row) for row in random.choice(["", "x", "y", "z"], (12, 3)).tolist()]
        columns = list(zip(*filter(any, votes), strict=True))
        labels, confidences, _ = combined(columns)
        other_labels, other_confidences, _ = combined([column[::-1] for column in columns[::-1]])
        assert other_labels[::-1] == labels
        assert other_confidences[::-1] == pytest.approx(confidences, abs=1e-4)


def test_alpha_matches_krippendorffs_worked_example():
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    votes = [tuple(vote.strip(".") for vote in row) for row in zip(*observers, strict=True)]
    assert krippendorff_alpha(votes) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(votes, "12345") == pytest.approx(0.815, abs=5e-4)
    assert krippendorff_alpha([("a", "a"), ("b", "")]) is None


def test_messy_votes_are_read_and_what_is_left_out_is_listed(context):
    split = read(
        context,
        [
            *[("card lost", "card lost", "card lost"), ("not spam", "not spam", "not spam")] * 2,
            ("Card_Lost", "**card lost**", '{"label": "card lost"}'),
            ("NA", "This is about card lost.", "I cannot tell."),
            ('["not spam"]', "card lost, not spam", ""),
            ("", "n/a", "Sorry, no idea."),
        ],
    )
    assert split.votes[4:] == [("card lost",) * 3, ("", "card lost", ""), ("not spam", "", "")]
    notes = " ".join(context.notes)
    assert "left out 3 answers that cannot be matched" in notes
    assert "left out 1 row with no vote for a class (line 9)" in notes


def test_an_answer_that_only_one_annotator_invents_is_no_class(context):
    rows = [("x ray", "x ray", "x ray (high confidence)"), ("scan", "scan", "Unknown")] * 3
    split = read(context, [*rows, ("", "", "biopsy")])
    assert set(split.votes) == {("x ray",) * 3, ("scan", "scan", ""), ("", "", "biopsy")}
    assert any("'Unknown'" in note for note in context.notes)


def test_an_unmapped_reply_never_becomes_a_named_class(context):
    rows = [("billing", "refunds", "refunds"), ("spam", "spam", "spam"), ("NA", "Login", "NA")]
    split = read(context, rows, classes=["billing", "login", "NA"])
    assert split.votes == [("billing", "", ""), ("NA", "login", "NA")]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"vote_columns": ["a"]}, "two or more different columns"),
        ({"vote_columns": ["a", "bb"]}, "no column 'bb'.*'b' in dataset.vote_columns"),
        ({"label_column": "c"}, "both say where the labels are"),
        ({"feature_columns": ["b"]}, "would give the label away"),
        ({"text_column": ["text", "B"]}, "would give the label away"),
        ({"target": "number"}, "not continuous numbers"),
        ({"multilabel": True}, "cannot combine several labels"),
        ({}, "Many votes list several labels"),
    ],
)
def test_what_cannot_be_combined_is_refused(context, options, reason):
    Path("a.csv").write_text("text,a,b,c\nfine,x;y,x,x\nnice,y,x;y,y\n")
    with pytest.raises(UserError, match=reason):
        read_corpus("a.csv", context, **{"vote_columns": ["a", "b"], **options})


@pytest.mark.slow
def test_a_run_reports_its_annotators_and_evaluate_takes_votes_or_true_labels(run):
    table = voted_table()
    table.drop(columns="label").to_csv("votes.csv", index=False)
    result = run("dataset=table", "dataset.path=votes.csv", VOTES, *QUICK)
    labels = pd.read_csv(result.folder / "combined_labels.csv").sort_values("row")
    assert accuracy(labels["label"], table["label"]) > 0.9
    assert any("agreement with the combined labels" in warning for warning in result.warnings)
    alpha = result.metrics["data/krippendorff_alpha"]
    assert f"alpha) is {alpha:.3f}" in (result.folder / "report.html").read_text()
    tested = pd.read_csv(result.folder / "predictions.csv").sort_values("row")
    assert tested["label"].tolist() == labels["label"][labels["split"] == "test"].tolist()

    # The weights come from train and dev alone.
    source = json.loads((result.folder / "model" / MANIFEST).read_text())["source"]
    assert sum(source["vote_model"]["class_counts"].values()) == pytest.approx(
        len(table) - len(tested), abs=0.01
    )
    for name, given, expected in (
        ("voted", table.drop(columns="label"), labels["label"]),
        ("both", table, table["label"]),
        ("one_annotator", table[["text", "bob"]], table["bob"]),
    ):
        scored = textsweep.evaluate(result.folder / "model", given, output=name)
        assert pd.read_csv(f"{name}/predictions.csv")["label"].tolist() == expected.tolist()
        assert any("combined labels" in text for text in scored.warnings) == (name != "both")


@pytest.mark.slow
def test_a_test_file_may_hold_true_labels_in_another_spelling(run):
    table = voted_table()
    table[::2].drop(columns="label").to_csv("votes.csv", index=False)
    gold = table[1::2].assign(truth=table["label"].str.upper()).drop(columns="label")
    gold.to_csv("gold.csv", index=False)
    files = "dataset.path=votes.csv", "dataset.test_path=gold.csv", "dataset.label_column=truth"
    result = run("dataset=table", *files, "dataset.vote_columns=[ann,[bob,cy]]", "folds=3", *QUICK)
    tested = pd.read_csv(result.folder / "predictions.csv").sort_values("row")
    assert tested["label"].str.upper().tolist() == gold["truth"].tolist()
    assert any("combined labels" in text and "validation rows" in text for text in result.warnings)
    assert "bob (one vote with cy)" in (result.folder / "report.html").read_text()


@pytest.mark.slow
def test_grades_with_gaps_are_combined_from_python():
    table = voted_table().drop(columns="label")
    grades = {label: grade for grade, label in enumerate(sorted(set(table["ann"])), 1)}
    for name in ("ann", "bob", "cy"):
        table[name] = table[name].map(grades)
    table.loc[::3, "bob"] = np.nan
    result = textsweep.sweep([VOTES, "dataset.target=ordered", "model=svm,ridge", *QUICK], table)
    assert result.best.labels == [1, 2, 3]
    assert (result.folder / "best/combined_labels.csv").exists()


def test_a_stored_model_still_prefers_its_reliable_annotator():
    votes = {"text": ["a", "b"], "ann": ["sport", "food"], "bob": ["food", "sport"]}
    folder = Path(__file__).parent / "saved_models/format5/votes_svm"
    textsweep.evaluate(folder, votes, output="out")
    assert pd.read_csv("out/predictions.csv")["label"].tolist() == votes["ann"]
