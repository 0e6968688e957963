"""Keeps the words and phrases that only one training text has out of a saved model.

Such a term is saved as a 32-bit hash, so the model still knows it when it comes again. The hash is
written as three characters of Unicode's private area, which are in no word.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textsweep import Documents

_FIRST, _SHIFTS, _MASK = 0xE000, (22, 11, 0), 0x7FF
_HIDDEN = re.compile(f"[{chr(_FIRST)}-{chr(_FIRST + _MASK)}]{{3}}")


def hidden(term: str) -> str:
    code = zlib.crc32(term.encode(errors="replace"))
    return "".join([chr(_FIRST + (code >> shift & _MASK)) for shift in _SHIFTS])


def is_hidden(term: str) -> bool:
    return _HIDDEN.fullmatch(term) is not None


def as_terms(codes: NDArray[np.uint32]) -> list[str]:
    """Many hashes, as `hidden` writes one."""
    characters = _FIRST + (codes[:, None] >> np.array(_SHIFTS, np.uint32) & _MASK)
    return list(characters.astype("<u4").view("<U3").ravel().tolist())


def as_codes(terms: Sequence[str]) -> NDArray[np.uint32]:
    characters = np.array(terms, "<U3").view("<u4").reshape(-1, len(_SHIFTS))
    return np.asarray(((characters - _FIRST) << np.array(_SHIFTS)).sum(axis=1), np.uint32)


def hide_unshared(words: Iterable[str], train: Documents) -> list[str]:
    """Even those that no text has, or the few that were hidden would stand out."""
    seen, shared = set[str](), set[str]()
    for row in train.distinct:
        shared.update(seen.intersection(train.words[row]))
        seen.update(train.words[row])
    return [word if word in shared else hidden(word) for word in words]


class Ids(dict[str, int]):
    """Each term's position in a list, from 1, whether it is hidden there or not; or else 0."""

    def __init__(self, terms: Iterable[str]) -> None:
        super().__init__((term, at) for at, term in enumerate(terms, 1))

    def __missing__(self, term: str) -> int:
        return self.get(hidden(term), 0)

    def vocabulary(self) -> "Vocabulary":
        return Vocabulary([term for term in self if not is_hidden(term)], lambda w: self[w] > 0)


@dataclass(frozen=True, eq=False)
class Vocabulary(Set[str]):
    """It lists the words that are spelt out, and holds the hidden ones too."""

    spelt: Sequence[str]
    holds: Callable[[str], bool]

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.holds(word)

    def __iter__(self) -> Iterator[str]:
        return iter(self.spelt)

    def __len__(self) -> int:
        return len(self.spelt)
