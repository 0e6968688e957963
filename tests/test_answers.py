"""An LLM's raw answers, as labels and as a column to compare with."""

import json
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
from samples import QUICK, write_csv
from textsweep import UserError, read_corpus
from textsweep.data.answers import map_answer, unwrap_column
from textsweep.data.frames import Frame

CLASSES = ["refund", "late_delivery", "login", "Q&A", "refund fraud"]
WRAPPINGS = [
    *('"{}"', "'{}'.", "“{}”", "**{}**", "*{}*", "`{}`", "__{}__", "Label: {}", "**Label:** {}"),
    *("Final answer: {}\nReason: the login was fine.", "```\n{}\n```", "<label>{}</label>"),
    *("<think>Is it login?\nNo.</think>\n\n{}", "Perhaps login.</think>{}", "**Answer: {}**"),
]
OBJECTS = [
    *('{{"label": "{}", "confidence": 0.9}}', "{{'reason': 'not login', 'category': '{}'}}"),
    'Sure! Here it is:\n```json\n{{"label": "{}"}}\n```',
]
EXPLANATIONS = [
    *("{}!", "Category: {}", "{} - the customer wrote about their login.", "{} (0.93)"),
    *("The label is {}.", "I would classify this as **{}** because of the wording."),
    *("{}\n\nThe message is not hard to place.", "They didn't get it, so this is {}."),
    *("Let me see. The tone is calm.\n{}", '{{"team": "{}"}}', '["{}"]', "It is a {} issue."),
]


@given(st.sampled_from(CLASSES), st.lists(st.sampled_from(WRAPPINGS[:9]), max_size=1), st.data())
def test_wrapping_is_removed_with_or_without_classes(name, inner, data):
    forms = data.draw(
        st.sampled_from([[*inner, WRAPPINGS[12]], *([f] for f in WRAPPINGS + OBJECTS)])
    )
    answer = name
    for form in forms:
        answer = form.format(answer)
    assert map_answer(answer) == map_answer(answer, CLASSES) == name


@pytest.mark.parametrize("form", WRAPPINGS + OBJECTS + EXPLANATIONS)
def test_a_known_class_is_found_in_any_case(form):
    for name in CLASSES:
        assert map_answer(form.format(name.upper().replace("_", " ")), CLASSES) == name


@pytest.mark.parametrize(
    "answer",
    [
        *("", "not refund", "Not **refund**.", "This isn't about refund.", "non-refund", "refunds"),
        *(
            "refund issue",
            "refund (partial)",
            "refund dispute",
            "refund or login",
            "refund, login",
            "**refund** / **login**",
        ),
        *("Label: refund\nLabel: login", "Label: not refund", "refund? No.", "refund: no"),
        *("It could be refund, but login fits too.", "I cannot classify this.", "<think>refund"),
        *('{"label": ["refund", "login"]}', '{"label": null, "reason": "refund"}'),
        *("anything but refund", "Neither refund nor login.", "refund is wrong"),
        *("It is a refund or a login issue.", "Label: other\nReason: it is refund"),
    ],
)
def test_an_answer_with_no_class_or_two_is_unmapped(answer):
    assert map_answer(answer, CLASSES) is None


def test_numbered_classes_are_matched_whole():
    answers = ["Rating: 4", '{"score": 4}', "4.5", "14", "-4", "3 or 4"]
    assert [map_answer(a, list("12345")) for a in answers] == ["4", "4", None, None, None, None]


@given(st.lists(st.from_regex(r"[a-zé0-9]+([ _&/+-]{1,3}[a-z0-9]+){0,4}", fullmatch=True)))
def test_plain_names_are_left_unchanged(names):
    assert unwrap_column(names) == {}
    assert [map_answer(name, names) for name in names] == names


def test_names_that_only_look_wrapped_are_left_unchanged():
    names = ["*", "***", "C*", '5"', "'90s", "Yahoo!", "Class: A", "type: bug", "_x", "refund"]
    assert unwrap_column([*names, "refund dispute", "not refund", "Refund - late or lost"]) == {}


def labelled(answers, header=("text", "label")):
    return write_csv("a.csv", [(f"A short text {n}", a) for n, a in enumerate(answers)], header)


def test_training_removes_the_wrapping_with_a_note(context):
    answers = [
        form.format("refund")
        for form in [*WRAPPINGS, *OBJECTS, "Intent: {}", "It is {}.", "Label: {} (a clear case)"]
    ]
    path = labelled([*answers, "refund dispute", "login"])
    counts = Counter(read_corpus(path, context).train.labels)
    assert counts == {"refund": len(answers), "refund dispute": 1, "login": 1}
    assert "On line 2, '\"refund\"' is read as 'refund'" in context.notes[-1]
    as_written = read_corpus(labelled(["*a*", "b"]), context, merge_labels=False)
    assert as_written.train.labels == ["*a*", "b"]


def test_each_of_several_labels_is_unwrapped(context):
    answers = ["a", "b", "Labels: a, b", "**a**, **b**", '{"labels": ["b", "a"], "why": "both"}']
    assert read_corpus(labelled(answers), context).train.labels[2:] == [("a", "b")] * 3


def test_with_named_classes_an_unmapped_answer_is_listed_and_joins_the_pool(context):
    answers = ["**refund**", "The label is login.", "refund or login", "I cannot tell.", "other"]
    corpus = read_corpus(labelled(answers), context, classes=["refund", "login"])
    assert (corpus.train.labels, len(corpus.pool)) == (["refund", "login", "other"], 2)
    assert any(
        "2 rows whose label cannot be matched to exactly one class (line 4, 5). "
        "The unmatched labels are 'refund or login'" in note
        for note in context.notes
    )


def test_a_dotted_name_reaches_into_json_in_a_cell(context):
    cells = [json.dumps({"out": [{"team": name}]}) for name in ("a", "b")]
    path = labelled([cells[0], f"```json\n{cells[1]}\n```", "Sorry"], ("text", "llm"))
    for data in (path, Frame(pd.read_csv(path), "table")):
        assert read_corpus(data, context, label_column="llm.out.0.team").train.labels == ["a", "b"]
    with pytest.raises(UserError, match=r"Its columns: text, llm, llm\.out\.team"):
        read_corpus(path, context, label_column="llm.teem")


def test_compare_scores_wrapped_answers_as_right(run, cli):
    model, forms = run(*samples.table(), *QUICK).folder, WRAPPINGS + OBJECTS + EXPLANATIONS
    rows = [
        (text, label, form.format(label), json.dumps({"label": label}))
        for (text, label), form in zip(samples.examples(each=15, seed=1), forms, strict=True)
    ]
    path = write_csv("new.csv", rows, ("text", "label", "llm", "raw"))
    columns = "--column", "llm", "--column", "raw.label"
    status, out, _ = cli("compare", model, "--on", path, *columns, "--require", "better")
    scores = [line.split()[1] for line in out.splitlines() if line.startswith((" llm", " raw"))]
    assert (status, scores) == (3, ["1.000", "1.000"])
