"""When two spellings are the same name or label."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count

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


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    # In Turkish, the capital of i is İ, and I is that of a dotless i.
    folded = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).casefold()
    return folded.replace("i\u0307", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
