"""Encoders give the library's results as graphs and when packed, in every precision."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import samples
import textsweep
from samples import QUICK, TRANSFORMER
from textsweep import Documents, UserError
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
from textsweep_plugins.embedders.tfidf import Tfidf
from textsweep_plugins.encoder import converting, store
from textsweep_plugins.encoder.graph import Graph
from textsweep_plugins.encoder.opening import open_encoder, open_sentence_model
from textsweep_plugins.encoder.text_encoder import TextEncoder, states_for
from textsweep_plugins.transformer import packed
from textsweep_plugins.transformer.network import Network
from textsweep_plugins.transformer.packed_network import LowerStates, PackedNetwork

pytestmark = pytest.mark.slow

transformers = pytest.importorskip("transformers")
DRAW = np.random.default_rng(0)
TEXTS = [DRAW.integers(5, 50, length).tolist() for length in (3, 17, 3, 40, 9, 17) * 15]
WORDS = list(samples.word_vectors())
SENTENCES = [" ".join(DRAW.choice(WORDS, length)) for length in (1, 9, 1, 25, 4, 9) * 5]


def encoder(kind="bert", **more):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        kind, **{"vocab_size": 50, "intermediate_size": 48, "initializer_range": 0.1} | sizes | more
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return transformers.AutoModel.from_config(config).eval()


def deep_model(sentence_model, kind="bert", **more):
    """The folder of a three-layer encoder, whose table of tokens is large enough to quantise."""
    encoder(kind, vocab_size=2_000, **more).save_pretrained(kind)
    transformers.AutoTokenizer.from_pretrained(sentence_model).save_pretrained(kind)
    return kind


def fitted(folder, context, **options):
    options = SentenceOptions(str(folder), 32, 4, **options)
    return SentenceVectors.fit(options, Documents(SENTENCES), context)


def vectors_of(embedder, texts=SENTENCES):
    return embedder.embed(Documents(texts))


@pytest.mark.parametrize("kind", ["bert", "roberta", "mpnet", "distilbert", "modernbert"])
def test_an_int8_graph_gives_the_librarys_vectors_whatever_their_batch(
    kind, sentence_model, context
):
    special = {"pad_token_id": 1_999} if kind == "modernbert" else {}  # as in the real one
    folder = deep_model(sentence_model, kind, **special)
    embedder = fitted(folder, context, precision="int8")
    backend, vectors = embedder._encoder.backend, vectors_of(embedder)
    assert (type(backend), backend.precision, context.notes) == (Graph, "int8", [])
    expected = open_sentence_model(folder, "cpu").encode(SENTENCES)
    assert 0.99 < converting.centred_similarity(vectors, expected) < 0.999999
    alone = np.vstack([vectors_of(embedder, [text]) for text in SENTENCES[:6]])
    assert alone == pytest.approx(vectors[:6], abs=1e-6)


@pytest.mark.parametrize("precision", ["float32", None])
def test_layers_are_the_centred_means_of_the_hidden_states(sentence_model, context, precision):
    folder = deep_model(sentence_model)
    network, tokenizer = open_encoder(folder)
    parts = []
    for text in SENTENCES:
        with torch.no_grad():
            ids = torch.tensor([tokenizer(text)["input_ids"]])
            states = network(ids, output_hidden_states=True).hidden_states
        parts.append(torch.cat([*(states[n].mean(1) for n in (1, 2, 3)), states[3][:, 0]]))
    expected = torch.nn.functional.normalize(torch.stack(parts), dim=2)
    expected = torch.nn.functional.normalize(expected - expected.mean(0), dim=2).flatten(1) / 2

    embedder = fitted(folder, context, precision=precision, layers="auto")
    assert vectors_of(embedder) == pytest.approx(expected.numpy(), abs=2e-4)
    for write in (embedder.save, lambda folder: embedder.export(folder, False)):
        shutil.rmtree("saved", ignore_errors=True)
        Path("saved").mkdir()
        write(Path("saved"))
        loaded = SentenceVectors.load(Path("saved"))
        assert vectors_of(loaded) == pytest.approx(expected.numpy(), abs=2e-4)


def test_layers_are_counted_from_either_end():
    assert states_for("auto", 12) == [4, 6, 8, 10, 12, 13]
    assert states_for("all", 3) == [1, 2, 3]
    assert states_for([-1, 6, 12], 12) == [6, 12]
    assert states_for(-2, 12) == [11]
    for layers in ([13], [], "last", [1.5], True):
        with pytest.raises(UserError, match="from 1 to 12"):
            states_for(layers, 12)


def test_layers_are_in_the_caches_key_and_work_in_a_run(run, sentence_model):
    sentence = "embedder=sentence", f"embedder.name={deep_model(sentence_model)}"
    widths = []
    for layers in ("null", "[1,-1]"):
        folder = run(*samples.table(), *sentence, f"embedder.layers={layers}", *QUICK).folder
        widths.append(vectors_of(textsweep.load(folder).embedder).shape[1])
    assert widths == [32, 64]


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_packed_texts_get_the_librarys_scores(kind, dtype, tolerance):
    plain, ours = Network(encoder(kind), 2, 1), PackedNetwork(encoder(kind), 2, 1, dtype)
    ours.head.load_state_dict(plain.head.state_dict())
    assert ours.predict(TEXTS) == pytest.approx(plain.predict(TEXTS), abs=tolerance)


def test_upper_layers_learn_as_in_the_library_from_lower_ones_that_are_read_once(monkeypatch):
    plain = Network(encoder(), 2, 0).eval()
    ours = PackedNetwork(encoder(), 2, 0, torch.float32, frozen=2).eval()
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


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_one_graph_serves_training_prediction_and_export(run, sentence_model, precision):
    sentence = "embedder=sentence", f"embedder.name={deep_model(sentence_model)}"
    result = run(*samples.table(), *sentence, f"embedder.precision={precision}", *QUICK)
    options = json.loads((result.folder / "model/embedder/options.json").read_text())
    assert options["precision"] == precision
    assert textsweep.export(result.folder, "exported").largest_difference == 0
    (converted,) = Path("cache").rglob("graph.onnx")
    for folder in (result.folder / "model", Path("exported")):
        assert (folder / "embedder/network/graph.onnx").read_bytes() == converted.read_bytes()

    textsweep.export(result.folder, "small", int8=True)
    assert Graph(Path("small/embedder/network")).precision == "int8"


def test_a_model_in_bfloat16_runs_in_32_bits_where_that_is_lacking(
    run, sentence_model, monkeypatch
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    sentence = "embedder=sentence", f"embedder.name={sentence_model}"
    folder = run(*samples.table(), *sentence, "embedder.precision=bfloat16", *QUICK).folder
    texts = [text for text, _ in samples.examples(seed=1)]
    here = textsweep.load(folder).predict_proba(texts)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr("textsweep_plugins.encoder.saved._IN_USE", {})
    elsewhere = textsweep.load(folder).predict_proba(texts)
    assert 0 < abs(elsewhere - here).max() < 0.05


def test_a_converted_encoder_is_opened_without_torch(sentence_model, context):
    expected = vectors_of(fitted(sentence_model, context, precision="auto"), ["soup"])
    script = f"""
import sys
from pathlib import Path
from textsweep import Context, Documents
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
options = SentenceOptions({str(sentence_model)!r}, 32, 4, precision="auto")
texts = Documents(["soup"])
embedder = SentenceVectors.fit(options, texts, Context(Path({str(context.cache_dir)!r})))
print(embedder.embed(texts)[0, 0], "torch" in sys.modules)
"""
    value, has_torch = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (float(value), has_torch) == (pytest.approx(expected[0, 0]), "False")


def test_an_encoder_whose_graph_gives_other_vectors_runs_on_torch(
    sentence_model, context, monkeypatch
):
    expected, read = vectors_of(fitted(sentence_model, context)), Graph.read
    monkeypatch.setattr(Graph, "read", lambda *arguments: -read(*arguments))
    vectors = vectors_of(fitted(sentence_model, context, precision="auto"))
    assert vectors == pytest.approx(expected, abs=1e-6)
    expected = "runs on torch, which is slower than ONNX. The encoder gives different vectors"
    assert expected in context.notes[-1]


def test_a_pooling_that_skips_the_prefix_is_left_to_the_library(sentence_model, context):
    network = open_sentence_model(str(sentence_model), "cpu")
    network[1].include_prompt = False
    network.save("skipping", create_model_card=False)
    vectors = vectors_of(fitted("skipping", context, precision="auto", prefix="soup "))
    expected = network.encode(SENTENCES, prompt="soup ", normalize_embeddings=True)
    assert vectors == pytest.approx(expected, abs=1e-5)


def test_an_encoder_that_int8_would_spoil_stays_in_float32(sentence_model, context, monkeypatch):
    monkeypatch.setattr("textsweep_plugins.encoder.quantising._MAX_WEIGHT", 0.6)
    embedder = fitted(deep_model(sentence_model, initializer_range=0.5), context, precision="int8")
    assert embedder._encoder.backend.precision == "float32"
    assert "runs in float32" in context.notes[0]


@pytest.mark.parametrize("precision", ["auto", None])
def test_a_checkpoint_in_float16_is_read_in_float32(sentence_model, context, precision):
    open_sentence_model(str(sentence_model), "cpu").half().save("half", create_model_card=False)
    vectors = vectors_of(fitted("half", context, precision=precision))
    assert vectors.dtype == np.float32
    assert vectors == pytest.approx(vectors_of(fitted(sentence_model, context)), abs=5e-3)


def test_a_downloaded_encoder_is_opened_with_no_request(sentence_model, context, monkeypatch):
    repository, commit = Path("hub/models--makers--tiny").absolute(), "a" * 40
    shutil.copytree(sentence_model, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    requests = []
    monkeypatch.setattr("socket.getaddrinfo", lambda *address: requests.append(address) or 1 / 0)

    vectors = vectors_of(fitted("makers/tiny", context, precision="auto"))
    open_encoder("makers/tiny")

    assert requests == []
    assert vectors == pytest.approx(vectors_of(fitted(sentence_model, context)), abs=1e-5)
    assert context.tags["revision.makers/tiny"] == commit


def test_a_graph_with_a_file_of_weights_is_saved_and_quantised(run, sentence_model, monkeypatch):
    monkeypatch.setattr("textsweep_plugins.encoder.quantising._MAX_GRAPH_BYTES", 0)
    sentence = "embedder=sentence", f"embedder.name={deep_model(sentence_model)}"
    folder = run(*samples.table(), *sentence, *QUICK).folder
    graph, weights = sorted(Path("cache").rglob("graph.onnx*"))
    assert weights.stat().st_mode == graph.stat().st_mode
    os.link(folder / "model/embedder/network/graph.onnx.weights", "as in a sweep")
    assert textsweep.export(folder, "exact").largest_difference == 0
    assert 0 < textsweep.export(folder, "small", int8=True).largest_difference < 0.25


@pytest.mark.parametrize("name", ["graph.onnx", "encoder.json"])
def test_a_damaged_conversion_is_made_again(sentence_model, context, name):
    expected = vectors_of(fitted(sentence_model, context, precision="auto"))
    store.make_room()
    (damaged,) = context.cache_dir.glob(f"encoders/*/{name}")
    damaged.unlink()
    damaged.write_text("cut short")
    assert vectors_of(fitted(sentence_model, context, precision="auto")) == pytest.approx(expected)
    assert context.notes == []


def test_a_lack_of_memory_is_not_kept_as_a_reason_not_to_convert(
    sentence_model, context, monkeypatch
):
    def failing(*_, **__):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    with monkeypatch.context() as patch, pytest.raises(MemoryError):  # noqa: PT012
        patch.setattr(torch.onnx, "export", failing)
        fitted(sentence_model, context, precision="auto")
    assert type(fitted(sentence_model, context, precision="auto")._encoder.backend) is Graph


def test_reading_and_exporting_leave_a_networks_limit_as_it_was(sentence_model, context):
    embedder = SentenceVectors.fit(
        SentenceOptions(str(sentence_model), 8, 4), Documents(SENTENCES), context
    )
    vectors_of(embedder)
    embedder.export(Path(), False)
    assert embedder._encoder.backend.network.max_seq_length == 32


def test_a_changed_folder_is_converted_again(sentence_model, context):
    before = vectors_of(fitted(deep_model(sentence_model), context, precision="auto"))
    deep_model(sentence_model, initializer_range=0.2)
    assert abs(vectors_of(fitted("bert", context, precision="auto")) - before).max() > 0.01


def test_a_text_that_fits_is_not_read_again_under_another_limit(
    sentence_model, context, monkeypatch
):
    encode, read = TextEncoder._encode, []
    monkeypatch.setattr(TextEncoder, "_encode", lambda s, t: read.extend(t) or encode(s, t))
    context, texts = replace(context, bounded_dir=Path("kept")), Documents(["soup", "goal " * 9])
    for limit in (8, 16):
        SentenceVectors.fit(SentenceOptions(str(sentence_model), limit, 2), texts, context).embed(
            texts
        )
    assert read == ["soup", *[texts.texts[1].strip()] * 2]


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
