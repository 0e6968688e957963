"""What a plugin tells the host about itself, without importing its implementation."""

import dataclasses
import importlib
import importlib.util
import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from textsweep.errors import MisfitError, UserError

KINDS = ("dataset", "embedder", "model", "explainer")
_RESERVED = ("auto", "none")


@dataclass(frozen=True)
class Registration:
    """One dataset, embedder, model or explainer.

    `options` is a dataclass, and `target` the implementation as "package.module:name".
    `needs` and `provides` say what fits together: an embedder provides "document_vectors" or
    "word_vectors" and a model needs one; a model provides what an explainer needs.
    """

    name: str
    help: str
    options: type
    target: str
    _: KW_ONLY
    needs: Collection[str] = ()
    provides: Collection[str] = ()
    embedder: str | None = None  # a model's choice under embedder=auto
    auto: bool = False  # an explainer cheap enough to run under explainer=auto
    requires: Mapping[str, str] = field(default_factory=dict)  # a module: what to pip install

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name) or self.name in _RESERVED:
            raise ValueError(f"{self.name!r} must be a lower-case identifier, not auto or none")
        if not dataclasses.is_dataclass(self.options):
            raise TypeError(f"the options of {self.name!r} must be a dataclass")
        if not re.fullmatch(r"[\w.]+:\w+", self.target):
            raise ValueError(f"the target of {self.name!r} must read 'package.module:name'")
        if isinstance(self.needs, str) or isinstance(self.provides, str):
            raise TypeError(f"needs and provides of {self.name!r} must be lists of names")


def check_installed(registration: Registration) -> None:
    for module, requirement in registration.requires.items():
        if importlib.util.find_spec(module) is None:
            raise MisfitError(
                f"The plugin '{registration.name}' needs the package {module}. "
                f"Install it with: pip install '{requirement}'"
            )


def implementation(registration: Registration) -> Any:
    check_installed(registration)
    module, _, name = registration.target.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"The plugin '{registration.name}' cannot load {registration.target}: {error}. "
            "Install what it lacks, or reinstall its package."
        ) from error
