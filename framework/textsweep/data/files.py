"""Opens users' files and turns their bytes into text."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from textsweep.errors import UserError, near_miss


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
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
                yield cast(BinaryIO, io.BufferedReader(gzip.GzipFile(fileobj=file), 1 << 20))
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


def format_suffix(path: Path) -> str:
    """'.csv' for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
