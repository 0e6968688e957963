"""Static vectors, and the other ways to a quick model."""

from itertools import pairwise

import numpy as np
import pytest

import samples
import textsweep
from samples import QUICK
from textsweep import Documents, UserError

pytestmark = pytest.mark.slow

model2vec = pytest.importorskip("model2vec")
TEXTS = ["soup with bread", "a goal today, GOAL!", "piano", "", "\ud83d zzz"]


def test_a_model2vec_folder_gives_the_librarys_vectors(run, sentence_model):
    from tokenizers import Tokenizer

    tokenizer, draw = (
        Tokenizer.from_file(f"{sentence_model}/tokenizer.json"),
        np.random.default_rng(0),
    )
    tokens = tokenizer.get_vocab_size()
    theirs = model2vec.StaticModel(
        draw.normal(size=(20, 8)).astype("float32"),
        tokenizer,
        normalize=True,
        weights=draw.uniform(0.5, 2, tokens),
        token_mapping=draw.integers(20, size=tokens),
    )
    theirs.save_pretrained("potion")
    folder = run(*samples.table(3), "embedder=static", "embedder.name=potion", *QUICK).folder

    ours = textsweep.load(folder).embedder
    expected = theirs.encode(TEXTS[:3]) - ours.mean
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    vectors = ours.embed(Documents(TEXTS))
    assert vectors[:3] == pytest.approx(expected, abs=0.02)
    assert not vectors[3].any()


def test_an_encoder_is_distilled_once_and_exports_without_it(run, sentence_model, monkeypatch):
    given = (*samples.table(3), "embedder=union", "embedder.parts=[tfidf,static]", *QUICK)
    given += (f"embedder.static.name={sentence_model}", "embedder.tfidf.characters=true")
    run(*given)
    monkeypatch.delattr("model2vec.distill.distill_from_model")
    folder = run(*given, "model=svm", "cache_gb=0").folder

    assert textsweep.export(folder, "out").largest_difference == 0
    assert not list(folder.rglob("*.safetensors"))
    exported = textsweep.load("out")
    alone = np.concatenate([exported.predict_proba([text]) for text in TEXTS])
    assert alone == pytest.approx(exported.predict_proba(TEXTS), abs=1e-6)
    assert exported.predict(TEXTS[:3]) == ["food", "sport", "music"]


def test_pairs_of_tokens_are_weighted_as_scikit_learn_weights_terms():
    from sklearn.feature_extraction.text import TfidfVectorizer

    from textsweep_plugins.embedders.token_pairs import TokenPairs, Tokens

    def tokens(texts):
        starts = np.cumsum([0, *map(len, texts)])
        return Tokens(np.array([at for text in texts for at in text], np.int32), starts)

    def terms(text):
        return [*map(str, text), *map(str, pairwise(text))]

    draw = np.random.default_rng(0)
    train, new = (
        [draw.integers(n, size=draw.integers(6)).tolist() for _ in range(60)] for n in (9, 12)
    )
    pairs = TokenPairs.fit(tokens(train))
    theirs = TfidfVectorizer(analyzer=terms, sublinear_tf=True).fit(train)

    for texts in ([[], *new, []], [[]], [[3]]):
        vectors = draw.normal(size=(len(texts), 2)).astype("float32")
        features = pairs.append_to(vectors, tokens(texts)).toarray()
        expected = theirs.transform(texts).toarray()
        assert (features[:, :2] == vectors).all()
        assert features[:, 2:] @ features[:, 2:].T == pytest.approx(expected @ expected.T, abs=1e-5)


def test_pairs_tell_the_order_of_tokens_also_when_exported(run, sentence_model):
    given = (*samples.table(3), "candidate=static", f"embedder.name={sentence_model}", *QUICK)
    folder = run(*given).folder

    assert textsweep.export(folder, "out").largest_difference == 0
    exported = textsweep.load("out")
    alone = np.concatenate([exported.predict_proba([text]) for text in TEXTS])
    assert alone == pytest.approx(exported.predict_proba(TEXTS), abs=1e-6)
    assert exported.predict(TEXTS[:3]) == ["food", "sport", "music"]
    one, other = exported.embedder.embed(Documents(["soup bread", "bread soup"])).toarray()
    assert abs(one - other).max() > 0.1


def test_a_folder_that_holds_no_model_is_named(run, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="Cannot load 'empty' for static vectors"):
        run("embedder=static", "embedder.name=empty")


def test_an_encoder_is_cut_to_its_first_layers(run, sentence_model):
    import transformers

    config = transformers.AutoConfig.from_pretrained(sentence_model, num_hidden_layers=3)
    transformers.AutoModel.from_config(config).save_pretrained("deep")
    transformers.AutoTokenizer.from_pretrained(sentence_model).save_pretrained("deep")
    cut = "model.name=deep", "model.depth=2", "model.epochs=1"
    folder = run(*samples.table(), *samples.TRANSFORMER, *cut, *QUICK).folder

    assert len(textsweep.load(folder).model.network.encoder.encoder.layer) == 2


@pytest.mark.parametrize("classes", [2, 3])
def test_scaled_words_learn_and_their_weights_keep_in_int8(run, classes):
    result = run(*samples.table(classes), "model=svm", "model.scaled=true", *QUICK)

    assert result.metrics["test/accuracy"] > 0.9
    assert textsweep.export(result.folder, "out", int8=True).largest_difference < 0.02
