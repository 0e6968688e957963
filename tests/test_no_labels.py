"""Learning from the classes' names and from unlabelled texts."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import QUICK, TOPICS, read_csv, write_csv
from textsweep import Context, Documents, Inputs, Labelled, Training, UserError, read_corpus
from textsweep.api.tables import class_options
from textsweep.data.class_names import meaningless_labels
from textsweep.data.pool import Sample
from textsweep.runs.trainer import Trainer
from textsweep.sweeps.search import search
from textsweep_plugins.models import NamesOptions
from textsweep_plugins.models.names import NamesModel

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("converted_once")]

DESCRIBED = {label: " ".join(words[:3]) for label, words in TOPICS.items()}
ROWS = samples.examples(3, 30)
TEXTS = [text for text, _ in ROWS]


def classes(path="classes.csv"):
    return f"dataset.classes_path={write_csv(path, DESCRIBED.items(), ('label', 'description'))}"


def texts(path="texts.csv"):
    return write_csv(path, [[text] for text in TEXTS], ["text"])


def partly(labelled, path="partly.csv"):
    rows = [(text, label if labelled(at, label) else "") for at, (text, label) in enumerate(ROWS)]
    return f"dataset.path={write_csv(path, rows)}"


def by_names(*overrides):
    return "dataset=table", "model=names", *samples.glove(), classes(), *QUICK, *overrides


def accuracy(folder):
    fresh = samples.examples(3, 20, seed=1)
    given = textsweep.load(folder).predict([text for text, _ in fresh])
    return np.mean([answer == label for answer, (_, label) in zip(given, fresh, strict=True)])


@pytest.fixture
def auto(cli, sentence_model):
    def call(*overrides):
        given = f"plan.encoders=[{sentence_model}]", "hydra.sweep.dir=s", *QUICK
        status, call.out, call.err = cli("experiment=auto", *overrides, *given)
        assert status == 0, call.err
        return read_csv("s/leaderboard.csv")

    return call


def test_with_no_labels_there_is_a_model_and_no_score(auto, store):
    (row,) = auto(f"dataset.path={texts()}", classes())
    assert (row["status"], row["verdict"], row["dev/accuracy"]) == ("FINISHED", "not ranked", "")
    scores = json.loads(Path("s/best/metrics.json").read_text())
    assert [name for name in scores if name.startswith(("dev/", "test/"))] == []
    assert store.get_run(row["run_id"]).info.status == "FINISHED"
    page, pool = Path("s/report.html").read_text(), read_csv("s/best/pool.csv")
    assert "winner" not in page + auto.out
    assert "best model in validation" not in " ".join((page + auto.out).split())
    assert all(
        "Labelling 385 random rows" in " ".join(output.split()) for output in (page, auto.out)
    )
    assert pool[0]["text"] in page
    given = textsweep.load("s/best").predict([pool_row["text"] for pool_row in pool])
    assert given == [pool_row["predicted"] for pool_row in pool]


def test_a_recipe_that_fails_gives_way_to_the_next(cli, sentence_model, monkeypatch):
    fit, recipes, fits = Trainer.fit, search.recipes, []

    def failing_at_first(*arguments, **options):
        fits.append(1)
        if len(fits) == 1:
            raise UserError("The first recipe fails.")
        return fit(*arguments, **options)

    monkeypatch.setattr(Trainer, "fit", failing_at_first)
    monkeypatch.setattr(search, "recipes", lambda *arguments: recipes(*arguments) * 2)
    data = f"dataset.path={texts()}", classes(), f"plan.encoders=[{sentence_model}]"
    cli("experiment=auto", *data, "hydra.sweep.dir=s", *QUICK)
    assert sorted(row["status"] for row in read_csv("s/leaderboard.csv")) == ["FAILED", "FINISHED"]


def test_it_predicts_explains_exports_and_is_evaluated(run, cli):
    result = run(*by_names(f"dataset.path={texts()}"))
    assert accuracy(result.folder) == 1
    assert cli("explain", result.folder, "--text", "our soup")[0] == 0
    assert cli("export", result.folder, "-o", "served")[0] == 0
    assert accuracy("served") == 1
    status, out, _ = cli("evaluate", result.folder, write_csv("new.csv", ROWS), "-o", "e")
    assert (status, "accuracy is 1.000" in out, "too optimistic" in out) == (0, True, False)


def test_test_rows_are_scored_and_never_join_the_pool(run):
    test = write_csv("test.csv", [(text.upper(), label.title()) for text, label in ROWS[::3]])
    result = run(*by_names(f"dataset.path={texts()}", f"dataset.test_path={test}"))
    assert result.metrics["test/accuracy"] == 1
    assert {row["text"] for row in read_csv(result.folder / "pool.csv")} == {*TEXTS} - {*TEXTS[::3]}
    assert {row["label"] for row in read_csv(result.folder / "predictions.csv")} == set(TOPICS)


@pytest.mark.parametrize("every", [40, 7, 2])
def test_any_number_of_labels_will_do_and_a_class_may_have_none(run, every):
    data = partly(lambda at, label: at % every == 0 if every > 2 else label != "music")
    result = run(*by_names(data))
    assert accuracy(result.folder) == 1
    assert ("dev/accuracy" in result.metrics) == (every == 2)


def test_a_model_that_would_lose_a_named_class_is_refused_or_left_out(run, auto):
    data = partly(lambda _, label: label != "music")
    with pytest.raises(UserError, match="these classes have no labelled rows: music"):
        run("dataset=table", data, classes(), "model=svm")
    assert {row["candidate"] for row in auto(data, classes(), "folds=2")} <= {
        "names",
        "pool",
        "ensemble",
    }
    assert list(textsweep.load("s/best").labels) == sorted(TOPICS)


def test_held_out_rows_judge_the_pool_and_it_blends_with_other_models(auto):
    data = f"dataset.path={write_csv('few.csv', samples.examples(3, 8, seed=2))}"
    rows = auto(data, f"dataset.pool_path={texts()}", "folds=2", "model.C=1", "plan.finish=all")
    scored = {row["candidate"] for row in rows if row["dev/accuracy"]}
    assert scored >= {"words", "names", "pool", "ensemble"}


def test_probabilities_without_labels_are_about_as_high_as_the_accuracy(run):
    """The texts fall into two clear clusters, and those have nothing to do with the classes."""
    draw, rows = np.random.default_rng(0), []
    for number in range(400):
        label = ["food", "sport"][number % 2]
        topic = label if draw.random() < 0.7 else ["sport", "food"][number % 2]
        noise = draw.choice(TOPICS["music"] if draw.random() < 0.5 else samples.FILLER, 6)
        rows.append((" ".join([draw.choice(TOPICS[topic]), *noise]), label))
    pool = write_csv("pool.csv", [[text] for text, _ in rows], ["text"])
    named = write_csv("two.csv", list(DESCRIBED.items())[:2], ("label", "description"))
    model = textsweep.load(
        run(*by_names(f"dataset.path={pool}", f"dataset.classes_path={named}")).folder
    )
    texts, labels = zip(*rows, strict=True)
    accuracy = np.mean(np.array(model.predict(texts)) == labels)
    assert model.predict_proba(texts).max(axis=1).mean() == pytest.approx(accuracy, abs=0.15)


def test_predict_says_when_probabilities_are_uncalibrated(run, cli):
    unlabelled = run(*by_names(f"dataset.path={texts()}")).folder
    textsweep.export(unlabelled, "served")
    stored = Path(__file__).parent / "saved_models/format4/union_svm"
    for model in (unlabelled, "served"):
        assert "uncalibrated" in cli("predict", model, "texts.csv")[2]
    assert "uncalibrated" not in cli("predict", stored, "texts.csv")[2]


def test_the_loop_from_suggested_rows_to_a_score(run, cli):
    first = run(*by_names(f"dataset.path={texts()}"))
    for name, more in (("hard.csv", ()), ("fair.csv", ("--random",))):
        assert cli("suggest", first.folder, "texts.csv", "-n", 12, "-o", name, *more)[0] == 0
        rows = read_csv(name)
        assert list(rows[0]) == ["text", "label", "guess_1", "guess_2", "guess_3", "sampling"]
        assert {(row["label"], row["guess_1"] == dict(ROWS)[row["text"]]) for row in rows} == {
            ("", True)
        }
    assert run(*by_names("dataset.path=[texts.csv,hard.csv]")).metrics["data/train_rows"] == 0
    for name in ("hard.csv", "fair.csv"):
        filled = [row | {"label": dict(ROWS)[row["text"]]} for row in read_csv(name)]
        write_csv(name, [row.values() for row in filled], filled[0])
    second = run(*by_names("dataset.path=[texts.csv,hard.csv]", "dataset.test_path=fair.csv"))
    assert (second.metrics["data/train_rows"], second.metrics["test/accuracy"]) == (12, 1)


def test_random_rows_come_from_all_of_the_pool(run):
    model = run(*samples.table(), *QUICK).folder
    drawn = textsweep.suggest(model, [f"soup {at}" for at in range(25_000)], 500, random=True)
    assert np.histogram(drawn.index, 5, (0, 25_000))[0].min() > 70


def test_python_takes_texts_classes_and_a_pool(sentence_model):
    numbered = dict(enumerate(DESCRIBED.values()))
    given = [f"plan.encoders=[{sentence_model}]"]
    result = textsweep.auto(TEXTS[::2], classes=numbered, pool=TEXTS[1::2], overrides=given)
    assert result.runs[0].metrics["data/pool_rows"] == len(set(TEXTS))
    assert result.best.predict(list(numbered.values())) == [0, 1, 2]
    assert "its accuracy is unknown" in repr(result)
    assert "its accuracy is unknown" in result._repr_html_()


def test_a_grid_with_no_labels_names_no_winner_and_compare_ranks_none(cli, run):
    given = by_names(f"dataset.path={texts()}", "model.pool=true,false", "hydra.sweep.dir=s")
    status, out, _ = cli("-m", *given)
    assert (status, "none is the winner" in out) == (0, True)
    status, out, _ = cli("compare", "s/0", run(*samples.table(), *QUICK).folder)
    assert (status, "cannot be ranked" in out) == (0, True)


def test_a_server_gets_no_text_of_the_pool(run):
    from textsweep.tracking.texts import files_to_send

    result = run(*by_names(f"dataset.path={texts()}"))
    names = "report.html", "pool.csv"
    with files_to_send(result, "sweep.json", names, training_texts=False) as (page,):
        assert not any(text in page.read_text() for text in TEXTS)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ((), "name the classes"),
        (("dataset.classes=[0,1]",), "cannot learn from: 0, 1"),
        (("dataset.classes=[soup,Q7]",), "cannot learn from: Q7"),
        (("dataset.classes=[soup]",), "from 2 to"),
        (("dataset.classes=[soup,Soup]",), "more than once"),
        (("dataset.classes=[soup,goal]", "abstain.precision=0.9"), "labelled rows or more"),
        (("dataset.classes=[soup,goal]", "embedder=tfidf"), "dense vectors"),
        (("dataset.classes=[soup,goal]", "dataset.path=topics.csv"), "none of the named classes"),
        (("dataset.classes=[food,sport]", "dataset.path=tagged.csv"), "one label per text"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cure(run, overrides, message):
    samples.table(), samples.tagged_table()
    embedder = () if "embedder=tfidf" in overrides else samples.glove()
    with pytest.raises(UserError, match=message):
        run("dataset=table", "model=names", f"dataset.path={texts()}", *embedder, *overrides)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Billing, refunds\nlogin\n\n"),
        ("a.txt", "\ufefflabel\r\nBilling, refunds\r\nlogin\r\n"),
        ("a.csv", '"Billing, refunds"\nlogin\n'),
        ("a.csv", "Label;Description\nBilling, refunds;\n login ;\n"),
    ],
)
def test_classes_are_read_as_people_write_them(context, name, content):
    Path(name).write_bytes(content.encode())
    Path("texts.txt").write_text("It broke, twice\nI paid\n")
    corpus = read_corpus("texts.txt", context, classes_path=name)
    assert list(corpus.classes) == ["Billing, refunds", "login"]
    assert sorted(corpus.pool) == ["I paid", "It broke, twice"]


def test_only_a_column_of_the_named_classes_is_taken_for_labels(context):
    rows = [
        (text, "mail" if at % 2 else "chat", label, label * (at < 3))
        for at, (text, label) in enumerate(ROWS)
    ]
    path = write_csv("a.csv", rows, ("text", "channel", "predicted", "team"))
    corpus = read_corpus(path, context, classes=list(TOPICS))
    assert (list(corpus.train.texts), set(corpus.pool)) == (TEXTS[:3], set(TEXTS[3:]))


@pytest.mark.parametrize("column", ["predicted", "guess_1", "guess_1.1"])
def test_a_models_answers_are_never_taken_for_test_labels(context, column):
    test = write_csv("test.csv", ROWS, ("text", column))
    with pytest.raises(UserError, match="label"):
        read_corpus(texts(), context, classes=list(TOPICS), test_path=test)


def test_a_filled_file_trains_whatever_its_label_column_is_called(context):
    rows = [
        (text, label, "food", "sport" if at % 2 else "music")
        for at, (text, label) in enumerate(ROWS)
    ]
    path = write_csv("a.csv", rows, ("text", "team", "guess_1", "guess_2"))
    assert read_corpus(path, context).source.label_columns == ("team",)


def test_labels_are_kept_beside_named_classes(context):
    Path("a.txt").write_text("".join(f"{text}\t{label}\n" for text, label in ROWS))
    assert len(read_corpus("a.txt", context, classes=list(TOPICS)).train) == len(ROWS)
    marked = write_csv("b.csv", [ROWS[0], *((text, "?") for text in TEXTS[1:])], ("text", "team"))
    keyed = write_csv("c.csv", enumerate(TEXTS), ("key", "text"))
    for more in ({}, {"label_column": "team"}):
        corpus = read_corpus([keyed, marked], context, classes=list(TOPICS), unlabelled="?", **more)
        assert list(corpus.train.texts) == TEXTS[:1]


def test_a_class_may_be_named_like_a_header(context):
    Path("a.txt").write_text("name\ntopic\nphone\n")
    Path("a.csv").write_text("name\ntopic\nphone\n")
    for given_as in ("a.txt", "a.csv", class_options(["name", "topic", "phone"])["classes_path"]):
        assert len(read_corpus(texts(), context, classes_path=given_as).classes) == 3


def test_names_that_say_nothing():
    mute = ["0", "1.5", "Q7", "LABEL_1", "class 2", "B"]
    assert (
        meaningless_labels([*mute, "HR", "好", "5 stars", "cardLost", "cat", "code", "B2B"]) == mute
    )
    assert meaningless_labels(["w2", *samples.FILLER[2:], *TOPICS]) == []


@given(st.lists(st.text("abA ", max_size=5)), st.integers(1, 8), st.randoms())
def test_a_sample_goes_by_neither_order_nor_copies_and_lies_within_a_larger(texts, size, draw):
    def sample(candidates, most):
        pool = Sample(most)
        for text in candidates:
            pool.add(text)
        return pool.texts

    assert sample(draw.sample(texts * 2, 2 * len(texts)), size) == sample(texts, 99)[:size]


def clouds(shares, seed, name_noise):
    """A function that fits, and gives the accuracy on vectors with these shares of the classes."""
    draw, count = np.random.default_rng(seed), len(shares)
    centres = draw.normal(size=(count, 60))

    def rows(size, own_shares):
        targets = draw.choice(count, size, p=np.divide(own_shares, sum(own_shares)))
        return part(centres[targets] + draw.normal(0, 2, (size, 60)), targets)

    def part(vectors, targets):
        return Labelled(Documents([""] * len(targets)), vectors, targets, np.ones(len(targets)))

    names = part(centres + draw.normal(0, name_noise, centres.shape), np.arange(count))
    pool, test = rows(900, shares), rows(2_000, shares)

    def score(*, has_pool, labels=0):
        train = rows(labels, [1] * count)
        data = Training([""] * count, train, train, names=names, pool=lambda: pool)
        model = NamesModel.fit(NamesOptions(has_pool), data, Context(Path()))
        return np.mean(model.scores(Inputs(test.documents, test.vectors)).argmax(1) == test.targets)

    return score


@pytest.mark.parametrize(
    "shares", [[1] * 12, [9, 1], [30, 9, 5, 3, 2, 2, 1, 1, 0, 0], [1] * 9 + [0] * 3]
)
def test_the_pool_gains_whatever_the_classes_shares(shares):
    for seed in range(3):
        score = clouds(shares, seed, name_noise=1.5)
        assert score(has_pool=True) > score(has_pool=False) + 0.02


def test_labels_overrule_names_that_mislead():
    assert clouds([1] * 5, 0, name_noise=100)(has_pool=True, labels=40) > 0.9


def test_a_few_labels_do_no_worse_than_none():
    score = clouds([1] * 30, 0, name_noise=1)
    assert score(has_pool=False, labels=35) > score(has_pool=False) - 0.02
