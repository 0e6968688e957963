"""The one rule for replacing files.

textsweep deletes or replaces only what it wrote and nobody has changed since, and never an input.
A ledger of checksums says which files those are. Any other file that is in the way stops a command
before it starts work; one that turns up later is kept under another name.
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
_FILE_MANAGERS = (".DS_Store", "Thumbs.db")


@dataclass(frozen=True)
class Ledger:
    """What was written in a folder. Lines are only added, and before their file is in place."""

    folder: Path
    path: Path

    @classmethod
    def beside(cls, record: Path) -> "Ledger":
        """That of a result which a record describes. `.run.sha256` goes with `run.json`."""
        return cls(record.parent, record.with_name(f".{record.stem}{LEDGER_SUFFIX}"))

    def note(self, name: str, content: Path) -> None:
        with self.path.open("ab") as file:
            file.write(os.fsencode(f"{checksum(content)}  {name}\n"))

    def note_existing(self, *names: str) -> None:
        """For the files that a library has just written."""
        for name in names:
            if (self.folder / name).is_file():
                self.note(name, self.folder / name)

    def unchanged(self, names: Iterable[str]) -> list[Path]:
        """Our files of these names, and ours within folders of these names."""
        sums = self._checksums()
        files = [file for name in names for file in _files_in(self.folder / name) if file in sums]
        return [file for file in files if not file.is_symlink() and checksum(file) in sums[file]]

    def obstacles(self, names: Iterable[str]) -> list[Path]:
        """The files that writing under these names might replace, and that we may not."""
        listed, found = self._checksums(), []
        for name in names:
            files = _files_in(self.folder / name)
            # What was added beside our files has a name that we do not use, so it can stay.
            at_stake = [file for file in files if file in listed] or files
            found += sorted(set(at_stake) - set(self.unchanged([name])))
        return found

    def give_up(self, names: Sequence[str], new: Path) -> None:
        """What `--force` does before the files of `new` come. `names` has the record first.

        The user's files in a folder such as `plots/` stay, unless a new one has the name. Of a
        result that has no ledger, they cannot be told from ours.
        """
        listed = self._checksums()
        has_no_ledger = (self.folder / names[0]).exists() and not listed
        for file in self.obstacles(names):
            name = file.relative_to(self.folder)
            if has_no_ledger or file in listed or len(name.parts) == 1 or (new / name).exists():
                file.unlink()

    def discard(self, names: Sequence[str]) -> None:
        """Delete our files, and the folders that are then empty."""
        for file in self.unchanged(names):
            file.unlink()
        for top in (self.folder / name for name in names):
            for place, _, _ in () if top.is_symlink() else os.walk(top, topdown=False):
                with suppress(OSError):
                    Path(place).rmdir()

    def adding(self) -> AbstractContextManager[Path]:
        """Give an empty folder. What the block writes there is noted, and moved into ours."""
        return self.replacing(())

    @contextmanager
    def replacing(self, names: Sequence[str], *, force: bool = False) -> Iterator[Path]:
        """Like `adding`, but what we wrote under these names goes once the block has ended well."""
        with draft_folder(self.folder if self.folder.is_dir() else self.folder.parent) as scratch:
            (draft := scratch / "new").mkdir()
            yield draft
            with uninterrupted():
                self.folder.mkdir(exist_ok=True)
                pass_on_permissions(self.folder, draft)
                if force:
                    self.give_up(names, draft)
                self.discard(names)
                for file in _files_in(draft):
                    self.note(file.relative_to(draft).as_posix(), file)
                move_in(draft, self.folder)

    def _checksums(self) -> dict[Path, set[str]]:
        sums: dict[Path, set[str]] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in os.fsdecode(self.path.read_bytes()).splitlines():
                digest, _, name = line.partition("  ")
                sums.setdefault(self.folder / name, set()).add(digest)
        return sums


def refuse_obstacles(obstacles: Sequence[Path], folder: Path, key: str) -> None:
    """`key` is the option or override that names the folder."""
    if obstacles:
        names = [path.relative_to(folder).as_posix() for path in obstacles]
        raise UserError(
            f"{folder} holds {listing(names)}, which textsweep did not write, or which changed "
            f"since. Move what you want to keep, change {key}, or add --force to replace them."
        )


def refuse_inputs(inputs: Iterable[Path], outputs: Sequence[Path], key: str) -> None:
    """Not even --force replaces a file that the command reads."""
    replaced = [path.resolve() for path in outputs if path.exists()]
    for given in inputs:
        if any(given.resolve().is_relative_to(path) for path in replaced):
            raise UserError(
                f"{given} is an input, and would be replaced. Copy it elsewhere, or change {key}."
            )


def pass_on_permissions(old: Path, new: Path) -> None:
    """From a folder's files to those of the same names in another, which will replace them."""
    for path in new.rglob("*"):
        copy_permissions(old / path.relative_to(new), path)


def move_in(source: Path, target: Path, last: Sequence[str] = ()) -> None:
    """Move all that a folder holds into another: ledgers first, and the `last` names last."""

    def turn(path: Path) -> tuple[bool, bool]:
        return path.name in last, path.suffix != LEDGER_SUFFIX

    for path in sorted(source.iterdir(), key=turn):
        place = target / path.name
        if path.is_dir() and place.is_dir() and not place.is_symlink():
            move_in(path, place, last)
            path.rmdir()
        else:
            _keep_aside(place)
            path.replace(place)


@contextmanager
def output_path(target: Path) -> Iterator[Path]:
    """Like `atomic_path`, for a file where the user has asked for one.

    A file that is there is replaced only if an earlier call wrote it and nobody has changed it.
    Any other is kept beside it under another name, with a message.

    Args:
        target: Where the file is to be. Its parent is made if need be.

    Yields:
        A path that does not exist yet, for the block to write.

    Example:
        >>> with output_path(Path(options.export_dir) / "words.txt") as draft:
        ...     draft.write_text(" ".join(words))
    """
    with replacing_file(target, any_there=False) as draft:
        yield draft


@contextmanager
def replacing_file(target: Path, *, any_there: bool) -> Iterator[Path]:
    """`any_there` says that a file which is there may go, whoever wrote it."""
    real, ledger = target.resolve(), ledger_of_file(target)
    with atomic_path(target) as draft:
        yield draft
        if draft == target:  # a pipe or a device
            return
        if not any_there and ledger.obstacles([real.name]):
            _keep_aside(real)
        with suppress(OSError):  # then the next command will ask for --force
            ledger.path.parent.mkdir(parents=True, exist_ok=True)
            ledger.path.unlink(missing_ok=True)
            ledger.note(real.name, draft)


def ledger_of_file(path: Path) -> Ledger:
    """A lone file's is in the user's cache, so that nothing is left beside the file."""
    real = path.resolve()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    name = hashlib.sha256(os.fsencode(real)).hexdigest()[:32]
    return Ledger(real.parent, cache / "textsweep" / "written" / name)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(path: Path) -> list[Path]:
    """A link counts as a file, and is not followed."""
    if path.is_dir() and not path.is_symlink():
        inner = (one for one in path.iterdir() if one.name not in _FILE_MANAGERS)
        return [file for one in sorted(inner) for file in _files_in(one)]
    return [path] if path.is_file() or path.is_symlink() else []


def _keep_aside(path: Path) -> None:
    if os.path.lexists(path):
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        free = next(name for name in names if not os.path.lexists(name))
        path.rename(free)
        say(f"{path} was in the way, and is kept as {free.name}.", "yellow")
