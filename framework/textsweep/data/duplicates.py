"""Finds texts that are copies or near-copies of one another, in time that grows with their size.

Two texts are near-copies if, apart from case and punctuation, they share at least 80% of their
pairs of neighbouring words (Jaccard). MinHash proposes pairs of texts, and each is then checked.
It misses about one in seventy of those at 80%, and almost none at 90%. Texts that are made
from one template are judged by what they do not share.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from textsweep.text.tokenizer import Tokenizer

SIMILARITY = 0.8
_BANDS, _ROWS = 8, 4
# A family is a template from a hundredth of the texts, but within these sizes.
_FEWEST_IN_A_TEMPLATE, _SURELY_A_TEMPLATE = 10, 50
# Its texts have words of their own, and not just a name or a number; one, if it is most texts.
_FEWEST_OWN_WORDS = 3
_CHUNK = 2_000  # texts
_DIGIT, _NUMBER = re.compile(r"\d"), re.compile(r"^\W*\d|\d{4}")  # not the word "mp3"
_words = Tokenizer(punctuation="").words


def plain(text: str) -> str:
    """The text apart from case and spacing, which is equal for exact copies."""
    return " ".join(text.casefold().split())


def find_families(
    texts: Iterable[str], note: Callable[[str], None] = lambda _: None
) -> dict[str, str]:
    """For each `plain` text that has a near-copy, the first in the alphabet of all so linked."""
    distinct = sorted(set(map(plain, texts)))
    fewest = fewest_in_a_template(len(distinct))
    families, templated = [], 0
    for family in _near_copies(distinct):
        own_words = 1 if 2 * len(family) > len(distinct) else _FEWEST_OWN_WORDS
        parted = list(_apart_from_template(family, {t: t for t in family}, fewest, own_words))
        templated += len(family) if len(parted) > 1 else 0
        families += parted
    if templated:
        note(
            f"{templated:,} texts share a template, such as a greeting and a signature. Only the "
            "rest of each decides whether it is a near-copy of another."
        )
    return {text: min(family) for family in families if len(family) > 1 for text in family}


def with_numbered_copies(families: Mapping[str, str], texts: Iterable[str]) -> dict[str, str]:
    """Also joins the `plain` texts that differ only in numbers, which short ones may."""
    distinct, alike = set(texts), defaultdict(list)
    numbered = {text: words for text in distinct if (words := _apart_from_numbers(text))}
    for text in distinct if numbered else ():
        alike[numbered.get(text) or " ".join(_words(text))].append(text)
    pairs = [pair for words in set(numbered.values()) for pair in pairwise(alike[words])]
    pairs += families.items()
    names = sorted({text for pair in pairs for text in pair})
    position = {text: at for at, text in enumerate(names)}
    firsts = linked(len(names), [(position[one], position[other]) for one, other in pairs])
    return {text: names[first] for text, first in zip(names, firsts.tolist(), strict=True)}


def words_to_compare(text: str) -> list[str]:
    """Return the words by which near-copies are judged: no case, punctuation or long numbers."""
    key = plain(text)
    without_numbers = _apart_from_numbers(key)
    return without_numbers.split() if without_numbers else _words(key) or [key]


def fewest_in_a_template(texts: int) -> int:
    """Return how many of so many texts must be alike for their shared words to be a template."""
    return min(_SURELY_A_TEMPLATE, max(_FEWEST_IN_A_TEMPLATE, texts // 100))


def _apart_from_numbers(text: str) -> str | None:
    """None if it has no number, or is mostly numbers."""
    if not _DIGIT.search(text):
        return None
    words = _words(text)
    kept = [word for word in words if not _NUMBER.search(word)]
    return " ".join(kept) if len(words) / 2 <= len(kept) < len(words) else None


def _apart_from_template(
    family: list[str], rest: dict[str, str], fewest: int, own_words: int
) -> Iterator[list[str]]:
    """A large family is judged again, by the `rest` of each text, less what most of them share."""
    if len(family) < fewest:
        yield family
        return
    counts = Counter(pair for text in family for pair in _pairs(rest[text]))
    template = {pair for pair, count in counts.items() if 2 * count >= len(family)}
    shared = {word for pair in template for word in pair}
    unshared = (set(_words(rest[text])) - shared for text in family)
    if median(sum(not re.search(r"\d", word) for word in own) for own in unshared) < own_words:
        yield family
        return
    own, texts_with = {text: _without(template, rest[text]) for text in family}, defaultdict(list)
    for text in family:
        texts_with[own[text]].append(text)
    for similar in _near_copies(sorted(texts_with)):
        part = [text for remainder in similar for text in texts_with[remainder]]
        if len(part) == len(family):
            yield part
        else:
            yield from _apart_from_template(part, own, fewest, _FEWEST_OWN_WORDS)


def _without(template: set[tuple[str, str]], text: str) -> str:
    """The words that make some pair outside the template."""
    words = _words(text)
    kept = {
        at + step
        for at, pair in enumerate(pairwise(words))
        if pair not in template
        for step in (0, 1)
    }
    return " ".join(words[at] for at in sorted(kept)) if len(words) > 1 else text


def _near_copies(distinct: Sequence[str]) -> list[list[str]]:
    """The texts in families, which may be of one."""
    chunks = (distinct[at : at + _CHUNK] for at in range(0, len(distinct), _CHUNK))
    signatures = np.concatenate([_signatures(chunk) for chunk in chunks])
    pairs = [(a, b) for a, b in set(_candidates(signatures)) if _near(distinct[a], distinct[b])]
    families = defaultdict(list)
    for text, first in zip(distinct, linked(len(distinct), pairs).tolist(), strict=True):
        families[first].append(text)
    return list(families.values())


def linked(count: int, pairs: Sequence[tuple[int, int]]) -> NDArray[np.intp]:
    """For each of `count` items, the first item that a chain of pairs joins it to."""
    from scipy import sparse

    if not pairs:
        return np.arange(count)
    ends = np.array(pairs, np.intp).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(ends)), (count, count))
    component = sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component])


def _signatures(texts: Sequence[str]) -> NDArray[np.uint32]:
    # The last word stands in a pair of its own, so that a text of one word has a pair.
    split = [[*(_words(text) or [text]), ""] for text in texts]
    codes = {word: zlib.crc32(word.encode(errors="replace")) for word in set(chain(*split))}
    flat = np.fromiter(map(codes.__getitem__, chain.from_iterable(split)), np.uint64)
    lengths = np.array([len(words) - 1 for words in split])
    pairs = np.delete(flat << np.uint64(32) | np.roll(flat, -1), (lengths + 1).cumsum() - 1)
    pairs *= np.uint64(0x9E3779B97F4A7C15)
    pairs ^= pairs >> np.uint64(32)
    factors = np.random.default_rng(0).integers(2**64, size=_BANDS * _ROWS, dtype=np.uint64) | 1
    least = [np.minimum.reduceat(pairs * factor, lengths.cumsum() - lengths) for factor in factors]
    return np.stack(least, axis=1).astype(np.uint32)


def _candidates(signatures: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    """Neighbours among the texts that agree in a whole band, if they agree in much of the rest."""
    for band in np.split(signatures, _BANDS, axis=1):
        order = np.lexsort(band.T)
        same = (band[order[:-1]] == band[order[1:]]).all(axis=1)
        first, second = order[:-1][same], order[1:][same]
        likely = (signatures[first] == signatures[second]).mean(axis=1) >= 0.55
        yield from zip(first[likely].tolist(), second[likely].tolist(), strict=True)


def _near(first: str, second: str) -> bool:
    ours, theirs = _pairs(first), _pairs(second)
    return len(ours & theirs) >= SIMILARITY * len(ours | theirs)


@lru_cache(maxsize=1_000)
def _pairs(text: str) -> frozenset[tuple[str, str]]:
    words = _words(text) or [text]
    return frozenset(pairwise(words) if len(words) > 1 else [(words[0], "")])
