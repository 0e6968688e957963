"""A plugin that was chosen for a run, and the validation of options against their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

from textsweep.plugin.conformity import check_instance, implementation
from textsweep.plugin.context import Context
from textsweep.plugin.registration import Registration
from textsweep.system.errors import UserError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")


@dataclass(frozen=True)
class Choice:
    """A plugin that was chosen for a run, with its options.

    Attributes:
        kind: "dataset", "embedder", "model" or "explainer".
        registration: The plugin's description.
        options: An instance of the dataclass `registration.options`.
        parts: For an embedder that combines other embedders, those embedders.
    """

    kind: str
    registration: Registration
    options: Any
    parts: Sequence["Choice"] = ()

    @property
    def name(self) -> str:
        """The plugin's registered name."""
        return self.registration.name

    @property
    def title(self) -> str:
        """The plugin in words. An embedder that combines others is named by its parts."""
        if self.parts:
            return " and ".join(part.title for part in self.parts)
        title = self.registration.title or self.name
        return title(self.options) if callable(title) else title

    @property
    def is_costly(self) -> bool:
        """Whether the plugin or any of its parts provides "costly" (runs a large network)."""
        return any("costly" in plugin.registration.provides for plugin in (self, *self.parts))

    def implementation(self) -> Any:
        """Import and return the plugin's class, or a dataset's function."""
        return implementation(self.kind, self.registration)

    def prepare(self, context: Context) -> None:
        """Import the plugin and its parts, and let each download and open what it needs."""
        for plugin in (self, *self.parts):
            if prepare := getattr(plugin.implementation(), "prepare", None):
                prepare(plugin.options, context)

    def fit(self, data: object, context: Context) -> Any:
        """Return the fitted plugin: an embedder given `Documents`, or a model given `Training`."""
        fitted = self.implementation().fit(self.options, data, context)
        check_instance(self.kind, self.registration, fitted)
        return fitted

    def explainer(self) -> Any:
        """Return an instance of the plugin, which must be an explainer."""
        explainer = self.implementation()(self.options)
        check_instance(self.kind, self.registration, explainer)
        return explainer


def validated_options(options: type[T], values: Mapping[str, Any], prefix: str) -> T:
    """Return an instance of a dataclass, validated against its fields' types and bounds.

    Args:
        options: The dataclass.
        values: The value of each field, by name.
        prefix: What precedes a field's name in an error message, such as "model.".

    Raises:
        UserError: If a value is not allowed. The message names the first such value.
    """
    from pydantic import ValidationError

    try:
        validated: T = _validator(cast(type, options)).validate_python([values])[0]
    except ValidationError as error:
        first_error = error.errors()[0]
        key = prefix + ".".join(map(str, first_error["loc"][1:]))
        setting = f"{key}={first_error['input']}" if first_error["loc"][1:] else key.rstrip(".")
        raise UserError(f"{setting} is not allowed. {first_error['msg']}.") from error
    return validated


@lru_cache(maxsize=64)
def _validator(options: type) -> "TypeAdapter[Any]":
    """Return pydantic's validator for a list of the dataclass. Building one is slow."""
    from pydantic import ConfigDict, TypeAdapter

    # Pydantic takes a dataclass's validation settings from the enclosing type, hence the list.
    return TypeAdapter(list[options], config=ConfigDict(allow_inf_nan=False))  # type: ignore[valid-type]
