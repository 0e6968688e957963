"""How much there is to read and to train on, in tokens."""

import math
import time
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Split, joined, label_counts
from textsweep.runs.trying import fold_count
from textsweep.settings import HostOptions

_BYTES_A_TOKEN, _MARKS_A_TEXT = 4.5, 4  # about, in any language; the marks include a prefix
_GPU_FLOPS = 1e13  # a guess, which only decides what is worth measuring


def token_counts(split: Split) -> NDArray[np.float64]:
    """Roughly, with no tokenizer. Speeds are measured in the same unit, so the error cancels."""
    sizes = np.array([len(text.encode(errors="replace")) for text in split.texts], float)
    return np.asarray(_MARKS_A_TEXT + sizes / _BYTES_A_TOKEN)


@dataclass(frozen=True)
class Workload:
    corpus: Corpus

    @cached_property
    def pool(self) -> Split:
        return joined([self.corpus.train, self.corpus.dev])

    @cached_property
    def classes(self) -> int:
        return len(label_counts(self.corpus.train))

    @cached_property
    def _counts(self) -> dict[str, NDArray[np.float64]]:
        return {name: token_counts(split) for name, split in self.corpus.splits.items()}

    def tokens(self, most: float = math.inf, *splits: str) -> float:
        """In the named splits or else in all, when each text is cut at `most`."""
        return float(
            sum(self._counts[name].clip(max=most).sum() for name in splits or self._counts)
        )

    def folds(self, host: HostOptions) -> int | None:
        return fold_count(host.folds, self.pool)

    def fits(self, host: HostOptions) -> int:
        """How many models a job fits."""
        return 1 + (self.folds(host) or int(host.refit))

    def tokens_an_epoch(self, host: HostOptions, most: float) -> float:
        """What a job trains on in one epoch of each of its fits."""
        train, pool = self.tokens(most, "train"), self.tokens(most, "train", "dev")
        final = pool if host.refit else train
        if folds := self.folds(host):
            return final + (folds - 1) * pool * (1 - host.split.dev)
        return final + (train if host.refit else 0)

    def tokens_scored(self, host: HostOptions, most: float, epochs: int) -> float:
        """Dev after each epoch and for calibration, the held-out rows, and test."""
        dev = self.tokens(most, "dev")
        held_out = self.tokens(most, "train", "dev") if self.folds(host) else dev
        return self.fits(host) * (epochs + 1) * dev + held_out + self.tokens(most, "test")


def least_seconds_a_token(weights: float, device: str) -> float:
    """For an encoder with these millions of weights, if matrix products were all its work."""
    return 2e6 * weights / (_cpu_flops() if device == "cpu" else _GPU_FLOPS)


@cache
def _cpu_flops() -> float:
    matrix, seconds = np.ones((768, 768), np.float32), []
    for _ in range(8):
        started = time.perf_counter()
        _ = matrix @ matrix
        seconds.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(seconds)
