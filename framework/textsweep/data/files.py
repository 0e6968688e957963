"""Opens users' files and turns their bytes into text."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import cast

from textsweep.data.limits import MAX_CHARACTERS, MAX_LINE_BYTES, MAX_PIECE_BYTES
from textsweep.system.errors import UserError, listing, near_miss

STDIN = Path("standard input")  # compared by identity, so no file name can mean it
_CHUNK_BYTES = 1 << 20
_LEAST_CONFIDENCE = 0.1
_OPTION = "dataset.encoding="


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """Open a user's file as bytes, unzipping it if it is gzipped.

    Args:
        path: The file's path, which may begin with ~.

    Yields:
        The open file.

    Raises:
        UserError: If the path is missing or is a folder, or the file is unreadable or truncated.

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
        raise UserError(f"{path} is a folder. Name a file inside the folder.")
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
    """Decode the bytes of a user's file, detecting the encoding if none is given.

    Args:
        data: The bytes.
        encoding: The encoding's name. None tries UTF-8 first, and then detects one with chardet.

    Returns:
        The text, and the encoding that it was read with.

    Raises:
        UserError: If the encoding is unknown, does not fit the bytes, or cannot be detected.

    Example:
        >>> decode("Café".encode())
        ('Café', 'utf-8')
    """
    try:
        return _decode(data, encoding, None)
    except UnicodeDecodeError as error:
        raise _undecodable("The file", error, 0, _OPTION) from error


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
    file: io.BufferedReader,
    path: Path,
    encoding: str | None,
    note: Callable[[str], None],
    *,
    usual: str | None = None,
    option: str = _OPTION,
) -> Iterator[str]:
    """Yield the lines of an open binary file as text, with their line ends.

    Args:
        file: The open file.
        path: The file's name, for messages.
        encoding: The encoding that the user named. None tries UTF-8, and then detects one.
        note: Receives a message if the file is read in an encoding that is not Unicode.
        usual: The encoding to use, instead of detecting one, if the file is not Unicode.
        option: The option with which the user names an encoding, for messages.
    """
    is_noted, lines_read = encoding is not None, 0
    is_wide = b"\0" in file.peek(4096)  # as UTF-16 is, where a line's end is not one byte
    while chunk := _whole_lines(file, is_wide, f"{path}, from line {lines_read + 1:,}"):
        try:
            text, used_encoding = _decode(chunk, encoding, usual)
        except UnicodeDecodeError as error:
            raise _undecodable(str(path), error, lines_read, option) from error
        if 10 * text.count("\0", 0, 1000) > len(text[:1000]):
            raise UserError(
                f"{path} is either not a text file, or is UTF-16 without a byte order mark. For "
                f"UTF-16, set {option}utf-16-le"
            )
        if not is_noted and not used_encoding.startswith("utf"):
            words = [word for word in re.split(r"[\x00-@]+", text) if not word.isascii()][:3]
            note(
                f"{path} is not UTF-8, so it is read as {used_encoding}, which gives words such "
                f"as {listing(words)}. If those words are garbled, name the file's encoding with "
                f"{option}NAME"
            )
            is_noted, usual = True, used_encoding
        lines_read += chunk.count(b"\n")
        # A StringIO takes four bytes for each character, so a huge single line bypasses it.
        is_one_line = len(text) > MAX_CHARACTERS and not re.search(r"\r[^\n]|\n[^\0]", text)
        yield from [text] if is_one_line else io.StringIO(text, newline="")


def _whole_lines(file: io.BufferedReader, to_the_end: bool, where: str) -> bytes:
    """Read about a megabyte up to a line end, or all the rest. Refuse a piece over the limit."""
    start = file.read(_CHUNK_BYTES)
    # All of a file may be one line, if it is JSON or ends its lines as old Macs did.
    is_one_piece = to_the_end or b"\r" in start or start.lstrip(b"\xef\xbb\xbf ")[:1] in b"[{"
    max_bytes = MAX_PIECE_BYTES if is_one_piece else MAX_LINE_BYTES
    parts, size = [start], 0
    while parts[-1] and (to_the_end or not parts[-1].endswith(b"\n")):
        parts.append(file.read(_CHUNK_BYTES) if to_the_end else file.readline(_CHUNK_BYTES))
        if (size := size + len(parts[-1])) > max_bytes:
            kind = "a file in UTF-16" if to_the_end else "a line"
            raise UserError(
                f"{where}: {kind} is longer than the limit of {max_bytes // 10**6} MB. Save the "
                "file as CSV or JSON Lines in UTF-8, with one row per line."
            )
    return b"".join(parts)


def _decode(data: bytes, encoding: str | None, fallback: str | None) -> tuple[str, str]:
    """Return the text and its encoding: the named one, or UTF-8, or `fallback`, or chardet's."""
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff"), encoding or "utf-8"
    except LookupError as error:
        raise UserError(f"There is no encoding '{encoding}'. Try one such as cp1251.") from error
    except UnicodeDecodeError as error:
        error.encoding = encoding or "UTF-8"  # Python calls every one-byte encoding "charmap"
        # If most non-ASCII characters decode, the data is damaged UTF-8, and not another encoding.
        non_ascii = re.sub(r"[\x00-\x7f]+", "", data.decode(errors="replace"))
        if encoding or (b"\0" not in data and 2 * non_ascii.count("\ufffd") <= len(non_ascii)):
            raise
        if fallback and b"\0" not in data:
            return _decode(data, fallback, None)
        import chardet

        detected = chardet.detect(data, max_bytes=len(data), prefer_superset=True)
        name = (detected["encoding"] or "utf-8").lower()
        is_unusual = data.decode(name, "replace") != data.decode("cp1252", "replace")
        if is_unusual and detected["confidence"] < _LEAST_CONFIDENCE:  # as with only a few words
            raise
        return _decode(data, name, None)


def _undecodable(name: str, error: UnicodeDecodeError, lines_before: int, option: str) -> UserError:
    line = 1 + lines_before + error.object.count(b"\n", 0, error.start)
    return UserError(
        f"{name}, line {line} is not {error.encoding}: it has the byte "
        f"{error.object[error.start]:#04x}. If the rest of the file is {error.encoding}, correct "
        f"that line. Otherwise name the file's encoding, such as {option}cp1252 for Western "
        "languages, cp1251 for Cyrillic, gbk for Chinese or shift_jis for Japanese."
    )


def format_suffix(path: Path) -> str:
    """Return the lower-case suffix that names the format: '.csv' for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
