"""Where a run goes, and what comes of it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from textsweep.atomic import atomic_path
from textsweep.config.settings import TrackingOptions

RECORD = "run.json"
RECORD_FORMAT = 1

Status = Literal["FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True)
class Job:
    folder: Path
    overrides: Sequence[str]
    tracking: TrackingOptions = field(repr=False)  # its address may hold a password
    name: str = ""  # in a sweep, what varies
    parent_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """A run's outcome. `textsweep.load(result.folder)` opens its Classifier."""

    folder: Path
    name: str
    run_id: str  # in MLflow
    parent_id: str | None  # the MLflow run of its sweep
    status: Status
    overrides: Sequence[str]
    metric: str = ""  # the score that runs are chosen by, on dev
    metrics: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    error: str | None = None


def write_record(result: RunResult) -> None:
    record = {"format": RECORD_FORMAT, **asdict(result)}
    del record["folder"]  # so that it can be moved
    with atomic_path(result.folder / RECORD) as draft:
        draft.write_text(json.dumps(record, indent=2, ensure_ascii=False), encoding="utf-8")


def read_record(folder: Path) -> RunResult:
    record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    del record["format"]
    return RunResult(folder=folder, **record)
