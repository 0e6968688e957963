"""`discover`: classes in unlabelled texts."""

import random
import shlex
from collections import Counter
from html import unescape
from pathlib import Path
from re import findall

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import samples
import textsweep
from labelling import embed_words, use_word_encoder
from samples import QUICK, one_line, read_csv, write_csv
from textsweep.analyses.discovery import clustering
from textsweep.analyses.discovery.naming import distinct_class_names, key_phrases
from textsweep.api.embedding import encoders_for
from textsweep.data.class_names import read_classes

TOPICS = ("refund", "parcel", "password", "invoice", "voucher", "warranty")


def topic_rows(topics=TOPICS[:4], each=40, seed=0):
    draw = random.Random(seed)
    rows = []
    for topic in topics:
        words = [f"{topic}{letter}" for letter in "abcdefgh"]
        rows += [
            (" ".join([topic, *draw.sample(words, 4), *draw.sample(samples.FILLER, 2)]), topic)
            for _ in range(each)
        ]
    draw.shuffle(rows)
    return rows


def write_texts(rows, path="texts.csv"):
    return write_csv(path, [(text,) for text, _ in rows], ("text",))


@pytest.fixture
def word_encoder(monkeypatch):
    use_word_encoder(monkeypatch)


@pytest.mark.parametrize("count", [3, 6])
def test_the_classes_and_their_number_are_found(word_encoder, count):
    texts, topics = zip(*topic_rows(TOPICS[:count]), strict=True)
    found = textsweep.discover(list(texts))
    assert sorted(found.classes.label) == sorted(TOPICS[:count])
    assert all(label in (topic, None) for label, topic in zip(found.labels, topics, strict=True))
    assert dict(zip(found.classes.label, found.classes["size"], strict=True)) == Counter(
        filter(None, found.labels)
    )


def test_a_stray_text_is_unassigned_unless_the_number_of_classes_is_given(word_encoder):
    texts = ["zebra xylophone quantum", *(text for text, _ in topic_rows())]
    assert textsweep.discover(texts).labels[0] is None
    assert None not in textsweep.discover(texts, 4).labels
    assert len(textsweep.discover(texts, 9).classes) == 9


def test_the_order_of_the_rows_changes_nothing(word_encoder):
    texts = [text for text, _ in topic_rows()]
    assert textsweep.discover(texts, 7).labels == textsweep.discover(texts[::-1], 7).labels[::-1]


def test_texts_beyond_the_sample_get_their_class(word_encoder, monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE_SIZE", 80)
    texts, topics = zip(*topic_rows(each=100), strict=True)
    assert adjusted_rand_score(topics, textsweep.discover(list(texts), 4).labels) == 1


def test_the_silhouette_is_that_of_scikit_learn():
    vectors = embed_words([text for text, _ in topic_rows()])
    clusters = np.append(np.random.default_rng(0).integers(0, 3, len(vectors) - 1), 3)
    expected = silhouette_score(vectors, clusters, metric="cosine")
    assert clustering._silhouette(vectors, clusters) == pytest.approx(expected, abs=1e-5)


def test_names_are_distinct_and_have_no_spaces_between_chinese_characters():
    assert distinct_class_names([["card", "lost"], ["Card", "fee"], ["card"], []]) == [
        *("card", "Card / fee", "topic 3", "topic 4")
    ]
    texts = ["我要退款", "请退款吧", "包裹没到", "我的包裹"]
    assert [phrases[0] for phrases in key_phrases(texts, np.array([0, 0, 1, 1]))] == [
        "退款",
        "包裹",
    ]


def test_the_command_writes_a_row_for_every_row_and_keeps_text_as_text(word_encoder, cli):
    rows = [(f"=1+1 {text} <script>", topic) for text, topic in topic_rows()]
    path = write_csv(
        "texts.csv", [(t, "x") for t, _ in [*rows, (" ", ""), rows[0]]], ("text", "by")
    )
    status, out, _ = cli("discover", path, "-k", "4", "-o", "found")
    assert status == 0
    assert "The 161 texts form 4 classes." in one_line(out)
    assignments = read_csv("found/assignments.csv")
    assert [row["row"] for row in assignments] == list(map(str, range(162)))
    assert [row["label"] for row in assignments] == [*(t for _, t in rows), "", rows[0][1]]
    assert list(read_csv("found/classes.csv")[0]) == ["label", "description", "size"]
    assert Path("found/report.html").read_text().count("<script>") == 1  # the page's own


def test_an_edited_list_merges_classes_and_is_never_overwritten(word_encoder, cli):
    path = write_texts(topic_rows())
    assert cli("discover", path, "-o", "found")[0] == 0
    classes = pd.read_csv("found/classes.csv").set_index("label", drop=False)
    classes.loc[["refund", "invoice"], "label"] = ["Money", "money"]
    classes.drop("parcel").to_csv("found/classes.csv", index=False)
    merged = read_classes((), Path("found/classes.csv"), lambda _: None)
    assert sorted(map(str.lower, merged)) == ["money", "password"]
    money = merged.get("Money") or merged["money"]
    assert all(classes.description[topic] in money for topic in ("refund", "invoice"))

    status, _, errors = cli("discover", path, "-o", "found")
    assert (status, "classes.csv" in errors) == (1, True)
    assert "Money" in Path("found/classes.csv").read_text()


def test_only_classes_that_a_model_lacks_are_found(word_encoder, run, cli):
    model = run("dataset=table", f"dataset.path={write_csv('a.csv', topic_rows())}", *QUICK).folder
    found = textsweep.discover([text for text, _ in topic_rows(TOPICS, seed=1)], model=model)
    assert sorted(found.classes.label) == ["voucher", "warranty"]
    familiar = textsweep.discover([text for text, _ in topic_rows(seed=1)], model=model)
    assert len(familiar.classes) == 0
    path = write_csv("new.csv", topic_rows(TOPICS, seed=1))
    assert cli("discover", path, "--model", model, "-o", "new")[0] == 0
    assert sorted(pd.read_csv("new/classes.csv")["label"]) == ["voucher", "warranty"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("-k", "1"), "must be 2 or more"),
        (("-k", "500"), "needs at least 500"),
        (("--text-column", "body"), "no column 'body'"),
    ],
)
def test_a_wrong_argument_is_named(word_encoder, cli, arguments, message):
    status, _, errors = cli("discover", write_texts(topic_rows()), *arguments)
    assert (status, message in one_line(errors)) == (1, True), errors


def test_encoders_follow_the_language_and_the_amount_of_text():
    english = "Where is the parcel that I ordered from you last week?"
    assert len(encoders_for([english] * 1_000)) == 3
    assert encoders_for([english * 10] * 100_000) == ["sentence-transformers/all-MiniLM-L6-v2"]
    assert "multilingual" in encoders_for(["我的包裹在哪里"])[0]


@pytest.mark.slow
@pytest.mark.draws
def test_the_reports_command_trains_a_model_on_the_classes(cli, sentence_model):
    pytest.importorskip("onnxruntime")
    path = write_texts(samples.examples(), "my texts, new.csv")
    assert cli("discover", path, "-k", "2", "--encoder", sentence_model, "-o", "found")[0] == 0
    assert Path("found/plots/map.png").stat().st_size > 1_000
    commands = findall("<pre>(.*?)</pre>", Path("found/report.html").read_text())
    assert [unescape(command).split()[1] for command in commands] == [
        *("label", "experiment=auto", "discover")
    ]
    status, _, errors = cli(*shlex.split(unescape(commands[1]))[1:], *QUICK, "hydra.sweep.dir=s")
    assert status == 0, errors
    names = {row["label"] for row in read_csv("found/classes.csv")}
    assert set(textsweep.load("s/best").labels) == names
