"""Names runs and models in MLflow after their data and the settings that distinguish them."""

import re
from pathlib import PurePath

from textsweep.records.result import RunResult

_OVERRIDES_NOT_IN_NAME = re.compile(
    r"[+~]*(dataset\.\w*path|dataset|embedder|model|explainer|resume|cache_\w+|(tracking|hydra)\b[^=]*)="
)
_MAX_NAME_LENGTH = 250


def run_name(result: RunResult) -> str:
    """Return a run's name in MLflow.

    MLflow's list shows only the start of a name, so the name of a sweep's job begins with the
    values that the sweep varies.
    """
    name = _full_name(result)
    if result.parent_id and result.name:
        values = re.sub(r"(?<!\S)[\w.+/@]+=", "", result.name)
        name = f"{values} · {name}"
    return name[:_MAX_NAME_LENGTH]


def _full_name(result: RunResult) -> str:
    """Return "data: description".

    A sweep's job is described by what the sweep varies, and a single run by its plugins and its
    overrides.
    """
    if not (data_name := _data_name(result)):
        return result.name[:_MAX_NAME_LENGTH]
    name = result.name
    if result.config and name.partition(" ")[0] == result.config["dataset"]:
        overrides = [line for line in result.overrides if not _OVERRIDES_NOT_IN_NAME.match(line)]
        name = " ".join([name.partition(" ")[2], *overrides])
    return f"{data_name}: {name}"[:_MAX_NAME_LENGTH]


def model_name(result: RunResult) -> str:
    """Return the name of a run's logged model, without the characters that MLflow refuses."""
    return re.sub(r"""[:%"']""", "", _full_name(result)).replace(".", "_").replace("/", "_")


def _data_name(result: RunResult) -> str:
    """Return the name of the run's dataset or data file, or "" if there is no single one."""
    overrides = dict(line.partition("=")[::2] for line in result.overrides)
    dataset = result.config.get("dataset", overrides.get("dataset", ""))
    path = result.config.get("dataset.path") or overrides.get("dataset.path", "")
    path = str(path[0] if isinstance(path, list) else path)
    # A comma means a sweep over datasets or files, whose name already says so.
    if dataset not in ("table", "") or "," in path:
        return "" if "," in dataset + path else str(dataset)
    file = PurePath(path.strip("'\""))
    name = file.name.partition(".")[0]
    return f"{file.parent.name} {name}".strip() if name == "train" else name
