"""Lists the supported file formats. A file is read by the first format that recognises it."""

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
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import ReadOptions, Table

# Each module has `recognises(opened)` and `read(opened)`. The last one accepts any file.
_FORMATS = (arrow_files, workbooks, mail_files, json_files, fasttext, delimited)


@contextmanager
def open_table(path: Path | Frame, options: ReadOptions) -> Iterator[Table]:
    """Open a file, a folder, standard input or an in-memory frame as a table.

    Rows are streamed where the format allows, so read them before the block ends.
    """
    if isinstance(path, Frame):
        yield with_json_columns(path.table(options), options)
        return
    if path is not STDIN and path.expanduser().is_dir():
        yield with_json_columns(folders.read(path, options, read_file), options)
        return
    with open_file(path) as file:
        yield with_json_columns(read_file(OpenedFile(path, file, options)), options)


def read_file(opened: OpenedFile) -> Table:
    """Read an open file with the first format that recognises it."""
    table: Table = next(module for module in _FORMATS if module.recognises(opened)).read(opened)
    return table
