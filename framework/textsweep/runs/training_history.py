"""Writes into a saved model what `evaluate` and `suggest` need to know of its run."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from textsweep.classifier.history import (
    HeldOut,
    History,
    profile_of,
    words_of,
    write_history,
)
from textsweep.data.corpus import joined, lines_digest, shuffled, unlabelled
from textsweep.data.evidence import SeenTexts, random_rows, valid_evidence
from textsweep.data.fingerprints import Fingerprints, PairFingerprints
from textsweep.data.units import family_keys
from textsweep.evaluation.drift import PROFILED_TEXTS, distinct_rows_and_independence
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.scoring import class_scores, prefixed, with_intervals
from textsweep.plugin.context import Context
from textsweep.records.result import RunResult, Tag
from textsweep.runs.fitting import is_untrained
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.targets.arrays import Flags
from textsweep.targets.kinds import target_of
from textsweep.targets.predictions import Predictions, pooled

_MAX_ROWS, _MAX_CELLS = 20_000, 2_000_000  # limits on the stored held-out probabilities


def write_training_history(
    model: Path,
    trainer: Trainer,
    test: Predictions | None,
    context: Context,
    dev: Predictions | None = None,
    members: Sequence[RunResult] = (),
) -> None:
    """Write a model's history: its test scores, a profile of its data, and the texts it saw.

    Args:
        model: The saved model's folder.
        trainer: Gives the run's data, settings and metric.
        test: The model's test predictions, or None if there are no test rows.
        context: Has the run's metrics.
        dev: The predictions for dev, only if the saved model itself made them.
        members: For an ensemble, the runs that it may have blended.
    """
    data, metrics = trainer.data, context.metrics
    scores = {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith("test/")}
    scores["rows"] = len(data.corpus.test)
    configs = [member.config for member in members] or [trainer.settings.flat]
    refit = any(config.get("refit") for config in configs)
    is_taught = any(config.get("teacher") for config in configs)
    has_learned = not is_untrained(trainer.settings.model) or Tag.STORES_TEXTS in context.tags
    key: list[object] = [data.digest, data.off_topic, refit, is_taught, has_learned]
    key += [data.corpus.source]
    key += [lines_digest(data.corpus.train), data.corpus.pool, data.corpus.target]
    data_fields: dict[str, Any] = trainer.cache.get(
        "history",
        key,
        lambda _: _describe_data(data) | {"seen": _seen_texts(data, refit, is_taught, has_learned)},
        context,
    )
    history = History(trainer.goal.metric, scores, test.majority if test else None, **data_fields)
    if test:
        held_out = _held_out_sample(pooled([test, dev], test.target.labels) if dev else test)
        # Recognising texts is slow, and every job of a sweep asks about the same ones.
        is_seen = trainer.cache.get(
            "seen",
            [key, test.rows.texts],
            lambda _: history.seen.learned_from(test.rows.texts),
            context,
        )
        scores |= _score_without_seen_texts(test, history.metric, is_seen, data.audit.leaked)
        history = replace(history, scores=scores, classes=class_scores(test), held_out=held_out)
    write_history(replace(history, min_precision=metrics.get("model/min_precision")), model)


def with_test_scores(
    history: History, test: Predictions, metrics: Mapping[str, float], leaked: Collection[int]
) -> History:
    """Return the history of a model whose answers have changed, with their `test/*` metrics."""
    scores = {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith("test/")}
    is_seen = history.seen.learned_from(test.rows.texts)
    scores |= _score_without_seen_texts(test, history.metric, is_seen, leaked)
    return replace(
        history,
        scores={**history.scores, **scores},
        classes=class_scores(test),
        held_out=_held_out_sample(test),
    )


def _score_without_seen_texts(
    test: Predictions, metric: str, is_seen: Flags, leaked: Collection[int]
) -> dict[str, float]:
    """Score test as `evaluate` will score new rows, so that the two can be compared.

    Fingerprints rule out a few more rows than the splits do, and those rows are easy ones.
    """
    evidence = valid_evidence(test.rows, [is_seen])
    if not evidence.is_seen.any():
        return {}
    unseen = test.take(row for row in evidence.rows if row not in leaked)
    return prefixed("leak_free_", with_intervals(measure(unseen, [metric]), unseen))


def _held_out_sample(predictions: Predictions) -> HeldOut:
    """Return a random sample of the rows whose label the model knows.

    The classes take turns to add a row, so that a rare class keeps its rows.
    """
    predictions, stratum_counts, ranks_in_stratum = predictions.paired, Counter[object](), []
    for stratum in predictions.target.space.strata(predictions.truth):
        ranks_in_stratum.append(stratum_counts[stratum])
        stratum_counts[stratum] += 1
    is_known = predictions.target.space.learnable(
        predictions.truth, np.ones(predictions.outputs.shape, bool)
    )
    rows = [row for row in np.argsort(ranks_in_stratum, kind="stable").tolist() if is_known[row]]
    kept = predictions.take(rows[: min(_MAX_ROWS, _MAX_CELLS // len(predictions.target.labels))])
    # Rounded outputs take a fifth of the space.
    return HeldOut(
        kept.truth,
        (kept.outputs / predictions.target.space.output_scale).round(4)
        * predictions.target.space.output_scale,
        kept.units,
    )


def _describe_data(data: Data) -> dict[str, Any]:
    """Return the fields of `History` that describe the run's data."""
    whole = data.with_off_topic
    texts = [*whole.train.texts, *whole.pool] or whole.test.texts
    pool, independence = distinct_rows_and_independence(
        unlabelled(texts) if data.is_unscored else random_rows(joined([whole.train, whole.dev]))
    )
    return {
        "rows": len(pool),
        "label_counts": {} if data.is_unscored else target_of(whole).space.counts(pool),
        "profile": profile_of(words_of(shuffled(pool, 0).texts[:PROFILED_TEXTS])),
        "independence": independence,
    }


def _seen_texts(data: Data, refit: bool, is_taught: bool, has_learned: bool) -> SeenTexts:
    """Return fingerprints of the texts that were trained on, labelled by a teacher, or held out."""
    corpus, near_copies = data.corpus, data.corpus.source.near_copies

    def fingerprints(texts: Sequence[str]) -> Fingerprints:
        families = family_keys(unlabelled(texts), data.families)
        kind = PairFingerprints if corpus.source.is_pair else Fingerprints
        return kind.of(texts, families, near_copies)

    trained = [*corpus.train.texts, *(corpus.dev.texts if refit else ())] if has_learned else []
    held_out = [*data.with_off_topic.dev.texts, *data.with_off_topic.test.texts]
    taught = corpus.pool if is_taught else ()
    return SeenTexts(fingerprints(trained), fingerprints(taught), fingerprints(held_out))
