"""The lines that `predict` has written so far, kept so that `--resume` can go on after a kill."""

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
from textsweep.serving.spreading import Piece
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError
from textsweep.system.full_disk import writing_in
from textsweep.system.terminal import say


def resume_key(predictor: Predictor, output: Output, device: str) -> str:
    """Describe all that affects the output, apart from the input, which is hashed as it is read."""
    can_use_gpu = predictor.scorer.costly and not predictor.scorer.exported
    device_used = resolve_device(device, ["gpu"]) if can_use_gpu else "cpu"
    return repr((version("textsweep"), predictor.digest, device_used, output))


class Unfinished:
    def __init__(self, file: BinaryIO, log: Path, key: str) -> None:
        """`key` is from `resume_key`."""
        self.counts = Counter[str]()
        self._file, self._log, self._read = file, log, hashlib.sha256(key.encode())

    def start(self, header: str) -> None:
        self._log.unlink(missing_ok=True)
        self._file.truncate(0)
        self._file.seek(0)
        self._file.write(header.encode())
        self._file.flush()

    def skip_done(self, pieces: Iterator[Piece]) -> bool:
        """Take the pieces whose lines are there. Returns whether there were any."""
        whole_lines = self._log.read_bytes().split(b"\n")[:-1] if self._log.exists() else []
        steps = [json.loads(line) for line in whole_lines]
        if not steps or os.fstat(self._file.fileno()).st_size < steps[-1]["bytes"]:
            return False  # lines that the log lists have been lost, so it starts again
        for step in steps:
            if (piece := next(pieces, None)) is None or self._digest_after(piece) != step["read"]:
                raise UserError(
                    "The input, the model or the options are not those of the stopped command. "
                    "Leave out --resume to start again."
                )
        self._file.truncate(steps[-1]["bytes"])
        self._file.seek(0, os.SEEK_END)
        os.truncate(self._log, sum(len(line) + 1 for line in whole_lines))
        self.counts.update(steps[-1]["counts"])
        say(f"Going on after {self.counts[TEXTS]:,} texts.")
        return True

    def add(self, piece: Piece, lines: Lines) -> None:
        self._file.write(lines.text.encode(errors="backslashreplace"))  # for half of an emoji
        self._file.flush()
        os.fsync(self._file.fileno())  # or after a power cut the log could be ahead
        self.counts += lines.counts
        step = {
            "read": self._digest_after(piece),
            "bytes": self._file.tell(),
            "counts": self.counts,
        }
        with self._log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(step) + "\n")

    def _digest_after(self, piece: Piece) -> str:
        """Hash what is copied to the output, and what the model reads.

        So every option that chooses a column or changes how the file is parsed is covered.
        """
        copied = [(row.cells, row.record) for row in piece.rows]
        content = (copied, piece.documents.texts, piece.documents.fields)
        self._read.update(repr(content).encode(errors="backslashreplace"))
        return self._read.hexdigest()


@contextmanager
def unfinished(target: Path, key: str) -> Iterator[tuple[Unfinished, Path]]:
    """With the file of its lines. They are in a hidden folder, which only their owner can open."""
    real = target.resolve()
    folder = real.with_name(f".{real.name}.unfinished")
    lines, log = folder / "lines", folder / "steps.jsonl"
    with writing_in(real.parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / "lock", blocking=False).acquire()
        except Timeout:
            raise UserError(f"Another command is writing {target}. Wait for it to end.") from None
        try:
            with lock:
                # A kill just after the output was linked into place leaves both names on one file.
                if lines.exists() and lines.stat().st_nlink > 1:
                    lines.unlink()
                with lines.open("ab") as file:
                    yield Unfinished(file, log, key), lines
            log.unlink(missing_ok=True)
        finally:
            if log.exists():
                say(f"What is done so far is kept in {folder}, for --resume.")
            else:
                shutil.rmtree(folder)
