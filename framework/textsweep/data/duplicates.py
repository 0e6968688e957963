"""Finds texts that are copies or near-copies of one another, without comparing every pair.

Two texts are near-copies if, apart from case and punctuation, they share at least 80% of their
pairs of neighbouring words (Jaccard). MinHash proposes pairs of texts, and each is then checked.
MinHash misses about one in seventy pairs at 80% similarity, and almost none at 90%. Texts that are
made from one template are compared by what they do not share.

A family is a set of texts that are connected by a chain of near-copies.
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
_BANDS, _VALUES_PER_BAND = 8, 4
# A family may be a template once it has 1% of the texts. That threshold is clipped to this range.
_MIN_TEMPLATE_THRESHOLD, _MAX_TEMPLATE_THRESHOLD = 10, 50
# The texts of a template have at least this many words outside it (the median), and not just a name
# or a number. One word is enough if the family holds most of the texts.
_MIN_UNSHARED_WORDS = 3
_CHUNK = 2_000  # texts
_DIGIT, _NUMBER = re.compile(r"\d"), re.compile(r"^\W*\d|\d{4}")  # not the word "mp3"
_words = Tokenizer(punctuation="").words


def normalised_text(text: str) -> str:
    """Return the text with case and spacing normalised, so that exact copies are equal."""
    return " ".join(text.casefold().split())


def find_families(
    texts: Iterable[str], note: Callable[[str], None] = lambda _: None
) -> dict[str, str]:
    """Group the texts into families of near-copies.

    Returns:
        For each normalised text that has a near-copy, the alphabetically first text of its family.
    """
    distinct = sorted(set(map(normalised_text, texts)))
    min_family_size = fewest_in_a_template(len(distinct))
    families, templated_count = [], 0
    for family in _near_copies(distinct):
        min_unshared_words = 1 if 2 * len(family) > len(distinct) else _MIN_UNSHARED_WORDS
        subfamilies = list(
            _split_template_family(
                family, {t: t for t in family}, min_family_size, min_unshared_words
            )
        )
        templated_count += len(family) if len(subfamilies) > 1 else 0
        families += subfamilies
    if templated_count:
        note(
            f"{templated_count:,} texts share a template, such as a greeting and a signature. The "
            "template is ignored when those texts are checked for near-duplicates."
        )
    return {text: min(family) for family in families if len(family) > 1 for text in family}


def with_numbered_copies(families: Mapping[str, str], texts: Iterable[str]) -> dict[str, str]:
    """Return the families, extended to join normalised texts that differ only in their numbers.

    In a short text, one changed number is enough to fall below the similarity threshold.
    """
    distinct, texts_by_words = set(texts), defaultdict(list)
    numbered = {text: words for text in distinct if (words := _without_numbers(text))}
    for text in distinct if numbered else ():
        texts_by_words[numbered.get(text) or " ".join(_words(text))].append(text)
    pairs = [pair for words in set(numbered.values()) for pair in pairwise(texts_by_words[words])]
    pairs += families.items()
    members = sorted({text for pair in pairs for text in pair})
    position = {text: index for index, text in enumerate(members)}
    firsts = connected_roots(
        len(members), [(position[left], position[right]) for left, right in pairs]
    )
    return {text: members[first] for text, first in zip(members, firsts.tolist(), strict=True)}


def words_to_compare(text: str) -> list[str]:
    """Return the words by which near-copies are judged: no case, punctuation or long numbers."""
    key = normalised_text(text)
    without_numbers = _without_numbers(key)
    return without_numbers.split() if without_numbers else _words(key) or [key]


def fewest_in_a_template(text_count: int) -> int:
    """Return how many texts must be alike for their shared words to count as a template."""
    return min(_MAX_TEMPLATE_THRESHOLD, max(_MIN_TEMPLATE_THRESHOLD, text_count // 100))


def _without_numbers(text: str) -> str | None:
    """Return the text's words without numbers, or None if it has no number or is mostly numbers."""
    if not _DIGIT.search(text):
        return None
    words = _words(text)
    kept = [word for word in words if not _NUMBER.search(word)]
    return " ".join(kept) if len(words) / 2 <= len(kept) < len(words) else None


def _split_template_family(
    family: list[str], remainders: dict[str, str], min_family_size: int, min_unshared_words: int
) -> Iterator[list[str]]:
    """Yield the parts of a family, after comparing its texts again without their template.

    The template is the word pairs that at least half of the texts share. A family stays whole if it
    is small, or if its texts have too few other words. `remainders` maps each text to what is left
    of it after earlier templates were removed.
    """
    if len(family) < min_family_size:
        yield family
        return
    counts = Counter(pair for text in family for pair in _word_pairs(remainders[text]))
    template = {pair for pair, count in counts.items() if 2 * count >= len(family)}
    shared = {word for pair in template for word in pair}
    unshared = (set(_words(remainders[text])) - shared for text in family)
    if (
        median(sum(not re.search(r"\d", word) for word in words) for words in unshared)
        < min_unshared_words
    ):
        yield family
        return
    new_remainders, texts_with = (
        {text: _without_template(template, remainders[text]) for text in family},
        defaultdict(list),
    )
    for text in family:
        texts_with[new_remainders[text]].append(text)
    for similar in _near_copies(sorted(texts_with)):
        part = [text for remainder in similar for text in texts_with[remainder]]
        if len(part) == len(family):
            yield part
        else:
            yield from _split_template_family(
                part, new_remainders, min_family_size, _MIN_UNSHARED_WORDS
            )


def _without_template(template: set[tuple[str, str]], text: str) -> str:
    """Return the words of the text that belong to some word pair outside the template."""
    words = _words(text)
    kept = {
        index + step
        for index, pair in enumerate(pairwise(words))
        if pair not in template
        for step in (0, 1)
    }
    return " ".join(words[index] for index in sorted(kept)) if len(words) > 1 else text


def _near_copies(distinct: Sequence[str]) -> list[list[str]]:
    """Group distinct texts into families. A text with no near-copy is a family by itself."""
    chunks = (distinct[start : start + _CHUNK] for start in range(0, len(distinct), _CHUNK))
    signatures = np.concatenate([_signatures(chunk) for chunk in chunks])
    pairs = [
        (a, b)
        for a, b in set(_candidate_pairs(signatures))
        if _are_near_copies(distinct[a], distinct[b])
    ]
    families = defaultdict(list)
    for text, first in zip(distinct, connected_roots(len(distinct), pairs).tolist(), strict=True):
        families[first].append(text)
    return list(families.values())


def connected_roots(count: int, pairs: Sequence[tuple[int, int]]) -> NDArray[np.intp]:
    """Return, for each of `count` items, the first item of its connected component.

    Args:
        count: The number of items.
        pairs: The edges of the graph, as pairs of item positions.
    """
    from scipy import sparse

    if not pairs:
        return np.arange(count)
    ends = np.array(pairs, np.intp).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(ends)), (count, count))
    component = sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component])


def _signatures(texts: Sequence[str]) -> NDArray[np.uint32]:
    """Return the MinHash signature of each text's word pairs, as (texts, hash functions)."""
    # The last word stands in a pair of its own, so that a text of one word has a pair.
    word_lists = [[*(_words(text) or [text]), ""] for text in texts]
    codes = {word: zlib.crc32(word.encode(errors="replace")) for word in set(chain(*word_lists))}
    flat = np.fromiter(map(codes.__getitem__, chain.from_iterable(word_lists)), np.uint64)
    lengths = np.array([len(words) - 1 for words in word_lists])
    pairs = np.delete(flat << np.uint64(32) | np.roll(flat, -1), (lengths + 1).cumsum() - 1)
    pairs *= np.uint64(0x9E3779B97F4A7C15)
    pairs ^= pairs >> np.uint64(32)
    factors = (
        np.random.default_rng(0).integers(2**64, size=_BANDS * _VALUES_PER_BAND, dtype=np.uint64)
        | 1
    )
    minima = [np.minimum.reduceat(pairs * factor, lengths.cumsum() - lengths) for factor in factors]
    return np.stack(minima, axis=1).astype(np.uint32)


def _candidate_pairs(signatures: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    """Yield pairs of rows that may be near-copies (locality-sensitive hashing).

    Rows are sorted by each band. Two neighbours are a candidate if they agree in that whole band,
    and in at least 55% of the signature.
    """
    for band in np.split(signatures, _BANDS, axis=1):
        order = np.lexsort(band.T)
        same = (band[order[:-1]] == band[order[1:]]).all(axis=1)
        first, second = order[:-1][same], order[1:][same]
        likely = (signatures[first] == signatures[second]).mean(axis=1) >= 0.55
        yield from zip(first[likely].tolist(), second[likely].tolist(), strict=True)


def _are_near_copies(first: str, second: str) -> bool:
    first_pairs, second_pairs = _word_pairs(first), _word_pairs(second)
    return len(first_pairs & second_pairs) >= SIMILARITY * len(first_pairs | second_pairs)


@lru_cache(maxsize=1_000)
def _word_pairs(text: str) -> frozenset[tuple[str, str]]:
    words = _words(text) or [text]
    return frozenset(pairwise(words) if len(words) > 1 else [(words[0], "")])
