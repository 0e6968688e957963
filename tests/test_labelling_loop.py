"""The loop of `label`, and its file, without the page."""

import csv
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import samples
import textsweep
from labelling import embed_words, open_loop, replay
from samples import QUICK, write_csv
from textsweep import UserError
from textsweep.annotation.label_file import Annotation
from textsweep.annotation.learner import Learner, _Ridge

CLASSES = ("food", "sport")


def saved(path="labels.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_as_a_spreadsheet(rows, path="labels.csv"):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def labels():
    rows = samples.examples(each=150)
    write_csv("texts.csv", [(text,) for text, _ in rows], ("text",))
    return [label for _, label in rows]


def test_every_fifth_question_is_random_and_suggests_no_class(labels):
    loop = open_loop("texts.csv", classes=CLASSES[::-1])
    questions = replay(loop, labels, 60)
    assert [question.is_random for question in questions] == [False] * 4 + (
        [True] + [False] * 4
    ) * 11 + [True]
    assert all(question.classes == [*CLASSES] for question in questions if question.is_random)
    first_choices = [q.classes[0] == labels[q.row] for q in questions[20:] if not q.is_random]
    assert np.mean(first_choices) > 0.8
    assert [(int(row["row"]), row["label"], row["sampling"]) for row in saved()] == [
        (q.row, labels[q.row], "random" if q.is_random else "selected") for q in questions
    ]


def test_after_the_cluster_centres_it_asks_about_the_smallest_margin(labels):
    loop = open_loop("texts.csv", classes=CLASSES)
    asked = {question.row for question in replay(loop, labels, 30)}
    margins = [margin for row, margin in enumerate(loop.fit.margins) if row not in asked]
    assert loop.fit.margins[loop.next_question().row] <= np.quantile(margins, 0.02)


def test_each_distinct_text_is_asked_once_and_a_blank_never():
    rows = [("soup", 1), ("Soup ", 2), ("", 3), ("goal", 4), ("bread", 5)]
    loop = open_loop(write_csv("texts.csv", rows, ("text", "id")), classes=CLASSES)
    assert sorted(question.row for question in replay(loop, ["food"] * 5, 3)) == [0, 3, 4]
    assert loop.next_question() is None


def test_a_wrong_label_is_disputed_only_on_a_selected_row(labels):
    loop = open_loop("texts.csv", classes=CLASSES)
    questions = replay(loop, labels, 100)
    selected, random_row = questions[0].row, questions[4].row
    for row in (selected, random_row):
        loop.record(row, tuple({*CLASSES} - {labels[row]}), "test")
    loop.refit()
    assert max(loop.fit.disputes, key=loop.fit.disputes.get) == selected
    assert loop.fit.disputes[selected][1] == [labels[selected]]
    assert random_row not in loop.fit.disputes


def test_leave_one_out_scores_are_those_of_refitting():
    vectors = embed_words([text for text, _ in samples.examples()])
    targets = np.random.default_rng(0).random((len(vectors), 2), np.float32)
    inputs = np.hstack([vectors, np.ones((len(vectors), 1))])
    expected = Ridge(0.5, fit_intercept=False).fit(inputs[1:], targets[1:]).predict(inputs[:1])
    scores = _Ridge.fit(vectors, targets).leave_one_out_scores(vectors, targets)
    assert scores[:1] == pytest.approx(expected, abs=1e-3)


def test_the_interval_covers_the_true_accuracy():
    covered = []
    for seed in range(100):
        draw = np.random.default_rng(seed)
        truth = draw.integers(0, 3, 1_000)
        vectors = (np.eye(3, 8)[truth] + draw.normal(0, 0.7, (1_000, 8))).astype(np.float32)
        answers = {row: Annotation((f"c{truth[row]}",), "", row % 5 == 0, {}) for row in range(200)}
        classes = dict.fromkeys(("c0", "c1", "c2"), vectors[:0])
        fit = Learner(vectors, is_multilabel=False).fit(answers, classes)
        accuracy = (fit.scores.argmax(axis=1) == truth)[200:].mean()
        covered.append(fit.curve[-1].low <= accuracy <= fit.curve[-1].high)
    assert np.mean(covered) >= 0.9


def test_a_restart_continues_with_the_same_question(labels):
    loop = open_loop("texts.csv", classes=CLASSES)
    replay(loop, labels, 40)
    assert open_loop("texts.csv").next_question() == loop.next_question()


def test_two_processes_keep_each_others_answers(labels):
    first, second = open_loop("texts.csv", classes=CLASSES), open_loop("texts.csv")
    rows = [replay(loop, labels, 1)[0].row for loop in [first, second] * 5]
    assert [int(row["row"]) for row in saved()] == rows
    assert len(set(rows)) == 10


def test_a_spreadsheet_that_saves_an_old_copy_loses_no_answer_and_keeps_its_edits(labels):
    loop = open_loop("texts.csv", classes=CLASSES)
    replay(loop, labels, 3)
    opened = [row | {"note": "checked"} for row in saved()]
    replay(loop, labels, 3)
    opened[0]["label"], opened[1]["label"], opened[2]["label"] = "music", " FOOD", ""
    save_as_a_spreadsheet(opened)
    replay(loop, labels, 1)
    rows = saved()
    assert [row["label"] for row in rows[:3]] == ["music", "food", ""]
    assert [row["note"] for row in rows] == ["checked"] * 3 + [""] * 4
    assert "music" in loop.file.classes
    assert "without 3 answers" in loop.file.notices[-1]


def test_an_old_copy_loses_no_earlier_answer_correction_or_renaming(labels):
    replay(open_loop("texts.csv", classes=CLASSES), labels, 8)
    opened = saved()
    replay(open_loop("texts.csv"), labels, 2)
    loop = open_loop("texts.csv")
    loop.record(int(opened[0]["row"]), None, "test")
    with loop.file.locked():
        loop.file.rename_class("food", "meals")
    expected = saved()
    save_as_a_spreadsheet(opened)
    loop.next_question()
    assert saved() == expected
    assert sorted(loop.file.classes) == ["meals", "sport"]


def test_an_undo_in_another_process_is_kept(labels):
    first, second = open_loop("texts.csv", classes=CLASSES), open_loop("texts.csv")
    kept, undone = replay(first, labels, 2)
    second.next_question()
    with first.file.locked():
        first.file.remove(undone.row)
    second.next_question()
    assert [int(row["row"]) for row in saved()] == [kept.row]


def test_labels_that_are_typed_with_a_comma_are_several(labels):
    for output, is_multilabel in (("several.csv", True), ("one.csv", False)):
        replay(open_loop("texts.csv", output, CLASSES, is_multilabel=is_multilabel), labels, 3)
        first, *others = saved(output)
        save_as_a_spreadsheet([first | {"label": "Sport, food"}, *others], output)
    file = open_loop("texts.csv", "several.csv").file
    assert file.annotations[int(first["row"])].labels == ("sport", "food")
    with pytest.raises(UserError, match="line 2 has 2 labels"):
        open_loop("texts.csv", "one.csv")


def test_training_keeps_texts_to_which_no_label_applies(labels, run):
    answers = [(label,) if row % 3 else () for row, label in enumerate(labels)]
    replay(open_loop("texts.csv", classes=CLASSES, is_multilabel=True), answers, 150, 150)
    metrics = run("dataset=table", "dataset.path=labels.csv", *QUICK).metrics
    assert sum(metrics[f"data/{split}_rows"] for split in ("train", "dev", "test")) == 150


def test_a_title_and_other_spellings_of_the_header_change_nothing():
    write_csv("texts.csv", [("café",), ("007",)], ("text",))
    lines = ["My labels", "", "Text,Row,Label,Labelled_by,Sampling"]
    lines += ["cafe\u0301,0,food,person,random", "7,1,sport,person,selected"]
    Path("labels.csv").write_text("\n".join(lines), encoding="utf-8")
    annotations = open_loop("texts.csv").file.annotations
    assert [answer.labels for answer in annotations.values()] == [("food",), ("sport",)]


def test_labels_follow_their_texts_when_the_input_is_reordered(labels):
    replay(open_loop("texts.csv", classes=CLASSES), labels, 20)
    rows = samples.examples(each=150)
    random.Random(0).shuffle(rows)
    write_csv("texts.csv", [(text,) for text, _ in rows], ("text",))
    replay(open_loop("texts.csv"), [label for _, label in rows], 1)
    assert len(saved()) == 21
    assert all(rows[int(row["row"])] == (row["text"], row["label"]) for row in saved())


def test_a_changed_text_or_a_foreign_file_stops_it_and_nothing_is_written(labels):
    replay(open_loop("texts.csv", classes=CLASSES), labels, 3)
    before = Path("labels.csv").read_bytes()
    Path("texts.csv").write_text(Path("texts.csv").read_text().replace(saved()[1]["text"], "new"))
    with pytest.raises(UserError, match=r"line 3 of labels\.csv is not in texts\.csv"):
        open_loop("texts.csv")
    assert Path("labels.csv").read_bytes() == before
    with pytest.raises(UserError, match="lacks these columns: row, labelled_by, sampling"):
        open_loop("texts.csv", write_csv("mine.csv", samples.examples()))


def test_awkward_texts_and_names_survive_a_restart():
    texts = [
        "=SUM(A1)",
        'a "quote",\nand a line',
        "'=kept",
        "<b>bold</b> é 字",
        "-5 degrees",
        "007",
    ]
    write_csv("texts.csv", [(text, "old", "r") for text in texts], ("text", "Label", "row"))
    classes = ("=bad", "a, b")
    replay(open_loop("texts.csv", classes=classes), [*classes] * 3, 6)
    assert list(saved()[0]) == [
        *("text", "input_Label", "input_row", "row", "label", "labelled_by", "sampling")
    ]
    assert not any(cell.startswith("=") for row in saved() for cell in row.values())
    file = open_loop("texts.csv").file
    assert tuple(file.classes) == classes
    assert {row: a.labels for row, a in file.annotations.items()} == {
        row: (classes[row % 2],) for row in range(6)
    }


def test_renaming_a_class_to_another_merges_them(labels):
    loop = open_loop("texts.csv", classes=CLASSES)
    replay(loop, labels, 10)
    with loop.file.locked():
        loop.file.rename_class("sport", "Food")
    assert {row["label"] for row in saved()} == {"food"}
    assert list(open_loop("texts.csv").file.classes) == ["food"]


def test_a_file_of_the_first_format_opens():
    shutil.copytree(Path(__file__).parent / "saved_labels/format1", "old")
    file = open_loop("old/texts.csv", "old/labels.csv").file
    assert file.classes == {"food": "Meals and cooking", "sport": ""}
    assert {row: (a.labels, a.is_random) for row, a in file.annotations.items()} == {
        2: (("sport",), False),
        0: (("food",), True),
        1: (None, False),
    }


@pytest.mark.slow
@pytest.mark.parametrize("is_multilabel", [False, True])
def test_a_search_trains_on_the_file_with_no_other_option(cli, no_sentence_extra, is_multilabel):
    rows = samples.tagged_examples(400) if is_multilabel else samples.examples(each=200)
    cells = [(f"- {text}", "wrong", number % 3) for number, (text, _) in enumerate(rows)]
    write_csv("texts.csv", cells, ("comment", "label", "category"))
    answers = [label if isinstance(label, str) else tuple(label) for _, label in rows]
    classes = sorted({name for answer in answers for name in np.atleast_1d(answer).tolist()})
    answers = [None if row % 4 == 0 else answer for row, answer in enumerate(answers)]
    loop = open_loop("texts.csv", classes=classes, is_multilabel=is_multilabel)
    replay(loop, answers, 250, refit_every=50)
    status, _, errors = cli(
        "experiment=auto", "dataset.path=labels.csv", *QUICK, "hydra.sweep.dir=s"
    )
    assert status == 0, errors
    assert textsweep.load("s/best").labels == classes
    random_texts = {
        row["comment"] for row in saved() if row["sampling"] == "random" and row["label"]
    }
    assert {row["text"] for row in samples.read_csv("s/best/predictions.csv")} <= random_texts
