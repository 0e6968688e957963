"""Applies `tracking.texts`, which limits how much of the user's text is sent to a store."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from textsweep.records import layout
from textsweep.records.result import LABEL_ISSUES, RECORD, RunResult, Tag, write_record

_FILES_ABOUT_TRAINING_TEXTS = (
    layout.HELD_OUT,
    layout.HELD_OUT_ANSWERS,
    LABEL_ISSUES,
    "audit.csv",
    layout.TRAINED_ROWS,
    layout.POOL,
    layout.COMBINED_LABELS,
)
_FILES_WITHOUT_TEXT = (
    "metrics.json",
    "classes.csv",
    layout.ANSWERS,
    "plots",
    layout.HYDRA,
    *layout.SWEEP_CONFIGS,
)
_TRAINING_SECTION = re.compile(rb"<!-- training texts -->.*?<!-- end -->", re.DOTALL)


def redacted_for_tracking(result: RunResult) -> RunResult:
    """Return the result as it may be sent to the store.

    If the store is to get no text, notes, warnings and the error's message are left out, because
    they may quote the data.
    """
    if Tag.NO_TEXTS not in result.tags:
        return result
    error = (
        result.error
        and "The error message is only in the run's folder, because it may quote the data."
    )
    return replace(result, notes=(), warnings=(), error=error)


@contextmanager
def files_to_send(
    result: RunResult, record: str, names: Sequence[str], *, training_texts: bool
) -> Iterator[list[Path]]:
    """Yield the paths to upload, some of which are temporary copies with text removed.

    Args:
        result: The run, whose folder holds the files.
        record: The file name of its record, which is always sent.
        names: The other files and folders to send, if they exist and are allowed.
        training_texts: Whether the store may get training texts. A run that is tagged
            `Tag.NO_TEXTS` sends no text in either case.
    """
    existing = [
        result.folder / name for name in (record, *names) if (result.folder / name).exists()
    ]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if Tag.NO_TEXTS in result.tags:
            write_record(replace(redacted_for_tracking(result), folder=scratch), record)
            yield [
                scratch / record,
                *(path for path in existing if path.name in _FILES_WITHOUT_TEXT),
            ]
        elif training_texts:
            yield existing
        else:
            edited = (_without_training_texts(path, scratch, record) for path in existing)
            yield [path for path in edited if path]


def _without_training_texts(path: Path, scratch: Path, record: str) -> Path | None:
    """Return the path or an edited copy without training texts, or None to send nothing."""
    copy = scratch / path.name
    if path.name == "explanations":  # its tables list the words of the training texts
        return Path(shutil.copytree(path, copy, ignore=shutil.ignore_patterns("*.csv")))
    if path.name == "report.html":
        page, removed_count = _TRAINING_SECTION.subn(b"", path.read_bytes())
        copy.write_bytes(page)
        # An older run's report does not mark its training texts, so it cannot be sent.
        return copy if removed_count or record != RECORD else None
    return None if path.name in _FILES_ABOUT_TRAINING_TEXTS else path
