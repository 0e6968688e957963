"""Opens the cache folder for a run, and tidies it afterwards."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from textsweep.plugin.context import DOWNLOADS
from textsweep.records.layout import SHARED
from textsweep.runs.cache import Cache, is_owned_by_user, trim
from textsweep.settings import Settings
from textsweep.system.atomic import remove_abandoned_drafts

CHECKPOINTS = "checkpoints"
_STAGES = "stages"
_BOUNDED = "bounded"  # `Context.bounded_dir`
JOBS = "jobs"
# These folders hold the user's texts, or data derived from them.
_PRIVATE_FOLDERS = (_STAGES, _BOUNDED, CHECKPOINTS, JOBS)


@dataclass(frozen=True)
class CacheFolder:
    """The parts of an open cache folder.

    Attributes:
        root: The cache folder itself.
        bounded_dir: The folder for plugins' files that count towards the cache's size limit.
        stages: The cache of stage results.
    """

    root: Path
    bounded_dir: Path
    stages: Cache


@contextmanager
def opened_cache(
    settings: Settings, start_folder: Path, sweep_folder: Path | None, note: Callable[[str], object]
) -> Iterator[CacheFolder]:
    """Open the cache, and trim it to `cache_gb` when the block ends.

    No stage is cached if `cache_gb` is 0, or if the dataset plugin provides "transient".
    """
    root = writable_cache(settings.host.cache_dir, start_folder, note)
    limit = settings.host.cache_gb * 1e9
    for folder in (root, *root.iterdir()):
        with suppress(OSError):
            remove_abandoned_drafts(folder, ours=True)

    if not limit or "transient" in settings.dataset.registration.provides:
        # Nothing is cached, but a run's folds, or a sweep's jobs, still share a folder.
        with tempfile.TemporaryDirectory() as scratch:
            shared = sweep_folder and sweep_folder / SHARED / _BOUNDED
            yield CacheFolder(root, shared or Path(scratch), Cache(root / _STAGES, 0))
        return
    stages = Cache(root / _STAGES, limit)
    try:
        yield CacheFolder(root, root / _BOUNDED, stages)
    finally:
        trim([*stages.entries(), *root.glob(f"{_BOUNDED}/*")], limit)


def cache_root(cache_dir: str | None, start_folder: Path) -> Path:
    """Return `cache_dir` resolved against `start_folder`, or else the user's default cache."""
    return start_folder / Path(cache_dir or platformdirs.user_cache_dir("textsweep")).expanduser()


def writable_cache(
    cache_dir: str | None, start_folder: Path, note: Callable[[str], object]
) -> Path:
    """Return the cache folder, or a temporary mirror of it if it cannot be written."""
    root = cache_root(cache_dir, start_folder)
    if not (problem := _why_unwritable(root, is_ours=cache_dir is None)):
        return root
    note(
        f"The cache cannot be written ({problem}), so new results are cached only until this "
        "command ends. Set cache_dir to a folder that you can write to."
    )
    return Path(_temporary_mirror(root).name)


def _why_unwritable(root: Path, is_ours: bool) -> str | None:
    """Create the cache's folders as private ones. Return why they cannot be written, or None.

    An existing root is made private only if `is_ours`, which means that it is the default folder.
    A folder that the user has named may be shared on purpose.
    """
    folder = root
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in [*([root] if is_ours else []), *(root / name for name in _PRIVATE_FOLDERS)]:
            folder.mkdir(0o700, exist_ok=True)
            if not is_owned_by_user(folder.stat()):
                return f"{folder} belongs to another user"
            if folder.stat().st_mode & 0o077:
                with suppress(PermissionError):  # some file systems have no modes
                    folder.chmod(0o700)
        for folder in (root, root / _STAGES, root / CHECKPOINTS, root / DOWNLOADS):
            if folder.exists():
                tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"{folder}: {error.strerror}"
    return None


@cache
def _temporary_mirror(root: Path) -> tempfile.TemporaryDirectory[str]:
    """Return a folder that lasts as long as this process, with links to the real cache's files."""
    mirror = tempfile.TemporaryDirectory(prefix="textsweep-cache-")
    for folder, subfolders, files in os.walk(root):
        # Files in these folders are written to, so links to the real ones would not do.
        subfolders[:] = [name for name in subfolders if name not in (CHECKPOINTS, _BOUNDED)]
        mirror_folder = Path(mirror.name) / Path(folder).relative_to(root)
        mirror_folder.mkdir(exist_ok=True)
        for name in files:
            if not name.endswith(".lock"):
                with suppress(OSError):
                    (mirror_folder / name).symlink_to(Path(folder, name))
    return mirror
