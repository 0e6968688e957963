"""The parts of a run with several targets: each target's own folder, and its final scores."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from textsweep.evaluation.label_issues import LabelIssue
from textsweep.records.layout import BEST
from textsweep.records.result import RunResult, Tag
from textsweep.system.errors import UserError, listing
from textsweep.system.quoting import command_line
from textsweep.targets.predictions import Predictions
from textsweep.targets.target_hierarchy import TargetHierarchy

TARGETS = "targets"  # the folder that holds an ordinary run or sweep for each target
_MAX_NAME_LENGTH = 60
_FILE_OF_A_TARGET = re.compile(r"\b(audit|trained_rows)\.csv")  # which only its own folder has


@dataclass(frozen=True)
class TargetResult:
    """How the saved model does on one target.

    Attributes:
        column: The target's column.
        run: The record of the target's model. In a hierarchy, it has the scores of joint decoding.
        test: The predictions for the test rows that have a label for this target.
        separate: In a hierarchy, the same record with the scores from before joint decoding.
    """

    column: str
    run: RunResult
    test: Predictions
    separate: RunResult | None = None


class FoundHierarchy(NamedTuple):
    """A hierarchy among the targets, and the rows whose labels contradict it.

    Attributes:
        hierarchy: The targets, and the parent of each class.
        inconsistent: For each coarse target, the rows in which its label is not the parent of a
            finer target's label.
    """

    hierarchy: TargetHierarchy
    inconsistent: dict[str, list[LabelIssue]]


def short_names(columns: Sequence[str]) -> dict[str, str]:
    """Return a distinct name for each target that is valid for a folder and in an MLflow metric."""
    names: dict[str, str] = {}
    for position, column in enumerate(columns, 1):
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", column).strip("_")[:_MAX_NAME_LENGTH]
        name = name or f"target_{position}"
        while name.lower() in (BEST, *map(str.lower, names.values())):
            name += f"_{position}"
        names[column] = name
    return names


def target_folders(home: Path, columns: Sequence[str]) -> dict[str, Path]:
    """Return the folder of each target's own run or sweep, within the folder of them all."""
    return {column: home / TARGETS / name for column, name in short_names(columns).items()}


def folder_of_target(folder: Path, record: RunResult, column: str | None) -> Path:
    """Return the folder of one target's own results, given a result with several targets.

    Raises:
        UserError: If `column` is None, or is not one of the targets.
    """
    columns = json.loads(record.tags[Tag.TARGETS])
    if column is None or column not in columns:
        raise UserError(
            f"{folder} has several targets ({listing(columns, 30)}), which are compared one at a "
            f"time. Add {command_line(['--target', columns[0]])}"
        )
    return target_folders(folder.absolute().parent if record.parent_id else folder, columns)[column]


def scores_by_target(columns: Sequence[str], targets: Sequence[TargetResult]) -> dict[str, float]:
    """Return the scores of some of a model's `columns`, under keys such as "team/test/accuracy"."""
    names = short_names(columns)
    return {
        f"{names[each.column]}/{key}": value
        for each in targets
        for key, value in each.run.metrics.items()
        if key.startswith(("dev/", "test/", "saved/", "drift/"))
    }


def warnings_of(targets: Sequence[TargetResult]) -> list[str]:
    """Return each distinct warning once. One that not every target has starts with their names."""
    columns_by_warning: dict[str, list[str]] = {}
    for each in targets:
        for warning in each.run.warnings:
            located = _FILE_OF_A_TARGET.sub(rf"\g<0> under {TARGETS}/", warning)
            columns_by_warning.setdefault(located, []).append(each.column)
    return [
        warning if len(columns) == len(targets) else f"{', '.join(columns)}: {warning}"
        for warning, columns in columns_by_warning.items()
    ]
