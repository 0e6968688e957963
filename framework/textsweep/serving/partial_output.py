"""Keeps the partial output of `predict`, so that `--resume` can continue after a kill."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from textsweep.classifier.predictor import Predictor
from textsweep.serving.labelling import TEXTS, Lines, Output
from textsweep.serving.parallel_prediction import Piece
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError
from textsweep.system.full_disk import reporting_full_disk
from textsweep.system.terminal import say


def resume_key(predictor: Predictor, output: Output, device: str) -> str:
    """Describe everything that affects the output, except the input, which is hashed as read."""
    can_use_gpu = predictor.scorer.costly and not predictor.scorer.exported
    device_used = resolve_device(device, ["gpu"]) if can_use_gpu else "cpu"
    return repr((version("textsweep"), predictor.digest, device_used, output))


class PartialOutput:
    """A partial output file, with a log of the pieces that have been written to it.

    Args:
        file: The output so far, open for appending.
        log: The log's path. For each piece, a line of JSON holds a hash of the input so far, the
            size of the output and the counts.
        key: The result of `resume_key`.
    """

    def __init__(self, file: BinaryIO, log: Path, key: str) -> None:
        self.counts = Counter[str]()
        self._file, self._log, self._input_hash = file, log, hashlib.sha256(key.encode())

    def start(self, header: str) -> None:
        """Discard any earlier output, and write the header."""
        self._log.unlink(missing_ok=True)
        self._file.truncate(0)
        self._file.seek(0)
        self._file.write(header.encode())
        self._file.flush()

    def skip_done(self, pieces: Iterator[Piece]) -> bool:
        """Consume the pieces that an earlier command finished, and return whether there were any.

        Raises:
            UserError: If the input, the model or the options have changed since that command.
        """
        whole_lines = self._log.read_bytes().split(b"\n")[:-1] if self._log.exists() else []
        steps = [json.loads(line) for line in whole_lines]
        if not steps or os.fstat(self._file.fileno()).st_size < steps[-1]["bytes"]:
            return False  # nothing was logged, or logged output has been lost, so start again
        for step in steps:
            if (piece := next(pieces, None)) is None or self._digest_after(piece) != step["read"]:
                raise UserError(
                    "The input, the model or the options have changed since the command was "
                    "interrupted. "
                    "Leave out --resume to start again."
                )
        self._file.truncate(steps[-1]["bytes"])
        self._file.seek(0, os.SEEK_END)
        os.truncate(self._log, sum(len(line) + 1 for line in whole_lines))
        self.counts.update(steps[-1]["counts"])
        say(f"Resuming after {self.counts[TEXTS]:,} texts.")
        return True

    def add(self, piece: Piece, lines: Lines) -> None:
        """Append a piece's lines to the output, and then record the piece in the log."""
        self._file.write(lines.text.encode(errors="backslashreplace"))  # for lone surrogates
        self._file.flush()
        os.fsync(self._file.fileno())  # or a power cut could leave the log ahead of the output
        self.counts += lines.counts
        step = {
            "read": self._digest_after(piece),
            "bytes": self._file.tell(),
            "counts": self.counts,
        }
        with self._log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(step) + "\n")

    def close(self) -> None:
        """Close the file. Windows cannot rename it, or any link to it, while it is open."""
        self._file.close()

    def _digest_after(self, piece: Piece) -> str:
        """Add a piece to the running hash of the input, and return the digest so far.

        The hash covers what is copied to the output and what the model reads. So it reflects every
        option that chooses a column or changes how the file is parsed.
        """
        copied = [(row.cells, row.record) for row in piece.rows]
        content = (copied, piece.documents.texts, piece.documents.fields)
        self._input_hash.update(repr(content).encode(errors="backslashreplace"))
        return self._input_hash.hexdigest()


@contextmanager
def open_partial_output(target: Path, key: str) -> Iterator[tuple[PartialOutput, Path]]:
    """Lock and open the partial output for `target`, and yield it with its file's path.

    The file is in a hidden folder beside `target`, which only its owner can open. The folder is
    removed afterwards, unless the block fails after some pieces were written.

    Args:
        target: The final output file.
        key: The result of `resume_key`.
    """
    resolved_target = target.resolve()
    folder = resolved_target.with_name(f".{resolved_target.name}.unfinished")
    lines_path, log = folder / "lines", folder / "steps.jsonl"
    with reporting_full_disk(resolved_target.parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / "lock", blocking=False).acquire()
        except Timeout:
            raise UserError(f"Another command is writing {target}. Wait for it to end.") from None
        try:
            with lock:
                # A kill just after the output was linked into place leaves both names on one file.
                if lines_path.exists() and lines_path.stat().st_nlink > 1:
                    lines_path.unlink()
                with lines_path.open("ab") as file:
                    yield PartialOutput(file, log, key), lines_path
            log.unlink(missing_ok=True)
        finally:
            if log.exists():
                say(
                    f"The predictions so far are kept in {folder}. To continue, repeat the command "
                    "with --resume."
                )
            else:
                shutil.rmtree(folder)
