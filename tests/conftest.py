"""Every test runs in an empty folder of its own, with its own cache.

Only a test that asks for `store` reaches MLflow, and the shipped configs are composed only once.
"""

import gc
import importlib.util
import math
import os
import pkgutil
import re
import shutil
from contextlib import suppress
from pathlib import Path

import joblib
import pytest
from hypothesis import HealthCheck, settings

import samples
import textsweep
import textsweep_plugins
from browser import browser_tab, chromium
from chat_server import ChatServer
from loopback import closed_address
from no_store import NoStore
from shared_work import shared_defaults_list, shared_entry_points, shared_loader
from textsweep.cli import main
from textsweep.runs.resources import limit_threads
from textsweep.system.worker import Worker
from textsweep.tracking.store import Store

if "PYTEST_XDIST_WORKER" in os.environ:  # workers that each take every core slow one another
    limit_threads(1)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def imported_beforehand():
    """A module that was first imported while a test had patched a name would keep the patch."""
    for package in (textsweep, textsweep_plugins):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                with suppress(ModuleNotFoundError):  # of an extra
                    importlib.import_module(module.name)
    # As the command does, or the collector would look through all those modules again and again.
    gc.freeze()
    gc.set_threshold(100_000, 100)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making a store takes seconds, so tests copy this one."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path.parent)
        MlflowClient(Store(str(path)).uri).search_experiments()
    return path


@pytest.fixture(scope="session")
def stopped_server():
    return closed_address()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, stopped_server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "120")
    for name in ("MLFLOW_TRACKING_URI", "GUARDIAN_API_KEY", "HYDRA_FULL_ERROR"):
        monkeypatch.delenv(name, raising=False)
    # No test may reach a hosted LLM, or use the developer's key. `llm` starts a server instead.
    monkeypatch.setenv("OPENAI_BASE_URL", stopped_server)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def undrawn_plots(request, monkeypatch):
    """Drawing is half of a small run, so plots are built but saved empty unless a test asks."""
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **k: path.touch())
        monkeypatch.setattr("matplotlib.axes.Axes.draw_artist", lambda *_: None)


@pytest.fixture(autouse=True)
def unexported_networks(request, monkeypatch):
    """Without a limit, a network is exported only for the leaderboard, which takes seconds."""
    if not request.node.get_closest_marker("exports"):
        monkeypatch.setattr("textsweep.runs.costs._SECONDS_TO_EXPORT_A_MEGABYTE", math.inf)


@pytest.fixture(autouse=True)
def strict_extras(request, monkeypatch):
    """A failed explainer or plot is only a note to a user, but it must fail a test."""

    def fail(error):
        raise error

    if not request.node.get_closest_marker("failing_extras"):
        monkeypatch.setattr("textsweep.system.extras.describe", fail)


@pytest.fixture(autouse=True)
def untracked(request, monkeypatch, tmp_path):
    """The default store takes everything and keeps nothing, unless the test asks for `store`."""
    if "store" not in request.fixturenames:
        real, default = Store.client, tmp_path / "mlflow.db"
        monkeypatch.setattr(
            Store, "client", lambda s: NoStore() if s.database == default else real(s)
        )
        require = Store.require
        monkeypatch.setattr(Store, "require", lambda s: s.database == default or require(s))


@pytest.fixture(autouse=True)
def no_worker(request, monkeypatch):
    """A search's trials run in this process, which has made its imports, unless a test asks."""
    if not request.node.get_closest_marker("worker"):
        monkeypatch.setattr(Worker, "start", lambda _: None)
        monkeypatch.setattr(Worker, "meanwhile", lambda *_: None)
        monkeypatch.setattr(Worker, "call", lambda _, function, seconds=None: function())


@pytest.fixture(autouse=True)
def started_once(monkeypatch):
    """Composing configs and finding plugins would be a third of a small run."""
    monkeypatch.setattr("textsweep.config.plan.make_loader", shared_loader)
    monkeypatch.setattr(
        "hydra._internal.config_loader_impl.create_defaults_list", shared_defaults_list
    )
    for module in ("plugin.registry", "tracking.provenance", "tracking.requirements"):
        monkeypatch.setattr(f"textsweep.{module}.entry_points", shared_entry_points)


@pytest.fixture
def converted_once(tmp_path, tmp_path_factory):
    """Tests that ask for this share their conversions to ONNX, also with other workers."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "encoders"
    shared.mkdir(exist_ok=True)
    (tmp_path / "cache/textsweep").mkdir(parents=True)
    (tmp_path / "cache/textsweep/encoders").symlink_to(shared)


@pytest.fixture
def store(empty_store, tmp_path):
    """A client of the store that runs in this test go to."""
    from mlflow import MlflowClient

    shutil.copy(empty_store, tmp_path / "mlflow.db")
    return MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")


@pytest.fixture
def run():
    return lambda *overrides: textsweep.run(overrides)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives its exit status, output and errors."""

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code or 0
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def llm(monkeypatch):
    """A chat server on loopback, which `model=llm` calls."""
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright's event loop would be in the way of other tests'."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser_tab(browser) as tab:
        yield tab


@pytest.fixture
def context(tmp_path):
    return textsweep.Context(cache_dir=tmp_path / "cache")


@pytest.fixture(scope="session")
def sentence_model(tmp_path_factory):
    pytest.importorskip("sentence_transformers")
    return samples.sentence_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def no_sentence_extra(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda n, *a: None if re.match("sentence_|model2vec", n) else find(n, *a),
    )


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("TEXTSWEEP_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TEXTSWEEP_TEST_DATA does not name the folder of real data")
    return Path(folder)


def pytest_xdist_auto_num_workers():
    """One more than the cores, because tests also wait for servers, launchers and the disk."""
    return joblib.cpu_count() + 1


def pytest_collection_modifyitems(items):
    """Workers must collect the same ids, and a compressed file's bytes hold the time."""
    unsteady = [item.nodeid for item in items if "\\x1f\\x8b" in item.nodeid]
    if unsteady:
        raise pytest.UsageError(f"Give these tests ids that hold no gzip bytes: {unsteady}")
