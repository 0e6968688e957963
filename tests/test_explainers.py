"""Explanations: what they find, where their offsets point, and how they are scored."""

import json
import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import samples
import textsweep
from samples import read_csv
from textsweep.evaluation.faithfulness import faithfulness

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parent / "saved_models/format1"
MODELS = {
    "logreg": ["model=logreg"],
    "ridge": ["model=ridge"],
    "svm": ["model=svm"],
    "rf": ["model=rf", "model.trees=50"],
    "vw_linear": ["model=vw_linear", "model.affixes=[]", "model.cased=false"],
    "han": samples.HAN,
}


@cache
def saved(name):
    return textsweep.load(SAVED / name)


@pytest.mark.parametrize("model", MODELS)
def test_a_planted_token_comes_out_on_top_and_beats_random_tokens(run, model):
    draw, rows = random.Random(0), []
    for at in range(200):
        words = [*(f"w{draw.randrange(40)}" for _ in range(9)), "zebra" if at % 2 else "w0"]
        rows.append((" ".join(draw.sample(words, 10)), "marked" if at % 2 else "plain"))
    data = "dataset=table", f"dataset.path={samples.write_csv('planted.csv', rows)}"
    result = run(*data, *MODELS[model], "learning_curve=false")
    words = read_csv(result.folder / "explanations/vocabulary.csv")
    top = next(row for row in words if row["label"] == "marked")
    assert (top["word"], top["occurrences"], top["occurrences_in_label"]) == ("zebra", "70", "70")
    for explanation in textsweep.load(result.folder).explain([text for text, _ in rows[1:20:2]]):
        start, end, _ = max(explanation.tokens, key=lambda span: span.score)
        assert explanation.text[start:end] == "zebra"
    scores = result.metrics
    assert (
        scores["faithfulness/comprehensiveness"] > scores["faithfulness/random/comprehensiveness"]
    )


PIECES = [
    "soup",
    "Goal",
    "café",
    "e\u0301",
    "İ",
    "ﬁ",
    "😀",
    "👩‍👩‍👧",
    "漢字",
    "don't",
    "<br />",
    "&amp;",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "<b>", " ", " ", ". ", "!", "\n"]), max_size=12)


@pytest.mark.parametrize(
    ("model", "explainer"),
    [
        ("tfidf_svm", "weights"),
        ("vw_linear", "weights"),
        ("glove_rf", "occlusion"),
        ("han", "attention"),
        ("han", "integrated_gradients"),
    ],
)
@settings(max_examples=10)
@given(st.lists(TEXTS.map("".join), min_size=4, max_size=4))
def test_offsets_index_the_text_as_given(model, explainer, texts):
    classifier = saved(model)
    for text, explanation in zip(texts, classifier.explain(texts, explainer), strict=True):
        spelt = [
            classifier.tokenizer.normalise(text[start:end]) for start, end, _ in explanation.tokens
        ]
        assert (explanation.text, spelt) == (text, classifier.tokenizer.words(text))


@pytest.mark.parametrize("model", ["tfidf_svm", "word2vec_logreg", "vw_linear"])
def test_weights_are_exact_what_no_token_has_is_the_score_of_an_empty_text(model):
    classifier = saved(model)
    (explanation,) = classifier.explain(["The Soup with soup, cheese and a goal today"], "weights")
    logs = np.log(classifier.predict_proba([""])[0])
    predicted_log = logs[classifier.labels.index(explanation.predicted)]
    assert explanation.rest == pytest.approx(
        predicted_log - (logs.sum() - predicted_log) / 2, abs=1e-3
    )
    assert sum(span.score for span in explanation.tokens) > 0.5


def test_occlusion_is_the_log_odds_lost_without_the_word():
    classifier = saved("tfidf_svm")
    (explanation,) = classifier.explain(["soup goal bread"], "occlusion")
    odds = special.logit(classifier.predict_proba(["soup goal bread", "soup bread"])[:, 0])
    assert explanation.tokens[1].score == pytest.approx(odds[0] - odds[1])


def test_faithfulness_as_worked_by_hand():
    classifier, text = saved("tfidf_svm"), "today soup"
    whole, without_top, only_top = classifier.predict_proba([text, "today", "soup"])[:, 0]
    scores = faithfulness(
        classifier, textsweep.Documents([text]), classifier.explain([text]), np.arange(1)
    )
    assert scores["comprehensiveness"] == pytest.approx(whole - without_top)
    assert scores["sufficiency"] == pytest.approx(whole - only_top)


def test_several_run_at_once_and_are_scored_against_the_treebanks_words(run):
    trees = "dataset=sst", f"dataset.path={samples.treebank()}"
    scores = run(*trees, "explainer=[weights,occlusion]", "learning_curve=false").metrics
    for name in ("weights", "occlusion"):
        assert scores[f"faithfulness/{name}/agreement_low"] > 0.9
    assert scores["faithfulness/random/agreement"] == pytest.approx(0.5, abs=0.15)


def test_the_command_writes_to_the_terminal_a_page_or_json_lines(cli):
    model, text = SAVED / "tfidf_svm", "<i>Soup</i> \x1b[31m<script>x</script>"
    out = cli("explain", model, "--text", text)[1]
    assert ("Most influential: Soup +" in out, "\x1b" in out) == (True, False)
    samples.write_csv("in.csv", [(text, "x"), ("", "y")])
    assert [cli("explain", model, "in.csv", "-o", to)[0] for to in ("o.html", "o.jsonl")] == [0, 0]
    assert "<script" not in Path("o.html").read_text()
    first, empty = map(json.loads, Path("o.jsonl").read_text().splitlines())
    assert (first["predicted"], empty["tokens"]) == ("food", [])
    assert {"text": "Soup", "start": 3, "end": 7}.items() < first["tokens"][0].items()
    assert "Compatible explainers" in cli("explain", model, "in.csv", "--explainer", "attention")[2]


def test_a_notebook_gets_shaded_escaped_text():
    page = saved("tfidf_svm").explain(["<script>soup"])._repr_html_()
    assert (">soup</mark>" in page, "<script" in page) == (True, False)


def test_an_explanation_is_true_if_it_holds_anything():
    assert textsweep.Explanation(words=[textsweep.WordScore("soup", "food", 1.0)])
    assert not textsweep.Explanation()
