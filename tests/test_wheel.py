import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

import samples
import textsweep

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "framework/textsweep": "textsweep",
    "plugins/textsweep_plugins": "textsweep_plugins",
    "conf": "textsweep_conf",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Unpacked. setuptools leaves out a subpackage that pyproject.toml does not list."""
    here, expected = tmp_path_factory.mktemp("wheel"), set()
    for folder, package in PACKAGES.items():
        copy = shutil.copytree(ROOT / folder, here / folder, ignore=lambda *_: ["__pycache__"])
        files = (path.relative_to(copy) for path in copy.rglob("*") if path.is_file())
        expected |= {f"{package}/{path.as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, here)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=here, check=True
    )
    with zipfile.ZipFile(next(here.glob("dist/*.whl"))) as built:
        assert {name for name in built.namelist() if ".dist-info/" not in name} == expected
        built.extractall(here / "site")
    return here / "site"


def install(names, site):
    """Link these packages and all that they need from this environment. Gives their bytes."""
    sizes, waiting = {}, list(names)
    while waiting:
        package = distribution(waiting.pop())
        if package.name not in sizes:
            files = [file for file in package.files if ".." not in file.parts]
            for top in {file.parts[0] for file in files} - {"__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(package.locate_file(top))
            sizes[package.name] = sum(file.size or 0 for file in files)
            needs = map(Requirement, package.requires or ())
            waiting += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    return sum(sizes.values())


@cache
def bare_environment(place, requirements):
    """A way to run a Python that has just these. Exports that are alike share one."""
    venv.create(folder := tempfile.mkdtemp(dir=place), symlinks=True)
    (site,) = Path(folder).glob("lib/*/site-packages")
    names = [Requirement(line).name for line in requirements.splitlines()[1:]]
    assert install([name for name in names if name != "textsweep"], site) < 450e6
    zipfile.ZipFile(next(Path().rglob("wheels/textsweep-*.whl"))).extractall(site)
    assert not [top for top in ("torch", "hydra", "gensim", "mlflow") if (site / top).exists()]

    def python(*arguments):
        bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [f"{folder}/bin/python", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=bare)

    return python


def test_every_kind_of_export_predicts_with_only_its_requirements(tmp_path_factory):
    script = (
        "import json, sys, textsweep; _, model, given = sys.argv; "
        "print(textsweep.load(model).predict_proba(json.loads(given)).tolist())"
    )
    for model in sorted(ROOT.glob("tests/saved_models/format[23]/*")):
        if model.name.startswith("exported"):
            continue
        given = ["soup with bread", "a goal today"]
        if (model / "answers.json").exists():
            given = json.loads((model / "answers.json").read_text())["given"]
        textsweep.export(model, model.name)
        python = bare_environment(
            tmp_path_factory.getbasetemp(), Path(model.name, "requirements.txt").read_text()
        )
        done = python("-c", script, model.name, json.dumps(given))
        assert done.returncode == 0, (model.name, done.stderr)
        expected = textsweep.load(model).predict_proba(given)
        assert np.array(json.loads(done.stdout)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["encoder", "format3/labels_transformer", "format2/han", "format2/ensemble"]
)
def test_the_command_predicts_with_only_an_exports_requirements(
    name, tmp_path_factory, run, sentence_model
):
    model = ROOT / "tests/saved_models" / name
    if name == "encoder":
        union = "embedder=union", f"embedder.sentence.name={sentence_model}"
        model = run(*samples.table(), *union, *samples.QUICK).folder
    textsweep.export(model, "out", int8=True)
    python = bare_environment(
        tmp_path_factory.getbasetemp(), Path("out/requirements.txt").read_text()
    )
    texts = ["soup with bread", "a goal today"]
    done = python(
        "-m",
        "textsweep",
        "predict",
        "out",
        samples.write_csv("a.csv", zip(texts), ["text"]),
        "-o",
        "b.jsonl",
    )
    assert done.returncode == 0, done.stderr
    expected = textsweep.load("out").predict([*texts, None])
    assert pd.read_json("b.jsonl", lines=True)["predicted"].tolist() == expected[:2]
    script = f"import textsweep; print(textsweep.load('out').predict({[*texts, None]}))"
    assert python("-c", script).stdout == f"{expected}\n"
    assert "This command needs the package hydra" in python("-m", "textsweep", "model=svm").stderr


def test_the_wheel_holds_every_file_and_runs_the_demo(wheel, store):
    script = "import textsweep as t, textsweep_conf as c; t.run([]); print(t.__file__, c.__file__)"
    environment = os.environ | {"PYTHONPATH": str(wheel)}
    out = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert b"accuracy" in out
    assert out.count(os.fsencode(environment["PYTHONPATH"])) == 2


def test_pip_installs_an_export_from_any_folder_and_warns_of_nothing(tmp_path):
    textsweep.export(ROOT / "tests/saved_models/format4/static_svm", served := tmp_path / "served")
    python = bare_environment.__wrapped__(tmp_path, (served / "requirements.txt").read_text())
    site = Path(python("-c", "import site; print(site.getsitepackages()[0])").stdout.strip())
    for path in site.glob("textsweep*"):  # pip is to bring those, and find the rest in place
        shutil.rmtree(path)

    pip = [sys.executable, "-m", "pip", "--python", site.parents[2] / "bin/python"]
    quiet = [
        "--no-index",
        "--no-compile",
        "--disable-pip-version-check",
        "--root-user-action=ignore",
    ]
    command = [*pip, "install", *quiet, "-r", served / "requirements.txt"]
    installed = subprocess.run(command, cwd=ROOT.anchor, capture_output=True, text=True)

    assert (installed.returncode, installed.stderr) == (0, "")
    assert subprocess.run([*pip, "check"]).returncode == 0
    label = [site.parents[2] / "bin/textsweep", "predict", served, "-"]
    assert b"food" in subprocess.run(label, input=b"soup", capture_output=True).stdout
    assert python("-c", "import textsweep.cli.serve").returncode == 0
