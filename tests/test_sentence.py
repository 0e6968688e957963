"""The embedders `sentence` and `union`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import samples
import textsweep
from textsweep import Documents, UserError
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
from textsweep_plugins.embedders.text_cache import cached_vectors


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

    assert cached_vectors(path, ["bb", "a", "bb"], work).tolist() == [[2], [1], [2]]
    cached_vectors(path, ["a", "ccc"], work)
    assert asked == ["a", "bb", "ccc"]
    path.write_bytes(b"not a database" * 100)
    assert cached_vectors(path, ["a"], work).tolist() == [[1]]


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
    with pytest.raises(UserError, match="each once, of: glove, sentence, tfidf"):
        run("embedder=union", "embedder.parts=[tfidf,tfdif]")
