"""Reads a folder: either a subfolder per class with a file per text, or the parts of one table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.data.files import open_file
from textsweep.data.reading import mail_files
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.parts import ReadFile, is_part, read_parts
from textsweep.data.reading.table import ReadOptions, Row, Table
from textsweep.system.errors import UserError, counted, listing

_SYSTEM_FILES = re.compile(r"(^|/)(\.|__MACOSX/|(Thumbs\.db|desktop\.ini)$)")
_BOOKKEEPING = re.compile(r"(^|/)(_[^/=]*|state\.json|dataset_info\.json|README\.md)$")
_SPLIT = re.compile(r"(train|test|dev|val|valid|validation)($|[._-])", re.IGNORECASE)


def read(path: Path, options: ReadOptions, read_file: ReadFile) -> Table:
    """Read a folder as one table.

    Args:
        path: The folder.
        options: How to read its files.
        read_file: Reads a single file in any format. It is used for the parts of a table.

    Returns:
        The concatenated parts, or else a row per file with the columns `text`, `label` and `file`.
    """
    folder = path.expanduser()
    all_files = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    files = [file for file in all_files if not _SYSTEM_FILES.search(file.as_posix())]
    if not files:
        raise UserError(
            f"{folder} holds no files. Name a file, or a folder with a subfolder for each class."
        )
    parts = [file for file in files if not _BOOKKEEPING.search(file.as_posix())]
    _refuse_splits(path, files)
    if parts and all(map(is_part, parts)):
        return read_parts(path, parts, options, read_file)
    return Table(path, ["text", "label", "file"], _text_rows(path, files, options))


def _refuse_splits(path: Path, files: Sequence[Path]) -> None:
    """Refuse a folder that holds splits, such as a `train` subfolder or a `train.csv` table.

    A text file that happens to have such a name, among many others, does not count as a split.
    """
    top_names = {f.parts[0] for f in files if len(f.parts) > 1 or len(files) < 10 or is_part(f)}
    splits = {match[1].lower(): top for top in sorted(top_names) if (match := _SPLIT.match(top))}
    if "train" in splits and len(splits) > 1:
        option_by_split = {"train": "path", "test": "test_path"}
        overrides = (
            f"dataset.{option_by_split.get(s, 'dev_path')}={path / top}"
            for s, top in splits.items()
        )
        raise UserError(
            f"{path} holds {listing(splits)}, which are splits and not classes. Give each split "
            "its own option: " + " ".join(sorted(overrides))
        )


def _text_rows(path: Path, files: Sequence[Path], options: ReadOptions) -> Iterator[Row]:
    """Yield each text file's text, label and name. The label is its top-level subfolder."""
    binary_files: list[Path] = []
    notes: list[str] = []
    for file in files:
        with open_file(path / file) as content:
            opened = OpenedFile(path / file, content, replace(options, note=notes.append))
            is_utf16 = opened.starts_with(b"\xff\xfe", b"\xfe\xff") or "16" in (
                options.encoding or ""
            )
            if b"\0" in content.peek() and not is_utf16:
                binary_files.append(file)
                continue
            if mail_files.recognises(opened):
                opened = mail_files.with_declared_charset(opened)
            text = opened.whole_text()
        label = file.parts[0] if len(file.parts) > 1 else ""
        yield Row(1, [text.strip(), label, file.as_posix()], file=file)
    if notes:
        options.note(
            notes[0]
            + (f" The same applies to {counted(len(notes) - 1, 'more file')}." if notes[1:] else "")
        )
    if binary_files:
        options.note(
            f"{path}: left out {counted(len(binary_files), 'non-text file')} "
            f"({listing(binary_files, 5)})."
        )
