"""Opens users' files and turns their bytes into text."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from textsweep.errors import UserError, near_miss

_CHUNK_BYTES = 1 << 20


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """A user's file as bytes, unzipped if gzipped. Failure to read it is a UserError."""
    path = Path(path).expanduser()
    if not path.exists():
        siblings = [str(other) for other in path.parent.glob("*")]
        raise UserError(
            f"There is no file {path} (looked for {path.absolute()})."
            + (near_miss(str(path), siblings, "") or " Check the path.")
        )
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the file in it.")
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                yield io.BufferedReader(
                    cast(io.RawIOBase, gzip.GzipFile(fileobj=file)), _CHUNK_BYTES
                )
            else:
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
    except PermissionError as error:
        raise UserError(f"Cannot read {error.filename}: permission denied.") from error


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text and its encoding: the named one, its mark's, UTF-8, or else Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if encoding is None:
        found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
        return found.unicode_markup or "", found.original_encoding or "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, UnicodeError) as error:
        raise UserError(f"Cannot read the file as {encoding}: {error}.") from error


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str]:
    """A user's file as a stream of decoded lines, with their ends."""
    with open_file(path) as file:
        # In UTF-16 a line's end is not one byte, so that is read whole.
        size = -1 if b"\0" in file.peek(100)[:100] else _CHUNK_BYTES
        while chunk := b"".join(file.readlines(size)):
            yield from io.StringIO(decode(chunk, encoding)[0], newline="")


def format_suffix(path: Path) -> str:
    """'.csv' for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
