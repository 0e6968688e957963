import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "framework/textsweep": "textsweep",
    "plugins/textsweep_plugins": "textsweep_plugins",
    "conf": "textsweep_conf",
}


def test_the_wheel_holds_every_file_and_runs_the_demo():
    """setuptools leaves out, in silence, a subpackage that pyproject.toml does not list."""
    expected = set()
    for folder, package in PACKAGES.items():
        copy = shutil.copytree(ROOT / folder, Path(folder), ignore=lambda *_: ["__pycache__"])
        files = (path.relative_to(copy) for path in copy.rglob("*") if path.is_file())
        expected |= {f"{package}/{path.as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, name)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], check=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall("site")

    Path("empty").mkdir()
    script = "import textsweep as t, textsweep_conf as c; t.run([]); print(t.__file__, c.__file__)"
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    out = subprocess.check_output([sys.executable, "-c", script], cwd="empty", env=environment)
    assert b"accuracy" in out
    assert out.count(os.fsencode(environment["PYTHONPATH"])) == 2
