"""Every kind of saved model through MLflow, and `predict` as a filter."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
import requests

import textsweep
from processes import TEXTSWEEP, mlflow_server
from textsweep.tracking.description import describe_model, write_mlmodel

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parent / "saved_models/format1"
KINDS = {path.name: path for path in sorted(SAVED.parent.glob("format*/*"), reverse=True)}
TEXTS = ["Soup, bread!", "", None, "The coach's goal 😀"]


def described(name):
    describe_model(folder := Path(shutil.copytree(KINDS[name], name)))
    return folder


@pytest.mark.parametrize("name", sorted(KINDS))
def test_every_kind_loads_as_a_pyfunc(name):
    table = pd.DataFrame(
        {"text": TEXTS, "subject": TEXTS, "body": "", "amount": 1, "channel": None}
    )
    answer = mlflow.pyfunc.load_model(str(described(name))).predict(table)
    classifier = textsweep.load(name)
    if classifier.window is None:
        assert answer["predicted"].tolist() == classifier.predict(table)
    else:
        assert answer["word"].tolist()[:4] == ["Soup", ",", "bread", "!"]
    if "number" in name:
        ranges = answer[["predicted_low", "predicted_high"]].to_numpy()
        assert ranges == pytest.approx(classifier.predict_range(table))
    elif classifier.thresholds is None:
        assert answer.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1] * len(answer))


@pytest.mark.parametrize(
    "given",
    [
        ("soup", "goal"),
        [["soup"], ["goal"]],
        {"text": ["soup", "goal"]},
        pd.Series(["soup", "goal"], name="review"),
        pd.DataFrame(["soup", "goal"]),
        pd.DataFrame({"review": ["soup", "goal"]}),
        pd.DataFrame({"id": [1, 2], "text": pd.Categorical(["soup", "goal"])}),
    ],
)
@pytest.mark.parametrize("lists_inputs", [False, True], ids=["now", "format 3 and Databricks"])
def test_the_signature_narrows_nothing_that_a_pyfunc_takes(given, lists_inputs):
    write_mlmodel(folder := described("tfidf_svm"), folder, with_inputs=lists_inputs)
    assert bool(mlflow.models.Model.load(folder).get_input_schema()) == lists_inputs
    model = mlflow.pyfunc.load_model(str(folder))
    assert model.metadata.get_output_schema().input_names()[:2] == ["predicted", "p_food"]
    assert model.predict(given)["predicted"].tolist() == ["food", "sport"]


def test_a_pyfunc_answers_for_every_row_or_says_why():
    model = mlflow.pyfunc.load_model(str(described("tfidf_svm")))
    for texts in ([], [float("nan")] * 2, [1, 2, 3]):
        assert len(model.predict(texts)) == len(texts)
        assert len(model.predict(pd.DataFrame({"text": texts}))) == len(texts)
    with pytest.raises(ValueError, match="The input has these columns: one, two"):
        model.predict(pd.DataFrame({"one": ["soup"], "two": ["goal"]}))


def test_a_model_names_an_environment_that_mlflow_can_build():
    from mlflow.utils.virtualenv import _get_python_env

    folder = described("tfidf_svm")
    assert mlflow.models.Model.load(str(folder)).flavors["python_function"]["env"]
    assert _get_python_env(folder).dependencies == ["-r requirements.txt"]
    needed = (folder / "requirements.txt").read_text()
    assert f"mlflow=={mlflow.__version__}" in needed
    assert "textsweep @ file:" in needed


def test_on_databricks_a_model_uri_goes_to_the_registry_that_mlflow_would_ask(monkeypatch):
    from mlflow.tracking._model_registry.utils import _resolve_registry_uri

    def download(_, registry_uri=None, **__):
        raise textsweep.UserError(_resolve_registry_uri(registry_uri))

    monkeypatch.setattr("mlflow.artifacts.download_artifacts", download)
    with pytest.raises(textsweep.UserError, match="databricks-uc"):
        textsweep.load("models:/a.b.c/1", tracking_uri="databricks")


def test_other_models_keep_their_signatures_checked():
    class Echo(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input

    signature = mlflow.models.infer_signature(pd.DataFrame({"a": [1.0]}))
    mlflow.pyfunc.save_model("echo", python_model=Echo(), signature=signature, pip_requirements=[])
    mlflow.pyfunc.load_model(str(described("tfidf_svm")))
    with pytest.raises(mlflow.MlflowException, match="missing inputs"):
        mlflow.pyfunc.load_model("echo").predict(pd.DataFrame({"b": [1.0]}))


def test_a_served_model_answers_as_predict_does(cli):
    folder = described("vw_linear")
    pd.DataFrame({"id": range(4), "text": TEXTS}).to_csv("in.csv", index=False)
    expected = pd.read_csv(io.StringIO(cli("predict", folder, "in.csv")[1])).iloc[:, 2:]
    with mlflow_server("models", "serve", "-m", folder, "--env-manager", "local") as (address, _):
        for body in (
            {"inputs": TEXTS},
            {"inputs": {"review": TEXTS}},
            {"instances": [{"review": text} for text in TEXTS]},
            {"dataframe_records": [{"text": text} for text in TEXTS]},
            {"dataframe_records": [{"review": text} for text in TEXTS]},
            {"dataframe_split": {"data": [[text] for text in TEXTS]}},
        ):
            reply = requests.post(f"{address}/invocations", json=body, timeout=60).json()
            assert "predictions" in reply, (body, reply)
            pd.testing.assert_frame_equal(pd.DataFrame(reply["predictions"]), expected)
        reply = requests.post(f"{address}/invocations", json={"inputs": TEXTS[0]}, timeout=60)
        pd.testing.assert_frame_equal(pd.DataFrame(reply.json()["predictions"]), expected[:1])


def test_a_served_model_reads_columns_by_name_and_gives_several_labels():
    folder = described("labels_columns_svm")
    given, predicted = json.loads((folder / "answers.json").read_text()).values()
    records = pd.DataFrame(given).iloc[:, ::-1].to_dict("records")
    with mlflow_server("models", "serve", "-m", folder, "--env-manager", "local") as (address, _):

        def ask(**body):
            return requests.post(f"{address}/invocations", json=body, timeout=60).json()

        for reply in (ask(dataframe_records=records), ask(inputs=given), ask(instances=records)):
            assert [row["predicted"] for row in reply["predictions"]] == predicted
        assert [row["predicted"] for row in ask(inputs=records[0])["predictions"]] == predicted[:1]
        as_csv = requests.post(
            f"{address}/invocations",
            pd.DataFrame(given).to_csv(index=False).encode(),
            headers={"Content-Type": "text/csv"},
            timeout=60,
        )
        assert [row["predicted"] for row in as_csv.json()["predictions"]] == predicted
        numbers = [record | {"amount": float(record["amount"] or "nan")} for record in records]
        numbers[1]["amount"] = None
        reply = ask(dataframe_records=numbers)
        assert [row["predicted"] for row in reply["predictions"]] == predicted
        refusal = ask(dataframe_records=[{"subject": "a", "body": "b", "amount": 1}])
        assert "no column 'channel'" in refusal["message"]
        assert "Traceback" not in str(refusal)


def test_predict_reads_standard_input_and_imports_only_what_the_model_needs():
    command = [sys.executable, "-X", "importtime", *TEXTSWEEP[1:], "predict", SAVED / "tfidf_svm"]
    done = subprocess.run([*command, "-"], input="soup\ngoal\n", capture_output=True, text=True)
    assert pd.read_csv(io.StringIO(done.stdout))["predicted"].tolist() == ["food", "sport"]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "scipy" in imported
    assert not imported & {"torch", "mlflow", "sklearn", "gensim", "nltk", "hydra", "matplotlib"}


def test_a_saved_sentence_model_that_names_code_is_refused():
    modules = described("sentence_svm") / "embedder/network/modules.json"
    modules.write_text(modules.read_text().replace('"sentence_transformers.', '"mine.', 1))
    with pytest.raises(textsweep.UserError, match="names code"):
        textsweep.load("sentence_svm")


def test_loading_predicting_and_explaining_import_neither_hydra_nor_mlflow():
    script = """
import sys, textsweep
from textsweep.cli import main
for model in sys.argv[1:]:
    textsweep.load(model).explain(["soup"])._repr_html_()
    assert main(["explain", model, "--text", "soup", "-o", "why.html"]) == 0
print(*{"hydra", "omegaconf", "mlflow", "textsweep"} & set(sys.modules))
"""
    models = [SAVED / name for name in ("tfidf_svm", "vw_linear", "han")]
    assert subprocess.check_output([sys.executable, "-c", script, *models]) == b"textsweep\n"
