"""Decides whether an id names the same row in two versions of a file.

An id is often only a row's number, which changes when a row above it is deleted, and which an
unrelated file has too. So an id is trusted only if its text is unchanged, or is clearly an edit.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from textsweep.data.duplicates import normalised_text

_NGRAM_LENGTH = 5  # characters
_SAMPLE_SIZE = 500  # texts, in which the n-grams of a template are looked for
_TEMPLATE_SHARE = 0.2


def texts_by_id(ids: Sequence[str], texts: Sequence[str]) -> dict[str, str]:
    """Return each id's normalised text. Blank and repeated ids name no row, and are left out."""
    counts = Counter(ids)
    pairs = zip(ids, texts, strict=True)
    return {
        row_id: normalised_text(text) for row_id, text in pairs if row_id and counts[row_id] == 1
    }


def stable_ids(old: dict[str, str], new: dict[str, str]) -> set[str]:
    """Return the ids whose text is the same, or only edited, in two versions of a file.

    Args:
        old: The `texts_by_id` of the earlier version.
        new: The `texts_by_id` of the later version.
    """
    old_texts, new_texts = set(old.values()), set(new.values())
    sample = list(islice(old.values(), _SAMPLE_SIZE))
    counts = Counter(ngram for text in sample for ngram in _character_ngrams(text))
    template = {ngram for ngram, n in counts.items() if n > max(2, _TEMPLATE_SHARE * len(sample))}

    def is_edit(before: str, after: str) -> bool:
        if before in new_texts or after in old_texts:  # the text has moved to another id
            return False
        old_ngrams, new_ngrams = (
            _character_ngrams(before) - template,
            _character_ngrams(after) - template,
        )
        return 2 * len(old_ngrams & new_ngrams) > min(len(old_ngrams), len(new_ngrams))

    shared_ids = old.keys() & new.keys()
    return {
        row_id
        for row_id in shared_ids
        if old[row_id] == new[row_id] or is_edit(old[row_id], new[row_id])
    }


def _character_ngrams(text: str) -> set[str]:
    return {
        text[start : start + _NGRAM_LENGTH]
        for start in range(min(len(text), 2_000) - _NGRAM_LENGTH + 1)
    }
