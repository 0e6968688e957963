"""Writes into a saved model what `evaluate` and `suggest` need to know of its run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from textsweep.classifier.history import (
    HeldOut,
    History,
    profile_of,
    text_hashes,
    words_of,
    write_history,
)
from textsweep.data.corpus import joined, lines_digest, shuffled, unlabelled
from textsweep.evaluation.drift import PROFILED_TEXTS, as_evidence
from textsweep.evaluation.scoring import class_scores
from textsweep.plugin.context import Context
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.targets.kinds import target_of
from textsweep.targets.predictions import Predictions, pooled

_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000  # of the held-out probabilities that are kept


def remember_run(
    model: Path,
    trainer: Trainer,
    test: Predictions | None,
    context: Context,
    dev: Predictions | None = None,
) -> None:
    """`dev` is given if the saved model itself has predicted those rows."""
    data, refit, metrics = trainer.data, trainer.settings.host.refit, context.metrics
    scores = {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith("test/")}
    scores["rows"] = len(data.corpus.test)
    key = [data.digest, data.off_topic, refit, data.corpus.source, lines_digest(data.corpus.train)]
    of_data = trainer.cache.get(
        "history",
        [key, data.corpus.pool, data.corpus.target],
        lambda _: _of_data(data, refit),
        context,
    )
    history = History(trainer.goal.metric, scores, test.majority if test else None, **of_data)
    if test:
        held_out = _held_out(pooled([test, dev], test.target.labels) if dev else test)
        history = replace(history, classes=class_scores(test), held_out=held_out)
    write_history(replace(history, min_precision=metrics.get("model/min_precision")), model)


def _held_out(found: Predictions) -> HeldOut:
    """A random sample, of the rows whose label the model knows. A rare class keeps its rows."""
    found, seen, turns = found.paired, Counter[object](), []
    for name in found.target.strata(found.truth):
        turns.append(seen[name])
        seen[name] += 1
    is_known = found.target.learnable(found.truth, np.ones(found.probabilities.shape, bool))
    rows = [row for row in np.argsort(turns, kind="stable").tolist() if is_known[row]]
    kept = found.take(rows[: min(_MOST_ROWS, _MOST_CELLS // len(found.target.labels))])
    # Rounded, they take a fifth of the space.
    return HeldOut(
        kept.truth,
        (kept.probabilities / found.target.unit).round(4) * found.target.unit,
        kept.units,
    )


def _of_data(data: Data, refit: bool) -> Mapping[str, Any]:
    whole = data.with_off_topic
    texts = [*whole.train.texts, *whole.pool] or whole.test.texts
    pool, independence = as_evidence(
        unlabelled(texts) if data.is_unscored else joined([whole.train, whole.dev])
    )
    learnt = [*data.corpus.train.texts, *(data.corpus.dev.texts if refit else ())]
    return {
        "rows": len(pool),
        "label_counts": {} if data.is_unscored else target_of(whole).counts(pool),
        "profile": profile_of(words_of(shuffled(pool, 0).texts[:PROFILED_TEXTS])),
        "trained_rows": text_hashes(learnt),
        "independence": independence,
    }
