"""How much of the user's text a store gets: `tracking.texts`."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from textsweep.records import layout
from textsweep.records.result import LABEL_ISSUES, RECORD, RunResult, Tag, write_record

_OF_TRAINING_TEXTS = (
    layout.HELD_OUT,
    layout.HELD_OUT_ANSWERS,
    LABEL_ISSUES,
    "audit.csv",
    layout.TRAINED_ROWS,
    layout.POOL,
)
_WITHOUT_TEXT = (
    "metrics.json",
    "classes.csv",
    layout.ANSWERS,
    "plots",
    layout.HYDRA,
    *layout.SWEEP_CONFIGS,
)
_TRAINING_SECTION = re.compile(rb"<!-- training texts -->.*?<!-- end -->", re.DOTALL)


def as_tracked(result: RunResult) -> RunResult:
    """Notes and errors may quote the data, so they are left out where a store is to get none."""
    if Tag.NO_TEXTS not in result.tags:
        return result
    error = result.error and "Its folder has the cause, which may quote the data."
    return replace(result, notes=(), warnings=(), error=error)


@contextmanager
def files_to_send(
    result: RunResult, record: str, names: Sequence[str], *, training_texts: bool
) -> Iterator[list[Path]]:
    """The record and those of these files that the store may have, some as edited copies."""
    found = [result.folder / name for name in (record, *names) if (result.folder / name).exists()]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if Tag.NO_TEXTS in result.tags:
            write_record(replace(as_tracked(result), folder=scratch), record)
            yield [scratch / record, *(path for path in found if path.name in _WITHOUT_TEXT)]
        elif training_texts:
            yield found
        else:
            edited = (_without_training_texts(path, scratch, record) for path in found)
            yield [path for path in edited if path]


def _without_training_texts(path: Path, scratch: Path, record: str) -> Path | None:
    copy = scratch / path.name
    if path.name == "explanations":  # its tables list the words of the training texts
        return Path(shutil.copytree(path, copy, ignore=shutil.ignore_patterns("*.csv")))
    if path.name == "report.html":
        page, sections = _TRAINING_SECTION.subn(b"", path.read_bytes())
        copy.write_bytes(page)
        return copy if sections or record != RECORD else None  # an older run's has no marks
    return None if path.name in _OF_TRAINING_TEXTS else path
