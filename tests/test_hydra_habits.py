"""What Hydra's users expect: presets, `+experiment`, and a plugin in a single file."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

import samples
import textsweep
from samples import QUICK, read_csv
from test_outside_plugins import PLUGIN
from textsweep.config.plan import make_plan


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize(
    ("preset", "text"),
    [
        ("my_svm", "defaults: [svm]\nC: 0.25"),
        ("my_svm", "defaults: [base, _self_]\nC: 0.25"),
        ("team/my_svm", "defaults:\n  - /model/svm@_here_\nC: 0.25"),
    ],
)
def test_a_preset_gets_the_embedder_of_its_plugin(cli, preset, text):
    write("mine/model/base.yaml", "defaults: [svm]")
    write(f"mine/model/{preset}.yaml", text)
    write(
        "mine/experiment/a.yaml", f"# @package _global_\ndefaults:\n  - override /model: {preset}"
    )
    chosen = "experiment=a" if "/" in preset else f"model={preset}"
    plan = make_plan([chosen, "embedder.ngrams=1"], folder="mine")
    flat = plan.settings(plan.overrides).flat
    assert [flat[key] for key in ("model", "model.C", "embedder")] == ["svm", 0.25, "tfidf"]
    shown = yaml.safe_load(cli("--config-dir", "mine", chosen, "--cfg", "job")[1])
    assert shown["embedder"]["ngrams"] == 2


def test_an_experiment_may_be_added_with_a_plus(cli):
    data = samples.table()[1]
    shown = [cli(f"{plus}experiment=auto", data, "--cfg", "job") for plus in ("", "+")]
    assert shown[0] == shown[1]
    lean = "+candidate=words", "model.C=1", "folds=2", "hydra.sweep.dir=s", *QUICK
    status, _, err = cli("+experiment=auto", data, *lean)
    assert status == 0, err
    assert textsweep.load("s/best").model_name == "svm"


def test_the_plus_stays_for_a_primary_config_without_that_group():
    write("mine/bare.yaml", "defaults: [_self_]\ndataset: {}\ntracking: {uri: null, experiment: a}")
    write("mine/experiment/seeded.yaml", "# @package _global_\nseed: 3")
    assert make_plan(["+experiment=seeded"], "bare", "mine").config.seed == 3


@pytest.fixture
def plugin_file(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write("code/outside.py", PLUGIN)
    yield "code/outside.py"
    sys.modules.pop("outside", None)


def test_a_plugin_file_trains_and_predicts_only_when_it_is_named(cli, plugin_file):
    environment = dict(os.environ)
    overrides = *samples.table(), "model=keyword", "model.word=bread", "hydra.run.dir=r", *QUICK
    status, _, err = cli("--plugin", plugin_file, *overrides)
    assert status == 0, err
    assert sys.modules.pop("outside").events == ["keyword", 1, "FINISHED"]
    assert "--plugin" in json.loads(Path("r/run.json").read_text())["tags"]["command"]
    assert dict(os.environ) == environment

    samples.write_csv("new.csv", [["bread"], ["soup"]], ["text"])
    status, _, err = cli("predict", "r", "new.csv")
    assert (status, "--plugin FILE" in err, "outside" in sys.modules) == (1, True, False)
    assert cli("predict", "r", "new.csv", f"--plugin={plugin_file}", "-o", "out.csv")[0] == 0
    assert [row["predicted"] for row in read_csv("out.csv")] == ["food", "sport"]


@pytest.mark.worker
def test_a_plugin_file_reaches_a_searchs_worker(store, cli, plugin_file):
    search = "experiment=auto", "candidate=plain", "model=keyword", "folds=2", "hydra.sweep.dir=s"
    status, _, err = cli(*search, samples.table()[1], *QUICK, "--plugin", plugin_file)
    assert status == 0, err
    assert [row["status"] for row in read_csv("s/leaderboard.csv")] == ["FINISHED"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.py", None, "There is no file"),
        ("outside.txt", "", "takes a Python file"),
        ("json.py", "", "same name as another Python module, 'json'"),
        ("outside.py", "1 / 0", "ZeroDivisionError"),
        ("outside.py", PLUGIN.replace("run_ended", "run_endd"), "is broken"),
    ],
    ids=["absent", "suffix", "name", "import", "hook"],
)
def test_a_bad_plugin_file_is_refused(cli, plugin_file, name, text, message):
    if text is not None:
        write(f"code/{name}", text)
    status, _, err = cli("plugins", "--plugin", f"code/{name}")
    assert (status, message in " ".join(err.split())) == (1, True)
