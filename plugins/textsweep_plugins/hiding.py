"""Keeps words and phrases that occur in only one training text out of a saved model.

Such a term is saved as a 32-bit hash, so the model still recognises it in a new text. The hash is
written as three characters of Unicode's Private Use Area, which occur in no word.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textsweep import Documents

_PRIVATE_USE_START, _SHIFTS, _MASK = 0xE000, (22, 11, 0), 0x7FF
_HIDDEN = re.compile(f"[{chr(_PRIVATE_USE_START)}-{chr(_PRIVATE_USE_START + _MASK)}]{{3}}")


def hidden(term: str) -> str:
    """Return the term's CRC-32 hash, written as three private-use characters."""
    code = zlib.crc32(term.encode(errors="replace"))
    return "".join([chr(_PRIVATE_USE_START + (code >> shift & _MASK)) for shift in _SHIFTS])


def is_hidden(term: str) -> bool:
    """Return whether a term is a hash that `hidden` wrote."""
    return _HIDDEN.fullmatch(term) is not None


def as_terms(codes: NDArray[np.uint32]) -> list[str]:
    """Write 32-bit hashes as strings, in the format of `hidden`."""
    characters = _PRIVATE_USE_START + (codes[:, None] >> np.array(_SHIFTS, np.uint32) & _MASK)
    return list(characters.astype("<u4").view("<U3").ravel().tolist())


def as_codes(terms: Sequence[str]) -> NDArray[np.uint32]:
    """Return the 32-bit hashes of hidden terms. This is the inverse of `as_terms`."""
    characters = np.array(terms, "<U3").view("<u4").reshape(-1, len(_SHIFTS))
    return np.asarray(
        ((characters - _PRIVATE_USE_START) << np.array(_SHIFTS)).sum(axis=1), np.uint32
    )


def hide_unshared(words: Iterable[str], train: Documents) -> list[str]:
    """Replace with its hash each word that occurs in fewer than two distinct training texts.

    Words that occur in no text are hashed too. Otherwise the few hashed words would stand out.
    """
    seen, shared = set[str](), set[str]()
    for row in train.distinct:
        shared.update(seen.intersection(train.words[row]))
        seen.update(train.words[row])
    return [word if word in shared else hidden(word) for word in words]


class Ids(dict[str, int]):
    """Maps a term to its position in a list, counting from 1, or to 0 if it is absent.

    A term is found whether the list holds it in plain text or as a hash.
    """

    def __init__(self, terms: Iterable[str]) -> None:
        super().__init__((term, position) for position, term in enumerate(terms, 1))

    def __missing__(self, term: str) -> int:
        return self.get(hidden(term), 0)

    def vocabulary(self) -> "Vocabulary":
        """Return the terms as a `Vocabulary`."""
        return Vocabulary([term for term in self if not is_hidden(term)], lambda w: self[w] > 0)


@dataclass(frozen=True, eq=False)
class Vocabulary(Set[str]):
    """A set of words in which `in` also finds hashed words, though iteration and `len` omit them.

    Attributes:
        spelt: The words that are stored in plain text.
        holds: Returns whether a word is known, in plain text or as a hash.
    """

    spelt: Sequence[str]
    holds: Callable[[str], bool]

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.holds(word)

    def __iter__(self) -> Iterator[str]:
        return iter(self.spelt)

    def __len__(self) -> int:
        return len(self.spelt)
