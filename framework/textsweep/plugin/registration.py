"""What a plugin tells the host about itself, without importing its implementation."""

import dataclasses
import importlib
import importlib.util
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from textsweep.system.errors import MisfitError, UserError, listing

KINDS = ("dataset", "embedder", "model", "explainer")
_RESERVED = ("auto", "none")


@dataclass(frozen=True)
class Registration:
    """Describes one dataset, embedder, model or explainer.

    Args:
        name: The name that users choose it by, as in `model=NAME`. A lower-case identifier.
        help: A one-line description, for `textsweep plugins`.
        options: A dataclass, whose fields users override as `model.FIELD=...`.
        target: The implementation, as "package.module:name", which is imported only when it is
            chosen; or the class or function itself.
        needs: The capabilities that the plugins it runs with must provide.
        provides: The capabilities that this plugin has. docs/plugins.md lists them.
        embedder: For a model, the embedder to use under `embedder=auto`.
        auto: For an explainer, whether it is cheap enough to run under `explainer=auto`. For a
            model, whether it is a candidate of `experiment=auto`.
        requires: For each imported module that may be absent, the requirement to `pip install`.
        files: The options that name a file or folder, whose content is then part of the cache key.
            None means every option whose name ends in "path", "file" or "name".
        exported: For an embedder or model whose `export` writes another format than its `save`, the
            class whose `load` opens the export, as "package.module:name". That class must work
            without the packages in `requires`.
        title: How reports name a model or an embedder, such as "Linear SVM", or a function that
            returns that name for the plugin's options. None means the plugin's name.
        numeric_title: How reports name a model that predicts a number, if `title` would be wrong.

    Raises:
        ValueError: If the name or target is malformed, or `files` names an unknown option.
        TypeError: If `options` is not a dataclass, or a list of names is a single string.

    Example:
        >>> Registration("bayes", "Naive Bayes", Options, "mine.bayes:Bayes",
        ...              needs=["document_vectors"], embedder="tfidf")
    """

    name: str
    help: str
    options: type
    target: str | Callable[..., Any]
    _: KW_ONLY
    needs: Collection[str] = ()
    provides: Collection[str] = ()
    embedder: str | None = None
    auto: bool = False
    requires: Mapping[str, str] = field(default_factory=dict)
    files: Collection[str] | None = None
    exported: str | None = None
    title: str | Callable[[Any], str] | None = None
    numeric_title: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name) or self.name in _RESERVED:
            raise ValueError(f"{self.name!r} must be a lower-case identifier, not auto or none")
        if not dataclasses.is_dataclass(self.options):
            raise TypeError(f"the options of {self.name!r} must be a dataclass")
        if not callable(self.target) and not re.fullmatch(r"[\w.]+:\w+", self.target):
            raise ValueError(
                f"the target of {self.name!r} must have the form 'package.module:name'"
            )
        if any(isinstance(names, str) for names in (self.needs, self.provides, self.files)):
            raise TypeError(f"needs, provides and files of {self.name!r} must be lists of names")
        options = {option.name for option in dataclasses.fields(self.options)}
        if unknown := set(self.files or ()) - options:
            raise ValueError(
                f"files of {self.name!r} names unknown options: {listing(sorted(unknown))}"
            )


def file_options(registration: Registration) -> list[str]:
    """Return the names of the plugin's options that may name a file or folder."""
    if registration.files is not None:
        return list(registration.files)
    names = (option.name for option in dataclasses.fields(registration.options))
    return [name for name in names if name.endswith(("path", "file", "name"))]


def target_module(registration: Registration) -> str:
    """Return the name of the module that implements the plugin, without importing it."""
    target = registration.target
    return target.partition(":")[0] if isinstance(target, str) else target.__module__


def check_installed(registration: Registration) -> None:
    """Raise a `MisfitError` if a package that the plugin requires is not installed."""
    for module, requirement in registration.requires.items():
        if importlib.util.find_spec(module) is None:
            raise MisfitError(
                f"The plugin '{registration.name}' needs the package {module}. "
                f"Install it with: pip install '{requirement}'"
            )


def import_target(registration: Registration) -> Any:
    """Import and return the class or function that implements the plugin.

    Raises:
        UserError: If a required package is not installed, or the import fails.
    """
    check_installed(registration)
    if callable(registration.target):
        return registration.target
    module, _, name = registration.target.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"The plugin '{registration.name}' cannot load {registration.target}: {error}. "
            "Install the missing dependency, or reinstall the plugin's package."
        ) from error
