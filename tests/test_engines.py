"""Encoders give the library's results when they are packed, in every precision."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import samples
import textsweep
from samples import QUICK, TRANSFORMER
from textsweep import Documents
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
from textsweep_plugins.embedders.tfidf import Tfidf
from textsweep_plugins.transformer import packed, products
from textsweep_plugins.transformer.network import Network
from textsweep_plugins.transformer.packed_network import LowerStates, PackedNetwork

pytestmark = pytest.mark.slow

transformers = pytest.importorskip("transformers")
DRAW = np.random.default_rng(0)
TEXTS = [DRAW.integers(5, 50, length).tolist() for length in (3, 17, 3, 40, 9, 17) * 15]
LEAST_COSINE = {"float32": 0.99999, "bfloat16": 0.999, "int8": 0.99}


def encoder(kind="bert"):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=50, intermediate_size=48, initializer_range=0.1, **sizes
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return transformers.AutoModel.from_config(config).eval()


@pytest.mark.parametrize("precision", products.precisions())
@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet"])
def test_packed_texts_get_the_librarys_states_whatever_their_batch(kind, precision):
    network, mean = encoder(kind), lambda states: states.mean(1)
    with torch.no_grad():
        expected = torch.cat([mean(network(torch.tensor([ids]))[0]) for ids in TEXTS])
    quick = packed.Quick(network, precision)
    pooled = quick.pooled(TEXTS, mean)
    centred = (vectors - expected.mean(0) for vectors in (pooled, expected))
    assert torch.cosine_similarity(*centred).min() >= LEAST_COSINE[precision]
    alone = torch.cat([quick.pooled([ids], mean) for ids in TEXTS[:6]])
    assert alone.numpy() == pytest.approx(pooled[:6].numpy(), abs=1e-5)


def test_upper_layers_learn_as_in_the_library_from_lower_ones_that_are_read_once(monkeypatch):
    plain = Network(encoder(), 2, 0).eval()
    ours = PackedNetwork(encoder(), 2, 0, "float32", frozen=2).eval()
    ours.head.load_state_dict(plain.head.state_dict())
    ours.kept = LowerStates()
    ours(TEXTS)
    monkeypatch.setattr(packed, "first_states", lambda *_: 1 / 0)
    for network in (plain, ours):
        network(TEXTS).square().sum().backward()
    pairs = zip(*(n.encoder.encoder.layer[2].parameters() for n in (plain, ours)), strict=True)
    for theirs, parameter in pairs:
        assert parameter.grad.numpy() == pytest.approx(theirs.grad.numpy(), rel=1e-3, abs=1e-3)
    assert ours.predict(TEXTS) == pytest.approx(plain.predict(TEXTS), abs=1e-5)


def test_only_the_upper_layers_change(run, sentence_model):
    config = transformers.AutoConfig.from_pretrained(sentence_model, num_hidden_layers=2)
    (before := transformers.AutoModel.from_config(config)).save_pretrained("deep")
    transformers.AutoTokenizer.from_pretrained(sentence_model).save_pretrained("deep")
    options = "model.name=deep", "model.layers=1", "model.epochs=2"
    result = run(*samples.table(), *TRANSFORMER, *options, *QUICK)
    classifier = textsweep.load(result.folder)
    after = classifier.model.network.encoder.state_dict()
    changed = {n for n, weights in before.state_dict().items() if not weights.equal(after[n])}
    assert {name[: len("encoder.layer.1")] for name in changed} == {"encoder.layer.1"}
    row = samples.read_csv(result.folder / "predictions.csv")[0]
    assert classifier.predict_proba([row["text"]])[0, 0] == pytest.approx(
        float(row["p_food"]), abs=1e-5
    )


@pytest.mark.parametrize("precision", products.precisions())
def test_a_model_keeps_its_precision_and_runs_in_32_bits_where_that_is_lacking(
    run, sentence_model, precision, monkeypatch
):
    sentence = "embedder=sentence", f"embedder.name={sentence_model}"
    result = run(*samples.table(), *sentence, f"embedder.precision={precision}", *QUICK)
    options = json.loads((result.folder / "model/embedder/options.json").read_text())
    texts = [text for text, _ in samples.examples(seed=1)]
    here = textsweep.load(result.folder).predict_proba(texts)
    assert textsweep.export(result.folder, "exported").largest_difference < 0.05
    monkeypatch.setattr(products, "precisions", lambda: ["float32"])
    elsewhere = textsweep.load(result.folder).predict_proba(texts)
    assert (options["precision"], (here == elsewhere).all()) == (precision, precision == "float32")
    assert elsewhere == pytest.approx(here, abs=0.05)


def test_a_model_that_the_quick_way_would_misread_is_left_to_the_library(
    sentence_model, context, monkeypatch
):
    options, texts = SentenceOptions(str(sentence_model), 8, 2), Documents(["soup today", "goal"])
    expected = SentenceVectors.fit(options, texts, context).embed(texts)
    monkeypatch.setattr("textsweep_plugins.encoders._KEPT", {})
    monkeypatch.setattr(packed.Layers, "__call__", lambda _, states, shapes: -states)
    vectors = SentenceVectors.fit(replace(options, precision="auto"), texts, context).embed(texts)
    assert vectors == pytest.approx(expected, abs=1e-6)


def test_a_text_that_fits_is_not_read_again_under_another_limit(
    sentence_model, context, monkeypatch
):
    encode, read = SentenceVectors._encode, []
    monkeypatch.setattr(SentenceVectors, "_encode", lambda s, t: read.extend(t) or encode(s, t))
    context, texts = replace(context, bounded_dir=Path("kept")), Documents(["soup", "goal " * 9])
    for limit in (8, 16):
        SentenceVectors.fit(SentenceOptions(str(sentence_model), limit, 2), texts, context).embed(
            texts
        )
    assert read == [*texts.texts, texts.texts[1]]


def test_encoders_side_by_side_are_saved_and_exported(run, sentence_model):
    named = f"embedder.name={sentence_model}", f"embedder.beside=[{sentence_model}]"
    result = run(*samples.table(), "embedder=sentence", *named, *QUICK)
    (vector,) = textsweep.load(result.folder).embedder.embed(Documents(["soup"]))
    assert (len(vector), np.linalg.norm(vector)) == (32, pytest.approx(1))
    assert textsweep.export(result.folder, "exported").same_answers == 1


def test_the_time_of_embedding_is_that_of_every_fold_and_of_test(run, monkeypatch):
    embed, calls, counter = Tfidf.embed, [], time.perf_counter
    monkeypatch.setattr("time.perf_counter", lambda: counter() + 1_000 * len(calls))
    monkeypatch.setattr(Tfidf, "embed", lambda *given: calls.append(1) or embed(*given))
    metrics = run(*samples.table(), *QUICK, "folds=2", "cache_gb=0").metrics
    assert round(metrics["time/embed"], -3) == 3 * 3 * 1_000  # three splits in each of three fits
    assert round(metrics["time/train"], -3) == round(metrics["time/embed"], -3)
