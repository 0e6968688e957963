"""`model=llm` in runs, sweeps and saved models."""

import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

import samples
import textsweep
from chat_server import ChatServer, completion
from samples import LLM, one_line, read_csv, topic_reply, topics_in
from textsweep import UserError
from textsweep.data.answer_sets import map_answer_set
from textsweep.data.answers import map_answer

pytestmark = pytest.mark.slow


@pytest.fixture
def llm(llm):
    llm.reply = topic_reply
    return llm


def test_a_run_asks_about_each_held_out_text_once_and_a_rerun_pays_nothing(llm, cli):
    status, _, err = cli(*samples.table(3, 20), *LLM, "hydra.run.dir=first")
    assert status == 0, err
    scored = [*read_csv("first/predictions.csv"), *read_csv("first/held_out_predictions.csv")]
    assert sorted(llm.texts) == sorted({row["text"] for row in scored})
    assert f"This makes {len(llm.texts)} calls to chatty at {llm.host}, with about" in one_line(err)
    metrics = json.loads(Path("first/metrics.json").read_text())
    assert metrics["test/accuracy"] == 1
    assert metrics["calls/new"] == metrics["calls/total"] == len(llm.texts)
    assert metrics["calls/input_tokens"] == 50 * len(llm.texts)
    assert not [name for name in metrics if "log_loss" in name]
    assert not [name for name in scored[0] if name.startswith("p_") or name == "confidence"]
    assert "confiden" not in Path("first/report.html").read_text().lower()

    llm.requests.clear()
    again = textsweep.run([*samples.table(3, 20), *LLM, "seed=5", "model.max_calls=0"])
    assert not llm.requests
    assert (again.metrics["calls/new"], again.metrics["calls/total"]) == (0, metrics["calls/total"])


def test_the_prompt_has_the_descriptions_and_the_text_is_alone_in_the_last_message(llm, run):
    samples.write_csv(
        "classes.csv", [("food", "Things to eat"), ("sport", "")], ("label", "description")
    )
    run(
        *samples.table(), *LLM, "dataset.classes_path=classes.csv", "model.instructions='Be brief.'"
    )
    system, text = llm.requests[0]["messages"]
    assert "- food: Things to eat\n- sport\n" in system["content"]
    assert "Be brief." in system["content"]
    assert text["content"] in dict(samples.examples())
    schema = llm.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["label"]["enum"] == ["food", "sport"]


def test_unmapped_replies_are_listed_scored_as_mistakes_and_never_become_a_class(llm, run):
    odd = [
        "weather",
        "I cannot tell whether this is food or sport.",
        "",
        completion(None, refusal="I will not."),
        completion("food", "length"),
        completion("sport", "content_filter"),
    ]
    texts = sorted(text for text, _ in samples.examples(2, 60))
    replies = {text: odd[row // 2 % len(odd)] for row, text in enumerate(texts) if row % 2}
    llm.reply = lambda text: replies.get(text, f"**Label:** {topics_in(text)[0].title()}")
    result = run(*samples.table(2, 60), *LLM, "split.test=0.5")

    rows = read_csv(result.folder / "predictions.csv")
    assert [row["predicted"] for row in rows] == [
        "" if row["text"] in replies else row["label"] for row in rows
    ]
    truth, opposite = [row["label"] for row in rows], {"food": "sport", "sport": "food"}
    scored = [row["predicted"] or opposite[row["label"]] for row in rows]
    assert result.metrics["test/accuracy"] == pytest.approx(accuracy_score(truth, scored))
    assert result.metrics["test/f1_macro"] == pytest.approx(
        f1_score(truth, scored, average="macro")
    )
    assert result.metrics["calls/unmapped"] == len(replies.keys() & set(llm.texts))
    (listed,) = [note for note in result.notes if note.startswith("Unmapped")]
    assert all(part in listed for part in ("'weather'", "[refused]", "[empty reply]", "[cut off"))
    assert [row["label"] for row in read_csv(result.folder / "classes.csv")] == ["food", "sport"]
    assert textsweep.load(result.folder).predict([next(iter(replies)), " "]) == [None, None]


@given(
    st.text()
    | st.recursive(
        st.text(),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.sampled_from(["label", "labels", "x"]), inner)
        ),
    ).map(json.dumps)
)
def test_whatever_a_reply_says_it_gives_classes_or_nothing(reply):
    classes = ["food", "sport"]
    assert map_answer(reply, classes) in (None, *classes)
    assert set(map_answer_set(reply, classes) or ()) <= set(classes)


def test_several_labels(llm, run):
    llm.reply = lambda text: json.dumps({"labels": topics_in(text)})
    result = run(*samples.tagged_table(80), *LLM)
    assert result.metrics["test/exact_match"] == 1
    assert result.metrics["calls/unmapped"] == 0
    assert "test/average_precision" not in result.metrics
    assert textsweep.load(result.folder).predict(["soup goal", "the"]) == [["food", "sport"], []]


def test_an_unanswered_grade_is_scored_as_the_farthest_one(llm, run):
    def stars(text):
        return 1 + sum(word in samples.TOPICS["food"] for word in text.split())

    llm.reply = lambda text: "no idea" if stars(text) == 2 else f"Rating: {stars(text)}"
    result = run(*samples.rated(100), *samples.GRADES, *LLM)
    assert "from the lowest to the highest:\n- 1\n- 2" in llm.requests[0]["messages"][0]["content"]
    labels = [row["label"] for row in read_csv(result.folder / "predictions.csv")]
    assert result.metrics["test/mae"] == pytest.approx(3 * labels.count("2") / len(labels))


def test_a_pair_is_sent_with_the_names_of_its_texts(llm, run):
    rows = [
        (f"soup {n}", f"{word} {n + 100}", label)
        for n in range(20)
        for word, label in (("bread", "same"), ("goal", "other"))
    ]
    samples.write_csv("pairs.csv", rows, ("question", "answer", "label"))
    llm.reply = lambda text: "same" if "answer: bread" in text else "other"
    result = run(
        "dataset=table", "dataset.path=pairs.csv", "dataset.pair_columns=[question,answer]", *LLM
    )
    assert result.metrics["test/accuracy"] == 1
    assert all(text.startswith("question: soup ") for text in llm.texts)
    assert result.metrics["calls/total"] == len(llm.texts)  # so nothing was explained


def test_a_dry_run_shows_the_exact_cost_and_sends_and_writes_nothing(llm, cli):
    arguments = *samples.table(), *LLM, "folds=3"
    status, out, err = cli(*arguments, "--dry-run")
    assert status == 0, err
    assert "[system]" in out
    assert not llm.requests
    assert {path.name for path in Path().iterdir()} == {"topics.csv", "cache"}
    assert cli(*arguments)[0] == 0
    assert f"This makes {len(llm.texts)} calls to chatty at {llm.host}" in out
    assert set(Counter(llm.texts).values()) == {1}
    assert (
        "No call to chatty" in cli("-m", *samples.table(), "model=svm,llm", LLM[1], "--dry-run")[1]
    )


def test_a_run_over_the_limit_is_refused_before_its_first_call(llm, cli):
    status, _, err = cli(*samples.table(), *LLM, "folds=4", "model.max_calls=79")
    assert (status, llm.requests) == (1, [])
    assert "set model.max_calls=80" in one_line(err)


def test_the_jobs_of_a_sweep_share_the_limit(llm, cli):
    arguments = "-m", *samples.table(), "model=llm", "model.name=a,b,c", "model.max_calls=50"
    planned = one_line(cli(*arguments, "--dry-run")[1])
    assert "up to 72 calls in all" in planned
    assert "set model.max_calls=72" in planned
    status, out, err = cli(*arguments)
    assert status == 1
    assert {request["model"] for request in llm.requests} == {"a", "b"}
    assert len(llm.requests) == 48
    assert "48 have been made" in one_line(out + err)


def test_it_is_on_a_leaderboard_with_its_costs_and_stays_out_of_the_ensemble(llm, cli):
    arguments = "-m", *samples.table(), "model=svm,logreg,llm", LLM[1], "ensemble=true"
    status, out, err = cli(*arguments, "hydra.sweep.dir=sweep", *samples.QUICK)
    assert status == 0, err
    rows = {row["model"]: row for row in read_csv("sweep/leaderboard.csv")}
    assert float(rows["llm"]["calls/total"]) == len(llm.requests) == 24
    assert (rows["llm"]["test/accuracy"], rows["llm"]["test/log_loss"]) == ("1.0", "")
    assert rows["ensemble"]["status"] == "FINISHED"
    assert "model=llm 24 24 1,200 120" in one_line(out)
    assert "model=llm" in cli("compare", "sweep")[1]


def test_nothing_calls_it_unless_asked_to_predict(llm, run, cli, no_sentence_extra):
    run(*samples.table(), *LLM, "hydra.run.dir=prompt")
    llm.requests.clear()
    classifier = textsweep.load("prompt")
    for method in (classifier.predict_proba, classifier.answer, classifier.explain):
        with pytest.raises(UserError, match="gives only answers"):
            method(["new soup"])
    Path("new.txt").write_text("new soup\nnew goal\n")
    for command in (
        ("explain", "prompt", "new.txt"),
        ("suggest", "prompt", "new.txt"),
        ("shares", "prompt", "new.txt"),
        ("export", "prompt", "-o", "served"),
        ("predict", "prompt", "new.txt", "--top", "2"),
    ):
        status, _, err = cli(*command)
        assert (status, "gives only answers" in one_line(err)) == (1, True), command
    assert "This makes 2 calls" in cli("predict", "prompt", "new.txt", "--dry-run")[1]
    assert "--max-calls 2" in one_line(cli("predict", "prompt", "new.txt", "--max-calls", 1)[2])
    status, out, err = cli("experiment=auto", *samples.table(), *LLM)
    assert (status, "A search needs probabilities" in one_line(out + err)) == (1, True)
    assert not llm.requests
    status, out, _ = cli("predict", "prompt", "new.txt")
    assert out.splitlines() == ["text,predicted", "new soup,food", "new goal,sport"]
    assert sorted(llm.texts) == ["new goal", "new soup"]


def test_a_pattern_of_models_never_selects_it(llm, cli):
    """`model.name` might be meant for a transformer, so the texts would go out unasked."""
    status, _, errors = cli("-m", *samples.table(), "model=glob(l*)", "hydra.sweep.dir=s")
    assert status == 0, errors
    assert len(samples.read_csv("s/leaderboard.csv")) == 1
    assert "must be named in full" in one_line(cli("-m", "model=glob(ll*)", "model.name=x")[2])
    assert not llm.requests


@pytest.mark.parametrize(
    "option",
    [
        "metric=roc_auc",
        "abstain.precision=0.9",
        "limit.ms=5",
        "explainer=occlusion",
        "model.name=null",
    ],
)
def test_an_option_that_cannot_work_is_refused_before_any_call(option, llm, run):
    with pytest.raises(UserError, match=r"answers and no|needs the name"):
        run(*samples.table(), *LLM, option)
    assert not llm.requests


def test_evaluate_and_compare_take_a_saved_prompt(llm, run, cli):
    run(*samples.table(), *LLM, "hydra.run.dir=prompt")
    samples.write_csv("noisy.csv", samples.noisy(120))
    run("dataset=table", "dataset.path=noisy.csv", *samples.QUICK, "hydra.run.dir=small")
    rows = samples.noisy(60, seed=1)
    samples.write_csv("new.csv", rows)
    llm.reply = dict(rows).get
    evaluation = textsweep.evaluate("prompt", "new.csv")
    assert (evaluation.metrics["test/accuracy"], evaluation.metrics["calls/new"]) == (1, 60)
    status, out, err = cli(
        "compare", "prompt", "small", "--on", "new.csv", "--pass-on", "1", "-o", "both"
    )
    assert status == 0, err
    assert "passes the rest on to prompt. The cascade's accuracy is 1.000" in one_line(out)


def test_a_saved_model_takes_its_address_from_the_environment_and_holds_no_text(
    llm, run, monkeypatch
):
    folder = run(*samples.table(), *LLM).folder / "model"
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert llm.host.encode() not in stored
    assert not any(text.encode() in stored for text, _ in samples.examples())
    assert "textsweep[llm]" in (folder / "requirements.txt").read_text()
    with ChatServer(lambda text: "sport") as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert textsweep.load(folder).predict(llm.texts[:5]) == ["sport"] * 5
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    with pytest.raises(UserError, match="OPENAI_BASE_URL is not a valid address"):
        textsweep.load(folder).predict(["soup"])


def test_examples_are_training_rows_and_keep_the_model_out_of_a_private_store(
    llm, run, store, sentence_model
):
    options = "model.examples=3", "model.shortlist=2", f"model.encoder={sentence_model}"
    result = run(*samples.table(3, 20), *LLM, *options, "tracking.texts=false")
    label_of = dict(samples.examples(3, 20))
    for request in llm.requests:
        system, *examples, _ = (message["content"] for message in request["messages"])
        assert len(examples) == 6
        assert set(examples).isdisjoint(llm.texts)  # which are the held-out texts
        answers = [json.loads(reply)["label"] for reply in examples[1::2]]
        assert answers == [label_of[text] for text in examples[::2]]
        offered = {label for label in samples.TOPICS if f"- {label}" in system}
        assert offered >= set(answers)
        assert len(offered) == max(2, len(set(answers)))
    assert any("holds your training texts" in note for note in result.notes)
    assert not store.search_logged_models([store.get_run(result.run_id).info.experiment_id])
    asked = len(llm.requests)
    assert textsweep.load(result.folder).predict(llm.texts) == [label_of[t] for t in llm.texts]
    assert len(llm.requests) == asked  # the saved model writes the same prompts


def test_a_teacher_over_its_limit_says_where_to_raise_it(llm, cli):
    Path("pool.txt").write_text("soup and bread\na late goal")
    teacher = f"teacher='{' '.join(LLM)} model.max_calls=1'"
    status, _, err = cli(*samples.table(), "dataset.pool_path=pool.txt", teacher)
    assert (status, llm.requests) == (1, [])
    assert "model.max_calls=2 inside the quotes of teacher=" in one_line(err)


def test_a_teacher_is_paid_once_for_the_pool_whatever_the_folds(llm, run):
    pool = sorted({text for text, _ in samples.examples(2, 25, seed=7)})
    Path("pool.txt").write_text("\n".join(pool))
    llm.reply = lambda text: "no idea" if text == pool[0] else topic_reply(text)
    teacher = f"teacher='{' '.join(LLM)}'"
    result = run(
        *samples.table(),
        "dataset.pool_path=pool.txt",
        teacher,
        "folds=3",
        "refit=true",
        *samples.QUICK,
    )
    assert sorted(llm.texts) == pool
    assert (result.metrics["calls/total"], result.metrics["calls/unmapped"]) == (len(pool), 1)
    assert textsweep.load(result.folder).labels == ["food", "sport"]


def test_without_labels_the_prompt_is_saved_and_the_texts_are_not_sent(llm, cli):
    Path("pool.txt").write_text("\n".join(text for text, _ in samples.examples()))
    data = "dataset=table", "dataset.path=pool.txt", "dataset.classes=[food,sport]"
    status, out, err = cli(*data, *LLM, "hydra.run.dir=prompt")
    assert (status, llm.requests) == (0, []), err
    assert "textsweep predict" in out
    assert textsweep.load("prompt").predict(["soup"]) == ["food"]


def test_an_estimator_makes_no_call_to_fit(llm):
    texts, labels = zip(*samples.examples(), strict=True)
    estimator = textsweep.TextClassifier(model="llm", options={"model.name": "chatty"})
    estimator.fit(texts, labels)
    assert not llm.requests
    assert list(estimator.predict(["soup", "goal"])) == ["food", "sport"]


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("saved_prompts/*")), ids=lambda f: f.name
)
def test_a_prompt_that_an_earlier_version_saved_still_asks_the_same(folder, llm):
    assert textsweep.load(folder).predict(["Soup and bread."]) == ["food"]
    assert llm.requests[0] == json.loads((folder / "request.json").read_text("utf-8"))
