"""What labelling tools and data frameworks write."""

import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textsweep import UserError, read_corpus

ROWS = [(f"Ticket number {at} is here.", ["billing", "shipping"][at % 2]) for at in range(8)]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


def lines(records, name="a.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def whole(value, name="a.json"):
    Path(name).write_text(json.dumps(value))
    return name


def read(path, context, **options):
    train = read_corpus(path, context, **options).train
    return list(zip(train.texts, train.labels, strict=True))


def annotation(*labels, question="team", **more):
    result = {"from_name": question, "type": "choices", "value": {"choices": list(labels)}}
    return {"result": [result], "was_cancelled": False, **more}


def task(text, *annotations):
    guess = [annotation("a model's guess")]
    data = {"ticket": text, "source": "web"}
    return {"id": 1, "data": data, "annotations": list(annotations), "predictions": guess}


def response(value, status="submitted"):
    return {"value": value, "user_id": "u", "status": status}


BOOKKEEPING = {"annotation_id": 1, "created_at": "2024", "lead_time": 1.5}
RECORDS = {
    "Label Studio": lambda text, label: task(text, annotation(label)),
    "Label Studio, minimal": lambda text, label: {
        **{"id": len(label), "ticket": text, "team": label, "annotator": len(label)},
        **BOOKKEEPING,
    },
    "doccano": lambda text, label: {"id": 1, "text": text, "label": [label], "Comments": []},
    "doccano, older": lambda text, label: {"id": 1, "data": text, "label": [label]},
    "Prodigy": lambda text, label: {"text": text, "label": label, "answer": "accept"},
    "Prodigy, choices": lambda text, label: {
        "text": text,
        "options": [{"id": 0, "text": "billing"}, {"id": 1, "text": "shipping"}],
        "accept": [int(label == "shipping")],
        "answer": "accept",
    },
    "Argilla": lambda text, label: {
        "fields": {"ticket": text},
        "suggestions": {"team": {"value": "a model's guess"}},
        "responses": {"team": [{"value": label, "user_id": "u"}]},
    },
    "Argilla, flattened": lambda text, label: {
        "text": text,
        "label.suggestion": "a model's guess",
        "label.responses": [label, "unfinished"],
        "label.responses.status": ["submitted", "draft"],
    },
    "Argilla 1": lambda text, label: {
        "fields": {"text": text},
        "responses": [{"values": {"team": {"value": label}}, "status": "submitted"}],
    },
    "Argilla 1, on the hub": lambda text, label: {
        "text": text,
        "team": [response(label), response("no", "discarded")],
        "team-suggestion": "a model's guess",
    },
    "Argilla 1, classification": lambda text, label: {
        "inputs": {"text": text},
        "prediction": [{"label": "a model's guess", "score": 1}],
        "annotation": label,
        "annotation_agent": "u",
    },
    "spaCy": lambda text, label: {
        "text": text,
        "cats": {name: float(name == label) for name in ("billing", "shipping")},
    },
    "spaCy, pairs": lambda text, label: [
        text,
        {"cats": {name: name == label for name in ("billing", "shipping")}},
    ],
    "nested": lambda text, label: {"doc": {"text": text, "n": text}, "gold": {"label": label}},
}


@pytest.mark.parametrize("write", [lines, whole])
@pytest.mark.parametrize("tool", RECORDS)
def test_an_export_gives_its_texts_and_peoples_labels(tool, write, context):
    assert read(write([RECORDS[tool](*row) for row in ROWS]), context) == ROWS


def test_label_studio_counts_the_answers_that_stand(context):
    a, b = annotation("a"), annotation("b")
    tasks = [
        task("outvoted", a, b, b),
        task("overruled", a, a, b | {"ground_truth": True}),
        task("cancelled once", a | {"was_cancelled": True}, b),
        task("both", annotation("a", "b")),
        task("neither", {"result": []}),
        task("split", a, b),
        task("untouched"),
    ]
    rows = read(whole(tasks), context, text_column="ticket")
    assert [labels for _, labels in rows] == [("b",)] * 3 + [("a", "b"), ()]
    notes = "\n".join(context.notes)
    assert "left out 1 row whose annotators are evenly split (line 6)" in notes
    assert "left out 1 row that nobody has labelled (line 7)" in notes


def test_label_studio_with_two_questions_asks_which(context):
    def both(label):
        mood = annotation(label[0], question="mood")
        return {"result": annotation(label)["result"] + mood["result"]}

    path = whole([task(text, both(label)) for text, label in ROWS])
    with pytest.raises(UserError, match=r"holds the label.*team, mood"):
        read(path, context)
    assert read(path, context, label_column="team") == ROWS


def test_label_studios_csv_holds_several_choices_as_json(context):
    cells = ["a", "b", json.dumps({"choices": ["a", "b"]})] * 2
    frame = pd.DataFrame({"annotator": [1, 2] * 3, "team": cells, "text": "x", **BOOKKEEPING})
    frame.to_csv("a.csv", index=False)
    assert [labels for _, labels in read("a.csv", context)] == [("a",), ("b",), ("a", "b")] * 2


def test_prodigy_never_takes_a_rejected_label_for_true(context):
    def tasks(*answers):
        return lines(
            {"text": f"x{at}", "label": a, "answer": b} for at, (a, b) in enumerate(answers)
        )

    several = tasks(("a", "accept"), ("b", "accept"), ("a", "reject"), ("b", "ignore"))
    assert read(several, context) == [("x0", "a"), ("x1", "b")]
    assert "left out 1 row marked as rejected (line 3)" in context.notes[-2]
    one = tasks(("spam", "accept"), ("spam", "reject"), ("spam", "ignore"))
    assert read(one, context) == [("x0", "spam"), ("x1", "not spam")]


def test_where_a_list_may_be_empty_null_is_a_row_that_is_not_labelled(context):
    path = lines({"text": "x", "labels": labels} for labels in (["a", "b"], [], None))
    assert read(path, context) == [("x", ("a", "b")), ("x", ())]


@pytest.mark.parametrize(
    "label",
    [
        lambda name: {"name": name, "score": 0.5},
        lambda name: [{"label": name, "user": 1}],
        lambda name: {"gold": {"value": name}, "by": ["me"]},
    ],
)
def test_an_object_that_is_not_understood_is_refused_with_advice_that_works(label, context):
    path = lines({"text": text, "label": label(name)} for text, name in ROWS)
    with pytest.raises(UserError, match=r"line .* is not a label") as refusal:
        read(path, context)
    advice = re.search(r"dataset.label_column=(\S+)", str(refusal.value))[1]
    assert read(path, context, label_column=advice) == ROWS


@pytest.mark.parametrize("label", [[[0, 6, "ORG"]], {"a": 0.7, "b": 0.3}])
def test_spans_and_scores_are_no_labels(label, context):
    with pytest.raises(UserError, match="is not a label"):
        read(lines([{"text": "x", "label": label}] * 2), context)


@pytest.mark.parametrize("name", ["votes.0.for", "votes[0].for"])
def test_a_name_reaches_into_lists(name, context):
    path = lines({"in": {"x": text}, "votes": [{"for": n}, {"for": "no"}]} for text, n in ROWS)
    assert read(path, context, text_column="in.x", label_column=name) == ROWS


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table", "values"])
def test_every_layout_of_pandas(orient, indent, context):
    FRAME.to_json("a.json", orient=orient, indent=indent)
    assert read("a.json", context) == ROWS
    FRAME.set_axis(["what", "who"], axis=1).to_json("a.json", orient=orient, indent=indent)
    assert read("a.json", context) == ROWS


@pytest.mark.parametrize(
    "value",
    [
        FRAME.to_dict("list"),
        {"version": "1", "data": FRAME.to_dict("records")},
        {"reply": {"count": 8, "rows": FRAME.to_dict("records")}},
    ],
)
def test_rows_within_one_object(value, context):
    assert read(whole(value), context) == ROWS


def test_several_lists_of_rows_are_refused(context):
    with pytest.raises(UserError, match="several lists of rows: train, test"):
        read(whole(dict.fromkeys(["train", "test"], FRAME.to_dict("records"))), context)


def test_hugging_face_numbers_its_classes(context):
    features = {"label": {"_type": "ClassLabel", "names": ["billing", "shipping"]}}
    table = pa.table({"text": [*FRAME["text"], "unlabelled"], "label": [0, 1] * 4 + [-1]})
    table = table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )
    pq.write_table(table, "a.parquet")
    Path("saved").mkdir()
    Path("saved/state.json").write_text("{}")
    with pa.ipc.new_stream("saved/data-00000-of-00001.arrow", table.schema) as writer:
        writer.write(table)
    for path in ("a.parquet", "saved"):
        assert [label for _, label in read(path, context)] == ["0", "1"] * 4
        assert any(note.endswith("dataset.label_column=label.name") for note in context.notes)
        assert read(path, context, label_column="label.name") == ROWS


@pytest.mark.parametrize("names", [("train.txt", "test.txt"), ("train/a/1.txt", "test/a/1.txt")])
def test_a_folder_of_splits_says_how_to_name_them(names, context):
    for name in names:
        Path("corpus", name).parent.mkdir(parents=True, exist_ok=True)
        Path("corpus", name).write_text("__label__a x")
    with pytest.raises(
        UserError, match=r"dataset.path=corpus/train\S* dataset.test_path=corpus/test"
    ):
        read("corpus", context)


@pytest.mark.parametrize("with_ids", [True, False])
def test_qualtrics_has_more_header_rows(with_ids, context):
    header = [["Start Date", "Response ID", "What went wrong, then?", "Which team?"]]
    header += [['{"ImportId":"x"}'] * 4] if with_ids else []
    rows = [[f"2024-01-0{at + 1}", f"R_{at}", *row] for at, row in enumerate(ROWS)]
    columns = ["StartDate", "ResponseId", "Q1", "Q2"]
    pd.DataFrame([*header, *rows], columns=columns).to_csv("a.csv", index=False)
    assert read("a.csv", context) == ROWS


@pytest.mark.parametrize("form", ["csv", "headless.csv", "json", "snappy.parquet"])
def test_sparks_partitioned_folders(form, context):
    rows = [(text, label.replace("billing", "bills/tax")) for text, label in ROWS]
    for at, (text, label) in enumerate(rows):
        folder = Path("out", f"label={label.replace('/', '%2F')}")
        folder.mkdir(parents=True, exist_ok=True)
        part, path = pd.DataFrame({"text": [text]}), folder / f"part-0000{at}-c000.{form}"
        if "csv" in form:
            part.to_csv(path, index=False, header=form == "csv")
        else:
            part.to_json(path, orient="records", lines=True) if form == "json" else part.to_parquet(
                path
            )
        (folder / f".{path.name}.crc").write_bytes(b"\0")
    Path("out/_SUCCESS").touch()
    if "parquet" not in form:
        (folder / f"part-00099-c000.{form}").touch()
    assert sorted(read("out", context)) == rows
    assert read_corpus("out", context).train.origins[0][0].endswith(f"part-00000-c000.{form}")


def test_a_text_that_prodigy_accepted_for_several_labels_gets_them_all(context):
    verdicts = {"one": ("accept", "accept"), "two": ("reject", "accept")}
    tasks = [
        {"text": text, "label": label, "answer": answer}
        for text, answers in verdicts.items()
        for label, answer in zip("ab", answers, strict=True)
    ]
    assert read(lines(tasks), context) == [("one", ("a", "b")), ("two", ("b",))]


def test_a_test_file_is_read_by_the_columns_found_in_train(context):
    train = FRAME.set_axis(["description", "team"], axis=1)
    train.to_csv("train.csv", index=False)
    train.assign(comment="Nothing more to say.").to_csv("test.csv", index=False)
    corpus = read_corpus("train.csv", context, test_path="test.csv")
    assert corpus.test.texts == corpus.train.texts


def test_a_cut_character_does_not_make_utf8_pass_for_another_encoding(context):
    rows = [f"The {'café' if at % 4 else 'shop'} was open today,{at % 2}\n" for at in range(200)]
    Path("a.csv").write_bytes("".join(["text,label\n", *rows]).encode() + b"caf\xc3,1\n")
    with pytest.raises(UserError, match="line 202 is not UTF-8"):
        read("a.csv", context)
