"""What runs and models are called in MLflow: by their data, and by what sets them apart."""

import re
from pathlib import PurePath

from textsweep.records.result import RunResult

_TOLD_APART_ELSEWHERE = re.compile(
    r"[+~]*(dataset\.\w*path|dataset|embedder|model|explainer|resume|cache_\w+|(tracking|hydra)\b[^=]*)="
)
_LONGEST = 250


def run_name(result: RunResult) -> str:
    """MLflow's list shows only the start of a name, so a job's begins with its own values."""
    name = _full_name(result)
    if result.parent_id and result.name:
        values = re.sub(r"(?<!\S)[\w.+/@]+=", "", result.name)
        name = f"{values} · {name}"
    return name[:_LONGEST]


def _full_name(result: RunResult) -> str:
    """A job's own name is what its sweep varies, and a lone run's is its plugins."""
    if not (data := _data_name(result)):
        return result.name[:_LONGEST]
    name = result.name
    if result.config and name.partition(" ")[0] == result.config["dataset"]:
        typed = [line for line in result.overrides if not _TOLD_APART_ELSEWHERE.match(line)]
        name = " ".join([name.partition(" ")[2], *typed])
    return f"{data}: {name}"[:_LONGEST]


def model_name(result: RunResult) -> str:
    """MLflow refuses some marks in it."""
    return re.sub(r"""[:%"']""", "", _full_name(result)).replace(".", "_").replace("/", "_")


def _data_name(result: RunResult) -> str:
    given = dict(line.partition("=")[::2] for line in result.overrides)
    dataset = result.config.get("dataset", given.get("dataset", ""))
    path = result.config.get("dataset.path") or given.get("dataset.path", "")
    path = str(path[0] if isinstance(path, list) else path)
    if dataset not in ("table", "") or "," in path:  # a sweep over files is named for that
        return "" if "," in dataset + path else str(dataset)
    file = PurePath(path.strip("'\""))
    name = file.name.partition(".")[0]
    return f"{file.parent.name} {name}".strip() if name == "train" else name
