"""The `abstain.*` options: choosing a model's confidence threshold on the held-out rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.abstention import Abstention, nearest_cosines
from textsweep.classifier.level_columns import CONFIDENT_LABEL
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
from textsweep.runs.trial import FinalModel, Trial
from textsweep.targets.arrays import Values
from textsweep.targets.levels import confident_and_right, with_level_thresholds
from textsweep.targets.precision_guarantees import NEVER, threshold_for_precision, why_no_guarantee
from textsweep.targets.predictions import Predictions, are_off_topic

_MAX_REFERENCES = 20_000  # training texts whose vectors are saved with the model


def with_abstention(
    final: FinalModel, trial: Trial, trainer: Trainer, context: Context
) -> tuple[FinalModel, Predictions]:
    """Choose the confidence below which the model abstains.

    Returns:
        The model with its abstention rule, and its held-out predictions under that rule. These
            predictions include the off-topic rows.
    """
    data, host, predictor = trainer.data, trainer.settings.host, final.predictor
    label, whole, rows = data.off_topic, data.with_off_topic, trial.held_out.rows
    candidates = joined([whole.train, whole.dev]) if trial.under_folds else whole.dev
    is_taken = are_off_topic(candidates, label) & valid_evidence(candidates).is_valid
    if trial.under_folds and candidates.times and rows.times:
        # Folds by time hold out only the later rows, so skip the off-topic rows before those.
        start = min(rows.times)
        is_taken &= [time >= start for time in candidates.times]
    rows = joined([rows, candidates.take(np.flatnonzero(is_taken).tolist())])
    held_out = _with_off_topic(predictor, trial.held_out, rows, label).take(pairing_order(rows))

    learned_from = joined([data.corpus.train, data.corpus.dev]) if host.refit else data.corpus.train
    reference_rows = shuffled(learned_from, 0).take(range(min(len(learned_from), _MAX_REFERENCES)))
    references = predictor.sentence_vectors(predictor.documents_of(reference_rows))
    if references is not None:
        references = references.astype(np.float16)
        held_out = replace(
            held_out,
            nearness=_nearness_to_other_units(predictor, held_out.rows, reference_rows, references),
        )
    elif "dev" in final.known:
        held_out = replace(
            held_out, nearness=in_order_of_rows(final.known["dev"], held_out.rows).nearness
        )

    threshold = choose_threshold(held_out, host.abstain.precision, trial.under_folds, context.note)
    context.metrics["model/min_confidence"] = threshold
    if host.abstain.precision:
        context.metrics["model/promised_precision"] = host.abstain.precision
    held_out = replace(held_out, least_confidence=threshold)
    if host.abstain.precision and held_out.target.paths.levels:
        held_out = with_level_thresholds(held_out, host.abstain.precision)
        _note_coarse_answers(held_out, context.note)
    abstention = Abstention(
        threshold, host.abstain.precision, label, references, held_out.level_thresholds
    )
    final = replace(final, predictor=replace(predictor, abstention=abstention))
    return final, held_out


def abstaining_on(
    predictor: Predictor,
    on_topic: Predictions,
    rows: Split,
    known_nearness: Predictions | None = None,
) -> Predictions:
    """Return a model's predictions for a split, with its abstention rule applied.

    Args:
        predictor: A model that has an abstention rule.
        on_topic: Its predictions for the on-topic rows of `rows`, in their order.
        rows: The whole split, including the off-topic rows.
        known_nearness: Another run's predictions for these rows. If given, their similarity to the
            training texts is reused, and not computed again.
    """
    assert predictor.abstention
    predictions = _with_off_topic(predictor, on_topic, rows, predictor.abstention.label)
    nearness = (
        in_order_of_rows(known_nearness, rows).nearness
        if known_nearness
        else predictor.nearness(predictor.documents_of(rows))
    )
    return replace(
        predictions,
        nearness=nearness,
        least_confidence=predictor.abstention.threshold,
        level_thresholds=predictor.abstention.level_thresholds,
    )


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
    """Merge predictions for the off-topic rows into those for the on-topic rows.

    No fit has seen an off-topic row, so the final model can score them all.
    """
    is_off_topic, labels = are_off_topic(rows, label), on_topic.target.labels
    off_topic = predictor.best_guesses(rows.take(np.flatnonzero(is_off_topic).tolist()))
    probabilities = np.zeros((len(rows), len(labels)))
    probabilities[~is_off_topic] = on_topic.outputs
    # A refitted model may know a label that the held-out predictions lack.
    probabilities[is_off_topic] = off_topic.with_labels(labels).outputs
    guesses = {False: iter(on_topic.predicted), True: iter(off_topic.predicted)}
    predicted = [next(guesses[flag]) for flag in is_off_topic.tolist()]
    return Predictions(on_topic.target, predicted, probabilities, rows, off_topic=label)


def _nearness_to_other_units(
    predictor: Predictor, rows: Split, reference_rows: Split, references: NDArray[np.float16]
) -> Values:
    """Return each row's cosine similarity to the nearest reference outside the row's own unit.

    A held-out row, or a copy of it, may be among the final model's training rows.
    """
    units = units_of(joined([rows, reference_rows]))
    vectors = predictor.sentence_vectors(predictor.documents_of(rows))
    assert vectors is not None
    return nearest_cosines(vectors, references, (units[: len(rows)], units[len(rows) :]))


def _note_coarse_answers(held_out: Predictions, note: Callable[[str], None]) -> None:
    """Say how many more rows get an answer, now that an answer may stop at a coarse level."""
    is_answered, is_right = confident_and_right(held_out)
    if (is_coarse := is_answered & ~held_out.answered).any():
        note(
            "Where the model is unsure of the whole path, it answers with a coarser class if it "
            f"can, in the column {CONFIDENT_LABEL}. That adds {is_coarse.mean():.1%} of the "
            f"validation rows, and {is_right[is_answered].mean():.1%} of all the answers are "
            "correct."
        )


def choose_threshold(
    held_out: Predictions, precision: float | None, under_folds: bool, note: Callable[[str], None]
) -> float:
    """Return the threshold that guarantees `precision`, and note its effect.

    If `precision` is None, the threshold is chosen to separate the off-topic rows instead.
    """
    confidence = held_out.confidence
    is_correct = held_out.right
    units = held_out.units
    row_count = len(held_out)
    if precision is None:
        threshold = threshold_for_off_topic(held_out)
    elif (
        guaranteed := threshold_for_precision(confidence, is_correct, units, precision)
    ) is not None:
        threshold = guaranteed
    else:
        cause = why_no_guarantee(units, precision, "held-out rows")
        scope = "the whole path of " if held_out.target.paths.levels else ""
        note(
            f"The model abstains on {scope}every text, because no confidence threshold can "
            f"guarantee a precision of {precision}. {cause}. Try folds=5, which uses every "
            "training row for validation, or lower abstain.precision, or add examples."
        )
        return NEVER
    answered = confidence >= threshold
    subject = "In cross-validation, it" if under_folds else "It"
    note(
        f"The model answers when its confidence is at least {threshold:.3g}. {subject} answers "
        f"{answered.mean():.1%} of the {row_count:,} validation rows, and "
        f"{is_correct[answered].mean():.1%} of those answers are correct."
    )
    return threshold
