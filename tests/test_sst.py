import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from textsweep import UserError
from textsweep_plugins.datasets import SstOptions, SstTask, sst

pytestmark = pytest.mark.slow

TREES = "(4 (2 It) (4 (4 shines) (2 -LRB-)))\n(2 (2 8\xa01\\/2) (2 films))\n(1 (1 dull) (2 It))\n"


def load(context, task, path="trees", phrases=False, window=1):
    return sst.load(SstOptions(SstTask(task), str(path), phrases, window, "", ""), context)


@pytest.fixture
def trees():
    Path("trees").mkdir()
    for name in ("train", "dev", "test"):
        Path(f"trees/{name}.txt").write_text(TREES, encoding="utf-8")


@pytest.mark.usefixtures("trees")
def test_each_task_takes_its_own_examples_from_the_trees(context):
    assert load(context, "fine").train.labels == ["very positive", "neutral", "negative"]
    assert load(context, "binary").test.texts == ["It shines (", "dull It"]
    assert "left out of test: 1" in context.notes[-1]
    phrases = load(context, "binary", phrases=True)
    assert ("shines (" in phrases.train.texts, len(phrases.dev)) == (True, 2)
    words = load(context, "rare_words").train
    assert words.texts[:4] == ["It", "shines", "(", "8\xa01/2"]
    assert words.labels[:3] == ["other", "strong", "other"]
    assert (words.fields["left"][1:4], words.fields["right"][1]) == (["It", "shines", ""], "(")
    assert len(set(words.groups)) == 3


@pytest.mark.usefixtures("trees")
def test_a_zip_reads_as_its_folder(context):
    archive = shutil.make_archive("all", "zip", ".", "trees")
    assert load(context, "fine", archive) == load(context, "fine")
    Path(archive).write_bytes(Path(archive).read_bytes()[:100])
    with pytest.raises(UserError, match="not a complete zip"):
        load(context, "fine", archive)


@pytest.mark.parametrize("line", ["(2 (2 a) (2 b)", "(7 a)", "(2 a b)", "words", "(2 a) (2 b)"])
def test_a_malformed_tree_is_reported_with_its_line(line):
    with pytest.raises(UserError, match="here, line 3"):
        list(sst.parse(f"(2 fine)\r\n\r\n{line}\r\n", "here"))


RATING = st.integers(0, 4)
LEAF = st.tuples(RATING, st.text("abé!'\xa0", min_size=1, max_size=4).map("x{}x".format))


@given(st.recursive(LEAF, lambda branch: st.tuples(RATING, st.lists(branch, min_size=2))))
def test_any_tree_gives_back_its_words_and_rating(tree):
    def written(rating, inner):
        return f"({rating} {inner if isinstance(inner, str) else ' '.join(map(each, inner))})"

    def each(node):
        return written(*node)

    def words(node):
        return [node[1]] if isinstance(node[1], str) else [w for n in node[1] for w in words(n)]

    (sentence,) = sst.parse(each(tree), "")
    assert (sentence.words, sentence.phrases[-1].rating) == (words(tree), tree[0])


@pytest.mark.parametrize("model", [["model=vw_linear"], ["model=svm"], samples.HAN], ids=str)
def test_any_model_takes_the_word_task_and_marks_plain_sentences(run, cli, model):
    task = ("dataset=sst", f"dataset.path={samples.treebank()}", "dataset.task=rare_words")
    result = run(*task, *model, "imbalance.balanced=true")
    assert (result.metric, result.metrics["test/lookup_f1"]) == ("f1", 1)
    Path("in.txt").write_text("A superb, new film.\n\n")
    assert cli("predict", result.folder, "in.txt", "-o", "out.csv")[0] == 0
    rows = samples.read_csv("out.csv")
    assert [row["word"] for row in rows] == ["A", "superb", ",", "new", "film", ".", ""]
    assert [rows[at]["predicted"] for at in (0, 1, 3)] == ["other", "strong", "other"]
    assert textsweep.load(result.folder).explain(["Some awful"])[1].predicted == "strong"


def test_the_archive_has_the_published_counts(data, context):
    corpus = load(context, "rare_words", data / "sst/trainDevTestTrees_PTB.zip")
    assert [len(split) for split in corpus.splits.values()] == [163_563, 21_274, 42_405]
    assert [split.labels.count("strong") for split in (corpus.dev, corpus.test)] == [540, 1_014]


def test_a_model_of_words_refuses_to_be_a_spark_udf(run, monkeypatch):
    import mlflow.pyfunc

    task = "dataset=sst", f"dataset.path={samples.treebank()}", "dataset.task=rare_words"
    model = mlflow.pyfunc.load_model(str(run(*task, *samples.QUICK).folder / "model"))
    assert len(model.predict(["two words"])) == 2
    in_a_task = SimpleNamespace(TaskContext=SimpleNamespace(get=object))
    monkeypatch.setitem(sys.modules, "pyspark", in_a_task)
    with pytest.raises(ValueError, match="several rows for each text"):
        model.predict(["two words"])
