"""Parses overrides before Hydra does, to fix or explain those that Hydra would refuse."""

import re
import shlex
from collections.abc import Iterable, Sequence

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from textsweep.config.as_typed import as_plain_text, as_typed, quoted
from textsweep.config.values import GROUPS
from textsweep.system.errors import UserError, listing, near_miss
from textsweep.system.redaction import redact

MODEL_KEY_PATTERN = re.compile(
    r"candidate$|(model|embedder)\b"
)  # the keys that say what is trained
_QUOTED = "|".join(rf"{quote}(?:\\.|[^{quote}\\])*{quote}" for quote in "'\"")
_WORD = re.compile(rf"""(?:{_QUOTED}|\[(?:{_QUOTED}|[^\]'"])*\]|\\.|\S)+""")


def key_of(line: str) -> str:
    """Return an override's key, without any leading `+` or `~`."""
    return line.partition("=")[0].lstrip("+~")


def parse(overrides: Sequence[str], loader: ConfigLoader) -> list[Override]:
    """Parse overrides, quoting any name, path or address that Hydra would misread or refuse.

    Raises:
        UserError: If an argument is not an override, or its value cannot be read.
    """
    parser = OverridesParser.create(config_loader=loader)
    parsed = []
    for line in overrides:
        key, equals, value = line.partition("=")
        if not equals and not line.startswith("~"):
            raise UserError(f"'{redact(line)}' is not an override. Write key=value, or see --help.")
        try:
            parsed += parser.parse_overrides(
                [f"{key}={as_typed(key_of(line), value)}" if equals else line]
            )
        except HydraException as error:
            if (text := as_plain_text(key_of(line), value)) is None:
                cause = str(error).splitlines()[0]
                raise UserError(
                    f"Hydra cannot read {redact(line)} ({redact(cause)}). If the value is plain "
                    f'text, quote it: "{key}={quoted(redact(value))}"'
                ) from None
            parsed += parser.parse_overrides([f"{key}={text}"])
    return parsed


def choices(override: Override) -> list[str]:
    """Return every value that an override names, whether it is one value, a list or a sweep."""
    if override.is_sweep_override():
        values = list(override.sweep_string_iterator())
    else:
        value = override.value()
        values = [str(item) for item in value] if isinstance(value, list) else [str(value)]
    return [name.strip("'\" ") for value in values for name in value.strip("[]").split(",")]


def check_choices(overrides: Sequence[Override], loader: ConfigLoader) -> None:
    """Raise a `UserError` if an override chooses a plugin or config file that does not exist."""
    for override in overrides:
        group = override.key_or_group
        if group in GROUPS and not override.is_delete():
            known = loader.get_group_options(group)
            for name in choices(override):
                if name not in known:
                    raise UserError(
                        f"There is no {group} '{name}'. Choose from: {listing(known, 30)}."
                        + near_miss(name, known, f"{group}=")
                    )


def split_overrides(text: str) -> list[str]:
    """Split the value of `teacher` at the spaces that are outside quotes and brackets.

    Quotes within an override are Hydra's, and stay. Quotes around a whole override are removed.
    """
    overrides: list[str] = []
    for word in _WORD.findall(text):
        try:
            overrides += shlex.split(word) if word[0] in "'\"" else [word]
        except ValueError as error:
            raise UserError(redact(f"Cannot read the overrides {text} ({error}).")) from None
    return overrides


def join_overrides(overrides: Iterable[str]) -> str:
    """Write overrides as one value, which `split_overrides` splits into the same ones."""
    return " ".join(
        line if _WORD.findall(line) == [line] else shlex.quote(line) for line in overrides
    )
