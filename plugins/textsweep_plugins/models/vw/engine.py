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
    """Yield a temporary folder with these files, which only the current user can read."""
    with tempfile.TemporaryDirectory(prefix="textsweep-vw-") as name:
        write(Path(name), files)
        yield Path(name)


def write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write each file into `folder` atomically."""
    for name, content in files.items():
        data = content.encode(errors="replace") if isinstance(content, str) else content
        # its error names the folder if the disk is full
        with atomic_path(folder / name) as draft:
            draft.write_bytes(data)


def run_in_subprocess(arguments: Sequence[str], folder: Path) -> tuple[str, str]:
    """Run VW in `folder`, and return its stdout and stderr.

    A separate process lets Ctrl-C stop a long job.
    """
    command = [sys.executable, "-m", "vowpalwabbit", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    output, report = (stream.decode(errors="replace") for stream in (result.stdout, result.stderr))
    if result.returncode:
        killed = result.returncode < 0 or "memory" in report or "bad_alloc" in report
        cause = (
            "Memory may have run out: lower model.bits." if killed else "Check the model.* options."
        )
        last_line = report.strip().rpartition("\n")[2][:300]
        raise UserError(
            f"Vowpal Wabbit failed with status {result.returncode} ({last_line}). {cause}"
        )
    return output, report


def run_in_process(arguments: Sequence[str]) -> None:
    """Run VW in this process, for a short job that starting a process would slow down."""
    from vowpalwabbit import Workspace

    Workspace(arg_list=list(arguments)).finish()
