"""`textsweep label --annotator`, and the scores of models that learn from its labels."""

import json
from collections import Counter
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import samples
import textsweep
from chat_server import error
from labelling import open_loop, use_word_encoder
from samples import one_line, read_csv, topic_reply, topics_in
from textsweep.annotation.page import Action, LabellingPage

ANNOTATOR = "--annotator", " ".join(samples.LLM)
LABEL = "label", "texts.txt", "--classes", "classes.txt", "-o", "labels.csv"
TEXTS = sorted({text for text, _ in samples.examples(3, 100)})


@pytest.fixture(autouse=True)
def pool(monkeypatch, llm):
    use_word_encoder(monkeypatch)
    Path("texts.txt").write_text("\n".join(TEXTS))
    Path("classes.txt").write_text("\n".join(samples.TOPICS))
    llm.reply = topic_reply


def test_it_makes_one_call_for_each_row_and_n_is_the_total(llm, cli):
    llm.reply = lambda text: "weather" if "drums" in text else topic_reply(text)
    status, _, err = cli(*LABEL, *ANNOTATOR, "-n", 50)
    assert status == 0, err
    assert f"up to 50 calls to chatty at {llm.host}" in one_line(err)
    assert "'weather' (" in one_line(err)
    assert "agrees with chatty on" in one_line(err)
    assert "accura" not in err
    assert cli(*LABEL, *ANNOTATOR, "-n", 70)[0] == cli(*LABEL, *ANNOTATOR, "-n", 70)[0] == 0
    rows = read_csv("labels.csv")
    assert len(rows) == len(llm.requests) == 70
    assert {row["labelled_by"] for row in rows} == {"model:chatty"}
    assert Counter(row["sampling"] for row in rows) == {"random": 14, "selected": 56}
    for row in rows:
        text = TEXTS[int(row["row"])]
        assert row["label"] == ("" if "drums" in text else topics_in(text)[0])
    assert len(read_csv("labels.classes.csv")) == 3


def test_a_dry_run_and_a_run_over_the_limit_send_nothing(llm, cli):
    status, out, err = cli(*LABEL, *ANNOTATOR, "-n", 50, "--dry-run")
    assert status == 0, err
    assert f"up to 50 calls to chatty at {llm.host}" in out
    assert "- music" in out
    assert not list(Path().glob("*labels*"))
    status, _, err = cli(*LABEL, "--annotator", f"{ANNOTATOR[1]} model.max_calls=49", "-n", 50)
    assert (status, llm.requests) == (1, [])
    assert "model.max_calls=50" in one_line(err)


def test_an_exhausted_quota_loses_no_answer(llm, cli):
    exhausted = error(429, "No credit", "insufficient_quota")
    llm.reply = lambda text: topic_reply(text) if len(llm.requests) <= 20 else exhausted
    one_at_a_time = "--annotator", f"{ANNOTATOR[1]} model.concurrency=1"
    status, _, err = cli(*LABEL, *one_at_a_time, "-n", 50)
    assert (status, "used up" in one_line(err)) == (1, True)
    assert [bool(row["label"]) for row in read_csv("labels.csv")] == [True] * 20
    llm.reply = topic_reply
    assert cli(*LABEL, *ANNOTATOR, "-n", 50)[0] == 0
    assert len(llm.requests) == 51


def test_a_lost_file_is_made_again_from_the_cache(llm, cli):
    assert cli(*LABEL, *ANNOTATOR, "-n", 60)[0] == 0
    whole = Path("labels.csv").read_bytes()
    Path("labels.csv").write_bytes(b"".join(whole.splitlines(keepends=True)[: 1 + 32]))
    assert cli(*LABEL, *ANNOTATOR, "-n", 60)[0] == 0
    assert (Path("labels.csv").read_bytes(), len(llm.requests)) == (whole, 60)


def test_a_person_reviews_and_overrides_a_model_and_is_never_overridden(llm, cli):
    assert cli(*LABEL, *ANNOTATOR, "-n", 20)[0] == 0
    page = LabellingPage(open_loop("texts.txt"))
    response = page.respond(Action(name="review", tab="a"))
    assert response["progress"]["scored_against"] == ["chatty"]
    assert {row["model"] for row in response["review"]} == {"chatty"}
    row = response["review"][0]["row"]
    question = page.respond(Action(name="next", tab="a", show=row))["question"]
    (other, *_) = set(samples.TOPICS) - set(question["previous"])
    page.respond(Action(name="answer", tab="a", labels=[other], **question))
    page.close()
    assert cli(*LABEL, *ANNOTATOR, "-n", 1_000)[0] == 0
    rows = {int(cells["row"]): cells for cells in read_csv("labels.csv")}
    assert (rows[row]["label"], rows[row]["labelled_by"]) == (other, "person")
    assert len(rows) == len(llm.requests) == len(TEXTS)


def test_several_labels(llm, cli):
    llm.reply = lambda text: json.dumps({"labels": [*topics_in(text), "music"]})
    assert cli(*LABEL, *ANNOTATOR, "-n", 10, "--multilabel")[0] == 0
    for row in read_csv("labels.csv"):
        assert json.loads(row["label"]) == sorted({*topics_in(TEXTS[int(row["row"])]), "music"})


def test_a_saved_model_can_annotate_and_a_model_that_needs_training_cannot(llm, cli, run):
    run(*samples.table(3), *samples.QUICK, "hydra.run.dir=small")
    assert cli("label", "texts.txt", "--annotator", "small", "-n", 30)[0] == 0
    rows = read_csv("labels.csv")
    expected = textsweep.load("small").predict([TEXTS[int(row["row"])] for row in rows])
    assert [(row["label"], row["labelled_by"]) for row in rows] == [
        (e, "model:small") for e in expected
    ]
    status, _, err = cli("label", "texts.txt", "--annotator", "model=svm", "-n", 40)
    assert (status, "must be trained first" in one_line(err)) == (1, True)
    assert not llm.requests


def test_a_model_of_pairs_cannot_annotate_single_texts(cli, run):
    run(*samples.paired_table(samples.pairs(60)), *samples.QUICK, "hydra.run.dir=pairs")
    status, _, err = cli("label", "texts.txt", "--annotator", "pairs", "-n", 30)
    assert (status, "compares pairs of texts" in one_line(err)) == (1, True), err
    assert not Path("labels.csv").exists()


def shown_text(path):
    return BeautifulSoup(Path(path).read_text("utf-8"), "html.parser").get_text(" ")


@pytest.mark.slow
def test_a_score_on_model_labelled_rows_is_called_agreement_and_never_accuracy(
    cli, run, no_sentence_extra
):
    assert cli(*LABEL, *ANNOTATOR, "-n", 250)[0] == 0
    data = "dataset=table", "dataset.path=labels.csv"
    run(*samples.table(3, 15), *samples.QUICK, "hydra.run.dir=other")
    for command, page in (
        ((*data, "abstain.precision=0.6", "hydra.run.dir=one"), "one"),
        (("experiment=auto", *data[1:], "candidate=words", "hydra.sweep.dir=search"), "search"),
        (("evaluate", "other", "labels.csv", "-o", "scored"), "scored"),
        (
            ("compare", "other", "--on", "labels.csv", "--column", "labelled_by", "-o", "both"),
            "both",
        ),
    ):
        status, out, err = cli(*command)
        assert status == 0, err
        for text in (one_line(out + err), shown_text(f"{page}/report.html")):
            assert "agreement with chatty" in text
            assert "accuracy" not in text.lower(), command


@pytest.mark.slow
def test_a_test_file_that_people_labelled_still_gives_accuracy(cli):
    assert cli(*LABEL, *ANNOTATOR, "-n", 150)[0] == 0
    samples.write_csv("checked.csv", samples.examples(3, 10, seed=9))
    data = "dataset=table", "dataset.path=labels.csv", "dataset.test_path=checked.csv"
    status, out, err = cli(*data, *samples.QUICK)
    assert status == 0, err
    assert "On 30 test rows, accuracy is" in one_line(out)
    assert "validation (agreement)" in one_line(out)
