"""When two pieces of work are the same: by the content of their data, options and code."""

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
from textsweep.runs.keeping import kept_table
from textsweep.settings import Settings, consequential
from textsweep.tracking.provenance import versions


def fingerprint(value: object) -> str:
    """Changes with the value, with the host's code, and with any library's or plugin's version."""
    described = json.dumps([value, versions(), _code("textsweep")], sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def describe_choice(choice: Choice) -> list[object]:
    """A plugin's code and options, and the content of the files that those name."""
    options, files = asdict(choice.options), [_content(path) for path in _paths(choice)]
    if is_installed(choice.kind, choice.name):
        code = _code(target_module(choice.registration).partition(".")[0])
    else:  # code in a notebook can change unseen, so its work is never the same twice
        code = uuid.uuid4().hex
    return [choice.name, code, options, files, [describe_choice(part) for part in choice.parts]]


def is_cacheable(choice: Choice) -> bool:
    return all(is_installed(plugin.kind, plugin.name) for plugin in (choice, *choice.parts))


def names_a_pipe(choice: Choice) -> bool:
    """Whether an option names a pipe, as `dataset.path=<(...)` does. It can be read only once."""
    return bool(pipes_of(choice))


def pipes_of(choice: Choice) -> list[Path]:
    return [path for path in _paths(choice) if not (path.is_file() or path.is_dir())]


def job_key(settings: Settings, corpus: Corpus) -> str:
    kept = consequential(settings.flat, without="dataset")  # the data counts by its content
    plugins = [describe_choice(c) for c in settings.learners]
    splits = corpus.splits.values()
    # A run's tables give each row's file and line. A pipe's name says nothing.
    files = {Path(file).name for file in {o[0] for split in splits for o in split.origins if o}}
    named = [] if names_a_pipe(settings.dataset) else sorted(files)
    data = [
        digest(*splits),
        lines_digest(*splits),
        named,
        corpus.window,
        corpus.classes,
        corpus.pool,
        corpus.target,
        corpus.order,
        settings.host.costs and _content(Path(settings.host.costs).expanduser()),
    ]
    columns = [corpus.source, sorted(corpus.train.features)]  # the saved model reads them by name
    return fingerprint([kept, plugins, data, columns, settings.device])


def input_paths(settings: Settings) -> list[Path]:
    """The files and folders that a job reads."""
    choices = [settings.dataset, *settings.learners]
    paths = [path for c in choices for plugin in (c, *c.parts) for path in _paths(plugin)]
    keep, costs = settings.host.split.keep, settings.host.costs
    paths += [Path(costs).expanduser()] if costs else []
    return [*paths, kept_table(keep)] if keep else paths


def _paths(choice: Choice) -> list[Path]:
    values = [getattr(choice.options, name) for name in file_options(choice.registration)]
    values = [one for value in values for one in (value if isinstance(value, list) else [value])]
    # An empty value names nothing, though Path("") is the current folder.
    paths = (Path(str(v)).expanduser() for v in values if v and isinstance(v, str | int | Path))
    return [path for path in paths if os.path.exists(path)]  # noqa: PTH110 - it never raises


@cache
def _code(package: str) -> str:
    """A digest of a package's source, which changes while its version number may not."""
    spec = importlib.util.find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    files = (file for folder in folders or () for file in sorted(Path(folder).rglob("*.py")))
    return _digest(files if folders else [Path(spec.origin)] if spec and spec.origin else [])


def _content(path: Path) -> str:
    return _digest(_files(path), path)


def _files(path: Path) -> Iterator[Path]:
    yield from sorted(path.rglob("*")) if path.is_dir() else [path]


def _digest(files: Iterable[Path], root: Path | None = None) -> str:
    total = hashlib.sha256()
    for file in filter(lambda file: file.is_file() and os.access(file, os.R_OK), files):
        with file.open("rb") as content:
            total.update(hashlib.file_digest(content, "sha256").digest())
        total.update(os.fsencode(file.relative_to(root) if root else file.name))
    return total.hexdigest()
