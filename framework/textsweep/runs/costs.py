"""What a model costs: to train, to keep, and to predict with."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split, shuffled

_TRAINING = ("embed", "fit", "folds", "calibrate")
_MOST_TEXTS, _MOST_TEXTS_FOR_A_NETWORK = 100, 16


def training_seconds(metrics: Mapping[str, float]) -> float:
    return sum(metrics.get(f"time/{stage}", 0) for stage in _TRAINING)


def megabytes(model: Path) -> float:
    """Of the files that its answers depend on."""
    return sum(file.stat().st_size for file in model.glob("*/**/*") if file.is_file()) / 1e6


def seconds_a_thousand(predictor: Predictor, test: Split) -> float:
    """From raw text to probabilities, timed on one batch."""
    count = _MOST_TEXTS_FOR_A_NETWORK if predictor.scorer.costly else _MOST_TEXTS
    sample = shuffled(test, 0).take(range(min(count, len(test))))
    predictor.best_guesses(sample.take([0]))  # it may build its tables on first use
    mark = uuid.uuid4().hex[:4]  # so that no cache knows these texts
    sample = replace(sample, texts=[f"{text} {mark}" for text in sample.texts])
    started = time.perf_counter()
    predictor.probabilities(predictor.documents_of(sample))
    return 1000 * (time.perf_counter() - started) / len(sample)
