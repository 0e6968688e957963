"""Finding the labels that are wrong."""

from pathlib import Path

import pandas as pd

from samples import QUICK, examples, read_csv, tagged_examples, write_csv


def flipped_table():
    """Every tenth row has the other class. Gives the overrides, and those rows' lines."""
    rows, other = examples(each=150), {"food": "sport", "sport": "food"}
    rows = [
        (text, other[label] if at % 10 == 0 else label) for at, (text, label) in enumerate(rows)
    ]
    return ("dataset=table", f"dataset.path={write_csv('a.csv', rows)}"), set(range(2, 302, 10))


def test_flipped_labels_come_first_and_are_counted(run):
    data, flipped = flipped_table()
    result = run(*data, "folds=5", *QUICK)
    issues = pd.read_csv(result.folder / "label_issues.csv")
    assert list(issues)[:5] == ["line", "text", "label", "suggested", "score"]
    assert len(issues) == result.metrics["data/train_rows"] + result.metrics["data/dev_rows"]
    assert issues["score"].is_monotonic_decreasing
    count = issues["line"].isin(flipped).sum()
    top = issues[:count]
    assert top["line"].isin(flipped).mean() > 0.85
    assert (top["label"] != top["suggested"]).all()
    assert count / 2 <= result.metrics["dev/wrong_labels"] <= count
    assert issues["text"][0] in (result.folder / "report.html").read_text()
    assert result.label_issues["line"].tolist() == issues["line"].tolist()


def test_a_missing_or_extra_label_is_found_among_several(run):
    rows = [(text, ",".join(labels)) for text, labels in tagged_examples(300)]
    rows += [("Soup, bread, goal and match.", "food"), ("The piano and the choir.", "music,food")]
    data = "dataset=table", f"dataset.path={write_csv('a.csv', rows)}"
    test = write_csv("b.csv", [(f"{text} x", labels) for text, labels in rows[:20]])
    result = run(
        *data, f"dataset.test_path={test}", "folds=5", "dataset.blank_means_none=true", *QUICK
    )
    top = {
        row["line"]: row["suggested"] for row in read_csv(result.folder / "label_issues.csv")[:2]
    }
    assert top == {"302": '["food", "sport"]', "303": '["music"]'}


def test_a_sweep_takes_them_from_its_best_probabilities(cli):
    swept = "model.C=0.00001,1", "model=svm", "folds=3", "hydra.sweep.dir=out"
    assert cli("-m", *flipped_table()[0], *swept, *QUICK)[0] == 0
    best = pd.read_csv("out/leaderboard.csv", dtype={"folder": str}).nsmallest(1, "dev/log_loss")
    best_issues = Path("out", best["folder"].item(), "label_issues.csv")
    assert Path("out/label_issues.csv").read_text() == best_issues.read_text()
