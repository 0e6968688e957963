"""Keeps a name, a label or a path as the user typed it, where Hydra would read something else."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from textsweep.config.values import escaped
from textsweep.run_config import plain

_PATH_KEY = r"[\w.]*(path|dir)"
_COLUMN_KEY = r"[\w.]*columns?"
# Keys whose values are names, labels or paths, even if they look like numbers.
_NAME_KEY = re.compile(
    rf"{_PATH_KEY}|dataset\.(\w*columns?|only_target|sheet|unlabelled|order|classes|unit_rates)|tracking\.experiment"
    r"|imbalance\.positive|abstain\.label|split\.keep|costs"
)
# Keys whose values are punctuation, which Hydra's grammar may treat as syntax.
_PUNCTUATION_KEY = re.compile(r"dataset\.(\w*separator|quote|escape|decimal_mark)")
_TEXT_KEY = re.compile(rf"{_NAME_KEY.pattern}|{_COLUMN_KEY}|[\w.]*(uri|url|experiment|positive)")
# A value, or an item of a list or sweep, that Hydra takes for a number or a boolean.
_LITERAL = re.compile(
    r"(?<![^\[,])\s*(true|false|[+-]?(?:inf|nan|[\d_.]*\d[\d_.]*(?:e[+-]?\d+)?))\s*(?![^\],])",
    re.IGNORECASE,
)


def quoted(value: str) -> str:
    """Return a string in single quotes, escaped for Hydra's override grammar."""
    return QuotedString(value, Quote.single).with_quotes()


def as_overrides(values: Mapping[str, Any]) -> list[str]:
    """Return the overrides that a user would type to set exactly these Python values."""
    return [f"{key}={_override_value(escaped(plain(value)))}" for key, value in values.items()]


def _override_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_override_value, value))}]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    is_plain_path = re.fullmatch(r"[\w.-]*/[\w./-]+", value, re.ASCII)
    return value if is_plain_path else quoted(value)


def as_typed(key: str, value: str) -> str:
    """Return an override's value, with quotes added wherever Hydra would change its meaning.

    For example, Hydra would read the column name 2024_01 as the number 202401, and a comma in a
    path as the start of a sweep.
    """
    if _PUNCTUATION_KEY.fullmatch(key):
        return value if re.fullmatch(r"null|'.*'|\".*\"", value) else quoted(value)
    if re.fullmatch(_PATH_KEY, key) and "," in value and os.path.exists(value):  # noqa: PTH110
        return quoted(value)
    if key in ("imbalance.positive", "abstain.label") and re.fullmatch(r"[^'\"].*, .*", value):
        return quoted(value)
    if key == "teacher" and "=" in value and value[0] not in "'\"":
        return quoted(value)
    if key in ("dataset.unlabelled", "dataset.classes") and value.startswith("["):
        value = re.sub(r"(?i)(?<=[\[,])\s*(null)\s*(?=[\],])", r"'\1'", value)
        value = _LITERAL.sub(lambda literal: quoted(literal[1]), value)
    if not _NAME_KEY.fullmatch(key) or re.search(r"['\"(]", value):
        return value

    def quote_unless_plain_integer(literal: re.Match[str]) -> str:
        return literal[0] if re.fullmatch(r"0|-?[1-9]\d*", literal[1]) else quoted(literal[1])

    return _LITERAL.sub(quote_unless_plain_integer, value)


def as_plain_text(key: str, value: str) -> str | None:
    """Quote a value that Hydra's grammar has refused, or each item if the value is a list.

    Returns:
        The quoted value, or None unless the key takes names, paths or addresses.
    """
    if not _TEXT_KEY.fullmatch(key):
        return None
    if not (
        re.search(r"(columns?|unlabelled|order|classes|unit_rates|path)$", key)
        and re.fullmatch(r"\[.*\]", value)
    ):
        return quoted(value)
    items = re.findall(r"\s*(?:'((?:\\'|[^'])*)'|\"([^\"]*)\"|([^,]+))", value[1:-1])
    names = ("".join(name).strip().replace("\\'", "'") for name in items)
    return f"[{','.join(map(quoted, names))}]"


def may_be_one_column(key: str, value: str) -> bool:
    """Return whether a value with commas, which would start a sweep, could be a column's name."""
    return key.startswith("dataset.") and bool(re.fullmatch(_COLUMN_KEY, key)) and "," in value
