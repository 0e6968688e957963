"""Names, labels and words that look the same are the same, and stay as they were typed."""

import shutil
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import QUICK, examples, read_csv, write_csv
from textsweep import Tokenizer, UserError, read_corpus

pytestmark = pytest.mark.slow

MARKS = "\u00ad\u200b\u200d\u200e\u2060\ufeff\ufe0f"


def labelled(*labels, path="a.csv", header=("text", "label")):
    """The first half of the labels go to food, and the others to sport."""
    half = len(labels) // 2
    rows = [
        (text, labels[(half if topic == "sport" else 0) + at % half])
        for at, (text, topic) in enumerate(examples())
    ]
    return "dataset=table", f"dataset.path={write_csv(path, rows, header)}", *QUICK


@pytest.mark.parametrize(
    ("typed", "in_file"),
    [
        ("catégorie", unicodedata.normalize("NFD", "catégorie")),
        ("kind", "\u200ekind\u00ad"),
        ("İşlem", "işlem"),
        ("2024_01", "2024_01"),
        ("1.10", "1.10"),
        ("true", "true"),
        ("Which team, if any? (pick one)", "Which team, if any? (pick one)"),
        ("Which team, if any", "Which team, if any"),
    ],
)
def test_a_column_is_found_as_it_is_typed(run, typed, in_file):
    rows = [(text, at % 2, at % 2, label) for at, (text, label) in enumerate(examples())]
    path = write_csv("2024_01", rows, ("text", "202401", "1.1", in_file))
    result = run("dataset=table", f"dataset.path={path}", f"dataset.label_column={typed}", *QUICK)
    assert textsweep.load(result.folder).labels == ["food", "sport"]


def test_commas_sweep_unless_the_whole_is_a_name(cli):
    rows = [(text, label, label) for text, label in examples()]
    data = "dataset=table", f"dataset.path={write_csv('a,b.csv', rows, ('text', 'x', 'y'))}"
    assert cli("-m", *data, "dataset.label_column=x,y", *QUICK, "hydra.sweep.dir=s")[0] == 0
    assert len(read_csv("s/leaderboard.csv")) == 2


def test_spellings_of_a_label_are_one_class_unless_that_is_turned_off(run):
    data = labelled(
        "iade", "İade", "IADE\u200b", "coût", unicodedata.normalize("NFD", "coût"), "COÛT"
    )
    assert len(textsweep.load(run(*data).folder).labels) == 2
    data = labelled("mW", "MW", "410.0", "410.00")
    assert any("dataset.merge_labels=false" in note for note in run(*data).notes)
    apart = run(*data, "dataset.merge_labels=false")
    assert textsweep.load(apart.folder).labels == ["410.0", "410.00", "MW", "mW"]


@pytest.mark.parametrize("pair", [("true", "false"), ("+1", "-1"), ("007", "7"), ("1e3", "é!")])
def test_a_label_is_accepted_as_the_file_spells_it(run, pair):
    for label in pair:
        result = run(*labelled(*pair), f"imbalance.positive={label}")
        assert result.tags["data.positive"] == label


def test_a_label_may_be_declared_to_mean_unlabelled(run, context):
    data = labelled("a", "-1", "b", "n/a?")
    assert len(textsweep.load(run(*data).folder).labels) == 4
    result = run(*data, "dataset.unlabelled=[-1,n/a?]")
    assert textsweep.load(result.folder).labels == ["a", "b"]
    assert any(
        "left out 40 rows with a label listed in dataset.unlabelled" in note
        for note in result.notes
    )
    wide = write_csv("wide.csv", [("x", 1, 1), ("y", -1, -1)], ["text", "a", "b"])
    assert read_corpus(wide, context, label_column=["a", "b"], unlabelled=[-1]).train.texts == ["x"]


def test_a_test_file_with_one_unknown_label_is_said_to_have_none(run):
    write_csv("test.csv", [("soup", -1), ("goal", -1)])
    with pytest.raises(UserError, match="test file has no labels"):
        run(*labelled("0", "1"), "dataset.test_path=test.csv")


def test_our_own_tables_read_back_without_the_guard_against_formulas(run, context):
    folder = run(*labelled("+ve", "-ve")).folder
    assert read_csv(folder / "predictions.csv")[0]["label"] == "'+ve"
    for column in ("label", "predicted"):
        train = read_corpus(folder / "predictions.csv", context, label_column=column).train
        assert set(train.labels) == {"+ve", "-ve"}


@given(
    st.text("aİb'nt é中:)", max_size=12),
    st.lists(st.tuples(st.integers(0, 12), st.sampled_from(MARKS))),
)
def test_invisible_marks_make_no_difference_to_tokens(text, marks):
    marked, tokenizer = text, Tokenizer()
    for at, mark in marks:
        marked = marked[:at] + mark + marked[at:]
    assert tokenizer.words(marked) == tokenizer.words(text)
    assert tokenizer.symbols(marked) == tokenizer.symbols(text)
    for word, start, end in tokenizer.tokens(marked):
        assert tokenizer.normalise(marked[start:end]) == word


def test_a_turkish_capital_is_its_small_letter():
    assert Tokenizer().words("İade İPTAL") == ["iade", "iptal"]


def test_a_saved_model_keeps_the_tokens_that_it_was_trained_with(run):
    old = textsweep.load(Path(__file__).parent / "saved_models/format1/tfidf_svm")
    new = textsweep.load(run(*samples.table(), *QUICK).folder)
    assert old.tokenizer.words("ten\u00adnis İ")[-2:] == ["nis", "i\u0307"]
    assert new.tokenizer.words("so\u00adup İ") == ["soup", "i"]


@pytest.mark.parametrize("pair", [(":)", ":("), (":D", ":P"), ("<3", "</3"), ("👍🏽", "👍🏿")])
def test_character_ngrams_see_symbols(run, pair):
    rows = [
        (f"{text} {pair[at % 2]}", "ab"[at % 2]) for at, (text, _) in enumerate(examples(each=80))
    ]
    data = "dataset=table", f"dataset.path={write_csv('a.csv', rows)}"
    result = run(*data, "embedder.characters=true", "embedder.ngrams=1", "model=svm", *QUICK)
    assert result.metrics["test/accuracy"] == 1


def test_word_vectors_in_text_are_read_whatever_the_files_name(run):
    samples.glove("vectors.txt")
    vectors = f"{len(samples.word_vectors())} 4\n{samples.vector_text()}"
    Path(shutil.move("vectors.txt", "vectors.bin")).write_text(vectors)
    result = run(*samples.table(), "embedder=word2vec", "embedder.path=vectors.bin", *QUICK)
    assert result.metrics["embedder/token_coverage"] == 1


def test_a_second_text_column_is_named_with_advice_that_works(run):
    rows = [
        (text, "nothing to see " + str(at), label) for at, (text, label) in enumerate(examples())
    ]
    data = (
        "dataset=table",
        f"dataset.path={write_csv('a.csv', rows, ('Why, then?', 'body', 'label'))}",
    )
    (note,) = (note for note in run(*data, *QUICK).notes if "also has text in 'Why, then?'" in note)
    assert run(*data, note.split('"')[1], *QUICK).metrics["test/accuracy"] == 1


def test_the_audit_warns_when_every_text_of_a_class_opens_with_one_word(run):
    def warnings(opening):
        Path("a.txt").write_text("".join(f"__label__{x} {opening(x)} {t}\n" for t, x in examples()))
        return [
            n for n in run("dataset=table", "dataset.path=a.txt", *QUICK).notes if "same word" in n
        ]

    assert "'f' for 'food', 's' for 'sport'" in warnings(lambda label: label[0])[0]
    assert warnings(lambda _: "Dear") == []
