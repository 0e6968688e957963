"""A run keeps its held-out predictions, and every row knows its file and line."""

import json
from pathlib import Path

import pytest
from sklearn import metrics as sk

import samples
from samples import QUICK, read_csv, write_csv
from textsweep import Split

TABLES = ("predictions.csv", "held_out_predictions.csv")


def line_of(row, prefix=""):
    return Path(row[f"{prefix}file"]).read_text().splitlines()[int(row[f"{prefix}line"]) - 1]


@pytest.mark.parametrize(("more", "count"), [([], 12), (["folds=3", "refit=true"], 96)])
def test_the_dev_scores_are_those_of_the_held_out_predictions(run, more, count):
    result = run(*samples.table(classes=3), *QUICK, "model=svm", *more)
    test, held_out = (read_csv(result.folder / name) for name in TABLES)
    assert len({row["line"] for row in held_out} - {row["line"] for row in test}) == count
    shares = [[float(row[f"p_{label}"]) for label in sorted(samples.TOPICS)] for row in held_out]
    loss = sk.log_loss([row["label"] for row in held_out], shares)
    assert result.metrics["dev/log_loss"] == pytest.approx(loss, rel=1e-4)


def test_two_runs_held_out_rows_line_up(run):
    folders = [run(*samples.table(), *QUICK, f"folds={count}").folder for count in (2, 3)]
    first, second = ([row["line"] for row in read_csv(f / TABLES[1])] for f in folders)
    assert first == second


def test_every_table_names_the_file_and_line_of_its_rows(run):
    rows = samples.examples()
    write_csv("a.csv", [("A text\non two lines", ""), *rows])
    write_csv("b.csv", [rows[0], ("soup salad", "Sport "), ("tennis", "sport")])
    folder = run("dataset=table", "dataset.path=a.csv", "dataset.test_path=b.csv").folder
    explained = (folder / "explanations/weights.jsonl").read_text().splitlines()
    (leak,) = read_csv(folder / "audit.csv")
    for row in [*(r for name in TABLES for r in read_csv(folder / name)), leak]:
        assert line_of(row).startswith(row["text"])
    for row in map(json.loads, explained):
        assert line_of(row).startswith(row["text"])
    assert (leak["other_file"], leak["other_line"]) == ("a.csv", "4")
    assert "(b.csv, line 3)" in (folder / "report.html").read_text()


@pytest.mark.parametrize("dataset", ["table", "guardian"])
def test_lines_follow_a_file_whose_rows_were_reordered(run, dataset):
    header = ("text", "label") if dataset == "table" else ("webTitle", "sectionId")
    for rows in (samples.examples(), samples.examples()[::-1]):
        write_csv("a.csv", rows, header)
        folder = run(f"dataset={dataset}", "dataset.path=a.csv", "resume=true", *QUICK).folder
        assert all(line_of(row).startswith(row["text"]) for row in read_csv(folder / TABLES[0]))


@pytest.mark.parametrize("dataset", ["amazon", "sst", "guardian", "table"])
def test_each_built_in_dataset_knows_its_lines(run, dataset):
    rows = samples.examples()
    if dataset == "amazon":
        path = write_csv("r.csv", [("15"[y == "food"], x) for x, y in rows], ("Score", "Text"))
    elif dataset == "sst":
        path = samples.treebank()
    elif dataset == "guardian":
        path = Path("g.jsonl")
        path.write_text("\n\n".join(json.dumps({"webTitle": x, "sectionId": y}) for x, y in rows))
    else:
        path = Path("texts")
        for at, (text, label) in enumerate(rows):
            (path / label).mkdir(parents=True, exist_ok=True)
            (path / label / f"{at}.txt").write_text(text)
    folder = run(f"dataset={dataset}", f"dataset.path={path}", *QUICK).folder
    for row in read_csv(folder / TABLES[0]):
        assert all(word in line_of(row) for word in row["text"].split())


def test_origins_are_no_part_of_a_splits_content():
    plain = Split(["x", "y"], ["a", "b"])
    located = plain.with_origins([("f", 2), None])
    assert (located, plain.origins) == (plain, [None, None])
    assert located.take([1, 0]).origins == [None, ("f", 2)]


def test_a_run_is_not_reused_under_another_files_name(run):
    for name in ("jan.csv", "feb.csv"):
        folder = run(*samples.table(path=name), *QUICK, "resume=true").folder
        assert {row["file"] for row in read_csv(folder / TABLES[0])} == {name}
