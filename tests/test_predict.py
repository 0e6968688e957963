import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import samples
import textsweep
from samples import read_csv


@pytest.fixture
def trained(store, run):
    return run(*samples.table(classes=3), *samples.glove(), "model=svm", "explainer=none")


def test_a_moved_model_repeats_its_predictions_in_a_new_process(trained):
    expected = read_csv(trained.folder / "predictions.csv")
    for row in expected:
        del row["file"], row["line"], row["row"]
    samples.write_csv("new.csv", [(row["text"], row["label"]) for row in expected])
    shutil.move(trained.folder / "model", "moved")
    for folder in ("outputs", "mlartifacts", os.environ["XDG_CACHE_HOME"]):
        shutil.rmtree(folder)
    Path("vectors.txt").unlink()
    command = [sys.executable, "-m", "textsweep", "predict", "moved", "new.csv", "-o", "out.csv"]
    subprocess.run(command, check=True)
    assert read_csv("out.csv") == expected


def test_a_model_knows_pretrained_words_that_training_never_saw(trained):
    assert textsweep.load(trained.folder).predict(["violin"]) == ["music"]


def test_every_input_row_gets_a_row_in_order(trained, cli):
    Path("in.csv").write_text("id,words,predicted\n007,goal,old\n2,,old\n3,soup,old\n")
    assert cli("predict", trained.folder, "in.csv", "-o", "o.csv", "--text-column", "words")[0] == 0
    rows = read_csv("o.csv")
    assert list(rows[0])[:5] == ["id", "words", "input_predicted", "predicted", "p_food"]
    assert [row["id"] for row in rows] == ["007", "2", "3"]
    assert (rows[0]["predicted"], rows[2]["predicted"]) == ("sport", "food")


def test_a_run_id_and_a_model_uri_name_the_same_model(trained, cli, store):
    Path("in.txt").write_text("goal, match\n\npiano\n")
    model_id = store.get_run(trained.run_id).outputs.model_outputs[0].model_id
    store.create_registered_model("topics")
    store.create_model_version("topics", f"models:/{model_id}")
    expected = cli("predict", trained.folder, "in.txt")[1]
    assert len(expected.splitlines()) == 4
    for name in (trained.run_id, f"models:/{model_id}", "models:/topics/1"):
        assert cli("predict", name, "in.txt")[:2] == (0, expected)


def test_the_logged_model_is_a_pyfunc_that_takes_raw_text(trained, store, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    model = mlflow.pyfunc.load_model(f"runs:/{trained.run_id}/model")
    answer = model.predict(pd.DataFrame({"text": ["Piano!", None]}))
    assert (len(answer), answer["predicted"][0]) == (2, "music")
    assert model.predict(["soup"])["predicted"].tolist() == ["food"]


def test_mistakes_are_named_and_lose_nothing(trained, cli):
    model = trained.folder / "model"
    assert "is an input" in cli("predict", model, "topics.csv", "-o", "topics.csv")[2]
    assert "no model at" in cli("predict", "nowhere", "topics.csv")[2]
    with pytest.raises(TypeError, match="list"):
        textsweep.load(model).predict("one text")
    (model / "model/weights.npy").write_bytes(b"")
    assert "damaged" in cli("predict", model, "topics.csv")[2]
    (model / "classifier.json").write_text(json.dumps({"format": 99}))
    assert "Upgrade textsweep" in cli("predict", model, "topics.csv")[2]


@pytest.mark.parametrize(
    ("name", "header", "texts"),
    [
        ("a.csv", "text\n", ["Goal | Sport", "Soup | Food", "Piano"]),
        ("a.csv", "", [*(f"Goal number {at} today." for at in range(6)), "Message", "Soup again."]),
        ("a.txt", "", ["Review, in short: stale", "Soup"]),
    ],
)
def test_a_file_of_texts_alone_loses_none(trained, cli, name, header, texts):
    Path(name).write_text(header + "\n".join(texts))
    assert cli("predict", trained.folder, name, "-o", "out.csv")[0] == 0
    assert [next(iter(row.values())) for row in read_csv("out.csv")] == texts


@pytest.mark.parametrize("name", ["model/weights.npy", "embedder/vectors.npy"])
def test_a_file_with_zeroed_bytes_is_refused(trained, name):
    file = trained.folder / "model" / name
    file.write_bytes(file.read_bytes()[:-16] + bytes(16))
    with pytest.raises(textsweep.UserError, match=f"damaged.*{name} has changed"):
        textsweep.load(trained.folder)


def test_a_file_that_a_file_manager_adds_is_no_damage(trained):
    (trained.folder / "model/model/.DS_Store").touch()
    assert textsweep.load(trained.folder).predict(["soup"]) == ["food"]


def test_the_partial_output_is_closed_before_it_is_renamed(cli, monkeypatch):
    """Windows cannot rename a file that is open, even under another name."""
    import psutil

    from textsweep.cli import predict

    def linking(source, target, suffixes):
        still_open.extend(f.path for f in psutil.Process().open_files() if f.path == source)
        link(source, target, suffixes)

    link, still_open = predict.link_or_copy, []
    monkeypatch.setattr(predict, "link_or_copy", linking)
    Path("texts.txt").write_text("soup\n")
    model = Path(__file__).parent / "saved_models/format5/union_svm"
    assert (cli("predict", model, "texts.txt", "-o", "out.csv")[0], still_open) == (0, [])
