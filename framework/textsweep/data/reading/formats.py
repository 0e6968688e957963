"""The formats that are read. Each recognises its own files, and the first that does reads it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textsweep.data.files import STDIN, open_file
from textsweep.data.frames import Frame
from textsweep.data.reading import (
    arrow_files,
    delimited,
    fasttext,
    folders,
    json_files,
    mail_files,
    workbooks,
)
from textsweep.data.reading.json_cells import with_json_columns
from textsweep.data.reading.opened import Opened
from textsweep.data.reading.table import Reading, Table

# Each has `recognises(opened)` and `read(opened)`. The last recognises any text.
_FORMATS = (arrow_files, workbooks, mail_files, json_files, fasttext, delimited)


@contextmanager
def open_table(path: Path | Frame, how: Reading) -> Iterator[Table]:
    """Its rows are streamed, where the format allows, while the block runs."""
    if isinstance(path, Frame):
        yield with_json_columns(path.table(how), how)
        return
    if path is not STDIN and path.expanduser().is_dir():
        yield with_json_columns(folders.read(path, how, read_file), how)
        return
    with open_file(path) as file:
        yield with_json_columns(read_file(Opened(path, file, how)), how)


def read_file(opened: Opened) -> Table:
    table: Table = next(form for form in _FORMATS if form.recognises(opened)).read(opened)
    return table
