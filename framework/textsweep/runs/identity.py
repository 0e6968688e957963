"""Cache keys, which identify a piece of work by the content of its data, options and code."""

import hashlib
import importlib.util
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path

from textsweep.data.corpus import Corpus, digest, lines_digest
from textsweep.plugin.options import Choice
from textsweep.plugin.registration import file_options, target_module
from textsweep.plugin.registry import is_installed
from textsweep.runs.kept_test_rows import kept_table
from textsweep.settings import Settings, output_affecting_values
from textsweep.tracking.provenance import versions


def fingerprint(value: object) -> str:
    """Return a hash of the value, textsweep's source, and the versions of libraries and plugins."""
    described = json.dumps(
        [value, versions(), _source_digest("textsweep")], sort_keys=True, default=str
    )
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def describe_choice(choice: Choice) -> list[object]:
    """Return a plugin's part of a cache key: its code, its options, and the files they name."""
    options, files = (
        asdict(choice.options),
        [_content_digest(path) for path in _option_paths(choice)],
    )
    if is_installed(choice.kind, choice.name):
        code = _source_digest(target_module(choice.registration).partition(".")[0])
    else:  # code in a notebook can change unnoticed, so its results are never reused
        code = uuid.uuid4().hex
    return [choice.name, code, options, files, [describe_choice(part) for part in choice.parts]]


def is_cacheable(choice: Choice) -> bool:
    """Return whether the plugin and its parts are installed, so that their code can be hashed."""
    return all(is_installed(plugin.kind, plugin.name) for plugin in (choice, *choice.parts))


def names_a_pipe(choice: Choice) -> bool:
    """Return whether an option names a pipe, which can be read only once.

    An example is `dataset.path=<(...)`.
    """
    return bool(pipes_of(choice))


def pipes_of(choice: Choice) -> list[Path]:
    """Return the paths in a plugin's options that are neither files nor folders."""
    return [path for path in _option_paths(choice) if not (path.is_file() or path.is_dir())]


def job_key(settings: Settings, corpus: Corpus) -> str:
    """Return a hash of everything that a job's results depend on."""
    options = output_affecting_values(
        settings.flat, without="dataset"
    )  # the data is hashed by content
    plugins = [describe_choice(c) for c in settings.learners]
    splits = corpus.splits.values()
    # A run's tables give each row's file and line. A pipe's name is arbitrary, so it is left out.
    files = {
        Path(file).name
        for file in {origin[0] for split in splits for origin in split.origins if origin}
    }
    file_names = [] if names_a_pipe(settings.dataset) else sorted(files)
    data = [
        digest(*splits),
        lines_digest(*splits),
        file_names,
        corpus.window,
        corpus.classes,
        corpus.pool,
        corpus.target,
        corpus.order,
        settings.host.costs and _content_digest(Path(settings.host.costs).expanduser()),
    ]
    columns = [corpus.source, sorted(corpus.train.features)]  # the saved model reads them by name
    return fingerprint([options, plugins, data, columns, settings.device])


def input_paths(settings: Settings) -> list[Path]:
    """Return the files and folders that a job reads."""
    choices = [settings.dataset, *settings.learners]
    paths = [path for c in choices for plugin in (c, *c.parts) for path in _option_paths(plugin)]
    keep, costs = settings.host.split.keep, settings.host.costs
    paths += [Path(costs).expanduser()] if costs else []
    return [*paths, kept_table(keep)] if keep else paths


def _option_paths(choice: Choice) -> list[Path]:
    """Return the existing paths that a plugin's file options name."""
    values = [getattr(choice.options, name) for name in file_options(choice.registration)]
    values = [item for value in values for item in (value if isinstance(value, list) else [value])]
    # An empty value names nothing, though Path("") is the current folder.
    paths = (Path(str(v)).expanduser() for v in values if v and isinstance(v, str | int | Path))
    return [path for path in paths if os.path.exists(path)]  # noqa: PTH110 - it never raises


@cache
def _source_digest(package: str) -> str:
    """Return a digest of a package's source, which can change without a new version number."""
    spec = importlib.util.find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    files = (file for folder in folders or () for file in sorted(Path(folder).rglob("*.py")))
    return _digest_files(files if folders else [Path(spec.origin)] if spec and spec.origin else [])


def _content_digest(path: Path) -> str:
    return _digest_files(_files(path), path)


def _files(path: Path) -> Iterator[Path]:
    yield from sorted(path.rglob("*")) if path.is_dir() else [path]


def _digest_files(files: Iterable[Path], root: Path | None = None) -> str:
    total = hashlib.sha256()
    for file in filter(lambda file: file.is_file() and os.access(file, os.R_OK), files):
        with file.open("rb") as content:
            total.update(hashlib.file_digest(content, "sha256").digest())
        total.update(os.fsencode(file.relative_to(root) if root else file.name))
    return total.hexdigest()
