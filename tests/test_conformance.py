"""Every built-in passes the checks in textsweep.testing, and the checks can fail."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import samples
from textsweep import Attribution, Span, testing
from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Registry
from textsweep_plugins.embedders.tfidf import Tfidf
from textsweep_plugins.explainers.occlusion import Occlusion
from textsweep_plugins.models.linear import LinearModel

BUILT_IN = [
    (kind, entry.registration.name)
    for kind in KINDS
    for entry in Registry().entries(kind)
    if entry.package == "textsweep"
]


def overrides(name, sentence_model):
    rows = samples.examples()
    stars = [("15"[label == "food"], text) for text, label in rows]
    return {
        "table": lambda: samples.table()[1:],
        "amazon": lambda: [f"dataset.path={samples.write_csv('r.csv', stars, ('Score', 'Text'))}"],
        "guardian": lambda: [
            f"dataset.path={samples.write_csv('g.csv', rows, ('webTitle', 'sectionId'))}"
        ],
        "sst": lambda: [f"dataset.path={samples.treebank()}"],
        "glove": lambda: samples.glove()[1:],
        "sentence": lambda: [f"embedder.name={sentence_model()}"],
        "static": lambda: [f"embedder.name={sentence_model()}"],
        "union": lambda: ["embedder.parts=[tfidf,word2vec]"],
        "names": samples.glove,
        "han": lambda: samples.HAN[1:],
        "transformer": lambda: [
            *samples.TRANSFORMER[1:],
            f"model.name={sentence_model()}",
            "model.epochs=8",
            "model.freeze_embedding=false",
        ],
        "llm": lambda: samples.LLM[1:],
        "attention": lambda: samples.HAN,
        "integrated_gradients": lambda: samples.HAN,
    }.get(name, list)()


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_a_built_in_conforms(kind, name, request):
    if name == "llm":
        server = request.getfixturevalue("llm")
        server.reply = partial(samples.reply_as_asked, server)
    given = overrides(name, lambda: request.getfixturevalue("sentence_model"))
    getattr(testing, f"check_{kind}")(name, given)
    assert not {"outputs", "mlflow.db"} & {path.name for path in Path().iterdir()}


scores, save, fit = LinearModel.scores, LinearModel.save, LinearModel.fit_estimator.__func__


def unweighted(cls, estimator, data, *more):
    data.train.weights[:] = 1
    return fit(cls, estimator, data, *more)


def pickling(self, folder):
    save(self, folder)
    (folder / "extra.bin").write_bytes(pickle.dumps(self))


FAULTS = {
    "separable": ("scores", lambda self, inputs: -scores(self, inputs)),
    "alone and in a batch": ("scores", lambda s, i: scores(s, i) + len(i.documents)),
    "order of rows": ("scores", lambda s, i: np.sort(scores(s, i), axis=0)),
    "finite": ("scores", lambda s, i: np.where(i.vectors.sum(1).A > 0, scores(s, i), np.nan)),
    "saving and loading": ("save", lambda s, f: save(LinearModel(s.weights * 2, s.intercepts), f)),
    "no pickle": ("save", pickling),
    "higher sample weights": ("fit_estimator", classmethod(unweighted)),
}


@pytest.mark.parametrize("rule", FAULTS)
def test_a_faulty_model_is_told_which_rule_it_breaks(rule, monkeypatch):
    monkeypatch.setattr(LinearModel, *FAULTS[rule])
    with pytest.raises(AssertionError, match=rule):
        testing.check_model("logreg")


def test_an_embedder_whose_vectors_depend_on_the_batch_fails(monkeypatch):
    embed = Tfidf.embed
    monkeypatch.setattr(Tfidf, "embed", lambda self, docs: embed(self, docs) * len(docs))
    with pytest.raises(AssertionError, match="alone and in a batch"):
        testing.check_embedder("tfidf")


def test_an_explainer_with_wrong_offsets_fails(monkeypatch):
    wrong = Attribution([Span(1, 2, 1.0)])
    monkeypatch.setattr(Occlusion, "explain_texts", lambda _, c, docs, t: [wrong] * len(docs))
    with pytest.raises(AssertionError, match="offsets"):
        testing.check_explainer("occlusion")
