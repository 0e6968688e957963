"""`textsweep.run`, `load` and `explain` leave the calling program's global state alone."""

import logging
import os
import random
from dataclasses import make_dataclass

import numpy as np
import pytest
import torch
from hydra.core.config_store import ConfigStore

import samples
import textsweep
from samples import QUICK
from textsweep.tracking.environment import SETTINGS
from textsweep_plugins.models.logreg import LogisticModel


@pytest.fixture
def config_store():
    store = ConfigStore.instance()
    before = dict(store.repo)
    yield store
    for name in ("model", "dataset", "schema", "experiment", "config.yaml"):
        store.repo.pop(name, None)
    store.repo |= before


def test_the_callers_config_groups_stay_as_they_were(run, cli, config_store):
    for group in ("model", "dataset", "schema"):
        config_store.store("theirs", {"size": 1}, group)
    config_store.store("config", make_dataclass("Theirs", [("size", int, 1)]))
    config_store.store("theirs", {"seed": 7}, "experiment", "_global_")
    result = run(*samples.table(), *QUICK, "experiment=theirs")
    textsweep.load(result.folder).explain(["soup"], "occlusion")
    assert cli("--cfg", "job")[0] == 0
    assert result.config["seed"] == 7
    for group in ("model", "dataset", "schema"):
        assert config_store.list(group) == ["theirs.yaml"]
    assert "explainer" not in config_store.repo


def test_a_plugin_that_seeds_the_global_generators_does_not_reseed_the_callers(run, monkeypatch):
    def seed(value):
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(value)

    def draws():
        return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002

    fit = LogisticModel.fit
    monkeypatch.setattr(LogisticModel, "fit", lambda *given: seed(0) or fit(*given))
    seed(5)
    expected = draws()
    seed(5)
    run(*samples.table(), *QUICK)
    assert draws() == expected


def test_training_on_a_cpu_reseeds_no_gpu(run, monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    run(*samples.table(), *QUICK, *samples.HAN, "model.epochs=1")
    assert seeds == []


def test_the_environment_and_log_levels_and_mlflow_stay_as_they_were(store, run, monkeypatch):
    import mlflow.pyfunc

    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    loggers = [logging.getLogger(n) for n in ("", "mlflow", "alembic", "urllib3.connectionpool")]

    def state():
        return dict(os.environ), [one.level for one in loggers], dict(vars(mlflow.pyfunc))

    before = state()
    result = run(*samples.table(), *QUICK)
    textsweep.load(result.run_id).predict(["soup"])
    environment, levels, names = state()
    assert (environment, levels) == before[:2]
    assert all(names[name] is value for name, value in before[2].items())
