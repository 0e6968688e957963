"""`predict` reads a new file as training read its own, and gives a row for each."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import samples
import textsweep
from samples import HAN, QUICK, examples, write_csv
from textsweep import UserError

SAVED = Path(__file__).parent / "saved_models/format1/tfidf_svm"
TEXTS, TOPICS = ["soup with bread", "a goal today"], ["food", "sport"]


@pytest.fixture
def predicted(cli):
    def call(model, path, *flags):
        status, out, call.err = cli("predict", model, path, *flags)
        assert status == 0, call.err
        return pd.read_csv(io.StringIO(out))["predicted"].tolist()

    return call


def test_the_text_column_is_the_one_of_training(run, cli, predicted):
    rows = [(text, "goal or soup", label) for text, label in examples()]
    path = write_csv("a.csv", rows, ("description", "comment", "label"))
    model = run(
        "dataset=table", f"dataset.path={path}", "dataset.text_column=description", *QUICK
    ).folder
    new = pd.DataFrame({"comment": TEXTS[::-1], "Description": TEXTS})
    new.to_csv("new.csv", index=False)
    assert predicted(model, "new.csv") == textsweep.load(model).predict(new) == TOPICS
    new[["comment"]].to_csv("new.csv", index=False)
    assert "no column 'description'" in cli("predict", model, "new.csv")[2]
    assert predicted(model, "new.csv", "--text-column", "comment") == TOPICS[::-1]


def test_the_encoding_of_training_is_for_a_file_that_is_not_utf8(run, cli, predicted):
    rows = [
        (f"{text} {at}", label)
        for at in range(20)
        for text, label in (("суп", "еда"), ("гол", "спорт"))
    ]
    Path("a.csv").write_text(write_csv("a.csv", rows).read_text(), "cp1251")
    model = run("dataset=table", "dataset.path=a.csv", "dataset.encoding=cp1251", *QUICK).folder
    for encoding in ("cp1251", "utf-8", "utf-16"):
        Path("new.csv").write_text("text\nсуп\nгол\n", encoding)
        assert predicted(model, "new.csv") == ["еда", "спорт"]
    Path("new.csv").write_text("text\n" + "очень вкусный горячий обед\n" * 5, "cp1251")
    assert "gives words such as очень, вкусный" in cli("predict", SAVED, "new.csv")[2]


def test_the_dialect_of_training_is_for_a_file_like_it(run, predicted):
    Path("a.txt").write_text("".join(f"{label}@{text}\n" for text, label in examples()))
    model = run("dataset=table", "dataset.path=a.txt", "dataset.separator=@", *QUICK).folder
    Path("new.txt").write_text("goal@soup with some bread\nsoup@a goal again today\n")
    assert predicted(model, "new.txt") == TOPICS
    assert "texts from the column '1'" in predicted.err
    assert predicted(SAVED, "new.txt", "--separator", "@", "--text-column", "0") == TOPICS[::-1]
    Path("new.txt").write_text("soup @home\ngoal\n")
    assert predicted(model, "new.txt") == TOPICS


@pytest.mark.parametrize(
    ("first", "is_a_text"),
    [
        *((text, True) for text in ("soup please", "Thanks", "5 stars")),
        *((name, False) for name in ("text", "Feedback", "Customer comment", "my_notes", "Q1")),
    ],
)
def test_the_first_of_a_column_of_texts_is_a_header_only_if_it_is_a_name(
    first, is_a_text, predicted
):
    Path("new.csv").write_text("\n".join([first, *TEXTS]) + "\n")
    assert len(predicted(SAVED, "new.csv")) == 2 + is_a_text


@pytest.mark.parametrize(
    "value",
    [
        TEXTS,
        {"text": TEXTS},
        {"text": dict(enumerate(TEXTS))},
        {"data": [{"text": text} for text in TEXTS]},
        [{"data": {"text": text}, "annotations": []} for text in TEXTS],
        [{"text": text, "label": "x", "answer": "reject"} for text in TEXTS],
    ],
)
def test_json_gives_a_row_for_each_text(value, predicted):
    Path("new.json").write_text(json.dumps(value))
    assert predicted(SAVED, "new.json") == TOPICS


def test_json_values_pass_through_unchanged(cli):
    records = [
        {"id": 0, "text": "soup \ud83d", "seen": True, "score": None, "meta": {"k": [1, 2.5]}},
        {"id": 2**70, "text": None, "predicted": "old"},
    ]
    Path("new.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert cli("predict", SAVED, "new.jsonl", "-o", "out.jsonl")[0] == 0
    first, second = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert json.dumps(dict(list(first.items())[:5])) == json.dumps(records[0])
    assert list(second.items())[:3] == [("id", 2**70), ("text", None), ("input_predicted", "old")]


@pytest.mark.parametrize(
    "model", [(), ("embedder.characters=true",), ("model=vw_linear", "model.bits=18"), HAN]
)
def test_texts_without_a_known_word_are_counted(run, model, predicted):
    folder = run(*samples.table(), *model, *QUICK).folder
    predicted(folder, write_csv("new.csv", [["SOUP!"], ["Suppe bitte"], ["..."]], ["text"]))
    assert "knows no word, so their predictions are unreliable: 2 of 3" in predicted.err


def test_python_takes_a_table_or_says_what_it_needs():
    classifier = textsweep.load(SAVED)
    frame = pd.DataFrame({"id": [1, 2], "text": TEXTS})
    for given in (
        frame,
        frame.to_dict("list"),
        frame.to_dict("records"),
        frame.to_dict(),
        frame[["text"]],
    ):
        assert classifier.predict(given) == TOPICS
    assert classifier.predict({"text": TEXTS[0]}) == TOPICS[:1]
    assert classifier.predict(text.encode() for text in TEXTS) == TOPICS
    with pytest.raises(UserError, match="no column 'text'"):
        classifier.predict({"a": TEXTS, "b": TEXTS})
    with pytest.raises(UserError, match="must be a string"):
        classifier.predict([["soup", "bread"]])


@pytest.mark.parametrize("value", [{"count": 2, "data": TEXTS}, dict(enumerate(TEXTS))])
def test_texts_within_one_json_object_each_get_a_row(value, predicted):
    Path("new.json").write_text(json.dumps(value))
    assert predicted(SAVED, "new.json") == TOPICS


def test_numbers_in_json_keep_their_digits(cli):
    given = '{"text": "soup", "a": [1.10, {"b": 12345678901234567890.5}], "c": 1e999'
    Path("new.jsonl").write_text(given + "}\n")
    cli("predict", SAVED, "new.jsonl", "-o", "out.jsonl")
    assert Path("out.jsonl").read_text().startswith(given)


def test_columns_that_went_by_number_still_do(run, cli, predicted):
    rows = [(text, "more words", label) for text, label in examples()]
    path = write_csv("a.csv", rows[1:], rows[0])
    columns = "dataset.text_column=[0,1]", "dataset.label_column=2"
    model = run("dataset=table", f"dataset.path={path}", *columns, *QUICK).folder
    assert predicted(model, write_csv("b.csv", [("goal", "new")], ("soup", "today"))) == TOPICS
    headed = write_csv("c.csv", [(1, "goal", "new")], ("id", "text", "body"))
    assert "finds its columns by position" in cli("predict", model, headed)[2]


def test_one_row_of_a_table_is_one_text(run):
    classifier = textsweep.load(run(*samples.table(), *QUICK).folder)
    frame = pd.DataFrame({"text": TEXTS, "label": TOPICS, "tags": [["a"], []]})
    assert classifier.predict(frame.iloc[1]) == classifier.predict(dict(frame.iloc[1])) == ["sport"]
    with pytest.raises(UserError, match="no column 'text'"):
        classifier.predict(frame[["label"]])


def test_a_code_is_known_without_its_leading_zeros(run):
    rows = [(f"text {at}", ["007", "012"][at % 2], "ab"[at % 2]) for at in range(60)]
    path = write_csv("a.csv", rows, ("text", "plan", "label"))
    result = run("dataset=table", f"dataset.path={path}", "dataset.feature_columns=plan", *QUICK)
    frame = pd.read_csv(path).assign(text="text")
    assert textsweep.load(result.folder).predict(frame) == frame["label"].tolist()


def test_labels_and_columns_are_taken_as_the_file_spells_them(run):
    names = {"food": "yes, sure", "sport": "kır", "music": "kir"}
    rows = [(text, "It is " + text, names[label]) for text, label in examples(3)]
    path = write_csv("a.csv", [*rows, ("x", "y", "null")], ("text", "Hi, what's new?", "label"))
    data = "dataset=table", f"dataset.path={path}", *QUICK
    first = run(*data, "dataset.unlabelled=[null]")
    assert set(textsweep.load(first.folder).labels) == set(names.values())
    advice = next(note for note in first.notes if "also has text" in note).split('"')[-2]
    write_csv(path, rows[:80], ("text", "Hi, what's new?", "label"))
    second = run(*data, advice, "imbalance.positive=yes, sure")
    classifier = textsweep.load(second.folder)
    assert (classifier.positive, len(classifier.text_columns)) == ("yes, sure", 2)
