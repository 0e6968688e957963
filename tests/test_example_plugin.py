"""The package in examples/, installed by pip as a stranger would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import pytest

import samples
from processes import TEXTSWEEP
from textsweep.testing import check_model

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[1] / "examples/nbsvm"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    source, options = shutil.copytree(EXAMPLE, folder / "source"), "--no-deps --no-build-isolation"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", *options.split()]
    subprocess.run([*pip, "--target", folder / "site", source], check=True)
    return folder / "site"


@pytest.fixture(autouse=True)
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


def test_it_conforms_and_shows_its_options(cli):
    check_model("nbsvm")
    assert "textsweep-nbsvm" in cli("plugins")[1]
    row = next(line for line in cli("plugins", "nbsvm")[1].splitlines() if "smoothing" in line)
    assert " ".join(row.split()) == "model.smoothing float 1.0 added to every count"


def test_it_sweeps_under_joblib_saves_serves_and_is_explained(store, cli):
    models = "model=glob(*,exclude=[han,names,rf,logreg,ridge,transformer,vw_linear])"
    command = [*TEXTSWEEP, "-m", *samples.table(), models, "hydra/launcher=joblib"]
    subprocess.run([*command, "hydra.sweep.dir=s"], check=True)
    (row,) = (row for row in samples.read_csv("s/leaderboard.csv") if "nbsvm" in row["overrides"])
    folder = Path("s", row["folder"])
    assert (folder / "status.txt").read_text() == "FINISHED\n"
    served = mlflow.pyfunc.load_model(str(folder / "model"))
    assert served.predict(["soup", "goal"])["predicted"].tolist() == ["food", "sport"]
    assert "Most influential: soup +" in cli("explain", folder, "--text", "the soup today")[1]


def test_its_accuracy_on_reviews(run, data):
    train, test = (data / f"amazon/polarity_{name}.csv.gz" for name in ("train", "test"))
    files = "dataset=table", f"dataset.path={train}", f"dataset.test_path={test}"
    assert run(*files, "model=nbsvm", *samples.QUICK).metrics["test/accuracy"] >= 0.915
