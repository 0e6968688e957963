"""Makes a new local store in another process, while this one imports and reads the data.

MLflow makes a store by running every migration that it has ever had, which takes seconds.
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

_MAKE = "import mlflow, os, sys; mlflow.MlflowClient('sqlite:///' + sys.argv[1]); os._exit(0)"
_under_way: dict[Path, tuple[subprocess.Popen[bytes], Path]] = {}  # the maker, and its draft


@contextmanager
def head_start(database: Path | None) -> Iterator[None]:
    """If the block never opens the store, none is left."""
    if database is None or database.exists() or not _would_be_quicker():
        yield
        return
    with TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        maker = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAKE, draft],
            env=SETTINGS | dict(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _under_way[database] = maker, draft
        try:
            yield
        finally:
            _under_way.pop(database, None)
            maker.kill()
            maker.wait()


def put_in_place(database: Path) -> None:
    """Call it with the store's lock held. If the maker failed, MLflow makes the store as usual."""
    if database not in _under_way:
        return
    import sqlalchemy.orm  # noqa: F401 - slow, so done before the wait

    maker, draft = _under_way.pop(database)
    if maker.wait() == 0 and draft.exists() and not database.exists():
        with atomic_path(database) as copy:
            shutil.copyfile(draft, copy)


def _would_be_quicker() -> bool:
    return "mlflow" not in sys.modules and (os.cpu_count() or 1) > 1
