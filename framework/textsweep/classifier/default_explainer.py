"""An explainer with its default options, for a saved model, where no config is composed."""

from dataclasses import asdict, fields
from importlib import resources
from typing import Any

from textsweep.plugin.options import Choice, validated_options
from textsweep.plugin.registration import Registration
from textsweep.settings import HostOptions


def default_explainer(registration: Registration) -> Choice:
    """Choose an explainer with the defaults of its file in conf/, or else of its dataclass."""
    name = registration.name
    values = _shipped_values(name)
    for option in fields(registration.options):
        if isinstance(option.default, str) and "${" in option.default:
            values.setdefault(option.name, _resolved(option.default))
    options: Any = validated_options(registration.options, values, f"explainer.{name}.")
    return Choice("explainer", registration, options)


def _shipped_values(name: str) -> Any:
    import yaml

    path = resources.files("textsweep_conf") / "explainer" / f"{name}.yaml"
    if not path.is_file():
        return {}
    return yaml.safe_load(path.read_text(encoding="utf-8")).get(name, {})


def _resolved(default: str) -> Any:
    """Return the value of a default such as "${seed}" or "${oc.env:HOME}" in the default config."""
    from omegaconf import OmegaConf

    return OmegaConf.create(asdict(HostOptions()) | {"_value": default})["_value"]
