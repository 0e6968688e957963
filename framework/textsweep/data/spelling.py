"""Normalises column names and labels, to decide when two spellings are the same."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count

from textsweep.system.errors import UserError, listing
from textsweep.text.tokenizer import INVISIBLE


def as_seen(text: str) -> str:
    """Return the text in Unicode NFC, without invisible characters and surrounding spaces.

    Texts that look the same are then equal.
    """
    return unicodedata.normalize("NFC", INVISIBLE.sub("", text)).strip()


def plain_name(name: str) -> str:
    """Return a key for a column's name that ignores case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "", _folded(name))


def distinct_names(names: Iterable[str]) -> list[str]:
    """Return the names made unique: a repeated NAME becomes NAME.1, as in pandas."""
    unique_names: dict[str, None] = {}
    for name in names:
        candidates = chain([name], (f"{name}.{number}" for number in count(1)))
        unique_names[
            next(candidate for candidate in candidates if candidate not in unique_names)
        ] = None
    return list(unique_names)


def label_key(label: str) -> str:
    """Return a key that is equal for spellings of the same label.

    The key ignores case, extra spaces, spaces around the `>` of a path, a closing full stop, and
    the difference between `1` and `1.0`.
    """
    label = re.sub(r"(?<=\w)\.$", "", " ".join(_folded(label).split()))
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", unspaced_path(label))


def unspaced_path(label: str) -> str:
    """Return a path such as `Billing > Refund` with a bare `>` between its parts."""
    return re.sub(r"\s*[>›»]\s*", ">", label)


def named_label(key: str, named: str | None, labels: Sequence[str]) -> str | None:
    """Return the label that an option names, as the data spells it.

    Args:
        key: The option's name, for the error message.
        named: The option's value. None is returned as it is.
        labels: The labels in the data.

    Raises:
        UserError: If the value matches no label, or several.
    """
    if named is None or named in labels:
        return named
    if len(matches := [label for label in labels if label_key(label) == label_key(named)]) != 1:
        raise UserError(f"{key}={named} is not one of the classes: {listing(labels)}.")
    return matches[0]


def _folded(text: str) -> str:
    """Return the text case-folded, in Unicode NFKC and without invisible characters."""
    if text.isascii():
        return text.lower()
    # In Turkish, the capital of i is İ, and I is that of a dotless i.
    folded = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).casefold()
    return folded.replace("i\u0307", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
