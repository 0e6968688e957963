"""`abstain.*`: gives a trained model its threshold of confidence, from the held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.abstention import NEVER, Abstention, nearest_cosines
from textsweep.classifier.blend import Blend
from textsweep.classifier.classifier import (
    Classifier,
    documents_of,
    nearness,
    sentence_vectors,
    task_of,
)
from textsweep.data.corpus import Split, joined, pairing_order, shuffled
from textsweep.data.units import units_of
from textsweep.evaluation.promises import threshold_for_precision, why_no_promise
from textsweep.evaluation.scoring import Evaluation
from textsweep.evaluation.selective import (
    Selective,
    is_off_topic,
    threshold_for_off_topic,
)
from textsweep.plugin.context import Context
from textsweep.records.layout import HELD_OUT, PREDICTIONS
from textsweep.records.prediction_tables import NEARNESS, PredictionTable
from textsweep.runs.loading import Data
from textsweep.settings import HostOptions

_MOST_REFERENCES = 20_000  # training texts whose vectors are saved with the model


def with_abstention(
    classifier: Classifier, held_out: Evaluation, data: Data, host: HostOptions, context: Context
) -> tuple[Classifier, Selective]:
    """The classifier that abstains, and its held-out rows with the off-topic ones among them."""
    label, whole = data.off_topic, data.with_off_topic
    beside = whole.dev
    if "cv/folds" in context.metrics:
        beside = joined([whole.train, whole.dev])
        if beside.times and held_out.split.times:  # folds by time hold out the later rows alone
            start = min(held_out.split.times)
            beside = beside.take(at for at, time in enumerate(beside.times) if time >= start)
    off_topic = beside.take(at for at, own in enumerate(beside.labels) if is_off_topic(own, label))
    scored = _with_off_topic(classifier, held_out, joined([held_out.split, off_topic]), label)
    scored = scored.take(pairing_order(scored.split))

    learnt = joined([data.corpus.train, data.corpus.dev]) if host.refit else data.corpus.train
    known = shuffled(learnt, 0).take(range(min(len(learnt), _MOST_REFERENCES)))
    references = sentence_vectors(classifier, documents_of(classifier, known))
    if references is None:
        near = _from_a_member(classifier, HELD_OUT, scored.split)
    else:
        references = references.astype(np.float16)
        near = _apart_from_itself(classifier, scored.split, known, references)

    selective = Selective(scored, near, label)
    threshold = _threshold(selective, host.abstain.precision, context.note)
    context.metrics["model/min_confidence"] = threshold
    if host.abstain.precision:
        context.metrics["model/promised_precision"] = host.abstain.precision
    abstention = Abstention(threshold, host.abstain.precision, label, references)
    return replace(classifier, _abstention=abstention), replace(selective, threshold=threshold)


def selective_on(
    classifier: Classifier, on_topic: Evaluation, rows: Split, *, kept: bool
) -> Selective:
    """`rows` also has the off-topic ones. `kept`: an ensemble's members have scored them."""
    assert classifier._abstention
    label, threshold = classifier._abstention.label, classifier._abstention.threshold
    near = _from_a_member(classifier, PREDICTIONS, rows) if kept else None
    if near is None:
        near = nearness(classifier, documents_of(classifier, rows))
    return Selective(_with_off_topic(classifier, on_topic, rows, label), near, label, threshold)


def _with_off_topic(
    classifier: Classifier, on_topic: Evaluation, rows: Split, label: str | None
) -> Evaluation:
    """No fit has seen an off-topic row, so the final model scores them all."""
    is_off = np.array([is_off_topic(own, label) for own in rows.labels])
    if not is_off.any():
        return replace(on_topic, split=rows)
    found = classifier.probabilities(
        documents_of(classifier, rows.take(np.flatnonzero(is_off).tolist()))
    )
    labels, probabilities = on_topic.task.labels, np.zeros((len(rows), len(on_topic.task.labels)))
    probabilities[~is_off] = on_topic.probabilities
    for at, name in enumerate(classifier.labels):
        if name in labels:  # a refit may know one more
            probabilities[is_off, labels.index(name)] = found[:, at]
    guesses = {False: iter(on_topic.predicted), True: iter(task_of(classifier).decide(found))}
    predicted = [next(guesses[flag]) for flag in is_off.tolist()]
    return Evaluation(
        rows, on_topic.task, predicted, probabilities, on_topic.majority, [None] * len(rows)
    )


def _apart_from_itself(
    classifier: Classifier, rows: Split, known: Split, references: NDArray[np.float16]
) -> NDArray[np.float64]:
    """A held-out row may be among the final model's own, with the rest of its unit."""
    units = units_of(joined([rows, known]))
    vectors = sentence_vectors(classifier, documents_of(classifier, rows))
    assert vectors is not None
    return nearest_cosines(vectors, references, (units[: len(rows)], units[len(rows) :]))


def _from_a_member(classifier: Classifier, table: str, rows: Split) -> NDArray[np.float64] | None:
    """An ensemble's nearness is that of a member, whose run has worked it out."""
    model: object = classifier.model
    if not isinstance(model, Blend) or (at := model.member_with_nearness()) is None:
        return None
    path: Path = model.folders[at].parent / table
    return np.array(PredictionTable.read(path).holding(rows.texts).column(NEARNESS), float)


def _threshold(held_out: Selective, precision: float | None, note: Callable[[str], None]) -> float:
    confidence, right, rows = held_out.confidence, held_out.right, len(held_out.right)
    units = held_out.scored.units
    if precision is None:
        threshold = threshold_for_off_topic(confidence, right, held_out.off_topic)
    elif (assured := threshold_for_precision(confidence, right, units, precision)) is not None:
        threshold = assured
    else:
        cause = why_no_promise(units, precision, "held-out rows")
        note(
            f"The model abstains on every text, as it cannot promise precision {precision}. "
            f"{cause}. folds=5 holds out every row; or lower abstain.precision, or add examples."
        )
        return NEVER
    answered = confidence >= threshold
    note(
        f"The model answers from confidence {threshold:.3g}: {answered.mean():.1%} of the "
        f"{rows:,} held-out rows, {right[answered].mean():.1%} of them rightly."
    )
    return threshold
