"""When two spellings are the same name or label."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count

from textsweep.system.errors import UserError, listing
from textsweep.text.tokenizer import INVISIBLE


def as_seen(text: str) -> str:
    """Equal for texts that look the same: apart from Unicode's forms, and what is invisible."""
    return unicodedata.normalize("NFC", INVISIBLE.sub("", text)).strip()


def plain_name(name: str) -> str:
    """A column's name, apart from case, spaces and separators."""
    return re.sub(r"[\s_-]+", "", _folded(name))


def distinct_names(names: Iterable[str]) -> list[str]:
    """A repeated column's name becomes NAME.1, as in pandas."""
    found: dict[str, None] = {}
    for name in names:
        tried = chain([name], (f"{name}.{number}" for number in count(1)))
        found[next(one for one in tried if one not in found)] = None
    return list(found)


def identity(label: str) -> str:
    """A label, apart from case, spaces, a closing full stop, and `1` against `1.0`."""
    label = re.sub(r"(?<=\w)\.$", "", " ".join(_folded(label).split()))
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", label)


def named_label(key: str, named: str | None, labels: Sequence[str]) -> str | None:
    """The label that an option names, as the data spells it."""
    if named is None or named in labels:
        return named
    if len(alike := [label for label in labels if identity(label) == identity(named)]) != 1:
        raise UserError(f"{key}={named} is not one of the classes: {listing(labels)}.")
    return alike[0]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    # In Turkish, the capital of i is İ, and I is that of a dotless i.
    folded = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).casefold()
    return folded.replace("i\u0307", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
