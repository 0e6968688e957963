"""Accuracy on public data. docs/benchmarks.md has the figures; these are their floors."""

from pathlib import Path

import pandas as pd
import pytest

from samples import QUICK, read_csv

pytestmark = pytest.mark.slow


@pytest.fixture
def run(run, tmp_path_factory):
    """Tests on the same files share a cache, so the files are read and audited only once."""
    cache = tmp_path_factory.getbasetemp() / "real_data_cache"
    return lambda *overrides: run(*overrides, f"cache_dir={cache}")


def files(data, name):
    train, test = (data / name.format(split) for split in ("train", "test"))
    return "dataset=table", f"dataset.path={train}", f"dataset.test_path={test}"


@pytest.mark.parametrize(("model", "floor"), [("svm", 0.90), ("logreg", 0.89), ("rf", 0.885)])
def test_glove_on_headlines(run, data, model, floor):
    vectors = f"embedder.path={data / 'vectors/glove.6B.100d.top60k.txt.gz'}"
    result = run(*files(data, "headlines/{}.csv"), "embedder=glove", vectors, f"model={model}")
    assert result.metrics["test/accuracy"] >= floor
    rows = read_csv(result.folder / "explanations/vocabulary.csv")
    typical = {row["word"]: row["label"] for row in rows if float(row["score"]) > 0}
    assert typical["coach"] == typical["lakers"] != typical["minister"] == typical["troops"]


@pytest.mark.parametrize(
    ("name", "floor"), [("amazon/polarity_{}.csv.gz", 0.915), ("banking77/{}.csv", 0.88)]
)
def test_tfidf_with_svm(run, data, name, floor):
    assert run(*files(data, name), "model=svm", *QUICK).metrics["test/accuracy"] >= floor


@pytest.mark.parametrize(
    ("name", "floor"),
    [("amazon/polarity_{}.csv.gz", 0.91), ("banking77/{}.csv", 0.87)],
)
def test_vw(run, data, name, floor):
    assert run(*files(data, name), "model=vw_linear", *QUICK).metrics["test/accuracy"] >= floor


def test_vw_on_rare_words(run, data):
    trees = "dataset=sst", f"dataset.path={data / 'sst/trainDevTestTrees_PTB.zip'}"
    result = run(*trees, "dataset.task=rare_words", "model=vw_linear", *QUICK)
    assert result.metrics["test/f1"] >= 0.945
    assert result.metrics["test/lookup_f1"] > 0.94


@pytest.mark.parametrize(
    ("name", "metric", "micro", "macro"),
    [
        ("semeval", "auto", 0.62, 0.48),
        ("semeval", "f1_macro", 0.60, 0.51),
        ("goemotions", "auto", 0.51, 0.46),
    ],
)
def test_several_labels(run, data, name, metric, micro, macro):
    dev = f"dataset.dev_path={data}/emotions/{name}_dev.csv.gz"
    train_and_test = files(data, f"emotions/{name}_{{}}.csv.gz")
    result = run(*train_and_test, dev, "model=svm", f"metric={metric}", *QUICK)
    assert result.metrics["test/f1_micro"] >= micro
    assert result.metrics["test/f1_macro"] >= macro


def test_joined_and_wide_files_give_the_same_result(run, data):
    joined, wide = (
        run("dataset=table", f"dataset.path={data}/emotions/semeval_{name}.csv.gz", *QUICK)
        for name in ("dev", "dev_wide")
    )
    assert joined.tags["data.digest"] == wide.tags["data.digest"]
    assert joined.metrics["test/f1_micro"] == wide.metrics["test/f1_micro"]


@pytest.mark.parametrize(("features", "floor"), [("", 0.835), ("rating,age,department", 0.925)])
def test_several_columns(run, data, features, floor):
    columns = "dataset.text_column=[title,text]", f"dataset.feature_columns=[{features}]"
    result = run(*files(data, "clothing/{}.csv.gz"), *columns, "model=svm", *QUICK)
    assert result.metrics["test/average_precision"] >= floor
    warned = [note.split("'")[1] for note in result.notes if "nearly gives" in note]
    assert warned == (["rating"] if features else [])


def test_a_real_encoder_with_its_prefix(run, data):
    """The one test that downloads a model. TF-IDF needs ten times the rows to score 0.89."""
    for name in ("train", "test"):
        rows = pd.read_csv(data / f"headlines/{name}.csv").sample(300, random_state=0)
        rows.to_csv(f"{name}.csv", index=False)
    e5 = "embedder=sentence", "embedder.name=intfloat/e5-small-v2", "embedder.centre=true"
    result = run(*files(Path(), "{}.csv"), *e5, "model=svm", *QUICK)
    assert result.metrics["test/accuracy"] >= 0.90
