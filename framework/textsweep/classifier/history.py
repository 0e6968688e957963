"""What a saved model records about its training run, for evaluating it on new data.

The record holds hashes of texts, and never the texts themselves.
"""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Label
from textsweep.data.evidence import SeenTexts
from textsweep.data.fingerprints import Fingerprints, PairFingerprints
from textsweep.system.atomic import atomic_path
from textsweep.text.tokenizer import Tokenizer

_DESCRIPTION_FILE, _SEEN_FILE, _HELD_OUT_FILE = "history.json", "seen_texts.npz", "held_out.npz"
_TRAINED_ROWS_FILE = "trained_rows.npy"  # formats 3 and 4 have this in place of the seen texts
HISTORY_FILES = _DESCRIPTION_FILE, _SEEN_FILE, _TRAINED_ROWS_FILE, _HELD_OUT_FILE
_SETS_OF_TEXTS = ("trained", "taught", "held_out")
_BUCKETS = 4_096


class TextProfile(NamedTuple):
    """Word and length statistics of a sample of texts, for detecting drift.

    Words are hashed into a few thousand buckets, so many words share each bucket.
    """

    texts: int  # the size of the sample
    median_words: float
    longer: int  # how many texts have more words than `median_words`
    buckets: list[int]  # for each bucket, how many texts have a word in it


class HeldOut(NamedTuple):
    """The saved model's outputs on rows that it was not trained on, with their true labels."""

    truth: Sequence[Label]
    outputs: NDArray[np.float64]
    units: NDArray[np.intp]  # the independent group that each row belongs to


@dataclass(frozen=True)
class History:
    """A saved model's record of its training run.

    Attributes:
        metric: The name of the run's selection metric.
        scores: The model's scores on its test rows.
        majority: The constant baseline's prediction. None if the run had neither labels nor test
            rows.
        rows: The number of rows that `label_counts` covers, without duplicates.
        label_counts: How often each label occurs in those rows.
        profile: Word and length statistics of a sample of those rows.
        seen: Fingerprints of the texts that the run used.
        independence: The effective sample size per row, which is below 1 if rows come in groups.
        min_precision: The run's `imbalance.min_precision`.
        classes: The rows of the run's classes.csv.
        held_out: The model's outputs on held-out rows, if they were kept.
    """

    metric: str
    scores: Mapping[str, float]
    majority: Label | None
    rows: int
    label_counts: Mapping[str, int]
    profile: TextProfile
    seen: SeenTexts
    independence: float = 1
    min_precision: float | None = None
    classes: Sequence[Sequence[Any]] = ()
    held_out: HeldOut | None = None


def bucket_of(word: str) -> int:
    """Return the index of the bucket of `TextProfile.buckets` that a word is hashed to."""
    return zlib.crc32(word.encode(errors="replace")) % _BUCKETS


def profile_of(words: Sequence[Sequence[str]], median_words: float | None = None) -> TextProfile:
    """Compute the profile of a sample of texts.

    Args:
        words: The words of each text, from `words_of`.
        median_words: The length above which a text counts as longer. By default, the sample's own
            median. Pass another profile's median to make the two comparable.
    """
    lengths = np.array([len(text_words) for text_words in words])
    median = float(np.median(lengths)) if median_words is None else median_words
    buckets = {
        word: bucket_of(word) for word in {word for text_words in words for word in text_words}
    }
    bucket_hits = [
        bucket for text_words in words for bucket in set(map(buckets.__getitem__, text_words))
    ]
    counts = np.bincount(np.array(bucket_hits, np.intp), minlength=_BUCKETS)
    return TextProfile(len(words), median, int((lengths > median).sum()), counts.tolist())


def words_of(texts: Iterable[str]) -> list[list[str]]:
    """Split texts into words with the default tokenizer, whichever one the model uses."""
    return list(map(Tokenizer().words, texts))


def write_history(history: History, folder: Path) -> None:
    """Write a history's files into a model folder."""
    description = {
        name: value for name, value in vars(history).items() if name not in ("seen", "held_out")
    }
    if history.held_out:
        truth, probabilities, units = history.held_out
        with atomic_path(folder / _HELD_OUT_FILE) as draft:
            np.savez_compressed(
                draft, truth=json.dumps(truth).encode(), probabilities=probabilities, units=units
            )
    _write_seen(history.seen, folder)
    with atomic_path(folder / _DESCRIPTION_FILE) as draft:
        draft.write_text(json.dumps(description), encoding="utf-8")


def read_history(folder: Path) -> History | None:
    """Read the history in a model folder.

    Returns None for an older model, and for a model whose run stopped before it was scored.
    """
    if not (folder / _DESCRIPTION_FILE).exists():
        return None
    description = json.loads((folder / _DESCRIPTION_FILE).read_bytes())
    description["profile"] = TextProfile(*description["profile"])
    if isinstance(description["majority"], list):
        description["majority"] = tuple(description["majority"])
    if (folder / _HELD_OUT_FILE).exists():
        with np.load(folder / _HELD_OUT_FILE) as stored:
            truth = [
                tuple(x) if isinstance(x, list) else x for x in json.loads(stored["truth"].item())
            ]
            description["held_out"] = HeldOut(truth, stored["probabilities"], stored["units"])
    return History(**description, seen=_read_seen(folder))


def _write_seen(seen: SeenTexts, folder: Path) -> None:
    if not seen.is_complete:  # a cascade that is made from an older model
        with atomic_path(folder / _TRAINED_ROWS_FILE) as draft:
            np.save(draft, seen.trained.hashes)
        return
    arrays = {
        f"{name}_{part.name}": getattr(getattr(seen, name), part.name)
        for name in _SETS_OF_TEXTS
        for part in fields(Fingerprints)
    }
    with atomic_path(folder / _SEEN_FILE) as draft:
        np.savez(draft, are_pairs=isinstance(seen.trained, PairFingerprints), **arrays)


def _read_seen(folder: Path) -> SeenTexts:
    if not (folder / _SEEN_FILE).exists():
        return SeenTexts(Fingerprints(np.load(folder / _TRAINED_ROWS_FILE)), is_complete=False)
    with np.load(folder / _SEEN_FILE) as stored:
        kind = PairFingerprints if stored.get("are_pairs") else Fingerprints
        trained, taught, held_out = (
            kind(*(stored[f"{name}_{part.name}"] for part in fields(Fingerprints)))
            for name in _SETS_OF_TEXTS
        )
    return SeenTexts(trained, taught, held_out)
