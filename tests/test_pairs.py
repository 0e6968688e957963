"""`dataset.pair_columns`: models of how two texts relate, and the splits and audit of pairs."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import samples
import textsweep
from samples import FILLER, QUICK, TOPICS, TRANSFORMER, one_line, paired_table, pairs
from textsweep import Corpus, Documents, Split, Tokenizer, UserError
from textsweep.api.models import open_any_model
from textsweep.classifier.input_columns import read_documents
from textsweep.classifier.pair_embedder import PairEmbedder
from textsweep.data.fingerprints import PairFingerprints
from textsweep.data.pairs import are_named_as_a_pair
from textsweep.data.source import Source
from textsweep.data.units import find_copies, unit_keys
from textsweep.serving.answers import Answerer
from textsweep.splits.pair_checks import unnamed_pair_warnings
from textsweep.system.errors import MisfitError
from textsweep.text.overlap import LexicalOverlap
from textsweep.text.tokenizer import joined_text

PAIRS = Tokenizer(columns=("a", "b"), is_pair=True)
LONG = " ".join(f"{first}{second}" for first in "abcdefgh" for second in "abcdefgh")
JOINED = "dataset.pair_columns=null", "dataset.text_column=[subject,body]"


def table_of(rows):
    return pd.DataFrame(rows, columns=["subject", "body", "label"])


def matching(count=200, seed=0):
    """Pairs that share both their topic words or none. Neither text alone tells which."""
    rows = (row for row in pairs(2 * count, seed) if row[2] != 1)
    return [(a, b, "same" if shared else "other") for a, b, shared in rows][:count]


def ordered(count=120):
    """Each pair also occurs reversed, with the other label."""
    draw, rows = random.Random(0), []
    for _ in range(count):
        food, sport = (
            " ".join([draw.choice(TOPICS[topic]), *draw.sample(FILLER, 4)])
            for topic in ("food", "sport")
        )
        rows += [(food, sport, "food first"), (sport, food, "sport first")]
    return rows


# Learning


def test_the_default_model_learns_a_relation_that_joined_texts_hide(run):
    data = paired_table(matching())
    assert run(*data, *QUICK).metrics["test/accuracy"] == 1
    joined = run(*data[:2], *JOINED, *QUICK)
    assert joined.metrics["test/accuracy"] < 0.75
    assert '"dataset.pair_columns=[subject,body]"' in " ".join(joined.warnings)


@pytest.mark.parametrize(("target", "model"), [("ordered", "svm"), ("number", "ridge")])
def test_grades_and_numbers_are_learnt_with_spearmans_correlation(run, target, model):
    result = run(*paired_table(pairs()), f"dataset.target={target}", f"model={model}", *QUICK)
    assert result.metrics["test/mae"] < 0.1
    assert result.metrics["test/spearman"] > 0.9
    assert result.metric == ("spearman" if target == "number" else "mae")


def test_word_vectors_match_texts_that_share_a_topic_and_no_word(run):
    draw, rows = random.Random(0), []
    for _ in range(200):
        topics = draw.choices(sorted(TOPICS), k=2)
        words = draw.choice(TOPICS[topics[0]][:2]), draw.choice(TOPICS[topics[1]][2:])
        texts = (" ".join([word, *draw.sample(FILLER, 2)]) for word in words)
        rows.append((*texts, topics[0] == topics[1]))
    assert run(*paired_table(rows), *samples.glove(), *QUICK).metrics["test/accuracy"] == 1


def test_order_matters_and_a_reverse_stays_in_its_split_and_fold(run):
    result = run(*paired_table(ordered()), "folds=3", "split.near_copies=false", *QUICK)
    assert result.metrics["test/accuracy"] == 1
    for name in ("predictions.csv", "held_out_predictions.csv"):
        lines = set(pd.read_csv(result.folder / name)["row"])
        assert lines == {row ^ 1 for row in lines}
    assert result.metrics["data/leaked_test_rows"] == result.metrics["data/conflicting_texts"] == 0


def test_overlap_is_as_worked_by_hand():
    overlap = LexicalOverlap.fit([["the", "cat"], ["the", "dog"], ["the", "2", "cats"]])
    measures = overlap.measures(["the", "cat"], ["the", "cat", "2"])
    assert measures[:3] == pytest.approx([4 / 5, 1, 2 / 3])
    shared, rare = np.log(4 / 3) + np.log(4), np.log(4)
    assert measures[5] == pytest.approx(shared / (shared + rare), abs=1e-3)
    assert measures[6:9] == pytest.approx([2 / 3, 1, 1 / 2])  # bigrams
    assert measures[12:16] == [False, False, True, False]  # numbers


@pytest.mark.parametrize("as_matrix", [np.array, sparse.csr_matrix])
@given(st.lists(st.tuples(*[st.text("ab 1é\n", max_size=8)] * 2), max_size=5))
def test_a_pairs_vector_is_finite_and_independent_of_its_batch(as_matrix, texts):
    class Letters:
        def embed(self, documents):
            counts = [[text.count(letter) for letter in "ab1"] for text in documents.texts]
            return as_matrix(np.array(counts, float).reshape(-1, 3))

    def embed(batch):
        vectors = embedder.embed(Documents(list(map(joined_text, batch)), PAIRS))
        return vectors.toarray() if sparse.issparse(vectors) else vectors

    embedder = PairEmbedder.fit(lambda _: Letters(), Documents(["a b\n\nb", "1\n\naa"], PAIRS))
    together = embed(texts)
    assert len(together) == len(texts)
    assert np.isfinite(together).all()
    for row, pair in enumerate(texts):
        assert (embed([pair])[0] == together[row]).all()


def test_a_word_of_one_text_is_not_saved_however_many_pairs_hold_that_text(run):
    rows = [("zanzibar soup", body, label) for _, body, label in matching(40, seed=1)]
    result = run(*paired_table([*matching(), *rows]), *QUICK)
    (terms,) = result.folder.glob("model/embedder/**/terms.json")
    assert "soup" in terms.read_text()
    assert "zanzibar" not in terms.read_text()


# Copies and the audit

OTHERS = {
    "a reverse": ((LONG, "yes it is"), ("Yes it is", LONG), True),
    "a near-copy": ((LONG, "yes it is"), (f"{LONG} thanks", "yes, it is!"), True),
    "another answer": ((LONG, "yes it is"), (LONG, "never"), False),
    "an empty answer": ((LONG, "yes it is"), (LONG, ""), False),
}


@pytest.mark.parametrize(("pair", "other", "is_copy"), OTHERS.values(), ids=OTHERS)
def test_pairs_are_copies_only_if_both_texts_are(pair, other, is_copy):
    split = Split([joined_text(pair), joined_text(other)], ["x", "x"])
    families, _ = find_copies(Corpus(split, source=Source(is_pair=True)), near_copies=True)
    assert (len(set(unit_keys(split, families))) == 1) == is_copy
    assert list(PairFingerprints.of(split.texts[:1]).recognises(split.texts)) == [True, is_copy]


def test_the_audit_and_evaluate_tell_a_shared_text_from_a_leak(run):
    train, new = [(LONG, "soup", "same"), *matching(), ("", "tea", "other")], matching(20, seed=1)
    test = [(train[1][1], train[1][0], "same"), ("violin", LONG, "other"), *new]
    test_path = paired_table(test, "test.csv")[1].replace("path", "test_path")
    result = run(*paired_table(train), test_path, "refit=true", *QUICK)
    audit = pd.read_csv(result.folder / "audit.csv").query("kind != 'different labels'")
    assert dict(zip(audit["row"], audit["kind"], strict=True)) == {
        0: "near-duplicate",
        1: "shared text",
    }
    assert "1 of 22 test pairs have a text" in " ".join(result.warnings)
    assert "1 pair with one empty text" in " ".join(result.warnings)
    textsweep.evaluate(result.folder, "test.csv", output="evaluation")
    assert list(pd.read_csv("evaluation/trained_rows.csv")["row"]) == [0]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        *((names, True) for names in ("sentence1 sentence2", "Text_B Text_A", "question answer")),
        *((names, False) for names in ("title body", "comment comment2", "line1 address2")),
    ],
)
def test_some_column_names_suggest_a_pair(names, expected):
    assert are_named_as_a_pair(*names.split()) == expected


@pytest.mark.parametrize(
    ("names", "is_advised"), [("one,other", True), ("text,text2", False), ("question,answer", True)]
)
def test_a_file_with_two_unnamed_text_columns_gets_advice(cli, names, is_advised):
    samples.write_csv("two.csv", matching(40), [*names.split(","), "label"])
    _, _, errors = cli("dataset=table", "dataset.path=two.csv", *QUICK)
    assert (f'"dataset.pair_columns=[{names}]"' in one_line(errors)) == is_advised


def test_a_subject_and_a_body_that_share_their_classes_words_are_no_pair():
    draw, texts, labels = random.Random(0), [], ["form", "free"] * 200
    for label in labels:
        words = TOPICS["food"] if label == "form" else [*TOPICS["sport"], *TOPICS["music"], *FILLER]
        texts.append(joined_text([" ".join(draw.sample(words, size)) for size in (2, 4)]))
    corpus = Corpus(Split(texts, labels), source=Source(["subject", "body"]))
    assert list(unnamed_pair_warnings(corpus)) == []


@pytest.mark.parametrize("label", ["label", "rating", "class_name"])
def test_the_title_and_text_of_real_reviews_are_no_pair(data, label):
    table = pd.read_csv(data / "clothing/test.csv.gz", dtype=str).fillna("")
    texts = list(map(joined_text, zip(table["title"], table["text"], strict=True)))
    corpus = Corpus(Split(texts, list(table[label])), source=Source(["title", "text"]))
    assert list(unnamed_pair_warnings(corpus)) == []


# Mistakes


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("dataset.pair_columns=subject", "must name two different columns"),
        ("dataset.pair_columns=[body,body]", "must name two different columns"),
        ("dataset.pair_columns=[subject,bdy]", "Did you mean 'body' in dataset.pair_columns?"),
        ("dataset.text_column=body", "Leave out dataset.text_column"),
        ("explainer=weights", "on pairs of texts. Compatible explainers: occlusion"),
    ],
)
def test_a_mistake_is_explained(cli, override, message):
    status, _, errors = cli(*paired_table(matching(40)), override)
    assert (status, message in one_line(errors), "Traceback" in errors) == (1, True, False), errors


@pytest.mark.parametrize("model", ["vw_linear", "han"])
def test_a_model_that_cannot_compare_texts_is_refused(run, model):
    with pytest.raises(MisfitError, match="cannot compare two texts"):
        run(*paired_table(matching(40)), f"model={model}")


# Using a model


def test_both_texts_are_shaded_and_a_shared_word_counts_in_each(run):
    result = run(*paired_table(matching()), "learning_curve=false")
    assert result.metrics["faithfulness/occlusion/comprehensiveness"] > 0.2
    row = {"subject": "the soup bread with a new", "body": "today bread again very soup about"}
    (explained,) = textsweep.load(result.folder).explain([row])
    strongest = sorted(explained.tokens, key=lambda token: -token.score)[:4]
    words = [explained.text[start:end] for start, end, _ in sorted(strongest)]
    assert (explained.predicted, words) == ("same", ["soup", "bread", "bread", "soup"])


def test_an_export_pyfunc_and_an_estimator_take_pairs(run, store):
    import mlflow.pyfunc

    train, new = table_of(matching()), table_of(matching(20, seed=1))
    result = run(*paired_table(matching()), *QUICK)
    textsweep.export(result.folder, "served", int8=True)
    estimator = textsweep.TextClassifier(options={"dataset.pair_columns": ["subject", "body"]})
    expected = list(new.pop("label"))
    assert list(estimator.fit(train, train["label"]).predict(new)) == expected
    tuples = list(zip(train["subject"], train["body"], strict=True))
    assert list(estimator.fit(tuples, train["label"]).predict(new.to_numpy())) == expected
    assert textsweep.load("served").predict(list(new.itertuples(index=False))) == expected
    served = mlflow.pyfunc.load_model(str(result.folder / "model")).predict(new)
    assert list(served["predicted"]) == expected
    with pytest.raises(UserError, match="Give rows with the columns subject, body"):
        textsweep.load("served").predict(["only one text"])


def test_a_pair_with_an_empty_text_is_flagged(run, cli):
    folder = run(*paired_table(matching()), *QUICK).folder
    rows = [("soup", "soup"), ("soup", None), (" ", "soup")]
    predictor = open_any_model(folder, None, "cpu")
    answers = Answerer(predictor).answers(read_documents(predictor, rows), None)
    assert [each.get("warning") for each in answers] == [None, "empty_text", "empty_text"]
    pd.DataFrame(rows, columns=["subject", "body"]).to_csv("new.csv", index=False)
    assert "are unreliable: 2 of 3" in one_line(cli("predict", folder, "new.csv")[2])


def test_a_model_that_is_paid_by_the_call_is_not_explained(llm, run):
    llm.reply = lambda text: "same"
    result = run(*paired_table(matching(40)), *samples.LLM)
    assert len(llm.requests) == result.metrics["data/dev_rows"] + result.metrics["data/test_rows"]


def test_feature_columns_a_time_split_and_several_targets_work_with_pairs(run):
    table = table_of(matching()).assign(day=range(200), amount=[0, 1, 1, 0] * 50)
    is_urgent = (table["label"] == "same") & (table["amount"] == 1)
    table.assign(urgent=is_urgent.map({True: "yes", False: "no"})).to_csv("t.csv", index=False)
    result = run(
        *("dataset=table", "dataset.path=t.csv", "dataset.pair_columns=[subject,body]"),
        *("dataset.target_columns=[label,urgent]", "dataset.feature_columns=[amount]"),
        *("dataset.time_column=day", "learning_curve=false", "explain.texts=2"),
    )
    new = table_of(matching(20, seed=1)).assign(amount=1)
    answers = pd.DataFrame(textsweep.load(result.folder).predict(new))
    assert list(answers["predicted_label"]) == list(new["label"])
    assert list(answers["predicted_urgent"] == "yes") == list(new["label"] == "same")


# The cross-encoder


@pytest.mark.parametrize("lengths", [(2, 3), (0, 4), (4, 0), (40, 3), (3, 40), (40, 41)])
def test_a_pair_is_encoded_as_transformers_does(sentence_model, lengths):
    import torch

    from textsweep_plugins.models import transformer

    encoder, tokenizer = transformer.open_encoder(str(sentence_model))
    first, second = "soup " * lengths[0], "goal " * lengths[1]
    reader = transformer._reader(tokenizer, 17, is_pair=True)
    expected = tokenizer([first], [second or " "], truncation=True, max_length=17)
    ids, offsets = reader.encode_with_offsets(text := joined_text([first, second]))
    assert [ids] == expected["input_ids"]
    words = [token for token in tokenizer.convert_ids_to_tokens(ids) if token[0] != "["]
    assert [text[start:end] for start, end in offsets if end] == words
    assert reader.are_longer([text]) == [sum(lengths) > 14]
    network = transformer.Network(encoder, 2, 0)
    network.separator_id = transformer._separator_id(encoder, reader)
    types = network.token_types(torch.tensor([ids]))["token_type_ids"]
    assert types.tolist() == expected["token_type_ids"]


@pytest.mark.slow
def test_a_cross_encoder_learns_order_and_is_explained_and_exported(run, sentence_model):
    training = f"model.name={sentence_model}", "model.freeze_embedding=false", "model.epochs=8"
    result = run(*paired_table(ordered()), *TRANSFORMER, *training, "explain.texts=2")
    assert result.metrics["test/accuracy"] > 0.9
    new = table_of(ordered(3))
    model = textsweep.load(result.folder)
    explained, *_ = model.explain(new)
    assert len(explained.tokens) == 10
    assert all(token.score for token in explained.tokens)
    textsweep.export(result.folder, "served")
    assert json.loads(Path("served/model/reader.json").read_text())["is_pair"]
    exported = textsweep.load("served").predict_proba(new)
    assert exported == pytest.approx(model.predict_proba(new), abs=1e-4)
