"""Plugins in single files, which the user names with `--plugin FILE`.

The files are listed in an environment variable, so that every worker process finds them too. Only
the user can name such a file: nothing in a saved model or a run's folder is ever imported.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from textsweep.system.errors import UserError, describe

FILES_VARIABLE = "TEXTSWEEP_PLUGIN_FILES"


def plugin_files() -> list[Path]:
    """Return the files that the current command was given."""
    return [Path(name) for name in os.environ.get(FILES_VARIABLE, "").split(os.pathsep) if name]


@contextmanager
def using_plugin_files(names: Sequence[str]) -> Iterator[None]:
    """Make these files plugins of this process, and of those that it starts, while the block runs.

    Raises:
        UserError: If a file is absent, or cannot be imported.
    """
    if not names:
        yield
        return
    files = list(dict.fromkeys(Path(name).expanduser().resolve() for name in names))
    previous_values = {name: os.environ.get(name) for name in (FILES_VARIABLE, "PYTHONPATH")}
    os.environ[FILES_VARIABLE] = os.pathsep.join(map(str, files))
    # A cluster's worker unpickles a plugin's options before any of our code runs there.
    search_path = [previous_values["PYTHONPATH"], *(str(file.parent) for file in files)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    try:
        for file in files:
            import_plugin_file(file)
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def import_plugin_file(file: Path) -> ModuleType:
    """Import a file under its own name, so that a target such as "my_file:MyModel" is found.

    Raises:
        UserError: If the file is absent, has the name of another module, or raises an error.
    """
    if not file.is_file():
        raise UserError(f"There is no file {file}. Check --plugin.")
    if file.suffix != ".py" or "." in file.stem:
        raise UserError(f"--plugin takes a Python file such as my_plugin.py, and not {file.name}.")
    if str(file.parent) not in sys.path:
        # Add the folder last, so that other files in it cannot shadow an installed package.
        sys.path.append(str(file.parent))
        importlib.invalidate_caches()
    spec = importlib.util.find_spec(file.stem)
    if not (spec and spec.origin and Path(spec.origin).resolve() == file.resolve()):
        raise UserError(
            f"The plugin file has the same name as another Python module, '{file.stem}'. Rename "
            f"{file}."
        )
    try:
        return importlib.import_module(file.stem)
    except (Exception, SystemExit) as error:
        raise UserError(f"The plugin file {file} cannot be imported. {describe(error)}") from error
