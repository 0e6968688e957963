"""Enforces the rule for replacing files.

textsweep deletes or replaces only files that it wrote and that nobody has changed since, and never
an input. A ledger of checksums says which files those are. Any other file that is in the way stops
a command before it starts work. If such a file appears later, it is kept under another name.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from textsweep.system.atomic import atomic_path, copy_permissions, draft_folder
from textsweep.system.errors import UserError, listing
from textsweep.system.signals import uninterrupted
from textsweep.system.terminal import say

LEDGER_SUFFIX = ".sha256"
_FILE_MANAGER_FILES = (".DS_Store", "Thumbs.db")


@dataclass(frozen=True)
class Ledger:
    """The checksums of the files that textsweep wrote in a folder.

    Lines are only ever appended, and each is written before its file is moved into place.

    Attributes:
        folder: The folder that the recorded names are relative to.
        path: The ledger's own file.
    """

    folder: Path
    path: Path

    @classmethod
    def beside(cls, record: Path) -> "Ledger":
        """Return the ledger that goes with a record file, such as `.run.sha256` for `run.json`."""
        return cls(record.parent, record.with_name(f".{record.stem}{LEDGER_SUFFIX}"))

    def note(self, name: str, content: Path) -> None:
        """Record the checksum of the file `content` under `name`, relative to the folder."""
        with self.path.open("ab") as file:
            file.write(os.fsencode(f"{checksum(content)}  {name}\n"))

    def note_existing(self, *names: str) -> None:
        """Record files that are already in the folder, such as those a library has just written."""
        for name in names:
            if (self.folder / name).is_file():
                self.note(name, self.folder / name)

    def unchanged(self, names: Iterable[str]) -> list[Path]:
        """Return the recorded, unmodified files with these names, or in folders so named."""
        checksums = self._checksums()
        files = [
            file for name in names for file in _files_in(self.folder / name) if file in checksums
        ]
        return [
            file for file in files if not file.is_symlink() and checksum(file) in checksums[file]
        ]

    def obstacles(self, names: Iterable[str]) -> list[Path]:
        """Return the files that writing under these names might replace, but must not."""
        checksums, blocking = self._checksums(), []
        for name in names:
            files = _files_in(self.folder / name)
            # A file that the user added beside textsweep's has a name that textsweep does not use,
            # so it can stay.
            at_risk = [file for file in files if file in checksums] or files
            blocking += sorted(set(at_risk) - set(self.unchanged([name])))
        return blocking

    def delete_obstacles(self, names: Sequence[str], draft: Path) -> None:
        """Delete the obstacles, as `--force` does before the new files are moved in.

        The user's files in a subfolder such as `plots/` stay, unless a new file has the same name.
        If the old result has no ledger, they cannot be told from textsweep's, and are deleted too.

        Args:
            names: The files and subfolders of the result. The record file must come first.
            draft: The folder with the new files.
        """
        checksums = self._checksums()
        has_no_ledger = (self.folder / names[0]).exists() and not checksums
        for file in self.obstacles(names):
            name = file.relative_to(self.folder)
            if (
                has_no_ledger
                or file in checksums
                or len(name.parts) == 1
                or (draft / name).exists()
            ):
                file.unlink()

    def discard(self, names: Sequence[str]) -> None:
        """Delete the recorded, unmodified files under these names, and then any empty folders."""
        for file in self.unchanged(names):
            file.unlink()
        for top in (self.folder / name for name in names):
            for folder, _, _ in () if top.is_symlink() else os.walk(top, topdown=False):
                with suppress(OSError):
                    Path(folder).rmdir()

    def adding(self) -> AbstractContextManager[Path]:
        """Provide an empty draft folder, whose files are then recorded and moved into `folder`."""
        return self.replacing(())

    @contextmanager
    def replacing(self, names: Sequence[str], *, force: bool = False) -> Iterator[Path]:
        """Yield an empty draft folder, whose files replace an earlier result if the block succeeds.

        Args:
            names: The files and subfolders of the earlier result, which are passed to `discard`.
            force: Also delete the files that are in the way, with `delete_obstacles`.
        """
        with draft_folder(self.folder if self.folder.is_dir() else self.folder.parent) as scratch:
            (draft := scratch / "new").mkdir()
            yield draft
            with uninterrupted():
                self.folder.mkdir(exist_ok=True)
                pass_on_permissions(self.folder, draft)
                if force:
                    self.delete_obstacles(names, draft)
                self.discard(names)
                for file in _files_in(draft):
                    self.note(file.relative_to(draft).as_posix(), file)
                move_in(draft, self.folder)

    def _checksums(self) -> dict[Path, set[str]]:
        """Return every checksum that has been recorded for each file."""
        checksums: dict[Path, set[str]] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in os.fsdecode(self.path.read_bytes()).splitlines():
                digest, _, name = line.partition("  ")
                checksums.setdefault(self.folder / name, set()).add(digest)
        return checksums


def refuse_obstacles(obstacles: Sequence[Path], folder: Path, key: str) -> None:
    """Raise a UserError if any file is in the way. `key` is the option that names the folder."""
    if obstacles:
        names = [path.relative_to(folder).as_posix() for path in obstacles]
        raise UserError(
            f"{folder} holds {listing(names)}, which textsweep did not write, or which changed "
            f"after textsweep wrote them. Move what you want to keep, change {key}, or add "
            "--force to replace those files."
        )


def refuse_inputs(inputs: Iterable[Path], outputs: Sequence[Path], key: str) -> None:
    """Raise a UserError if an output would replace an input, which not even --force allows.

    `key` is the option that names the output.
    """
    replaced = [path.resolve() for path in outputs if path.exists()]
    for input_path in inputs:
        if any(input_path.resolve().is_relative_to(path) for path in replaced):
            raise UserError(
                f"{input_path} is an input, and would be replaced by the output. Copy the input "
                f"elsewhere, or change {key}."
            )


def pass_on_permissions(old: Path, new: Path) -> None:
    """Copy the permissions of the files in `old` to the files of the same names in `new`."""
    for path in new.rglob("*"):
        copy_permissions(old / path.relative_to(new), path)


def move_in(source: Path, target: Path, last: Sequence[str] = ()) -> None:
    """Move the contents of `source` into `target`: ledgers first, and the `last` names last.

    A file that is in the way is kept under another name.
    """

    def move_order(path: Path) -> tuple[bool, bool]:
        return path.name in last, path.suffix != LEDGER_SUFFIX

    for path in sorted(source.iterdir(), key=move_order):
        destination = target / path.name
        if path.is_dir() and destination.is_dir() and not destination.is_symlink():
            move_in(path, destination, last)
            path.rmdir()
        else:
            _keep_aside(destination)
            path.replace(destination)


@contextmanager
def output_path(target: Path) -> Iterator[Path]:
    """Write a file atomically, like `atomic_path`, at a path that the user chose.

    An existing file is replaced only if an earlier call wrote it and nobody has changed it since.
    Any other existing file is renamed and kept in the same folder, and the user is told.

    Args:
        target: The path of the file. Its parent folder is created if needed.

    Yields:
        A path that does not exist yet, for the block to write.

    Example:
        >>> with output_path(Path(options.export_dir) / "words.txt") as draft:
        ...     draft.write_text(" ".join(words))
    """
    with replacing_file(target, overwrite_any=False) as draft:
        yield draft


@contextmanager
def replacing_file(target: Path, *, overwrite_any: bool) -> Iterator[Path]:
    """Yield a draft path that atomically replaces `target`, and record it in the file's ledger.

    Args:
        target: The file to write.
        overwrite_any: Replace an existing file whoever wrote it. Otherwise a file that textsweep
            did not write, or that has changed since, is kept under another name.
    """
    resolved, ledger = target.resolve(), ledger_of_file(target)
    with atomic_path(target) as draft:
        yield draft
        if draft == target:  # a pipe or a device
            return
        if not overwrite_any and ledger.obstacles([resolved.name]):
            _keep_aside(resolved)
        with suppress(OSError):  # without a ledger, the next command will ask for --force
            ledger.path.parent.mkdir(parents=True, exist_ok=True)
            ledger.path.unlink(missing_ok=True)
            ledger.note(resolved.name, draft)


def ledger_of_file(path: Path) -> Ledger:
    """Return a single file's ledger, kept in the user's cache so as not to clutter its folder."""
    resolved = path.resolve()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    name = hashlib.sha256(os.fsencode(resolved)).hexdigest()[:32]
    return Ledger(resolved.parent, cache / "textsweep" / "written" / name)


def checksum(path: Path) -> str:
    """Return the SHA-256 digest of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(path: Path) -> list[Path]:
    """Return the files at or below a path. A symlink counts as a file, and is not followed."""
    if path.is_dir() and not path.is_symlink():
        children = (child for child in path.iterdir() if child.name not in _FILE_MANAGER_FILES)
        return [file for child in sorted(children) for file in _files_in(child)]
    return [path] if path.is_file() or path.is_symlink() else []


def _keep_aside(path: Path) -> None:
    """Rename whatever is at the path to `<stem>.kept-<number>`, and tell the user."""
    if os.path.lexists(path):
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        free_path = next(name for name in names if not os.path.lexists(name))
        path.rename(free_path)
        say(f"{path} would have been overwritten, so it is kept as {free_path.name}.", "yellow")
