"""Plugins from another package, found by entry point as pip would leave them."""

import sys
from pathlib import Path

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


@pytest.mark.parametrize(
    ("provides", "message"),
    [
        ('["weight"]', "the capability 'weight', which does not exist. Try 'weights'"),
        ('["GPU"]', "Try 'gpu'"),
        ('["qiuck"]', "Try 'quick'"),
        ('["attention"]', "has no `attention`, which a plugin that provides 'attention' must have"),
    ],
)
def test_a_misspelt_or_missing_capability_fails_as_it_registers(install, cli, provides, message):
    install(PLUGIN.replace('"outside:Keyword"', f'"outside:Keyword", provides={provides}'))
    _, out, err = cli("plugins")
    assert message in " ".join(err.split())
    assert ("keyword" in out, "wordy" in out) == (False, True)


def test_a_misspelt_method_is_named(install, cli):
    install(PLUGIN.replace("def scores", "def score"))
    assert "has no `scores`, which every model must have. Try renaming score" in cli("plugins")[2]


def test_a_missing_attribute_is_named_after_the_fit(install, run):
    promise = 'needs=["document_vectors"], provides=["weights"], embedder="tfidf"'
    install(PLUGIN.replace('"outside:Keyword"', f'"outside:Keyword", {promise}'))
    with pytest.raises(textsweep.UserError, match="has no `weights`"):
        run(*samples.table(), "model=keyword")


def test_a_plugin_may_have_capabilities_of_its_own(install, run):
    provides = 'provides=["interpretable", "weight", "weighted", "subword_vectors", "cpu"]'
    source = PLUGIN.replace('"outside:Keyword"', f'"outside:Keyword", {provides}')
    install(source.replace('needs=["word_vectors"]', 'needs=["weight"]'))
    assert run(*samples.table(), *samples.QUICK, "model=keyword").status == "FINISHED"


def test_a_fit_may_return_a_subclass_that_has_the_capability(install, run):
    source = PLUGIN.replace('"outside:Keyword"', '"outside:Keyword", provides=["attention"]')
    install(
        source.replace("cls(options.word)", "Sub(options.word)")
        + "class Sub(Keyword): attention = 1"
    )
    assert run(*samples.table(), *samples.QUICK, "model=keyword").status == "FINISHED"


def test_the_epoch_that_a_plugin_keeps_sets_a_refits_length(install, run):
    logs = "events.append(data.epochs); context.epoch_kept(7)"
    install(PLUGIN.replace('context.epoch_ended(1, {"loss": 0.5})', logs))
    run(*samples.table(), *samples.QUICK, "model=keyword", "refit=true")
    assert sys.modules["outside"].events == ["keyword", None, 7, "FINISHED"]


def test_a_checkpoint_may_be_a_folder(install, run):
    keeps = """events.append(data.checkpoint.exists())
        (data.checkpoint / "weights").mkdir(parents=True, exist_ok=True)
        if len(events) < 6:
            raise KeyboardInterrupt"""
    install(PLUGIN.replace('context.epoch_ended(1, {"loss": 0.5})', keeps))
    overrides = (*samples.table(), *samples.QUICK, "model=keyword")
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(*overrides)
    run(*overrides, "resume=true")
    assert sys.modules["outside"].events[1::3] == [False, False, True]
    assert not list(Path("cache").rglob("checkpoints/*"))


def test_an_explainers_defaults_hold_for_a_saved_model(install):
    install("""
from dataclasses import dataclass
from textsweep import Attribution, Registration, hookimpl

@dataclass
class Options:
    size: float = "${oc.env:NOT_SET,0.5}"
    share: float = "${split.test}"

@dataclass
class Flat:
    options: Options
    shading = "Flat."

    def explain_texts(self, classifier, documents, targets):
        return [Attribution([], rest=self.options.size + self.options.share)]

@hookimpl
def textsweep_explainers():
    return [Registration("flat", "Flat", Options, "outside:Flat", provides=["tokens"])]
""")
    classifier = textsweep.load(Path(__file__).parent / "saved_models/format1/tfidf_svm")
    assert classifier.explain(["soup"], "flat")[0].rest == pytest.approx(0.7)
