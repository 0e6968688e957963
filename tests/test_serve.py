"""`textsweep serve`, over real sockets on loopback."""

import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from loopback import closed_address, served
from processes import TEXTSWEEP, started, wait_for
from textsweep.api.models import open_model

SAVED = Path(__file__).parent / "saved_models"
MODEL = SAVED / "format2/tfidf_svm"


@pytest.fixture(scope="module")
def address():
    with served(open_model(MODEL, None, "cpu")) as url:
        yield url


def test_it_answers_as_predict_does_with_features_and_abstaining(run, cli):
    columns = "dataset.text_column=[subject,body]", "dataset.feature_columns=[amount,channel]"
    asked = "dataset.label_column=urgent", "abstain.precision=0.7"
    folder = run(*samples.tickets(), *columns, *asked, *samples.QUICK).folder
    cli("predict", folder, "tickets.csv", "-o", "out.jsonl")
    expected = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]

    with served(open_model(folder, None, "cpu")) as url:
        rows = pd.read_csv("tickets.csv").to_dict("records")
        predictions = requests.post(f"{url}/predict", json={"rows": rows}).json()["predictions"]
        lacking = requests.post(f"{url}/predict", json={"texts": ["soup"]})
        del rows[2]["amount"]
        lacking_in_a_row = requests.post(f"{url}/predict", json={"rows": rows})
        described = requests.get(f"{url}/openapi.json").json()["paths"]["/predict"]["post"]
        example = described["requestBody"]["content"]["application/json"]["example"]
        assert requests.post(f"{url}/predict", json=example).ok

    assert list(predictions[0]) == ["predicted", "confidence", "abstained", "p_no", "p_yes"]
    assert predictions == [{name: row[name] for name in predictions[0]} for row in expected]
    assert (lacking.status_code, "amount" in lacking.json()["error"]) == (422, True)
    assert "rows[2] has no column 'amount'" in lacking_in_a_row.json()["error"]


def test_a_row_gets_the_same_answer_whatever_the_other_rows_hold(address):
    def answers(rows):
        return requests.post(f"{address}/predict", json={"rows": rows}).json()["predictions"]

    rows = [{"text": "soup", "id": 1}, {"Text": "a goal"}, {"tags": [], "text": None}]
    assert answers(rows) == [answers([row])[0] for row in rows]
    assert [answer["predicted"] for answer in answers(rows)[:2]] == ["food", "sport"]


@pytest.mark.parametrize("name", ["format2/tfidf_svm", "format4/vw_linear"])
def test_an_answer_that_rests_on_no_word_is_flagged(name):
    texts = ["soup", "", None, " \n", "xyzzy plugh", "xyzzy soup"]
    with served(open_model(SAVED / name, None, "cpu")) as url:
        answers = requests.post(f"{url}/predict", json={"texts": texts}).json()["predictions"]
    warnings = [answer.get("warning") for answer in answers]
    assert warnings == [None, *["empty_text"] * 3, "no_known_word", None]


def test_punctuation_is_not_a_known_word(run):
    rows = [(f"{text}!", label) for text, label in samples.examples()]
    data = "dataset=table", f"dataset.path={samples.write_csv('loud.csv', rows)}"
    with served(open_model(run(*data, *samples.QUICK).folder, None, "cpu")) as url:
        answers = requests.post(f"{url}/predict", json={"texts": ["xyzzy!"]}).json()["predictions"]
    assert answers[0]["warning"] == "no_known_word"


@pytest.mark.parametrize(
    ("body", "status", "told"),
    [
        (b"{", 400, "not JSON"),
        (b"\xff\xfe{", 400, "not JSON"),
        (b"[" * 200_000, 400, "not JSON"),
        (b'["soup"]', 422, '"texts"'),
        (b'{"texts": "soup"}', 422, "must be a list"),
        (b'{"texts": ["a", 3]}', 422, "texts[1]"),
        (b'{"texts": [], "tpo": 1}', 422, "cannot have the key tpo"),
        (b'{"texts": ["a"], "top": -1}', 422, "0 or more"),
        (b'{"rows": [{"text": {"a": 1}}]}', 422, "must be a string"),
        (b'{"rows": [{"text": "soup"}, {"txet": "goal"}]}', 422, "rows[1] has no column 'text'"),
        (b'{"rows": [{"text": "soup"}, {}]}', 422, "rows[1] has no column 'text'"),
        (b'{"rows": [{"id": 7}]}', 422, "rows[0] has no column 'text'"),
        (b'{"rows": [{"text": "soup"}, {"text": ["goal"]}]}', 422, "rows[1]"),
        (json.dumps({"texts": [""] * 10_001}).encode(), 413, "10,000 texts"),
        (json.dumps({"texts": ["a" * 4_000_000]}).encode(), 413, "bytes"),
    ],
    ids=range(15),
)
def test_a_bad_request_gets_its_reason(address, body, status, told):
    answer = requests.post(f"{address}/predict", data=body)
    assert (answer.status_code, told in answer.json()["error"]) == (status, True)


def test_a_large_request_is_refused_before_it_has_been_sent(address):
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999999\r\n\r\n"
        )
        assert b" 413 " in connection.recv(100)
    assert requests.post(f"{address}/predict", data=iter([b" " * 10**6] * 5)).status_code == 413


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "a", ""]), inner),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(["texts", "rows", "top"]), VALUES))
def test_no_request_breaks_it(address, body):
    answer = requests.post(f"{address}/predict", data=json.dumps(body))
    assert answer.status_code in (200, 422)
    if answer.ok:
        assert len(answer.json()["predictions"]) == len(body.get("texts", body.get("rows")))


def test_a_token_guards_all_but_its_health_and_its_page():
    with served(open_model(MODEL, None, "cpu"), "sésame") as url:

        def status(token):
            headers = {"Authorization": f"Bearer {token}".encode()}
            return requests.post(f"{url}/predict", json={"texts": []}, headers=headers).status_code

        assert [status(token) for token in ("", "sesame", "sésame")] == [401, 401, 200]
        paths = "health", "docs", "openapi.json"
        assert [requests.get(f"{url}/{path}").status_code for path in paths] == [200, 200, 401]


def test_a_slow_request_holds_up_no_other_and_a_failure_logs_no_text(capfd, caplog):
    predictor, begun, free = open_model(MODEL, None, "cpu"), threading.Event(), threading.Event()

    class Moody:
        def scores(self, inputs):
            if inputs.documents.texts == ["slow"]:
                begun.set()
                free.wait(60)
            if inputs.documents.texts == ["a secret"]:
                raise ValueError("a secret")
            return predictor.scorer.model.scores(inputs)

    moody = replace(predictor, scorer=replace(predictor.scorer, model=Moody()))
    with served(moody) as url, ThreadPoolExecutor() as clients:
        slow = clients.submit(requests.post, f"{url}/predict", json={"texts": ["slow"]})
        begun.wait(60)
        assert requests.get(f"{url}/health").ok
        assert requests.post(f"{url}/predict", json={"texts": ["soup"]}).ok
        failed = requests.post(f"{url}/predict", json={"texts": ["a secret"]})
        assert (failed.status_code, slow.done()) == (500, False)
        free.set()
        assert slow.result().ok
    assert "secret" not in "".join([*capfd.readouterr(), caplog.text, failed.text])


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command_binds_loopback_and_finishes_its_requests_on_sigterm(workers, capfd):
    port, body = int(closed_address().rpartition(":")[2]), b'{"texts": ["a private soup"]}'

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health?private").ok

    with started(*TEXTSWEEP, "serve", MODEL, "--port", port, "--workers", workers) as process:
        wait_for(is_up, process)
        with socket.create_connection(("127.0.0.1", port)) as connection:
            head = f"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n"
            connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b" 100 " in connection.recv(100)
            process.send_signal(signal.SIGTERM)
            threading.Event().wait(1)
            connection.sendall(body)
            assert b'"predicted": "food"' in connection.makefile("rb").read()
        assert process.wait() == 0
    printed = "".join(capfd.readouterr())
    assert (f"http://127.0.0.1:{port}" in printed, "private" in printed) == (True, False)


def test_a_taken_port_and_an_empty_token_are_refused(cli, address, monkeypatch):
    assert "Choose another port" in cli("serve", MODEL, "--port", address.rpartition(":")[2])[2]
    monkeypatch.setenv("TEXTSWEEP_TOKEN", "")
    assert "TEXTSWEEP_TOKEN is empty" in cli("serve", MODEL)[2]


@pytest.mark.skipif("TEXTSWEEP_TEST_SPARK" not in os.environ, reason="opt-in: docs/development.md")
def test_spark(monkeypatch):
    import mlflow.pyfunc
    from pyspark.sql import SparkSession, functions

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", TEXTSWEEP[0])
    textsweep.export(MODEL, "served")
    texts = ["soup with bread", None, "a goal today"]
    options = {"driver.bindAddress": "127.0.0.1", "driver.host": "127.0.0.1", "ui.enabled": False}
    builder = SparkSession.builder.master("local[2]")
    with builder.config(map={f"spark.{k}": v for k, v in options.items()}).getOrCreate() as spark:
        label = mlflow.pyfunc.spark_udf(spark, "served", env_manager="local")
        table = spark.createDataFrame(list(enumerate(texts)), "id int, text string")
        scored_rows = (
            table.withColumn("answer", label(functions.struct("text"))).orderBy("id").collect()
        )

    model = textsweep.load(MODEL)
    assert [row.answer.predicted for row in scored_rows] == model.predict(texts)
    assert [row.answer.p_food for row in scored_rows] == pytest.approx(
        model.predict_proba(texts)[:, 0]
    )
