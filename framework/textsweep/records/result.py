"""Where a run goes, and what comes of it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from textsweep.data.corpus import Label
from textsweep.data.frames import Frame
from textsweep.data.writing import without_guard
from textsweep.settings import Tracking
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError
from textsweep.system.written import Ledger
from textsweep.targets.kinds import KINDS
from textsweep.targets.target import Target

RECORD, SWEEP_RECORD = "run.json", "sweep.json"
EVALUATION_RECORD, LABEL_ISSUES = "evaluation.json", "label_issues.csv"
# Format 2 has no ledger, no `row` in its tables, and does not name its target. Format 1 has no
# `file` and `line` either, and no held-out predictions.
RECORD_FORMAT = 3
KEY_TAG, TEST_TAG, POSITIVE_TAG = "job.key", "data.test_digest", "data.positive"
TARGET_TAG = "data.target"  # its kind
HELD_OUT_TAG = "data.held_out_digest"  # of the rows that `dev/*` is scored on
EARNS_TAG = "ensemble.earns_its_cost"  # "true" or "false", on an ensemble
RIVAL_TAG = "ensemble.rival"  # the key of the job that an ensemble had to lead
OFF_TOPIC_TAG = "data.off_topic"  # abstain.label, as the data spells it
TYPED_TAG = "data.typed_labels"  # there, if the labels came as numbers or booleans
MISSING_TAG = "files_missing"  # in MLflow, on a run whose upload broke off
NO_TEXTS_TAG = "tracking.no_texts"  # there, if no store is to get the run's texts, now or later
STARTED_TAG = "started"  # in UTC
PLAN_TAG = "plan"  # on a planned sweep: what it chose and why, a line each
REUSED_TAG = "reused_by.{}"  # on a run, for each later sweep that counts it among its jobs

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED", "SKIPPED"]


@dataclass(frozen=True)
class Budget:
    """A sweep's time. Moments are as `time.time()` gives them."""

    seconds: float = math.inf
    started: float = 0
    share_for_training: float = 0.9  # the rest is for scoring, the ensemble and the reports

    @property
    def deadline(self) -> float:
        """The moment at which training stops."""
        return self.started + self.share_for_training * self.seconds

    @property
    def end(self) -> float:
        return self.started + self.seconds


@dataclass(frozen=True)
class Job:
    folder: Path
    overrides: Sequence[str]
    tracking: Tracking
    flags: Sequence[str] = ()  # those of the command that it takes to repeat the run
    force: bool = False  # --force
    tables: Mapping[str, Frame] = field(default_factory=dict)  # from Python, by their names
    # In a sweep:
    name: str = ""  # what varies
    parent_id: str | None = None
    sweep_folder: Path | None = None
    budget: Budget = Budget()
    may_overrun: bool = True  # while no job has finished, so that the sweep leaves a model
    requeued: bool = False  # a cluster has stopped it, and now starts it again
    to_blend: Sequence["RunResult"] = ()  # for an ensemble: finished jobs, the best on dev first


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """What came of a run. `textsweep.load(result.folder)` opens its model.

    Example:
        >>> result = textsweep.run(["model=svm"])
        >>> result.status, result.metrics[f"test/{result.metric}"]
        ('FINISHED', 0.9)
    """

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

    @property
    def label_issues(self) -> Any:
        """A DataFrame of the held-out rows, with those whose label is most suspect first.

        Raises:
            UserError: If the folder has no label_issues.csv, as that of an older run.
        """
        import pandas as pd

        if not (path := self.folder / LABEL_ISSUES).exists():
            raise UserError(
                f"There is no {path}. Training writes one, and `evaluate` does not. If this is an "
                "older run, repeat it."
            )
        table = pd.read_csv(path, dtype=str, keep_default_na=False).map(without_guard)
        target = target_in(self)

        def typed(label: Label) -> Any:
            if isinstance(label, tuple):
                return list(map(typed, label))
            return json.loads(label) if TYPED_TAG in self.tags else label

        for name in ("label", "suggested"):
            table[name] = table[name].map(lambda cell: typed(target.label_in(cell)))
        numbers = [name for name in ("line", "row", "score") if name in table]
        return table.assign(**{name: pd.to_numeric(table[name]) for name in numbers})


def target_in(run: RunResult) -> Target:
    """Of a run that has read its data. It is without labels."""
    return KINDS[run.tags[TARGET_TAG]]((), run.tags.get(POSITIVE_TAG) or None)


def target_tags(target: Target) -> dict[str, str]:
    return {TARGET_TAG: target.kind, POSITIVE_TAG: target.positive or ""}


def is_made_of_runs(run: RunResult) -> bool:
    """As an ensemble is. Its overrides are then its whole sweep's, and say nothing of it."""
    return EARNS_TAG in run.tags


def write_record(result: RunResult, name: str = RECORD) -> None:
    record = {"format": RECORD_FORMAT, **asdict(result)}
    del record["folder"]  # so that it can be moved
    with atomic_path(result.folder / name) as draft:
        draft.write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")
        Ledger.beside(result.folder / name).note(name, draft)


def read_record(folder: Path, name: str = RECORD) -> RunResult:
    try:
        record = json.loads((folder / name).read_text(encoding="utf-8"))
        if record.pop("format") > RECORD_FORMAT:
            raise UserError(f"{folder} was written by a later textsweep. Upgrade textsweep.")
        if TARGET_TAG not in record["tags"] and POSITIVE_TAG in record["tags"]:
            is_several = "test/f1_micro" in record["metrics"]
            record["tags"][TARGET_TAG] = "several labels" if is_several else "one label"
        return RunResult(folder=folder, **record)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / name} is absent or damaged. Name a whole run.") from error
