"""Writes into a saved model what `evaluate` and `suggest` need to know of its run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from textsweep.classifier.history import History, profile_of, text_hashes, words_of, write_history
from textsweep.data.corpus import joined, label_counts, lines_digest, shuffled, unlabelled
from textsweep.evaluation.drift import PROFILED_TEXTS, as_evidence
from textsweep.plugin.context import Context
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.targets.predictions import Predictions


def remember_run(model: Path, trainer: Trainer, test: Predictions | None, context: Context) -> None:
    data, refit, metrics = trainer.data, trainer.settings.host.refit, context.metrics
    scores = {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith("test/")}
    scores["rows"] = len(data.corpus.test)
    key = [data.digest, data.off_topic, refit, data.corpus.source, lines_digest(data.corpus.train)]
    of_data = trainer.cache.get(
        "history", [key, data.corpus.pool], lambda _: _of_data(data, refit), context
    )
    history = History(trainer.goal.metric, scores, test.majority if test else None, **of_data)
    write_history(replace(history, min_precision=metrics.get("model/min_precision")), model)


def _of_data(data: Data, refit: bool) -> Mapping[str, Any]:
    whole = data.with_off_topic
    texts = [*whole.train.texts, *whole.pool] or whole.test.texts
    pool, independence = as_evidence(
        unlabelled(texts) if data.is_unscored else joined([whole.train, whole.dev])
    )
    learnt = [*data.corpus.train.texts, *(data.corpus.dev.texts if refit else ())]
    return {
        "rows": len(pool),
        "label_counts": {} if data.is_unscored else label_counts(pool),
        "profile": profile_of(words_of(shuffled(pool, 0).texts[:PROFILED_TEXTS])),
        "trained_rows": text_hashes(learnt),
        "independence": independence,
    }
