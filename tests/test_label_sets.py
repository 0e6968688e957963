"""Reading several labels a text, and spreading them over splits and folds."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samples import write_csv
from textsweep import Corpus, Split, UserError, read_corpus
from textsweep.data.corpus import digest, label_counts
from textsweep.splits.splitting import complete_splits, draw_folds

SETS = [("billing",), ("shipping",), ("billing", "shipping"), (), ("billing", "tax")]


def labels_of(cells, context, **options):
    rows = [(f"text {at}", cell) for at, cell in enumerate(cells)]
    return read_corpus(write_csv("a.csv", rows), context, **options).train.labels


WRITTEN = {
    "json": lambda names: json.dumps(names),
    "python list": lambda names: str(list(names)),
    "python tuple": str,
    "python set": lambda names: str(set(names)),
    "numpy": lambda names: str(np.array(names)),
    "postgresql": lambda names: "{" + ",".join(names) + "}",
    "typed list": lambda names: f"[{', '.join(names)}]",
    "trailing comma": lambda names: "".join(f"{name}," for name in names),
    **{repr(mark): mark.join for mark in (",", ", ", ";", "|", " | ", "#", "/", "\n")},
}


@pytest.mark.parametrize("way", WRITTEN)
def test_labels_read_the_same_however_a_cell_holds_them(way, context):
    assert labels_of(map(WRITTEN[way], SETS), context) == SETS
    could_be_one = WRITTEN[way](SETS[2])[0] not in "[({"
    assert any("dataset.multilabel=false" in note for note in context.notes) == could_be_one


@given(st.lists(st.sets(st.text("ab ,'\"\\[é", min_size=1).map("x{}x".format)), min_size=1))
def test_any_names_come_back_from_a_list(context, sets):
    sets = [tuple(sorted({" ".join(n.split()) for n in s})) for s in [*sets, {"p", "q"}]]
    for write in (json.dumps, lambda names: str(list(names))):
        assert labels_of(map(write, sets), context) == sets


def test_lists_in_json_parquet_and_fasttext(context):
    frame = pd.DataFrame({"text": list("abcde"), "labels": list(map(list, SETS))})
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    for name, gap in (("a.txt", " "), ("b.txt", ",")):
        marks = (gap.join(f"__label__{label}" for label in names) for names in SETS)
        Path(name).write_text("".join(f"{m} {t}\n" for m, t in zip(marks, "abcde", strict=True)))
    for name in ("a.jsonl", "a.parquet", "a.txt", "b.txt"):
        train = read_corpus(name, context).train
        assert (train.texts, train.labels) == (list("abcde"), SETS)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (1.0, 0.0), ("TRUE", "FALSE"), ("x", "")])
def test_a_column_a_label(yes, no, context):
    names = ["billing", "shipping", "tax"]
    rows = [(f"a text {s}", *(yes if name in s else no for name in names)) for s in SETS]
    path = write_csv("wide.csv", rows, ["text", *names])
    assert read_corpus(path, context, label_column=names).train.labels == SETS
    assert read_corpus(path, context).train.labels == SETS


def test_a_label_column_with_another_value_names_its_line(context):
    path = write_csv("wide.csv", [("a", 1, 0), ("b", 2, 1)], ["text", "x", "y"])
    with pytest.raises(UserError, match="line 3: 'x' is '2'"):
        read_corpus(path, context, label_column=["x", "y"])


def test_two_columns_of_ticks_are_not_guessed_to_be_labels(context):
    path = write_csv("a.csv", [(f"t{n}", n % 2, n // 4) for n in range(8)], ["text", "x", "y"])
    with pytest.raises(UserError, match=r"label_column=\[x,y\]"):
        read_corpus(path, context)


def test_lists_of_ticks_name_their_labels_by_position(context):
    assert labels_of(["[1, 0, 1]", "[0, 0, 0]", "[0, 1, 0]"], context) == [("0", "2"), (), ("1",)]


@pytest.mark.parametrize(
    "cells",
    [
        ["Food, Drink", "Toys", "Food, Drink"],
        ["Food, Drink", "Food", "Toys"],
        ["C", "C#", "C++", "A/B"],
        ["4", "5", "4,5"],
        ["[removed]", "(none)", "ok"],
        ["(0, 10]", "(10, 20]"],
    ],
)
def test_a_class_with_a_separator_in_its_name_stays_one_class(cells, context):
    assert labels_of(cells, context) == cells


def test_such_a_class_stays_whole_among_joined_cells(context):
    label_sets = labels_of(["a", "b", "a,b", "Food, Drink", "a,c", "c,d"], context)
    assert label_sets[2:] == [("a", "b"), ("Food, Drink",), ("a", "c"), ("c", "d")]


def test_the_options_overrule_the_guess(context):
    assert labels_of(["a", "b", "a,b"], context, multilabel=False) == ["a", "b", "a,b"]
    never_alone = ["a;b", "b;c", "a;c"]
    assert labels_of(never_alone, context) == never_alone
    assert "dataset.multilabel=true" in context.notes[-1]
    assert labels_of(never_alone, context, multilabel=True)[0] == ("a", "b")
    assert labels_of(["a b", "c,d"], context, label_separator=" ") == [("a", "b"), ("c,d",)]
    with pytest.raises(UserError, match="line 2 has several labels"):
        labels_of(['["a", "b"]'], context, multilabel=False)


def test_lists_that_never_hold_two_labels_are_one_label_data(context):
    assert labels_of(['["a"]', "[]", '["b"]'], context) == ["a", "b"]
    assert "left out 1 row without a label (line 3)" in context.notes[-1]


def test_the_files_of_a_dataset_are_judged_together(context):
    train = write_csv("train.csv", [("x", "a"), ("y", "b"), ("z", "")])
    test = write_csv("test.csv", [("w", "a,b")])
    corpus = read_corpus(train, context, test_path=test, blank_means_none=True)
    assert (corpus.train.labels, corpus.test.labels) == ([("a",), ("b",), ()], [("a", "b")])


def long_tailed(seed, rows=400):
    draw = random.Random(seed)
    labels = [[name for name in "abc" if draw.random() < 0.3] for _ in range(rows)]
    for rare in range(12):
        for row in draw.sample(range(rows), 1 + rare // 2):
            labels[row].append(f"rare{rare}")
    return Split([f"text {row}" for row in range(rows)], labels)


@pytest.mark.parametrize("seed", range(20))
def test_rare_labels_are_in_every_part_that_their_counts_allow(seed):
    pool = long_tailed(seed)
    corpus = complete_splits(Corpus(pool), 0.1, 0.2, seed, {})
    counts, parts = label_counts(pool), [label_counts(s) for s in corpus.splits.values()]
    assert sum(parts, Counter()) == counts
    assert parts[0].keys() == counts.keys()
    assert all(name in part for part in parts for name in counts if counts[name] >= 3)
    assert [len(corpus.dev), len(corpus.test)] == pytest.approx([40, 80], abs=8)
    folds = [fold.test for fold in draw_folds(Corpus(pool), 4, 0.1, seed, {})]
    assert sorted(text for fold in folds for text in fold.texts) == sorted(pool.texts)
    for name, count in counts.items():
        assert sum(name in label_counts(fold) for fold in folds) == min(count, 4)


def test_the_splits_do_not_depend_on_the_order_of_rows():
    pool = long_tailed(0)
    first, second = (
        digest(*complete_splits(Corpus(rows), 0.1, 0.2, 0, {}).splits.values())
        for rows in (pool, pool.take(reversed(range(len(pool)))))
    )
    assert first == second


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Y", "N", "A", "N/A"], ["Y", "N", "A", "N/A"]),
        (["a", "b", "a/b", "a/c", "b/d"], ["a", "b", "a/b", "a/c", "b/d"]),
        (["a", "b", "a,b", "a, c and d"], [("a",), ("b",), ("a", "b"), ("a, c and d",)]),
        (["a", "b", "c", "a,b", "b;c"], [("a",), ("b",), ("c",), ("a", "b"), ("b", "c")]),
    ],
)
def test_a_separator_parts_only_the_cells_that_it_joins(cells, expected, context):
    assert labels_of(cells, context) == expected


def test_the_user_overrules_either_way(context):
    joined = labels_of(["a#b", "b#c", "a#c"], context, multilabel=True)
    assert joined == [("a", "b"), ("b", "c"), ("a", "c")]
    assert labels_of(["[0, 10]", "[10, 20]"], context, multilabel=False) == ["[0, 10]", "[10, 20]"]


def test_a_row_that_nobody_labelled_is_not_taken_for_one_with_no_label(context):
    cats = [json.dumps(cell) for cell in ({"a": 1, "b": 1}, {"a": 0, "b": 0}, {})]
    assert labels_of(cats, context) == [("a", "b"), ()]
    assert labels_of(["a", "b", "a,b", ""], context, unlabelled=[""])[-1] == ("a", "b")
    wide = write_csv("b.csv", [("x", 1, 1), ("y", 0, 0), ("z", "", "")], ("text", "a", "b"))
    assert read_corpus(wide, context, label_column=["a", "b"]).train.texts == ["x", "y"]
    tasks = [("x", '["a", "b"]', 1), ("y", "", 2), ("z", "", "")]
    studio = write_csv("c.csv", tasks, ("text", "label", "annotation_id"))
    assert read_corpus(studio, context).train.labels == [("a", "b"), ()]
