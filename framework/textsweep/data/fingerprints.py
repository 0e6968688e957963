"""Recognises copies and near-copies of a set of texts, from hashes alone.

An exact copy is found by a hash of the whole text. A near-copy is found by MinHash on pairs of
neighbouring words. Four MinHash values are hashed together into each 16-bit band, and only the
bands are kept: single values would let a reader recover a short text's word pairs one at a time.
A greeting changes too many of a short text's pairs for that, so a short text is also looked up
without its first and last few words.

Saved models store these hashes, so the constants and the arithmetic are part of their format.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep.data.duplicates import fewest_in_a_template, normalised_text, words_to_compare
from textsweep.text.tokenizer import joined_text, pair_of

Words = str  # the `words_to_compare` of a text, joined by spaces, which takes little memory
Hashes = NDArray[np.uint64]
Sketches = NDArray[np.uint16]  # (texts, bands)

_BANDS, _VALUES_PER_BAND = 32, 4
# Two texts with a Jaccard similarity of 0.8 share this many bands 99% of the time, and two with a
# similarity of 0.5 do so 0.3% of the time.
_BANDS_OF_A_NEAR_COPY = 7
_BANDS_OF_A_TEMPLATE = 3
_MOST_CANDIDATES_PER_BAND = 30
_MOST_TEXTS_PER_TEMPLATE = 200
_FEWEST_WORDS, _SHORT_TEXT = 3, 16  # words in a text that is looked for within another
_MOST_WORDS_ADDED = 3  # at each end
_CHUNK = 1_000  # texts
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * _BANDS * _VALUES_PER_BAND), "<u4")


def text_hashes(texts: Iterable[str]) -> Hashes:
    """Return a hash of each text, which is equal for texts that differ only in case and spacing."""
    encoded = (normalised_text(text).encode(errors="replace") for text in texts)
    joined = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in encoded)
    return np.frombuffer(joined, "<u8")


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Hashes of a set of texts.

    Attributes:
        hashes: The `text_hashes` of the texts, and of the `words_to_compare` of the short texts.
        sketches: The MinHash bands of the texts. There are none if only exact copies count.
        template: Hashes of the word pairs of a template, such as a signature, which are ignored.
    """

    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    sketches: Sketches = field(default_factory=lambda: np.empty((0, _BANDS), np.uint16))
    template: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))

    @classmethod
    def of(
        cls, texts: Sequence[str], families: Sequence[str] | None = None, near_copies: bool = True
    ) -> Self:
        """Fingerprint some texts.

        Args:
            texts: The texts. An empty text is left out, since there is nothing in it to have seen.
            families: A key for each text, equal for near-copies. Each family counts once when
                templates are looked for, so one large family is not taken for a template.
            near_copies: Whether to recognise near-copies as well as exact ones.
        """
        family_of = dict(zip(map(normalised_text, texts), families or texts, strict=True))
        distinct = sorted(family_of.keys() - {""})
        if not near_copies or not distinct:
            return cls(np.unique(text_hashes(distinct)))
        words = [" ".join(words_to_compare(text)) for text in distinct]
        short_texts = [text for text in words if text.count(" ") < _SHORT_TEXT]
        template = np.empty(0, np.uint32)
        sketches = _sketch(words, template)
        one_per_family = list({family_of[text]: row for row, text in enumerate(distinct)}.values())
        template = _template([words[row] for row in one_per_family], sketches[one_per_family])
        if len(template):
            sketches = _sketch(words, template)
        return cls(np.unique(text_hashes([*distinct, *short_texts])), sketches, template)

    def recognises(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Return whether each text is a copy or a near-copy of a text in the set."""
        is_known = np.isin(text_hashes(texts), self.hashes)
        unmatched = [row for row in np.flatnonzero(~is_known).tolist() if texts[row].strip()]
        if unmatched and len(self.sketches):
            is_known[unmatched] = self._are_near_copies([texts[row] for row in unmatched])
        return is_known

    def _are_near_copies(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        words = [" ".join(words_to_compare(text)) for text in texts]
        is_near = self._have_near_copies(_sketch(words, self.template))
        return is_near | self._have_known_middles(words)

    def _have_known_middles(self, texts: Sequence[Words]) -> NDArray[np.bool_]:
        """Return whether each text is a short known text with a few words added at its ends.

        The added words must be fewer than the words of the known text.
        """
        text_rows, middles = [], []
        for row, words in enumerate(map(str.split, texts)):
            for front, back in product(range(_MOST_WORDS_ADDED + 1), repeat=2):
                if max(front + back + 1, _FEWEST_WORDS) <= len(words) - front - back <= _SHORT_TEXT:
                    text_rows.append(row)
                    middles.append(" ".join(words[front : len(words) - back]))
        is_known = np.isin(text_hashes(middles), self.hashes)
        return np.bincount(np.array(text_rows, np.intp)[is_known], minlength=len(texts)) > 0

    def _have_near_copies(self, queries: Sketches) -> NDArray[np.bool_]:
        """Compare each query with the stored sketches that agree with it in a band."""
        is_near = np.zeros(len(queries), bool)
        for band, order in enumerate(self._order_by_band):
            keys = self.sketches[order, band]
            starts = np.searchsorted(keys, queries[:, band], "left")
            counts = np.searchsorted(keys, queries[:, band], "right") - starts
            for offset in range(min(counts.max(), _MOST_CANDIDATES_PER_BAND)):
                rows = np.flatnonzero((counts > offset) & ~is_near)
                candidates = self.sketches[order[starts[rows] + offset]]
                is_near[rows] = (candidates == queries[rows]).sum(axis=1) >= _BANDS_OF_A_NEAR_COPY
        return is_near

    @cached_property
    def _order_by_band(self) -> NDArray[np.intp]:
        return np.argsort(self.sketches.T, axis=1, kind="stable")


class PairFingerprints(Fingerprints):
    """Hashes of pairs of texts. A pair is recognised in either order, and only by both its texts.

    A pair's bands are the sums of its texts' bands, so two pairs agree in a band only if both of
    their texts do.
    """

    @classmethod
    def of(
        cls, texts: Sequence[str], families: Sequence[str] | None = None, near_copies: bool = True
    ) -> Self:
        """Fingerprint some joined pairs. `families` is not needed for pairs."""
        pairs = sorted({pair_of(text) for text in texts if text.strip()})
        both_orders = [joined_text(pair[::step]) for pair in pairs for step in (1, -1)]
        hashes = np.unique(text_hashes(both_orders))
        if not near_copies or not pairs:
            return cls(hashes)
        template = Fingerprints.of([part for pair in pairs for part in pair]).template
        return cls(hashes, _sketch_pairs(pairs, template), template)

    def _are_near_copies(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        return self._have_near_copies(_sketch_pairs(list(map(pair_of, texts)), self.template))


def _sketch_pairs(pairs: Sequence[tuple[str, str]], template: NDArray[np.uint32]) -> Sketches:
    words = [" ".join(words_to_compare(part)) or "-" for pair in pairs for part in pair]
    sketches = _sketch(words, template)
    return sketches[::2] + sketches[1::2]


def _sketch(texts: Sequence[Words], template: NDArray[np.uint32]) -> Sketches:
    """Return the MinHash bands of each text, ignoring the word pairs of the template."""
    chunks = []
    for start in range(0, len(texts), _CHUNK):
        pairs, text_rows = _word_pairs(texts[start : start + _CHUNK])
        if len(template):
            is_kept = ~np.isin(pairs, template)
            is_kept |= (
                np.bincount(text_rows, is_kept)[text_rows] == 0
            )  # a text that is all template
            pairs, text_rows = pairs[is_kept], text_rows[is_kept]
        starts = np.flatnonzero(np.diff(text_rows, prepend=-1))
        bands = np.zeros((_BANDS, len(starts)), np.uint64)
        for position, factor in enumerate(_FACTORS | np.uint32(1)):
            band = position // _VALUES_PER_BAND
            bands[band] = (bands[band] + np.minimum.reduceat(pairs * factor, starts)) * _MIXER
        chunks.append((bands.T >> np.uint64(48)).astype(np.uint16))
    return np.concatenate(chunks)


def _word_pairs(texts: Sequence[Words]) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """Return a hash of every pair of neighbouring words, and the position of its text."""
    word_lists = [words if len(words) > 1 else [*words, ""] for words in map(str.split, texts)]
    codes = {word: zlib.crc32(word.encode(errors="replace")) for word in set(chain(*word_lists))}
    flat = np.fromiter(map(codes.__getitem__, chain.from_iterable(word_lists)), np.uint64)
    text_rows = np.repeat(np.arange(len(word_lists)), list(map(len, word_lists)))
    mixed = (flat[:-1] << np.uint64(32) | flat[1:]) * _MIXER
    mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
    is_within_a_text = text_rows[:-1] == text_rows[1:]
    pairs = (mixed >> np.uint64(32)).astype(np.uint32)
    return pairs[is_within_a_text], text_rows[:-1][is_within_a_text]


def _template(texts: Sequence[Words], sketches: Sketches) -> NDArray[np.uint32]:
    """Return the word pairs that most texts of any large cluster of similar texts have."""
    template = np.empty(0, np.uint32)
    for cluster in _large_clusters(sketches, fewest_in_a_template(len(texts)) // 2):
        sample = cluster[:: 1 + len(cluster) // _MOST_TEXTS_PER_TEMPLATE]
        pairs, text_rows = _word_pairs([texts[row] for row in sample])
        once_per_text = np.unique(np.stack([pairs, text_rows]), axis=1)[0]
        distinct, counts = np.unique(once_per_text, return_counts=True)
        template = np.union1d(template, distinct[2 * counts > len(sample)].astype(np.uint32))
    return template


def _large_clusters(sketches: Sketches, min_size: int) -> Iterator[NDArray[np.intp]]:
    """Yield disjoint clusters of at least `min_size` rows that share several bands."""
    is_taken = np.zeros(len(sketches), bool)
    for keys in sketches.T:
        for key in np.flatnonzero(np.bincount(keys[~is_taken]) >= min_size):
            rows = np.flatnonzero((keys == key) & ~is_taken)
            shared_bands = (sketches[rows] == sketches[rows[0]]).sum(axis=1)
            cluster = rows[shared_bands >= _BANDS_OF_A_TEMPLATE]
            if len(cluster) >= min_size:
                is_taken[cluster] = True
                yield cluster
