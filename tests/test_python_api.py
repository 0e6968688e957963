"""`textsweep.auto` and `textsweep.sweep`, on the tables that callers hold."""

import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import samples
import textsweep
from samples import QUICK, examples, read_csv, tagged_examples
from textsweep import UserError

ROWS = [(text, {"food": 2, "sport": 10}[label]) for text, label in examples()]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
COLUMNS = {"body": TEXTS, "team": LABELS}
NEW = ["soup with bread", "a goal today"]

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("store")]


def polars():
    return pytest.importorskip("polars").DataFrame(COLUMNS)


def polars_with_categories():
    pl = pytest.importorskip("polars")
    kinds = {"body": pl.Categorical, "channel": pl.Enum(["mail"])}
    return pl.DataFrame(COLUMNS | {"channel": ["mail"] * 80}, schema_overrides=kinds)


def hugging_face():
    more = {"body": ["unselected", *TEXTS], "team": [7, *LABELS]}
    return pytest.importorskip("datasets").Dataset.from_dict(more).select([*range(80, 0, -1)])


TABLES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=range(500, 420, -1)).assign(mixed=[1, "a"] * 40),
    "categories": lambda: pd.DataFrame(COLUMNS).astype({"team": "category"}),
    "odd types": lambda: pd.DataFrame(COLUMNS).assign(band=pd.cut(range(80), 3), more=[{}] * 80),
    "polars": polars,
    "polars with categories": polars_with_categories,
    "arrow": lambda: pa.table(COLUMNS),
    "hugging face": hugging_face,
    "columns": lambda: COLUMNS,
    "records": lambda: pd.DataFrame(COLUMNS).to_dict("records"),
    "pairs": lambda: ROWS,
}


@pytest.mark.parametrize("kind", TABLES)
def test_any_table_trains_and_integers_come_back(kind):
    result = textsweep.sweep(QUICK, TABLES[kind](), text="body", label="team")
    assert result.best.predict(NEW) == [2, 10]
    assert sorted(result.best.labels) == [2, 10]
    assert set(result.label_issues["label"]) == {2, 10}
    assert result.runs[0].metrics["data/train_rows"] == 56


def test_auto_takes_plain_lists_and_keeps_booleans_everywhere(store, cli):
    import mlflow.pyfunc

    flags = [label == 2 for label in LABELS]
    test = [*NEW, "bread", "match"], [True, False] * 2
    result = textsweep.auto(TEXTS, flags, test=test, budget=60, overrides=["candidate=words"])
    assert result.leaderboard["test/accuracy"][0] == 1
    best = result.folder / "best"
    served = mlflow.pyfunc.load_model(str(best / "model")).predict(NEW)["predicted"].tolist()
    explained = [text.predicted for text in result.best.explain(NEW)]
    for answers in (result.best.predict(NEW), served, explained):
        assert [repr(answer) for answer in answers] == ["True", "False"]
    new = pd.DataFrame({"text": NEW, "label": [True, False]})
    assert textsweep.evaluate(result.best, new).metrics["test/accuracy"] == 1
    assert "true" in cli("explain", best, "--text", NEW[0])[1]


def test_strings_and_files_keep_giving_strings(run):
    assert textsweep.sweep(QUICK, TEXTS, list(map(str, LABELS))).best.predict(NEW) == ["2", "10"]
    pd.DataFrame(COLUMNS).to_parquet("a.parquet")
    assert textsweep.sweep(QUICK, "a.parquet").best.predict(NEW) == ["2", "10"]


def test_several_integer_labels_come_back_as_lists():
    number = {"food": 1, "music": 20, "sport": 3}
    rows = [(text, [number[name] for name in names]) for text, names in tagged_examples()]
    best = textsweep.sweep(QUICK, rows).best
    assert best.predict(["soup bread goal match"]) == [[1, 3]]
    assert set(best.thresholds) == {1, 3, 20}


def test_a_sweep_leaves_what_the_command_does(cli, store):
    overrides = [*samples.table(), "model=svm,logreg", "model.C=0.5,-1", *QUICK]
    cli("-m", *overrides, "hydra.sweep.dir=command")
    result = textsweep.sweep([*overrides, "hydra.sweep.dir=python"])

    def files(folder):
        return sorted(path.relative_to(folder) for path in Path(folder).rglob("*"))

    assert files("python") == files("command")
    board = result.leaderboard
    assert board["status"].tolist() == ["FINISHED"] * 2 + ["FAILED"] * 2
    assert (set(board["model"]), board["model.C"].tolist()) == (
        {"svm", "logreg"},
        [0.5, 0.5, -1, -1],
    )
    assert board["run_id"].tolist() == [run.run_id for run in result.runs]
    assert store.get_run(result.runs[0].run_id).data.tags["mlflow.parentRunId"] == result.run_id
    assert len(result.label_issues) == len(read_csv("python/label_issues.csv"))
    assert "<table>" in result._repr_html_()
    again = textsweep.sweep([*samples.table(), "model=svm,rf", *QUICK, "hydra.sweep.dir=python"])
    assert textsweep.load(again.runs[1].folder).predict(NEW) == ["food", "sport"]


def test_the_caller_is_left_alone_and_threads_work(store, tmp_path):
    import mlflow

    def state():
        root, handlers = logging.getLogger(), map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))
        return root.level, [*root.handlers], [*handlers], mlflow.active_run().info.run_id

    mine = logging.FileHandler("mine.log", "w")
    logging.getLogger().addHandler(mine)
    mlflow.set_tracking_uri(store.tracking_uri)
    try:
        with mlflow.start_run(experiment_id="0"), ThreadPoolExecutor(2) as pool:
            before, overrides = state(), ["model=svm,logreg", "budget=600", *QUICK]
            started = [pool.submit(textsweep.sweep, overrides, ROWS) for _ in range(2)]
            results = [textsweep.sweep(overrides, ROWS), *(future.result() for future in started)]
            assert state() == before
            logging.getLogger().error("still mine")
    finally:
        logging.getLogger().removeHandler(mine)
        mlflow.set_tracking_uri(None)
    assert [len(result.runs) for result in results] == [2, 2, 2]
    assert Path("mine.log").read_text().endswith("still mine\n")


@pytest.mark.parametrize(
    ("data", "label", "message"),
    [
        (TEXTS, LABELS[1:], "labels of the same length"),
        (TEXTS, None, "labels of the same length"),
        (pd.DataFrame({"text": TEXTS}), pd.Series(LABELS), "name of one of its columns"),
        (pd.DataFrame({"text": TEXTS}), LABELS, "name of one of its columns"),
        ([], None, "Cannot read this list"),
        (COLUMNS, "teem", "no column 'teem'"),
    ],
)
def test_a_mistake_is_named(data, label, message):
    with pytest.raises(UserError, match=message):
        textsweep.sweep(QUICK, data, label)


def test_evaluate_takes_what_training_takes():
    model = textsweep.sweep(QUICK, ROWS, text="body", label="team").best
    for data in (ROWS, (TEXTS, LABELS), COLUMNS):
        assert textsweep.evaluate(model, data).metrics["test/accuracy"] == 1


def test_the_example_notebook_runs(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/tour.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any(
        "The best model in validation" in output_data.get("text/html", "") for output_data in shown
    )


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_no_copy_of_a_table_reaches_the_disk(launcher, store):
    texts, labels = zip(*samples.examples(), strict=True)
    table = pd.DataFrame({"text": texts, "label": labels, "owner": "a private person"})
    options = [*QUICK, "model=svm,logreg", f"hydra/launcher={launcher}"]
    assert len(textsweep.sweep(options, table, "label", text="text").runs) == 2
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [p for p in files if p.suffix == ".parquet" or b"private person" in p.read_bytes()] == []
