"""Where a run goes, and what comes of it."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from textsweep.atomic import atomic_path
from textsweep.errors import UserError, listing
from textsweep.settings import TrackingOptions

RECORD, SWEEP_RECORD = "run.json", "sweep.json"
RECORD_FORMAT = 1
KEY_TAG, TEST_TAG, POSITIVE_TAG = "job.key", "data.test_digest", "data.positive"
HELD_OUT_TAG = "data.held_out_digest"  # of the rows that `dev/*` is scored on
REUSED_TAG = "reused_by.{}"  # on a run, for each later sweep that counts it among its jobs
# By name, since hydra.run.dir may be a folder that holds the user's other files.
RUN_FILES = (
    *("predictions.csv", "classes.csv", "audit.csv", "answers.npz", "report.html"),
    *("plots", "explanations", "metrics.json", "held_out_predictions.csv"),
)
SWEEP_FILES = ("leaderboard.csv", "report.html", "plots", "multirun.yaml")

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED", "SKIPPED"]


@dataclass(frozen=True)
class Job:
    folder: Path
    overrides: Sequence[str]
    tracking: TrackingOptions = field(repr=False)  # its address may hold a password
    flags: Sequence[str] = ()  # those of the command that it takes to repeat the run
    # In a sweep:
    name: str = ""  # what varies
    parent_id: str | None = None
    sweep_folder: Path | None = None
    deadline: float = math.inf


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """A run's outcome. `textsweep.load(result.folder)` opens its Classifier."""

    folder: Path
    name: str
    run_id: str = ""  # in MLflow; empty if that could not be reached
    parent_id: str | None = None  # the MLflow run of its sweep
    status: Status = "RUNNING"
    overrides: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)  # flat, with the overrides' keys
    tags: Mapping[str, str] = field(default_factory=dict)
    metric: str = ""  # the score that runs are chosen by, on dev
    metrics: Mapping[str, float] = field(default_factory=dict)
    epochs: Sequence[Mapping[str, float]] = ()  # each one's metrics, with `epoch` and `timestamp`
    notes: Sequence[str] = ()
    error: str | None = None


def write_record(result: RunResult, name: str = RECORD) -> None:
    record = {"format": RECORD_FORMAT, **asdict(result)}
    del record["folder"]  # so that it can be moved
    with atomic_path(result.folder / name) as draft:
        draft.write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")


def read_record(folder: Path, name: str = RECORD) -> RunResult:
    try:
        record = json.loads((folder / name).read_text(encoding="utf-8"))
        if record.pop("format") > RECORD_FORMAT:
            raise UserError(f"{folder} was written by a later textsweep. Upgrade textsweep.")
        return RunResult(folder=folder, **record)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / name} is absent or damaged. Name a whole run.") from error


def check_vacant(folder: Path, record: str = RECORD) -> None:
    """A run may replace an earlier run's files, but not the user's own of the same names."""
    names = ("model", *RUN_FILES) if record == RECORD else ("best", *SWEEP_FILES)
    taken = [name for name in names if (folder / name).exists()]
    if taken and not (folder / record).exists():
        key = "hydra.run.dir" if record == RECORD else "hydra.sweep.dir"
        raise UserError(f"{folder} holds {listing(taken)}, which would be replaced. Change {key}.")


def jobs_of(folder: Path, parent_id: str | None) -> list[RunResult]:
    """A sweep's jobs, in order. Its folder may also hold those of an earlier sweep."""
    jobs = []
    for place, below, files in os.walk(folder):
        below[:] = [name for name in below if name != "best" and not name.startswith(".partial-")]
        jobs += [Path(place)] * (RECORD in files)
    results = map(read_record, sorted(jobs, key=lambda place: (len(place.name), place)))
    return [result for result in results if result.parent_id == parent_id]
