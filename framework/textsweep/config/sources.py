"""Where Hydra finds configs: files that are read once, and a store of our own."""

import copy
import pickle
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, cast

from hydra._internal.config_repository import ConfigRepository
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.default_element import ConfigDefault, GroupDefault
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult

from textsweep.plugin.registration import KINDS

PREFERRED_EMBEDDERS = "schema/preferred"  # the group in which `embedder=auto` looks up the model


def empty_store() -> ConfigStore:
    """Return a new store. `ConfigStore()` would give Hydra's global one, which is the caller's."""
    store = object.__new__(ConfigStore)
    store.repo = {}
    return store


@contextmanager
def as_global_store(schemas: ConfigStore) -> Iterator[None]:
    """Put the schemas in the global store for the block, since `hydra.main` reads no other."""
    previous_repo = ConfigStore.instance().repo
    ConfigStore.instance().repo = _merged_with_global(schemas).repo
    try:
        yield
    finally:
        ConfigStore.instance().repo = previous_repo


class Repository(ConfigRepository):
    """A config repository that caches its reads, so editing a file changes no later job.

    A launcher sends the repository to its workers, along with the cache.
    """

    def __init__(self, search_path: ConfigSearchPath, schemas: ConfigStore) -> None:
        self._schemas = schemas
        self._cache: dict[tuple[object, ...], bytes] = {}
        super().__init__(search_path)

    def __deepcopy__(self, memo: object) -> Self:
        """Return a copy that shares the cache. Hydra makes a copy for each composition."""
        return copy.copy(self)

    def initialize_sources(self, config_search_path: ConfigSearchPath) -> None:
        super().initialize_sources(config_search_path)
        for source in self.sources:
            # isinstance would fail, as Hydra's plugin discovery imports the class again.
            if source.scheme() == "structured":
                cast(Any, source).store = _merged_with_global(self._schemas)

    def load_config(self, config_path: str) -> ConfigResult | None:
        """Load a config through the cache. A model preset gets its plugin's preferred embedder."""
        if config_path.startswith(f"{PREFERRED_EMBEDDERS}/"):
            model = config_path.removeprefix(f"{PREFERRED_EMBEDDERS}/")
            config_path = f"{PREFERRED_EMBEDDERS}/{self._plugin_of(f'model/{model}') or model}"
        source = self._find_object_source(config_path, ObjectType.CONFIG)
        if source and source.scheme() == "structured":  # no file, so no need for a slow copy
            return super().load_config(config_path)
        result: ConfigResult | None = self._cached_call("load_config", config_path)
        return result

    def config_exists(self, config_path: str) -> bool:
        return bool(self._cached_call("config_exists", config_path))

    def group_exists(self, config_path: str) -> bool:
        return bool(self._cached_call("group_exists", config_path))

    def get_group_options(
        self, group_name: str, results_filter: ObjectType | None = ObjectType.CONFIG
    ) -> list[str]:
        return list(self._cached_call("get_group_options", group_name, results_filter))

    def _plugin_of(self, config_path: str) -> str | None:
        """Return the name of the plugin that a model's config is built on.

        A user's preset, such as my_svm.yaml with `defaults: [svm]`, is not named after its plugin.
        So the defaults lists are followed until they reach a plugin's schema.
        """
        folder, _, name = config_path.rpartition("/")
        if folder == "schema/model":
            return name.removesuffix(".yaml")
        config = self.load_config(config_path)
        for default in reversed(config.defaults_list or []) if config else ():
            if isinstance(default, ConfigDefault) and not default.is_self():
                included = str(default.path)
            elif isinstance(default, GroupDefault) and isinstance(default.value, str):
                included = f"{default.group}/{default.value}"
            else:
                continue
            if plugin := self._plugin_of(posixpath.join(folder, included).lstrip("/")):
                return plugin
        return None

    def _cached_call(self, method: str, *arguments: object) -> Any:
        """Call a method of the base class once for these arguments, and return a copied result."""
        key = (method, *arguments, *(source.path for source in self.sources))
        if key not in self._cache:
            self._cache[key] = pickle.dumps(getattr(super(), method)(*arguments))
        return pickle.loads(self._cache[key])  # a copy, since Hydra changes what it is given


def _merged_with_global(schemas: ConfigStore) -> ConfigStore:
    """Return a store with our schemas and the global store's other groups.

    Those groups include Hydra's launchers and a user's experiments.
    """
    store = empty_store()
    global_groups = ConfigStore.instance().repo
    hidden_names = (*KINDS, "config.yaml")  # the caller's own app may use these names too
    store.repo = {name: group for name, group in global_groups.items() if name not in hidden_names}
    store.repo |= schemas.repo
    return store
