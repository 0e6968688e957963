"""What MLflow must install, in an environment of its own, to serve a model."""

import json
from importlib.metadata import Distribution, entry_points, version
from pathlib import Path

from textsweep.system.linking import NETWORK_SUFFIX
from textsweep.system.redaction import redact


def requirements_of(model: Path) -> list[str]:
    """MLflow, and each package of plugins from where it was installed. textsweep is one."""
    has_network = any(file.suffix in (NETWORK_SUFFIX, ".onnx") for file in model.rglob("*"))
    packages = {
        point.dist.name: point.dist for point in entry_points(group="textsweep") if point.dist
    }
    lines = [f"mlflow=={version('mlflow')}"]
    for name, package in sorted(packages.items()):
        extra = "[sentence]" if name == "textsweep" and has_network else ""
        if source := _source(package):
            lines.append(f"{name}{extra} @ {source}")
        elif name == "textsweep":  # in a public index, that name could be anyone's
            lines.append(f"# Add textsweep{extra} {package.version}, from where you got it.")
        else:
            lines.append(f"{name}=={package.version}")
    return lines


def _source(package: Distribution) -> str | None:
    """None for a package that came from an index."""
    if not (recorded := package.read_text("direct_url.json")):
        return None
    origin = json.loads(recorded)
    url = redact(origin["url"])
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else url
