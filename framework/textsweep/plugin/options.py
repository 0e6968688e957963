"""A chosen plugin, and the check of its options against their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from textsweep.plugin.conformity import check_instance, implementation
from textsweep.plugin.context import Context
from textsweep.plugin.registration import Registration
from textsweep.system.errors import UserError

T = TypeVar("T")


@dataclass(frozen=True)
class Choice:
    """A chosen plugin, with an instance of its options."""

    kind: str
    registration: Registration
    options: Any
    parts: Sequence["Choice"] = ()  # of an embedder that is made of others

    @property
    def name(self) -> str:
        return self.registration.name

    @property
    def is_costly(self) -> bool:
        return any("costly" in plugin.registration.provides for plugin in (self, *self.parts))

    def implementation(self) -> Any:
        return implementation(self.kind, self.registration)

    def prepare(self, context: Context) -> None:
        """Import it, and let it fetch and open what it needs."""
        for plugin in (self, *self.parts):
            if prepare := getattr(plugin.implementation(), "prepare", None):
                prepare(plugin.options, context)

    def fit(self, data: object, context: Context) -> Any:
        """A fitted embedder or model."""
        fitted = self.implementation().fit(self.options, data, context)
        check_instance(self.kind, self.registration, fitted)
        return fitted

    def explainer(self) -> Any:
        explainer = self.implementation()(self.options)
        check_instance(self.kind, self.registration, explainer)
        return explainer


def checked(options: type[T], values: Mapping[str, Any], prefix: str) -> T:
    """An instance of the dataclass, held to the bounds that its fields are annotated with."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    # A dataclass takes its validation settings from what holds it, hence the list.
    adapter = TypeAdapter(list[options], config=ConfigDict(allow_inf_nan=False))  # type: ignore[valid-type]
    try:
        return adapter.validate_python([values])[0]
    except ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(map(str, first["loc"][1:]))
        where = f"{key}={first['input']}" if first["loc"][1:] else key.rstrip(".")
        raise UserError(f"{where} is not allowed. {first['msg']}.") from error
