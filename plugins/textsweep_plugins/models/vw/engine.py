"""Runs Vowpal Wabbit on files, in a private folder."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from textsweep import UserError, atomic_path

EXAMPLES, MODEL = "examples.vw", "model.vw"


@contextmanager
def scratch(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    """A folder with these files, which only this user can read and which goes with the block."""
    with tempfile.TemporaryDirectory(prefix="textsweep-vw-") as name:
        write(Path(name), files)
        yield Path(name)


def write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        data = content.encode(errors="replace") if isinstance(content, str) else content
        with atomic_path(folder / name) as draft:  # which names the folder if its disk is full
            draft.write_bytes(data)


def run_in_subprocess(arguments: Sequence[str], folder: Path) -> tuple[str, str]:
    """VW's output and its report. In a process of its own, Ctrl-C can stop a long job."""
    command = [sys.executable, "-m", "vowpalwabbit", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    output, report = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    if done.returncode:
        killed = done.returncode < 0 or "memory" in report or "bad_alloc" in report
        cause = "Memory may have run out: lower model.bits." if killed else "Check model.*."
        last = report.strip().rpartition("\n")[2][:300]
        raise UserError(f"Vowpal Wabbit failed with status {done.returncode} ({last}). {cause}")
    return output, report


def run_in_process(arguments: Sequence[str]) -> None:
    """For a short job, which a new process would slow down."""
    from vowpalwabbit import Workspace

    Workspace(arg_list=list(arguments)).finish()
