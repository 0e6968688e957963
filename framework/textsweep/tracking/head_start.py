"""Creates a new local store in another process, while this one imports and reads the data.

MLflow creates a store by running every migration that it has ever had, which takes seconds.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from textsweep.system.atomic import atomic_path
from textsweep.tracking.environment import SETTINGS

_MAKE = (
    "import gc; gc.disable(); "  # collections would take a quarter of this short process's time
    "import mlflow, os, sys; mlflow.MlflowClient('sqlite:///' + sys.argv[1]); os._exit(0)"
)
# For each database being created: the process, and the temporary file that it writes.
_under_way: dict[Path, tuple[subprocess.Popen[bytes], Path]] = {}


@contextmanager
def head_start(database: Path | None) -> Iterator[None]:
    """Create a missing local store in the background while the block runs, if that saves time.

    The store is built in a temporary folder, so none is left if the block never opens it.
    """
    if database is None or database.exists() or not _would_be_quicker():
        yield
        return
    with TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAKE, draft],
            env=SETTINGS | dict(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _under_way[database] = process, draft
        try:
            yield
        finally:
            _under_way.pop(database, None)
            process.kill()
            process.wait()


def put_in_place(database: Path) -> None:
    """Wait for the store that `head_start` is creating, if any, and copy it to `database`.

    Call this with the store's lock held. If the background process failed, nothing is copied and
    MLflow creates the store as usual.
    """
    if database not in _under_way:
        return
    import sqlalchemy.orm  # noqa: F401 - a slow import, so do it while the process still runs

    process, draft = _under_way.pop(database)
    if process.wait() == 0 and draft.exists() and not database.exists():
        with atomic_path(database) as copy:
            shutil.copyfile(draft, copy)


def _would_be_quicker() -> bool:
    return "mlflow" not in sys.modules and (os.cpu_count() or 1) > 1
