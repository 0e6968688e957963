"""What MLflow must install, in an environment of its own, to serve a model."""

import json
import re
from importlib.metadata import Distribution, entry_points, version
from pathlib import Path

from textsweep.classifier.model_files import MANIFEST
from textsweep.plugin.registry import Registry
from textsweep.system.linking import network_files
from textsweep.system.redaction import redact


def requirements_of(model: Path) -> list[str]:
    """Return the lines of a model's requirements.txt.

    They list MLflow first, and then every plugin package, including textsweep, from the source that
    it was installed from.
    """
    extras = ["sentence"] if network_files(model) else []
    manifest = json.loads((model / MANIFEST).read_bytes())
    if manifest.get("gives_answers"):
        requires = Registry(quiet=True).get("model", manifest["model"]).requires.values()
        extras += re.findall(r"textsweep\[(\w+)\]", " ".join(requires))
    packages = {
        entry_point.dist.name: entry_point.dist
        for entry_point in entry_points(group="textsweep")
        if entry_point.dist
    }
    lines = [f"mlflow=={version('mlflow')}"]
    for name, package in sorted(packages.items()):
        extra = f"[{','.join(extras)}]" if name == "textsweep" and extras else ""
        if source := _source(package):
            lines.append(f"{name}{extra} @ {source}")
        elif name == "textsweep":  # anyone could own that name in a public index
            lines.append(
                f"# Add textsweep{extra} {package.version}, from the source that you installed it "
                "from."
            )
        else:
            lines.append(f"{name}=={package.version}")
    return lines


def _source(package: Distribution) -> str | None:
    """Return the URL that a package was installed from, or None if it came from an index."""
    if not (direct_url := package.read_text("direct_url.json")):
        return None
    origin = json.loads(direct_url)
    url = redact(origin["url"])
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else url
