"""What a saved model knows of its run, for judging new data. It holds hashes, and no text."""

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
from textsweep.data.fingerprints import Fingerprints
from textsweep.system.atomic import atomic_path
from textsweep.text.tokenizer import Tokenizer

_DESCRIPTION, _SEEN, _HELD_OUT = "history.json", "seen_texts.npz", "held_out.npz"
_TRAINED_ROWS = "trained_rows.npy"  # formats 3 and 4 have this in place of the seen texts
HISTORY_FILES = _DESCRIPTION, _SEEN, _TRAINED_ROWS, _HELD_OUT
_SETS_OF_TEXTS = ("trained", "taught", "held_out")
_BUCKETS = 4_096


class TextProfile(NamedTuple):
    """Of a sample of texts. A word counts in one of a few thousand buckets, with many others."""

    texts: int
    median_words: float
    longer: int  # the texts with more words than that
    buckets: list[int]  # the texts with a word in each


class HeldOut(NamedTuple):
    """What the saved model gave for rows that it had not learnt from."""

    truth: Sequence[Label]
    outputs: NDArray[np.float64]
    units: NDArray[np.intp]


@dataclass(frozen=True)
class History:
    metric: str
    scores: Mapping[str, float]  # on its test rows
    majority: Label | None  # None if it had neither labels nor test rows
    rows: int  # that `label_counts` is of, without copies
    label_counts: Mapping[str, int]
    profile: TextProfile
    seen: SeenTexts
    independence: float = 1  # what one of `rows` is worth, given its group
    min_precision: float | None = None  # imbalance.min_precision
    classes: Sequence[Sequence[Any]] = ()  # the rows of its classes.csv
    held_out: HeldOut | None = None


def bucket_of(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace")) % _BUCKETS


def profile_of(words: Sequence[Sequence[str]], median_words: float | None = None) -> TextProfile:
    lengths = np.array([len(own) for own in words])
    median = float(np.median(lengths)) if median_words is None else median_words
    buckets = {word: bucket_of(word) for word in {word for own in words for word in own}}
    hit = [bucket for own in words for bucket in set(map(buckets.__getitem__, own))]
    counts = np.bincount(np.array(hit, np.intp), minlength=_BUCKETS)
    return TextProfile(len(words), median, int((lengths > median).sum()), counts.tolist())


def words_of(texts: Iterable[str]) -> list[list[str]]:
    """By the default rules, whatever the model's own."""
    return list(map(Tokenizer().words, texts))


def write_history(history: History, folder: Path) -> None:
    described = {
        name: value for name, value in vars(history).items() if name not in ("seen", "held_out")
    }
    if history.held_out:
        truth, probabilities, units = history.held_out
        with atomic_path(folder / _HELD_OUT) as draft:
            np.savez_compressed(
                draft, truth=json.dumps(truth).encode(), probabilities=probabilities, units=units
            )
    _write_seen(history.seen, folder)
    with atomic_path(folder / _DESCRIPTION) as draft:
        draft.write_text(json.dumps(described), encoding="utf-8")


def read_history(folder: Path) -> History | None:
    """None for an older model, and for one whose run stopped before it was scored."""
    if not (folder / _DESCRIPTION).exists():
        return None
    described = json.loads((folder / _DESCRIPTION).read_bytes())
    described["profile"] = TextProfile(*described["profile"])
    if isinstance(described["majority"], list):
        described["majority"] = tuple(described["majority"])
    if (folder / _HELD_OUT).exists():
        with np.load(folder / _HELD_OUT) as stored:
            truth = [
                tuple(x) if isinstance(x, list) else x for x in json.loads(stored["truth"].item())
            ]
            described["held_out"] = HeldOut(truth, stored["probabilities"], stored["units"])
    return History(**described, seen=_read_seen(folder))


def _write_seen(seen: SeenTexts, folder: Path) -> None:
    if not seen.is_complete:  # a cascade that is made from an older model
        with atomic_path(folder / _TRAINED_ROWS) as draft:
            np.save(draft, seen.trained.hashes)
        return
    arrays = {
        f"{name}_{part.name}": getattr(getattr(seen, name), part.name)
        for name in _SETS_OF_TEXTS
        for part in fields(Fingerprints)
    }
    with atomic_path(folder / _SEEN) as draft:
        np.savez(draft, **arrays)


def _read_seen(folder: Path) -> SeenTexts:
    if not (folder / _SEEN).exists():
        return SeenTexts(Fingerprints(np.load(folder / _TRAINED_ROWS)), is_complete=False)
    with np.load(folder / _SEEN) as stored:
        trained, taught, held_out = (
            Fingerprints(*(stored[f"{name}_{part.name}"] for part in fields(Fingerprints)))
            for name in _SETS_OF_TEXTS
        )
    return SeenTexts(trained, taught, held_out)
