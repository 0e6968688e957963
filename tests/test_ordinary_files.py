"""Files and tables as other programs write them: read rightly, or refused with a real cure."""

import random
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK, TOPICS, examples, read_csv, tagged_examples, write_csv
from textsweep import UserError, read_corpus
from textsweep.data.feature_columns import fit_columns

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parent / "saved_models/format1/tfidf_svm"
TAGGED = [(text, labels) for text, labels in tagged_examples(90) if labels]


@pytest.fixture
def read(context):
    def rows(path, **options):
        train = read_corpus(path, context, **options).train
        return list(zip(train.texts, train.labels, strict=True))

    return rows


@pytest.fixture
def cures(cli):
    """For each cure that a refusal offers, the labels of the model that it leads to."""

    def labels(path):
        command = "dataset=table", f"dataset.path={path}", *QUICK, "hydra.run.dir=r"
        status, _, err = cli(*command)
        assert status == 1
        for cure in re.findall(r'set ("[^"]+"|dataset\.\w+=\w+)', err):
            assert cli(*command, *shlex.split(cure))[0] == 0
            yield list(textsweep.load("r").labels)

    return lambda path: list(labels(path))


def as_tuples(rows):
    return [(text, tuple(labels)) for text, labels in rows]


SENTENCES = {
    "cp1254": ["Siparişim çok geç geldi ve kutusu ezilmişti", "Ürünü değiştirmek istiyorum"],
    "cp1250": ["Przesyłka dotarła późno, a pudełko było zniszczone", "Proszę o zwrot pieniędzy"],
    "iso8859_2": ["A csomag későn érkezett, és a doboz sérült volt", "Kérem a pénzt, ő hibázott"],
    "cp1257": ["Siuntinys vėlavo, o dėžė buvo pažeista", "Prašau grąžinti pinigus už šią prekę"],
    "cp1252": [
        "Le colis est arrivé très tard et abîmé",
        "Je souhaite être remboursé, c'était cher",
    ],
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_language_is_read_in_its_own_encoding(read, encoding):
    rows = [(f"{text} {at}", text.split()[0]) for at in range(9) for text in SENTENCES[encoding]]
    Path("a.csv").write_bytes(write_csv("a.csv", rows).read_bytes().decode().encode(encoding))
    assert read("a.csv") == rows


def test_spellings_whose_texts_differ_are_not_merged_unasked(cures, run):
    spelling = {"food": "MS", "sport": "ms", "music": "other"}
    rows = [(text, spelling[label]) for text, label in examples(3, 20)]
    assert cures(write_csv("a.csv", rows)) == [["MS", "ms", "other"], ["MS", "other"]]
    slips = [
        (text, label.title() if at % 2 else label) for at, (text, label) in enumerate(examples())
    ]
    result = run("dataset=table", f"dataset.path={write_csv('b.csv', slips)}", *QUICK)
    assert len(textsweep.load(result.folder).labels) == 2


def test_categories_are_kept_apart_only_where_their_labels_differ():
    cells, labels = ["MS", "ms", "Web", "web"] * 30, (list("abaa") + list("abbb")) * 15
    (column,) = fit_columns(textsweep.Split([""] * 120, labels, features={"x": cells}), print)
    assert column.values == ["MS", "ms", "Web"]
    assert column.levels(["MS", "ms", "web", "WEB"]).tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("first", ["cold soup, review", "Review", "text; soup", "soup, text"])
def test_a_first_line_that_reads_like_a_header_is_a_text(cli, first):
    Path("new.txt").write_text(f"{first}\nsalad\nthe goal, again\nmatch\n")
    assert cli("predict", SAVED, "new.txt", "-o", "out.csv")[0] == 0
    assert [row["text"] for row in read_csv("out.csv")] == Path("new.txt").read_text().splitlines()


def test_fasttext_lines_keep_a_quoted_text_whole(read):
    Path("a.txt").write_text(
        '__label__a\t"One ""two""\n\nthree"\n__label__b "Open quote\n__label__a "As" said\n'
    )
    assert read("a.txt") == [('One "two"\n\nthree', "a"), ('"Open quote', "b"), ('"As" said', "a")]


def in_slots(*names):
    rows = [(text, *[*labels, "", ""][:3]) for text, labels in TAGGED]
    return write_csv("a.csv", rows, ("text", *names))


@pytest.mark.parametrize("names", [("Category", "Category 2", "Category 3"), ("t1", "t2", "t3")])
def test_label_names_in_several_columns(read, cures, names):
    assert read(in_slots(*names), label_column=list(names)) == as_tuples(TAGGED)
    assert cures("a.csv")[0] == sorted(TOPICS)


def test_a_repeated_column_of_labels_is_trained_on_evaluated_and_suggested_as_it_is(read, run):
    path = in_slots("Labels", "Labels", "Labels")
    assert read(path) == as_tuples(TAGGED)
    folder = run("dataset=table", f"dataset.path={path}", *QUICK).folder
    assert textsweep.evaluate(folder, path).metrics["test/f1_micro"] > 0.9
    picked = textsweep.suggest(SAVED, path, 20)
    assert picked.iloc[:, :4].to_numpy().tolist() == [
        [TAGGED[at][0], *[*TAGGED[at][1], "", ""][:3]] for at in picked.index
    ]


def test_an_option_with_commas_stays_one_label(read, run):
    names = {"food": "Food, drink, and more", "music": "Music", "sport": "Sport"}
    rows = [(text, [names[label] for label in labels]) for text, labels in TAGGED]
    path = write_csv("a.csv", [(text, ", ".join(labels)) for text, labels in rows])
    assert read(path) == as_tuples(rows)
    folder = run("dataset=table", "dataset.path=a.csv", *QUICK).folder
    write_csv("new.csv", [("soup salad goal match", "Food, drink, and more, Sport")])
    assert textsweep.evaluate(folder, "new.csv").metrics["data/new_labels"] == 0


def test_tags_joined_by_spaces_are_not_classes_unasked(cures, read):
    path = write_csv("a.csv", [(text, " ".join(labels)) for text, labels in TAGGED])
    assert list(map(len, cures(path))) == [3, 7]
    assert read(path, multilabel=True) == as_tuples(TAGGED)
    grades = ["good", "very good", "bad", "very bad"]
    assert [
        label for _, label in read(write_csv("b.csv", [("a b c", g) for g in grades]))
    ] == grades


def test_true_and_false_beside_a_column_of_categories(cures, read):
    rows = [("w", label, text, at % 3 > 0) for at, (text, label) in enumerate(examples(3, 15))]
    path = write_csv("a.csv", rows, ("workspace_id", "category_name", "text", "label"))
    assert cures(path) == [sorted(TOPICS), ["False", "True"]]
    assert read(path, label_column="category_name") == [
        (t, category) for _, category, t, yes in rows if yes
    ]


@pytest.mark.parametrize("model", ["logreg", "ridge", "svm", "rf", "vw_linear"])
def test_a_label_that_no_row_has_keeps_its_column(run, model):
    rows = [
        (text, *(int(name in tags) for name in ("food", "legal", "sport"))) for text, tags in TAGGED
    ]
    path = write_csv("a.csv", rows, ("text", "food", "legal", "sport"))
    labels = "dataset.label_column=[food,legal,sport]"
    result = run("dataset=table", f"dataset.path={path}", labels, f"model={model}", "folds=2")
    classifier = textsweep.load(result.folder)
    assert (classifier.labels, any("never predict them: legal" in n for n in result.notes)) == (
        ["food", "legal", "sport"],
        True,
    )
    assert not any("legal" in tags for tags in classifier.predict([text for text, _ in TAGGED]))
    assert result.metrics["test/f1_macro"] > 0.8


def test_a_merged_cell_labels_all_its_rows(read):
    from openpyxl import Workbook

    book, rows = Workbook(), examples(2, 4)
    for row in [("Survey", None), ("text", "label"), *rows]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B6", "B7:B10"):
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    assert read("a.xlsx") == rows


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_r_writes_row_names_that_its_header_lacks(read, separator):
    rows = [('He said "no", twice', "food"), *examples(2, 3)]
    lines = [["text", "label"], *([str(at), *row] for at, row in enumerate(rows, 1))]
    quoted = ([f'"{cell}"'.replace('"no"', '\\"no\\"') for cell in line] for line in lines)
    lines = list(map(separator.join, quoted))
    for end in ("\n", f"{separator}\n"):
        Path("a.txt").write_text("".join(line + end for line in lines))
        assert read("a.txt") == rows


def test_a_comma_in_every_text_is_not_taken_for_row_names(read):
    Path("a.csv").write_text("text,label\nHello,soup is cold,food\nHello,a late goal,sport\n")
    with pytest.raises(UserError, match="must be in quotes"):
        read("a.csv")


def test_several_files_are_one_and_a_change_in_any_is_seen(run):
    write_csv("first round.csv", examples())
    for each in (10, 20):
        more = [(label, text) for text, label in examples(3, each, seed=1)]
        pd.DataFrame(more, columns=["label", "text"]).to_json(
            "2.jsonl", orient="records", lines=True
        )
        paths = "dataset.path=[first round.csv,2.jsonl]"
        result = run("dataset=table", paths, *QUICK, "hydra.job.chdir=true")
        sizes = (result.metrics[f"data/{name}_rows"] for name in ("train", "dev", "test"))
        assert sum(sizes) == 80 + 3 * each
    files = {Path(row["file"]).name for row in read_csv(result.folder / "predictions.csv")}
    assert files == {"first round.csv", "2.jsonl"}


def test_an_index_of_ids_and_dates_is_columns(store):
    frame = pd.DataFrame(random.Random(0).sample(examples(), 80), columns=["text", "label"])
    frame = frame.assign(key=[f"T{at}" for at in range(80)], day=pd.date_range("2024", periods=80))
    named = "dataset.id_column=key", "dataset.time_column=day", *QUICK
    best = textsweep.sweep(named, frame.set_index(["key", "day"])).runs[0].folder
    assert read_csv(best / "predictions.csv")[-1]["id"] == "T79"
    scored = textsweep.evaluate(best, frame.set_index("key"))
    assert read_csv(scored.folder / "predictions.csv")[0]["id"] == "T0"


def hub_dataset(names, seed=0, unlabelled=0):
    import datasets

    texts, labels = zip(*examples(seed=seed), strict=True)
    numbers = np.where(np.arange(80) < unlabelled, -1, list(map(names.index, labels)))
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=names)}
    return datasets.Dataset.from_dict(
        {"text": texts, "label": numbers}, datasets.Features(features)
    )


def test_class_labels_are_matched_by_name(run):
    hub_dataset(["food", "sport"]).to_parquet("train.parquet")
    (other := hub_dataset(["sport", "music", "food"], 1, unlabelled=5)).to_parquet("test.parquet")
    for train in ("train.parquet", samples.write_csv("train.csv", examples())):
        result = run(
            "dataset=table", f"dataset.path={train}", "dataset.test_path=test.parquet", *QUICK
        )
        assert result.metrics["test/accuracy"] == 1
        for new in ("test.parquet", other, (other["text"], other["label"])):
            scores = textsweep.evaluate(result.folder, new).metrics
            assert (scores["test/accuracy"], scores["data/test_rows"]) == (1, 75)


@pytest.mark.parametrize("form", ["columns", "stream", "splits"])
def test_every_form_of_a_hub_dataset_trains(store, form):
    import datasets

    train = hub_dataset(["food", "sport"], unlabelled=10)
    splits = {
        "validation": hub_dataset(["sport", "food"], 1),
        "test": hub_dataset(["a", "food", "sport"], 2, 80),
    }
    given = {
        "columns": lambda: (train["text"], train["label"]),
        "stream": lambda: (train.to_iterable_dataset(),),
        "splits": lambda: (datasets.DatasetDict(train=train, **splits),),
    }[form]()
    result = textsweep.sweep(QUICK, *given)
    scores = result.runs[0].metrics
    rows = sum(scores[f"data/{name}_rows"] for name in ("train", "dev", "test"))
    assert (result.best.labels, scores["dev/accuracy"], rows) == (
        [0, 1],
        1,
        70 + 80 * (form == "splits"),
    )
