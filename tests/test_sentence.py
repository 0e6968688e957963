"""The embedders `sentence` and `union`."""

import shutil
import time
import weakref
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import samples
import textsweep
from textsweep import Documents, UserError
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
from textsweep_plugins.encoder.hub import makers_prefix
from textsweep_plugins.encoder.text_encoder import TextEncoder
from textsweep_plugins.encoder.vector_cache import cached_vectors

pytestmark = pytest.mark.slow


def test_its_vectors_are_the_librarys(sentence_model, context):
    from sentence_transformers import SentenceTransformer

    texts = ["soup bread today", "goal", ""]
    options = SentenceOptions(str(sentence_model), None, 2)
    ours = SentenceVectors.fit(options, Documents(texts), context).embed(Documents(texts))
    library = SentenceTransformer(str(sentence_model), device="cpu")
    assert ours == pytest.approx(library.encode(texts, normalize_embeddings=True), abs=1e-5)


def test_each_text_is_embedded_once_and_a_damaged_cache_is_rebuilt():
    asked, path = [], Path("vectors.db")

    def work(texts):
        asked.extend(texts)
        return np.array([[len(text)] for text in texts], np.float32)

    assert cached_vectors(path, ["bb", "a", "bb"], work, [""] * 3).tolist() == [[2], [1], [2]]
    cached_vectors(path, ["a", "bb", "ccc"], work, ["", "cut", ""])
    assert asked == ["a", "bb", "bb", "ccc"]
    path.write_bytes(b"not a database" * 100)
    assert cached_vectors(path, ["a"], work, [""]).tolist() == [[1]]


def test_a_union_weighs_its_parts_and_works_with_its_source_gone(run, sentence_model):
    copy = shutil.copytree(sentence_model, "copy")
    parts = f"embedder.sentence.name={copy}", "embedder.sentence.weight=0.5"
    result = run(*samples.table(), "embedder=union", *parts, "embedder.tfidf.ngrams=1")
    for folder in (copy, "cache"):
        shutil.rmtree(folder)
    classifier = textsweep.load(result.folder)
    (vector,) = classifier.embedder.embed(Documents(["soup today"])).toarray()
    assert [*map(np.linalg.norm, np.split(vector, [20]))] == pytest.approx([1, 0.5])
    assert classifier.predict(["soup salad", "goal match"]) == ["food", "sport"]


def test_an_unknown_part_is_named(run):
    with pytest.raises(UserError, match="without repeats: glove, sentence, static, tfidf"):
        run("embedder=union", "embedder.parts=[tfidf,tfdif]")


def fitted(folder, context, texts=("soup",), **options):
    return SentenceVectors.fit(
        SentenceOptions(str(folder), 8, 2, **options), Documents(texts), context
    )


@pytest.mark.parametrize(
    ("name", "prompts", "default", "prefix"),
    [
        ("intfloat/e5-small-v2", {"query": ""}, None, "query: "),
        ("models/multilingual-e5-base/", {}, None, "query: "),
        ("hub/models--intfloat--e5-large/snapshots/ab12", {}, None, "query: "),
        ("intfloat/multilingual-e5-large-instruct", {}, None, ""),
        ("nomic-ai/nomic-embed-text-v1.5", {}, None, "classification: "),
        ("a/b", {"query": "q: ", "Classification": "c: "}, "query", "c: "),
        ("a/b", {"query": "q: "}, "query", "q: "),
        ("sentence-transformers/all-MiniLM-L6-v2", {"query": "q: "}, None, ""),
    ],
)
def test_the_prefix_is_the_one_that_its_makers_ask_for(name, prompts, default, prefix):
    assert makers_prefix(name, prompts, default) == prefix


def test_a_prefix_is_applied_once_is_saved_and_is_in_the_caches_key(sentence_model, context):
    context = replace(context, bounded_dir=Path("vectors"))
    folder = shutil.copytree(sentence_model, "e5-small")
    bare, asked = fitted(folder, context, prefix=""), fitted(folder, context)
    plain, expected = bare.embed(Documents(["soup", "query: soup"]))
    assert np.abs(plain - expected).max() > 0.01
    Path("saved").mkdir()
    asked.save(Path("saved"))
    for embedder in (asked, SentenceVectors.load(Path("saved"))):
        vectors = embedder.embed(Documents(["soup", "query: soup"]))
        assert vectors == pytest.approx(np.array([expected] * 2), abs=1e-5)


def test_cut_texts_are_counted_in_the_encoders_own_tokens(sentence_model, context):
    # Six tokens fit between its two marks. Each comma is one, though it is no word.
    texts = ["a " * 6, "a " * 7, "a, a, a, a", "a"]
    fitted(sentence_model, context, texts)
    assert context.metrics["embedder/truncated_documents"] == 2 / 4
    fitted(sentence_model, context, texts, prefix="the ")
    assert context.metrics["embedder/truncated_documents"] == 3 / 4
    fitted(sentence_model, context, texts, windows=2)
    assert context.metrics["embedder/truncated_documents"] == 0


def test_windows_read_a_long_text_to_its_end(sentence_model, context):
    first, last = "soup " * 6, "goal " * 6
    texts = Documents([first, last, first + last, first + "a " * 50 + last])
    opening = fitted(sentence_model, context).embed(texts)
    whole = fitted(sentence_model, context, windows=2).embed(texts)
    both = opening[0] + opening[1]
    assert opening[2] == pytest.approx(opening[0], abs=1e-5)
    assert whole[:2] == pytest.approx(opening[:2], abs=1e-5)
    assert whole[2:] == pytest.approx(np.array([both / np.linalg.norm(both)] * 2), abs=1e-5)


def test_centred_vectors_are_the_plain_ones_less_trains_mean(sentence_model, context):
    train = ["soup bread", "goal", "piano today"]
    plain = fitted(sentence_model, context).embed(Documents(train))
    expected = plain - plain.mean(axis=0)
    Path("saved").mkdir()
    fitted(sentence_model, context, train, centre=True).save(Path("saved"))
    centred = SentenceVectors.load(Path("saved")).embed(Documents(train))
    assert centred == pytest.approx(expected / np.linalg.norm(expected, axis=1)[:, None], abs=1e-4)


def test_saved_copies_of_one_encoder_read_a_batch_once(sentence_model, context, monkeypatch):
    ways = {"plain": {}, "centred": {"centre": True}, "prefixed": {"prefix": "the "}}
    texts, expected, loaded = Documents(["soup bread", "goal"]), [], []
    for name, options in ways.items():
        Path(name).mkdir()
        embedder = fitted(sentence_model, context, ["piano", "soup"], **options)
        embedder.save(Path(name))
        expected.append(embedder.embed(texts))
        loaded.append(SentenceVectors.load(Path(name)))

    read, readings = TextEncoder._encode, []
    monkeypatch.setattr(TextEncoder, "_encode", lambda *a: readings.append(a) or read(*a))
    assert np.allclose([embedder.embed(texts) for embedder in loaded], expected, atol=1e-5)
    assert len(readings) == 2
    assert np.allclose(loaded[0].embed(Documents(["goal"])), expected[0][1:], atol=1e-5)


def test_the_budget_stops_an_embedding_that_is_under_way(cli, sentence_model, monkeypatch):
    embed, steps, now = SentenceVectors.embed, [], time.time

    def slow(embedder, documents):
        steps.append(len(documents))
        return embed(embedder, documents)

    monkeypatch.setattr(SentenceVectors, "embed", slow)
    clock = SimpleNamespace(time=lambda: now() + 10_000 * len(steps), perf_counter=now)
    monkeypatch.setattr("textsweep.plugin.context.time", clock)
    sweep = ("embedder=tfidf,sentence", f"embedder.name={sentence_model}", "budget=5000")
    assert cli("-m", *samples.table(each=300), *samples.QUICK, *sweep, "hydra.sweep.dir=s")[0] == 0
    assert [row["status"] for row in samples.read_csv("s/leaderboard.csv")] == [
        "FINISHED",
        "SKIPPED",
    ]
    assert steps == [256]


def test_an_open_encoder_gives_way_to_the_next(sentence_model, context):
    embedder = fitted(sentence_model, context, ["piano", "soup"])
    network = weakref.ref(embedder._encoder.backend.network)
    assert network() is embedder._encoder.backend.network
    fitted(shutil.copytree(sentence_model, "other"), context)
    assert network() is None
    assert embedder.embed(Documents(["goal"])).shape[0] == 1


def test_members_with_other_layers_share_one_pass(run, sentence_model, monkeypatch):
    from textsweep_plugins.encoder.graph import Graph

    chosen = (
        *samples.table(),
        "embedder=sentence",
        f"embedder.name={sentence_model}",
        *samples.QUICK,
    )
    folders = [run(*chosen, f"embedder.layers={layers}").folder for layers in ("null", "auto")]
    texts = ["soup and bread", "a late goal"]
    alone = [textsweep.load(folder).predict_proba(texts) for folder in folders]
    models, reads, read = list(map(textsweep.load, folders)), [], Graph.read
    monkeypatch.setattr(Graph, "read", lambda *given: reads.append(given[1]) or read(*given))
    np.testing.assert_array_equal(
        [model.predict_proba(texts[::-1])[::-1] for model in models], alone
    )
    assert len(reads) == 1


def test_a_converted_encoder_gives_a_lone_text_exactly_its_vector_in_a_batch(
    sentence_model, context
):
    from textsweep_plugins.encoder.reader import Reader
    from textsweep_plugins.encoder.store import Request, open_named

    graph = open_named(Request(str(sentence_model), "auto", 32), context).backend
    reader, texts = Reader(graph.tokenizer, 128), 4 * [text for text, _ in samples.noisy(4)]
    alone = np.concatenate([graph.read([text], reader) for text in texts])
    np.testing.assert_array_equal(graph.read(texts, reader), alone)
