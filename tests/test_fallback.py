"""`--fallback`, for `predict` and `serve`, and `compare --pass-on`."""

import csv
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

import samples
import textsweep
from chat_server import error
from loopback import served
from samples import one_line
from textsweep.api.second_models import open_with_fallback
from textsweep.classifier.asking import limit_calls_hourly

PROMPT = " ".join(samples.LLM)
NEW = samples.noisy(100, seed=2)
TRUTH = dict(NEW)


@pytest.fixture(autouse=True)
def cascade(run, cli, llm):
    """Makes the model `cascade`, which passes on 30% of the rows of new.csv."""
    samples.write_csv("noisy.csv", samples.noisy(150))
    run("dataset=table", "dataset.path=noisy.csv", *samples.QUICK, "hydra.run.dir=small")
    samples.write_csv("new.csv", [(*row, row[1]) for row in NEW], ("text", "label", "llm"))
    arguments = "--on", "new.csv", "--column", "llm", "--pass-on", 0.3, "--save-cascade", "cascade"
    status, out, err = cli("compare", "small", *arguments)
    assert status == 0, err
    llm.reply = TRUTH.get
    return one_line(out)


def predict(cli, *arguments):
    status, out, err = cli("predict", "cascade", "new.csv", *arguments)
    assert status == 0, err
    return list(csv.DictReader(io.StringIO(out))), one_line(err)


def test_only_the_texts_passed_on_are_sent_and_the_score_is_the_one_promised(cascade, llm, cli):
    alone, _ = predict(cli)
    assert (
        "This makes 30 calls"
        in cli("predict", "cascade", "new.csv", "--fallback", PROMPT, "--dry-run")[1]
    )
    assert not llm.requests
    rows, err = predict(cli, "--fallback", PROMPT)
    assert f"This makes 30 calls to chatty at {llm.host}" in err
    assert sorted(llm.texts) == sorted(row["text"] for row in alone if row["abstained"] == "true")
    for row, own in zip(rows, alone, strict=True):
        expected = (
            (row["label"], "fallback") if row["text"] in llm.texts else (own["predicted"], "model")
        )
        assert (row["predicted"], row["answered_by"], row["fallback_failed"]) == (
            *expected,
            "false",
        )
    accuracy = sum(row["predicted"] == row["label"] for row in rows) / len(rows)
    assert "answers the 70.0% of the texts" in cascade
    assert f"The cascade's accuracy is {accuracy:.3f}" in cascade


@pytest.mark.parametrize("is_column", [False, True])
def test_compare_scores_an_unmapped_reply_as_the_fallback_treats_it(is_column, llm, cli, run):
    replies = {text: label if row % 2 else "no idea" for row, (text, label) in enumerate(NEW)}
    llm.reply = replies.get
    if is_column:
        rows = [(text, label, replies[text]) for text, label in NEW]
        samples.write_csv("new.csv", rows, ("text", "label", "llm"))
        other = ["--column", "llm"]
    else:
        run("dataset=table", "dataset.path=noisy.csv", *samples.LLM, "hydra.run.dir=prompt")
        other = ["prompt"]
    status, out, err = cli("compare", "small", *other, "--on", "new.csv", "--pass-on", 0.3)
    assert status == 0, err
    rows, _ = predict(cli, "--fallback", PROMPT)
    assert any(r["fallback_failed"] == "true" and r["predicted"] == r["label"] for r in rows)
    accuracy = sum(row["predicted"] == row["label"] for row in rows) / len(rows)
    assert f"The cascade's accuracy is {accuracy:.3f}" in one_line(out)


@pytest.mark.parametrize("reply", ["weather", error(401, "No")], ids=["unmapped", "bad key"])
def test_a_row_keeps_its_guess_and_is_flagged_if_the_fallback_fails(reply, llm, cli):
    llm.reply = lambda text: reply
    alone, _ = predict(cli)
    rows, err = predict(cli, "--fallback", PROMPT)
    assert [row["predicted"] for row in rows] == [row["predicted"] for row in alone]
    assert [row["fallback_failed"] for row in rows] == [row["abstained"] for row in alone]
    assert {row["answered_by"] for row in rows} == {"model"}
    assert "(marked in the column fallback_failed): 30 of 100" in err


def test_the_limit_holds(llm, cli):
    rows, err = predict(cli, "--fallback", PROMPT, "--max-calls", 10)
    assert "needs 30 calls, but the limit is 10" in err
    assert len(llm.requests) == sum(row["answered_by"] == "fallback" for row in rows) == 10
    assert sum(row["fallback_failed"] == "true" for row in rows) == 20


def test_any_saved_model_can_be_the_fallback_in_its_own_spelling(run, cli):
    samples.write_csv("upper.csv", [(text, label.upper()) for text, label in samples.noisy(150, 5)])
    run("dataset=table", "dataset.path=upper.csv", *samples.QUICK, "hydra.run.dir=other")
    rows, _ = predict(cli, "--fallback", "other")
    passed_on = [row for row in rows if row["answered_by"] == "fallback"]
    expected = textsweep.load("other").predict([row["text"] for row in passed_on])
    assert [row["predicted"] for row in passed_on] == [label.lower() for label in expected]
    assert len(passed_on) == 30
    status, _, err = cli("predict", "small", "new.csv", "--fallback", "other")
    assert (status, "never abstains" in one_line(err)) == (1, True)


def test_a_server_answers_confident_texts_while_others_wait_and_keeps_to_its_limit(llm, cli):
    alone, _ = predict(cli)
    unsure = [row["text"] for row in alone if row["abstained"] == "true"]
    sure = next(row["text"] for row in alone if row["abstained"] == "false")
    waiting, released = threading.Semaphore(0), threading.Event()
    llm.reply = lambda text: waiting.release() or (released.wait(30) and TRUTH[text])
    predictor = open_with_fallback("cascade", PROMPT, 6, None, "cpu")
    limit_calls_hourly(predictor.fallback)
    with served(predictor) as address, ThreadPoolExecutor(6) as clients:

        def post(text):
            response = requests.post(f"{address}/predict", json={"texts": [text]}, timeout=30)
            return response.json()["predictions"][0]

        assert not llm.requests
        pending = clients.map(post, unsure[:6])
        assert all(waiting.acquire(timeout=30) for _ in range(6))
        assert post(sure)["answered_by"] == "model"
        released.set()
        answers = [(answer["predicted"], answer["answered_by"]) for answer in pending]
        assert answers == [(TRUTH[text], "fallback") for text in unsure[:6]]
        assert post(unsure[6])["fallback_failed"] is True
        assert post(unsure[0])["answered_by"] == "fallback"  # from the cache
        assert "answered_by" in requests.get(f"{address}/openapi.json", timeout=30).text
    assert len(llm.requests) == 6


@pytest.mark.parametrize("share", [0, 0.07, 0.5, 1])
def test_pass_on_passes_on_that_share(share):
    textsweep.compare("small", "new.csv", columns="llm", pass_on=share, save_cascade="other")
    answers = textsweep.load("other").answer(list(TRUTH))
    assert sum(answer.abstained for answer in answers) == round(100 * share)
