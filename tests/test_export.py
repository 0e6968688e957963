"""Exported models: the same answers, without the packages of training."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK, examples
from test_saved_models import numbers_of, tolerance_of
from textsweep import UserError

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parent / "saved_models"
ORIGINALS = [folder for folder in sorted(SAVED.glob("format*/*")) if "exported" not in folder.name]
TEXTS = [text for text, _ in examples(3, 8, seed=1)]


@pytest.mark.parametrize("folder", ORIGINALS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_kind_of_saved_model_exports_with_its_probabilities(folder):
    expected = json.loads((folder / "expected.json").read_text())
    given = list(expected)
    if (folder / "answers.json").exists():
        given = json.loads((folder / "answers.json").read_text())["given"]
    assert textsweep.export(folder, "out").largest_difference < 1e-4
    exported = textsweep.load("out")
    saved = np.array([*expected.values()])
    assert numbers_of(exported, given) == pytest.approx(saved, abs=tolerance_of(folder, 1e-4))
    assert not {"torch", "gensim", "hydra-core"} & {
        line.partition("=")[0] for line in Path("out/requirements.txt").read_text().split()
    }


def test_windows_and_a_prefix_are_kept(run, cli, sentence_model):
    options = "embedder.windows=3", "embedder.prefix='the '", f"embedder.name={sentence_model}"
    folder = run(*samples.table(3), "embedder=sentence", *options, *QUICK).folder
    status, _, err = cli("export", folder / "model", "-o", "out")
    assert (status, "texts from the model's run, 100.0% of the answers are the same" in err) == (
        0,
        True,
    )
    long = [" ".join(TEXTS[:count]) for count in (1, 4, 24)]
    expected = textsweep.load(folder).predict_proba(long)
    assert textsweep.load("out").predict_proba(long) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["format2/transformer", "format2/sentence_svm"])
def test_in_int8_a_score_does_not_depend_on_the_batch(name):
    agreement = textsweep.export(SAVED / name, "out", int8=True, texts=TEXTS)
    exported, original = textsweep.load("out"), textsweep.load(SAVED / name)
    together = exported.predict_proba(TEXTS)
    alone = np.concatenate([exported.predict_proba([text]) for text in TEXTS])
    assert together == pytest.approx(alone, abs=1e-6)
    difference = abs(together - original.predict_proba(TEXTS)).max()
    assert 0 < difference == pytest.approx(agreement.largest_difference)


@pytest.mark.parametrize("name", ["format2/han", "format2/transformer", "format2/tfidf_svm"])
def test_an_exported_model_explains_and_is_served(name):
    import mlflow.pyfunc

    textsweep.export(SAVED / name, "out")
    expected = textsweep.load(SAVED / name).predict(TEXTS)
    assert mlflow.pyfunc.load_model("out").predict(TEXTS)["predicted"].tolist() == expected
    assert textsweep.load("out").explain(TEXTS[:1])[0].predicted == expected[0]


def test_what_cannot_be_exported_is_refused_and_nothing_is_lost(run, monkeypatch):
    textsweep.export(SAVED / "format2/han", "out")
    with pytest.raises(UserError, match="exported already"):
        textsweep.export("out", "again")
    monkeypatch.setattr("textsweep_plugins.exported.han._sigmoid", np.tanh)
    with pytest.raises(UserError, match="cannot be exported faithfully"):
        textsweep.export(SAVED / "format2/han", "out")
    monkeypatch.delattr("textsweep_plugins.models.linear.LinearModel.export")
    with pytest.raises(
        UserError, match=r"'svm' cannot be exported\. The plugin has no method `export`"
    ):
        textsweep.export(SAVED / "format2/tfidf_svm", "new")
    assert not Path("new").exists()
    assert textsweep.load("out").model_name == "han"


def test_a_logged_model_has_a_signature_and_an_example_without_its_texts(run):
    import mlflow

    columns = "dataset.text_column=[subject,body]", "dataset.feature_columns=[amount,channel]"
    folder = run(*samples.tickets(), *columns, "dataset.label_column=urgent", *QUICK).folder
    served = mlflow.pyfunc.load_model(str(folder / "model"))
    assert list(served.input_example) == ["subject", "body", "amount", "channel"]
    assert (
        list(served.predict(served.input_example))
        == served.metadata.signature.outputs.input_names()
    )
    described = "".join(
        (folder / "model" / n).read_text() for n in ("MLmodel", "input_example.json")
    )
    assert not [word for word in ("soup", "goal", "phone", "mail", "chat") if word in described]
    frame = pd.read_csv("tickets.csv")[:5]
    expected = textsweep.load(folder).predict(frame)
    for given in (frame, frame.to_dict("list"), frame.to_dict("records")):
        assert served.predict(given)["predicted"].tolist() == expected
