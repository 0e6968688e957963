"""Opens users' files and turns their bytes into text."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import cast

from textsweep.errors import UserError, near_miss

STDIN = Path("standard input")  # compared by identity, so no file name can mean it
_CHUNK_BYTES = 1 << 20


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """Open a user's file as bytes, unzipping it if it is gzipped.

    Args:
        path: The file. It may begin with ~.

    Yields:
        The open file.

    Raises:
        UserError: If it is absent, a folder, forbidden, or cut short.

    Example:
        >>> with open_file("reviews.json.gz") as file:
        ...     text, _ = decode(file.read())
    """
    piped, path = path is STDIN, Path(path).expanduser()
    if not piped and not path.exists():
        siblings = [str(other) for other in path.parent.glob("*")]
        raise UserError(
            f"There is no file {path} (looked for {path.absolute()})."
            + (near_miss(str(path), siblings, "") or " Check the path.")
        )
    if not piped and path.is_dir():
        raise UserError(f"{path} is a folder. Name the file in it.")
    try:
        stdin = cast(io.BufferedReader, getattr(sys.stdin, "buffer", None))
        with nullcontext(stdin) if piped else path.open("rb") as file:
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
    """Turn a user's bytes into text.

    Args:
        data: The bytes.
        encoding: None goes by a byte-order mark, or else tries UTF-8 and then Windows-1252.

    Returns:
        The text, and the encoding that it was read with.

    Raises:
        UserError: If the named encoding is unknown or does not fit the bytes.

    Example:
        >>> decode("Café".encode())
        ('Café', 'utf-8')
    """
    from bs4.dammit import UnicodeDammit

    if encoding is None:
        found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
        return found.unicode_markup or "", found.original_encoding or "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, UnicodeError) as error:
        raise UserError(f"Cannot read the file as {encoding}: {error}.") from error


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str]:
    """Stream the lines of a user's text file, gzipped or not.

    Args:
        path: The file.
        encoding: As for `decode`.

    Yields:
        Each line, with its line end.

    Raises:
        UserError: If the file cannot be opened, or is not text.

    Example:
        >>> next(read_lines("reviews.txt"))
        'Lovely tea.\\n'
    """
    with open_file(path) as file:
        yield from decoded_lines(file, Path(path), encoding, lambda _: None)


def decoded_lines(
    file: io.BufferedReader, path: Path, encoding: str | None, note: Callable[[str], None]
) -> Iterator[str]:
    # In UTF-16 a line's end is not one byte, so that is read whole.
    size, noted = -1 if b"\0" in file.peek(4096) else _CHUNK_BYTES, encoding is not None
    while chunk := b"".join(file.readlines(size)):
        text, found = decode(chunk, encoding)
        if 10 * text.count("\0", 0, 1000) > len(text[:1000]):
            raise UserError(f"{path} is not text, or is UTF-16 without a mark. Save it as UTF-8.")
        if not noted and not found.startswith("utf"):
            note(f"{path} is not UTF-8, so it is read as {found}. If it is not, name its encoding.")
            noted = True
        yield from io.StringIO(text, newline="")


def format_suffix(path: Path) -> str:
    """'.csv' for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
