"""What a run was made with: versions, and the commit of the folder it was started in."""

import getpass
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions, entry_points
from itertools import islice
from pathlib import Path

_LIBRARIES = (
    *("numpy", "scipy", "scikit-learn", "gensim", "nltk", "torch", "hydra-core", "mlflow"),
    *("vowpalwabbit", "regex", "captum", "sentence-transformers", "transformers"),
)


def provenance(folder: Path) -> dict[str, str]:
    """Return MLflow tags for the package versions, the user, and the git commit of `folder`."""
    tags = {f"version.{name}": number for name, number in versions().items()}
    tags |= {"version.python": platform.python_version(), "mlflow.source.name": "textsweep"}
    with suppress(OSError, KeyError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    with suppress(OSError, subprocess.CalledProcessError):  # no git, or no repository
        tags["mlflow.source.git.commit"] = _git(folder, "rev-parse", "HEAD")
        tags["git.dirty"] = str(bool(_git(folder, "status", "--porcelain", "-uno"))).lower()
    return tags


@cache
def versions() -> dict[str, str]:
    """Return the versions of the libraries that results depend on, and of all plugin packages."""
    packages = (point.dist for point in entry_points(group="textsweep"))
    library_versions = {
        name: d.version for name in _LIBRARIES for d in islice(distributions(name=name), 1)
    }
    return library_versions | {package.name: package.version for package in packages if package}


def _git(folder: Path, *arguments: str) -> str:
    return subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, check=True
    ).stdout.strip()
