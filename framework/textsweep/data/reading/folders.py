"""Folders: a subfolder for each class and a file for each text; or the parts of a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.data.files import open_file
from textsweep.data.reading import mail_files
from textsweep.data.reading.opened import Opened
from textsweep.data.reading.parts import ReadFile, is_part, read_parts
from textsweep.data.reading.table import Reading, Row, Table
from textsweep.system.errors import UserError, listing

_SYSTEM_FILES = re.compile(r"(^|/)(\.|__MACOSX/|(Thumbs\.db|desktop\.ini)$)")
_BOOKKEEPING = re.compile(r"(^|/)(_[^/=]*|state\.json|dataset_info\.json|README\.md)$")
_SPLIT = re.compile(r"(train|test|dev|val|valid|validation)($|[._-])", re.IGNORECASE)


def read(path: Path, how: Reading, read_file: ReadFile) -> Table:
    folder = path.expanduser()
    every = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    files = [file for file in every if not _SYSTEM_FILES.search(file.as_posix())]
    if not files:
        raise UserError(
            f"{folder} holds no file. Name a file, or a folder with one for each class."
        )
    parts = [file for file in files if not _BOOKKEEPING.search(file.as_posix())]
    _refuse_splits(path, files)
    if parts and all(map(is_part, parts)):
        return read_parts(path, parts, how, read_file)
    return Table(path, ["text", "label", "file"], _texts(path, files, how))


def _refuse_splits(path: Path, files: Sequence[Path]) -> None:
    """A folder such as `train`, or a table such as `train.csv`, but no text that is named so."""
    tops = {f.parts[0] for f in files if len(f.parts) > 1 or len(files) < 10 or is_part(f)}
    splits = {found[1].lower(): top for top in sorted(tops) if (found := _SPLIT.match(top))}
    if "train" in splits and len(splits) > 1:
        keys = {"train": "path", "test": "test_path"}
        named = (f"dataset.{keys.get(s, 'dev_path')}={path / top}" for s, top in splits.items())
        raise UserError(
            f"{path} holds {listing(splits)}, which are splits and not classes. Name each: "
            + " ".join(sorted(named))
        )


def _texts(path: Path, files: Sequence[Path], how: Reading) -> Iterator[Row]:
    """Text, label and file name. The folder that a file is in is its label."""
    binary: list[Path] = []
    notes: list[str] = []
    for file in files:
        with open_file(path / file) as content:
            opened = Opened(path / file, content, replace(how, note=notes.append))
            is_utf16 = opened.starts_with(b"\xff\xfe", b"\xfe\xff") or "16" in (how.encoding or "")
            if b"\0" in content.peek() and not is_utf16:
                binary.append(file)
                continue
            if mail_files.recognises(opened):
                opened = mail_files.with_declared_charset(opened)
            text = opened.whole_text()
        label = file.parts[0] if len(file.parts) > 1 else ""
        yield Row(1, [text.strip(), label, file.as_posix()], file=file)
    if notes:
        how.note(notes[0] + (f" So are {len(notes) - 1:,} more files." if notes[1:] else ""))
    if binary:
        how.note(
            f"{path}: files that are not text, left out: {len(binary):,} ({listing(binary, 5)})."
        )
