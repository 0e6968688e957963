"""A run's result, and `run.json`, the file that stores it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from textsweep.data.writing import without_formula_guard
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError
from textsweep.system.ledger import Ledger
from textsweep.targets.kinds import kind_name, make_target
from textsweep.targets.target import Target

RECORD, LABEL_ISSUES = "run.json", "label_issues.csv"
LIMIT_USED = "export/share_of_limit"  # a metric, of the limit that binds most
# Format 3 describes a number without bounds, a log scale or intervals that vary in width.
# Format 2 has no ledger, no `row` in its tables, and does not name its target. Format 1 has no
# `file` and `line` either, and no held-out predictions.
RECORD_FORMAT = 4
Status = Literal["RUNNING", "TRIED", "FINISHED", "FAILED", "KILLED", "SKIPPED"]


class Tag:
    """The keys of `RunResult.tags` that the host reads back."""

    KEY, TEST, POSITIVE = "job.key", "data.test_digest", "data.positive"
    TARGET = "data.target"  # its kind
    HELD_OUT = "data.held_out_digest"  # of the rows that `dev/*` is scored on
    UNSCORED = "data.unscored"  # there, if it had too few labels to hold any out
    EARNS = "ensemble.earns_its_cost"  # "true" or "false", on an ensemble
    RIVAL = "ensemble.rival"  # the key of the job that an ensemble had to lead
    OFF_TOPIC = "data.off_topic"  # abstain.label, as the data spells it
    TYPED = "data.typed_labels"  # there, if the labels came as numbers or booleans
    MISSING = "files_missing"  # in MLflow, on a run whose upload broke off
    NO_TEXTS = "tracking.no_texts"  # there, if no store is to get the run's texts, now or later
    EVALUATED = "evaluated.model"  # on an evaluation: the user's name for its model
    STARTED = "started"  # in UTC
    FINALIST = "search.finalist"  # there, on a trial that a search has gone on to finish
    PLAN = "plan"  # on a search: what it left out, and why it stopped, a line each
    REUSED = "reused_by.{}"  # on a run, for each later sweep that counts it among its jobs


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
    warnings: Sequence[str] = ()  # those of the notes that could make a score mislead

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
        table = pd.read_csv(path, dtype=str, keep_default_na=False).map(without_formula_guard)
        target = target_in(self)

        for name in ("label", "suggested"):
            table[name] = table[name].map(
                lambda cell: target.space.as_python(
                    target.space.from_run_cell(cell), Tag.TYPED in self.tags
                )
            )
        numbers = [name for name in ("line", "row", "score") if name in table]
        return table.assign(**{name: pd.to_numeric(table[name]) for name in numbers})


def target_in(run: RunResult) -> Target:
    """Of a run that has read its data. It is without labels."""
    return make_target(run.tags[Tag.TARGET], positive=run.tags.get(Tag.POSITIVE) or None)


def target_tags(target: Target) -> dict[str, str]:
    return {Tag.TARGET: kind_name(target), Tag.POSITIVE: target.rule.positive or ""}


def is_ensemble(run: RunResult) -> bool:
    """Return whether the run blends other runs. Its overrides are then those of the whole sweep."""
    return Tag.EARNS in run.tags


def is_losing_ensemble(run: RunResult) -> bool:
    """Return whether the run is an ensemble that did not improve enough on the best single job."""
    return run.tags.get(Tag.EARNS) == "false"


def is_unscored(run: RunResult) -> bool:
    """Return whether the run had too few labels to hold any out, and so has no dev scores."""
    return Tag.UNSCORED in run.tags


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
        if Tag.TARGET not in record["tags"] and Tag.POSITIVE in record["tags"]:
            is_several = "test/f1_micro" in record["metrics"]
            record["tags"][Tag.TARGET] = "several labels" if is_several else "one label"
        return RunResult(folder=folder, **record)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / name} is absent or damaged. Name a whole run.") from error
