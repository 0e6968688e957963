"""Plugins from another package, found by entry point as pip would leave them."""

import sys

import pytest

import samples
import textsweep

PLUGIN = """
from dataclasses import dataclass
import numpy as np
from textsweep import Registration, hookimpl

events = []

@dataclass(frozen=True)
class Options:
    word: str = "soup"

@dataclass
class Keyword:
    word: str

    @classmethod
    def fit(cls, options, data, context):
        context.epoch_ended(1, {"loss": 0.5})
        return cls(options.word)

    def scores(self, inputs):
        return np.array([[self.word in words, 0.5] for words in inputs.documents.words])

    def save(self, folder):
        (folder / "word").write_text(self.word)

    @classmethod
    def load(cls, folder):
        return cls((folder / "word").read_text())

@hookimpl
def textsweep_models():
    return [
        Registration("keyword", "Looks for a word", Options, "outside:Keyword"),
        Registration("wordy", "Unfinished", Options, "absent:Model", needs=["word_vectors"],
                     embedder="word2vec"),
    ]

@hookimpl
def textsweep_run_started(config):
    events.append(config["model"])

@hookimpl
def textsweep_epoch_ended(epoch):
    events.append(epoch)

@hookimpl
def textsweep_run_ended(result):
    events.append(result.status)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(source):
        info = tmp_path / "site/outside-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[textsweep]\nmine = outside\n")
        (info.parent / "outside.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)

    yield write
    sys.modules.pop("outside", None)


def test_a_model_without_yaml_is_configured_trained_tracked_and_loaded(install, run, store):
    install(PLUGIN)
    result = run(*samples.table(), "model=keyword", "model.word=bread")
    assert textsweep.load(result.folder).predict(["bread", "soup"]) == ["food", "sport"]
    assert sys.modules["outside"].events == ["keyword", 1, "FINISHED"]
    assert [m.value for m in store.get_metric_history(result.run_id, "epoch/loss")] == [0.5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=wordy", "embedder=tfidf"], "Set embedder to one of: glove, random, word2vec"),
        (["model=keyword", "embedder=tfidf"], "takes no embedder"),
        (["model=wordy", "embedder.epochs=1"], "cannot load absent:Model"),
    ],
)
def test_what_cannot_work_is_named(install, cli, arguments, message):
    install(PLUGIN)
    assert message in cli(*arguments)[2]


@pytest.mark.parametrize(
    "source",
    ["import not_installed", PLUGIN.replace("textsweep_run_ended", "textsweep_run_endd")],
    ids=["import", "hook name"],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(install, cli, source):
    install(source)
    status, _, err = cli(*samples.table(), "explainer=none")
    assert status == 0
    assert err.count("'mine' of outside is broken") == 1


def test_a_name_clash_names_both_packages(install, cli):
    install(PLUGIN.replace('"keyword"', '"svm"'))
    status, _, err = cli("plugins")
    assert status == 1
    assert "the model 'svm': one in outside, one in textsweep" in err
