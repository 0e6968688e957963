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
from textsweep.records.job import Job
from textsweep.records.layout import SHARED
from textsweep.runs.cache import Cache, is_the_users, trim
from textsweep.settings import Settings
from textsweep.system.atomic import remove_abandoned_drafts

CHECKPOINTS = "checkpoints"
_STAGES = "stages"
_BOUNDED = "bounded"  # `Context.bounded_dir`
JOBS = "jobs"
_PRIVATE = (_STAGES, _BOUNDED, CHECKPOINTS, JOBS)  # they hold texts, or what is made of them


@dataclass(frozen=True)
class CacheFolder:
    root: Path
    bounded_dir: Path
    stages: Cache


@contextmanager
def opened_cache(
    settings: Settings, job: Job, note: Callable[[str], object]
) -> Iterator[CacheFolder]:
    root = writable_cache(settings.host.cache_dir, job.tracking.start_folder, note)
    limit = settings.host.cache_gb * 1e9
    for folder in (root, *root.iterdir()):
        with suppress(OSError):
            remove_abandoned_drafts(folder, ours=True)

    if not limit or "transient" in settings.dataset.registration.provides:
        with tempfile.TemporaryDirectory() as scratch:  # the folds of one run still share it
            shared = job.sweep_folder and job.sweep_folder / SHARED / _BOUNDED  # or a sweep's jobs
            yield CacheFolder(root, shared or Path(scratch), Cache(root / _STAGES, 0))
        return
    stages = Cache(root / _STAGES, limit)
    try:
        yield CacheFolder(root, root / _BOUNDED, stages)
    finally:
        trim([*stages.entries(), *root.glob(f"{_BOUNDED}/*")], limit)


def cache_root(named: str | None, start_folder: Path) -> Path:
    return start_folder / Path(named or platformdirs.user_cache_dir("textsweep")).expanduser()


def writable_cache(named: str | None, start_folder: Path, note: Callable[[str], object]) -> Path:
    root = cache_root(named, start_folder)
    if not (problem := _why_unwritable(root, is_ours=named is None)):
        return root
    note(
        f"The cache cannot be written ({problem}), so new work is kept only while this "
        "command runs. Set cache_dir to a folder that you can write to."
    )
    return Path(_stand_in(root).name)


def _why_unwritable(root: Path, is_ours: bool) -> str | None:
    """It makes the cache private. A folder that the user has named may be shared for a reason."""
    folder = root
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in [*([root] if is_ours else []), *(root / name for name in _PRIVATE)]:
            folder.mkdir(0o700, exist_ok=True)
            if not is_the_users(folder.stat()):
                return f"{folder} is another user's"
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
def _stand_in(root: Path) -> tempfile.TemporaryDirectory[str]:
    """A folder that lasts as long as this process, with a link to each file of the real cache."""
    stand_in = tempfile.TemporaryDirectory(prefix="textsweep-cache-")
    for place, below, files in os.walk(root):
        below[:] = [name for name in below if name not in (CHECKPOINTS, _BOUNDED)]  # written to
        copy = Path(stand_in.name) / Path(place).relative_to(root)
        copy.mkdir(exist_ok=True)
        for name in files:
            if not name.endswith(".lock"):
                with suppress(OSError):
                    (copy / name).symlink_to(Path(place, name))
    return stand_in
