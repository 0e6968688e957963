"""`abstain.*`: gives a trained model its threshold of confidence, from the held-out rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.abstention import Abstention, nearest_cosines
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split, joined, pairing_order, shuffled
from textsweep.data.evidence import valid_evidence
from textsweep.data.units import units_of
from textsweep.evaluation.selective import abstention_by_class, threshold_for_off_topic
from textsweep.plugin.context import Context
from textsweep.records.answers import in_order_of_rows
from textsweep.report.coverage import class_warnings
from textsweep.report.outcome import Outcome
from textsweep.runs.trainer import Trainer
from textsweep.runs.trial import Final, Trial
from textsweep.targets.arrays import Values
from textsweep.targets.precision_guarantees import NEVER, threshold_for_precision, why_no_guarantee
from textsweep.targets.predictions import Predictions, are_off_topic

_MOST_REFERENCES = 20_000  # training texts whose vectors are saved with the model


def with_abstention(
    final: Final, trial: Trial, trainer: Trainer, context: Context
) -> tuple[Final, Predictions]:
    """The model that abstains, and its held-out rows with the off-topic ones among them."""
    data, host, predictor = trainer.data, trainer.settings.host, final.predictor
    label, whole, rows = data.off_topic, data.with_off_topic, trial.held_out.rows
    beside = joined([whole.train, whole.dev]) if trial.under_folds else whole.dev
    is_taken = are_off_topic(beside, label) & valid_evidence(beside).is_valid
    if trial.under_folds and beside.times and rows.times:  # those hold out the later rows alone
        start = min(rows.times)
        is_taken &= [time >= start for time in beside.times]
    rows = joined([rows, beside.take(np.flatnonzero(is_taken).tolist())])
    found = _with_off_topic(predictor, trial.held_out, rows, label).take(pairing_order(rows))

    learnt = joined([data.corpus.train, data.corpus.dev]) if host.refit else data.corpus.train
    known = shuffled(learnt, 0).take(range(min(len(learnt), _MOST_REFERENCES)))
    references = predictor.sentence_vectors(predictor.documents_of(known))
    if references is not None:
        references = references.astype(np.float16)
        found = replace(found, nearness=_apart(predictor, found.rows, known, references))
    elif "dev" in final.known:
        found = replace(found, nearness=in_order_of_rows(final.known["dev"], found.rows).nearness)

    threshold = _threshold(found, host.abstain.precision, context.note)
    context.metrics["model/min_confidence"] = threshold
    if host.abstain.precision:
        context.metrics["model/promised_precision"] = host.abstain.precision
    abstention = Abstention(threshold, host.abstain.precision, label, references)
    final = replace(final, predictor=replace(predictor, abstention=abstention))
    return final, replace(found, least_confidence=threshold)


def abstaining_on(
    predictor: Predictor, on_topic: Predictions, rows: Split, known: Predictions | None = None
) -> Predictions:
    """`rows` also has the off-topic ones. `known` is another run's, with the same nearness."""
    assert predictor.abstention
    found = _with_off_topic(predictor, on_topic, rows, predictor.abstention.label)
    near = (
        in_order_of_rows(known, rows).nearness
        if known
        else predictor.nearness(predictor.documents_of(rows))
    )
    return replace(found, nearness=near, least_confidence=predictor.abstention.threshold)


def report_abstention_by_class(
    outcome: Outcome, answers: Predictions, precision: float | None, context: Context
) -> None:
    """Add each class's coverage and precision to the outcome, and warn of those that fail."""
    classes = outcome.abstention_by_class = abstention_by_class(answers, precision)
    failing = sum(scores.is_imprecise or scores.is_rarely_answered for scores in classes)
    context.metrics["test/failing_classes"] = failing
    warnings = class_warnings(classes, precision)
    # The jobs of a sweep share the audit, so this run's warnings go into a copy.
    outcome.audit = replace(outcome.audit, warnings=[*outcome.audit.warnings, *warnings])


def _with_off_topic(
    predictor: Predictor, on_topic: Predictions, rows: Split, label: str | None
) -> Predictions:
    """No fit has seen an off-topic row, so the final model scores them all."""
    is_off, labels = are_off_topic(rows, label), on_topic.target.labels
    found = predictor.best_guesses(rows.take(np.flatnonzero(is_off).tolist()))
    probabilities = np.zeros((len(rows), len(labels)))
    probabilities[~is_off] = on_topic.outputs
    probabilities[is_off] = found.with_labels(labels).outputs  # a refit may know one more
    guesses = {False: iter(on_topic.predicted), True: iter(found.predicted)}
    predicted = [next(guesses[flag]) for flag in is_off.tolist()]
    return Predictions(on_topic.target, predicted, probabilities, rows, off_topic=label)


def _apart(
    predictor: Predictor, rows: Split, known: Split, references: NDArray[np.float16]
) -> Values:
    """Nearness, but not to a row's own unit, which may be among the final model's rows."""
    units = units_of(joined([rows, known]))
    vectors = predictor.sentence_vectors(predictor.documents_of(rows))
    assert vectors is not None
    return nearest_cosines(vectors, references, (units[: len(rows)], units[len(rows) :]))


def _threshold(
    held_out: Predictions, precision: float | None, note: Callable[[str], None]
) -> float:
    confidence = held_out.confidence
    right = held_out.right
    units = held_out.units
    rows = len(held_out)
    if precision is None:
        threshold = threshold_for_off_topic(held_out)
    elif (assured := threshold_for_precision(confidence, right, units, precision)) is not None:
        threshold = assured
    else:
        cause = why_no_guarantee(units, precision, "held-out rows")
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
