"""Start-up work that a command does once, and that the tests of one process share."""

import re
import sys
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

from hydra._internal.defaults_list import Overrides, create_defaults_list
from hydra.core.config_store import ConfigStore

from textsweep.config.loader import make_loader
from textsweep.plugin.registration import KINDS

_loaders, _defaults_lists, _entry_points = {}, {}, {}


def shared_loader(folder, registry):
    """Tests with the built-in plugins and configs share a loader, and so what it has read."""
    entries = [entry for kind in KINDS for entry in registry.entries(kind)]
    if folder or any(entry.package != "textsweep" for entry in entries):
        return make_loader(folder, registry)
    # A registration's lambdas are new objects in each registry.
    key = re.sub(r" at 0x\w+", "", repr([entries, sorted(ConfigStore.instance().repo)]))
    if key not in _loaders:
        _loaders[key] = make_loader(None, registry)
    return _loaders[key]


def shared_defaults_list(repo, config_name, overrides_list, **options):
    """A shared loader's list of config files depends only on the overrides that choose files."""
    schemas = getattr(repo.delegate, "_schemas", None)
    is_shared = any(schemas is loader.repository._schemas for loader in _loaders.values())
    sources = repo.get_sources()
    if not is_shared or any(source.scheme() == "file" for source in sources):
        return create_defaults_list(repo, config_name, overrides_list, **options)
    values = Overrides(repo, overrides_list).config_overrides
    choices = [override.input_line for override in overrides_list if override not in values]
    key = repr([id(schemas), [source.path for source in sources], config_name, choices, options])
    if key not in _defaults_lists:
        _defaults_lists[key] = create_defaults_list(repo, config_name, overrides_list, **options)
    return replace(_defaults_lists[key], config_overrides=values)


def shared_entry_points(group):
    """The installed packages are scanned again only if a folder on `sys.path` has changed."""
    folders = [Path(path).absolute() for path in sys.path]
    key = (group, *((path, path.stat().st_mtime_ns) for path in folders if path.is_dir()))
    if key not in _entry_points:
        _entry_points[key] = entry_points(group=group)
    return _entry_points[key]
