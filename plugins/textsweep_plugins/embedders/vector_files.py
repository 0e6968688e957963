"""Reads GloVe and word2vec files. Each is parsed once into the cache, then memory-mapped."""

import codecs
import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from textsweep import Context, UserError, WordVectors, atomic_path, open_file

Entry = tuple[str, NDArray[np.float32]]

_LONGEST_LINE = 100_000  # bytes
_FORMAT_HINT = (
    "Expected GloVe or word2vec text (a word, then its numbers), or word2vec's binary .bin."
)


def read_vectors(path: Path, member: str | None, context: Context) -> WordVectors:
    """Return the word vectors in a file.

    Args:
        path: A GloVe or word2vec file, or a zip archive that holds one.
        member: The file to read from a zip archive that holds several.
        context: Provides the cache folder and the progress bar.
    """
    path = path.expanduser()
    # `open_file` is called only for its error messages. The digest is of the stored bytes, before
    # any decompression.
    with open_file(path), path.open("rb") as stored:
        digest = hashlib.file_digest(stored, "sha256")
    digest.update((member or "").encode() if zipfile.is_zipfile(path) else b"")
    folder = context.cache_dir / "vectors" / digest.hexdigest()[:32]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        with suppress(OSError, ValueError, KeyError):  # absent or damaged: parse again
            return _memory_map(folder)
        with (
            context.progress(f"Parsing {path.name} (needed only once)"),
            atomic_path(folder) as draft,
        ):
            _store(_entries(path, member), draft, path)
        return _memory_map(folder)


def _memory_map(folder: Path) -> WordVectors:
    """Memory-map the vectors that `_store` wrote to a cache folder."""
    index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    shape = (len(index["words"]), index["dimensions"])
    return WordVectors(index["words"], np.memmap(folder / "vectors.f32", np.float32, "r", 0, shape))


def _store(entries: Iterator[Entry], folder: Path, source: Path) -> None:
    """Write the vectors to a cache folder as raw float32, with their words in index.json."""
    folder.mkdir()
    words, dimensions = [], 0
    with (folder / "vectors.f32").open("wb") as file:
        for word, vector in entries:
            if not np.isfinite(vector).all():
                raise UserError(f"{source}: the vector of '{word}' holds NaN or infinity.")
            words.append(word)
            dimensions = len(vector)
            file.write(vector.tobytes())
    if not words:
        raise UserError(f"{source} holds no vectors. {_FORMAT_HINT}")
    index = {"words": words, "dimensions": dimensions}
    (folder / "index.json").write_text(json.dumps(index), encoding="utf-8")


def _entries(path: Path, member: str | None) -> Iterator[Entry]:
    """Yield each word and its vector, from either the text or the binary format."""
    if path.name.removesuffix(".gz").endswith(".bin") and not _is_text(path):
        yield from _binary_entries(path)
    else:
        with _open_member(path, member) as file:
            yield from _text_entries(file, path)


def _is_text(path: Path) -> bool:
    """Return whether a file is text. gensim writes text by default, even to a .bin file."""
    with open_file(path) as file:
        second_line = [file.readline(_LONGEST_LINE) for _ in range(2)][1]
    return re.fullmatch(rb"\S+( -?\d[\d.e+-]*)+\s*", second_line) is not None


@contextmanager
def _open_member(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    """Open a file, or the right member of a zip archive."""
    if path.suffix.lower() != ".zip":
        with open_file(path) as file:
            yield file
        return
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if len(names) != 1 and member not in names:
                raise UserError(f"{path} holds {', '.join(names)}. Unpack it and name one file.")
            with archive.open(names[0] if len(names) == 1 else str(member)) as inner:
                yield inner
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and fetch it again.") from error


def _text_entries(file: IO[bytes], path: Path) -> Iterator[Entry]:
    lines = ((line_number, line) for line_number, line in enumerate(file, 1) if line.strip())
    line_number, first_line = next(lines, (1, b""))
    first_line = first_line.removeprefix(codecs.BOM_UTF8)
    fields, declared_count = first_line.split(), None
    if len(fields) == 2 and all(map(bytes.isdigit, fields)):
        declared_count, dimensions = map(int, fields)
    else:
        dimensions, lines = len(fields) - 1, chain([(line_number, first_line)], lines)  # type: ignore[assignment]
    count = 0
    for count, (line_number, line) in enumerate(lines, 1):  # noqa: B007
        # Split from the right, because some files have words that contain spaces.
        word, *numbers = line.rsplit(None, dimensions) or [b""]
        try:
            vector = np.array(numbers, dtype=np.float32)
        except ValueError:
            vector = np.empty(0, dtype=np.float32)
        if len(vector) != dimensions or dimensions < 1:
            raise UserError(
                f"{path}, line {line_number} is not a word and its vector. {_FORMAT_HINT}"
            )
        yield word.strip().decode(errors="replace"), vector
    if declared_count not in (None, count):
        raise UserError(
            f"The header of {path} announces {declared_count:,} words, but the file holds "
            f"{count:,}. It may be incomplete, so copy it again."
        )


def _binary_entries(path: Path) -> Iterator[Entry]:
    from gensim.models import KeyedVectors

    try:
        keyed_vectors = KeyedVectors.load_word2vec_format(
            str(path), binary=True, unicode_errors="replace"
        )
    except (ValueError, EOFError) as error:
        raise UserError(f"Cannot read {path} ({error}). {_FORMAT_HINT}") from error
    return zip(keyed_vectors.index_to_key, keyed_vectors.vectors, strict=True)
