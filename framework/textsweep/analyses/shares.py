"""`textsweep shares`: streams a file through a model, and estimates the share of each class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.analyses.groups import Grouping, sort_groups
from textsweep.analyses.share_sums import Sums, rows_with_content, summarise
from textsweep.analyses.share_trends import PERIODS, find_trends
from textsweep.classifier.new_texts import FileFlags, open_texts
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split, unlabelled
from textsweep.data.evidence import valid_evidence
from textsweep.data.frames import Given
from textsweep.data.reading.table import Note
from textsweep.evaluation import shares as maths
from textsweep.evaluation.drift import text_drift
from textsweep.report.shares_report import ALL, CORRECTED, POWERED, Share, Shares
from textsweep.runs.new_data import read_labelled
from textsweep.system.errors import UserError, listing
from textsweep.targets.arrays import Flags
from textsweep.targets.predictions import Predictions

_MIN_LABELLED = 10  # rows in each group
# A shift in mean confidence counts if it exceeds both this many standard errors, and this many
# standard deviations of a single text's confidence.
_MIN_STANDARD_ERRORS, _MIN_EFFECT_SIZE = 3, 0.1
_TRAINING_EXCESS_ALPHA = 0.01  # below this p-value, a sample has too many training texts
_NO_DATE = "(empty)"


class ShareOptions(NamedTuple):
    """The options of `shares`: `--by`, `--time-column`, `--day-first` and `--labelled`."""

    by: str | None = None
    time_column: str | None = None
    day_first: bool | None = None
    labelled: Given = None


def estimate_shares(
    predictor: Predictor, data: Given, flags: FileFlags, options: ShareOptions, note: Note
) -> Shares:
    """Estimate each class's share of the texts, or their mean value, overall and by group.

    A group with enough labelled rows uses prediction-powered inference. Any other group is
    corrected for the model's mistakes on its held-out rows.

    Args:
        predictor: The saved model.
        data: The texts, as a file or a table in memory.
        flags: How to read the data.
        options: The grouping, and any labelled random sample.
        note: Receives remarks for the user.
    """
    predictor.target.require("texts", "shares needs a model that labels whole texts.")
    predictor.target.require_scores("shares")
    held_out = _held_out(predictor, is_needed=options.labelled is None)
    corrector = maths.Corrector(held_out) if held_out else None
    grouping, labelled = None, None
    with open_texts(data, predictor, flags, note) as (columns, batches):
        if not (first := next(batches)).rows:
            raise UserError("There are no texts to estimate the shares of.")
        if options.by:
            time_column, day_first = options.time_column, options.day_first
            grouping = Grouping.of(options.by, time_column, day_first, columns, first.rows, note)
        if options.labelled is not None:
            labelled = _read_labelled(predictor, options.labelled, flags, grouping, note)
        summary = summarise(predictor, chain([first], batches), grouping)
    if not summary.sums:
        raise UserError("Every text is blank. Check --text-column.")
    texts = summary.sample.texts
    sample = None if labelled is None else _sample(predictor, labelled, texts, note)

    total = sum(summary.sums.values(), Sums())
    shares, trends = {ALL: _shares(ALL, total, sample, corrector, predictor)}, {}
    if grouping:
        keys = list(map(grouping.key, sample.rows.slices[grouping.column])) if sample else []
        names = grouping.names(dict.fromkeys(keys, ("The labelled file", 0)) | summary.origins)
        groups = defaultdict[str, Sums](Sums)
        for key, sums in summary.sums.items():
            groups[names[key]] += sums
        for name in sort_groups(groups):
            part = sample and sample.take(r for r, key in enumerate(keys) if names[key] == name)
            shares[name] = _shares(name, groups[name], part, corrector, predictor)
        if options.by and options.by.casefold() in PERIODS:
            periods = {name: groups[name] for name in shares if name not in (ALL, _NO_DATE)}
            by_label = find_trends(periods, shares, predictor.target, corrector)
            pairs = zip(shares[ALL], by_label, strict=False)
            trends = {overall.label: trend for overall, trend in pairs if overall.estimable}

    history = predictor.history
    drift = text_drift(history, unlabelled(texts)) if history and texts else None
    return Shares(
        options.by,
        list(chain(*shares.values())),
        is_mean=not predictor.target.space.has_classes,
        remarks=[drift.sentence] if drift else [],
        doubt=_reason_for_doubt(corrector, total, bool(drift and drift.has_drifted))
        if corrector
        else None,
        trends=trends,
        blank_texts=summary.blank_texts,
    )


def _held_out(predictor: Predictor, *, is_needed: bool) -> Predictions | None:
    if predictor.history and (kept := predictor.history.held_out) and kept.truth:
        rows = Split([""] * len(kept.truth), kept.truth)
        return replace(Predictions.of(predictor.target, kept.outputs, rows), known_units=kept.units)
    if is_needed:
        raise UserError(
            "This model has no record of its error rates, which are needed to correct the shares. "
            "The model is an export, had no test rows, or was saved by an earlier version of "
            "textsweep. Train it again, or give the original of an exported model. Alternatively, "
            "label a random sample (textsweep suggest --random), and give it as --labelled"
        )
    return None


def _read_labelled(
    predictor: Predictor, data: Given, flags: FileFlags, grouping: Grouping | None, note: Note
) -> Split:
    flags = replace(flags, slice_columns=[grouping.column] if grouping else [])
    without_slices = replace(predictor, source=replace(predictor.source, slice_columns=()))
    rows = read_labelled(data, without_slices, flags, note)
    return rows.take(rows_with_content(predictor, rows.texts))


def _sample(predictor: Predictor, rows: Split, texts: Sequence[str], note: Note) -> Predictions:
    """Predict the labelled rows that can be a random sample of the file that has these texts."""
    evidence = valid_evidence(rows, [_training_texts_in_excess(predictor, rows, texts)])
    if evidence.rests_on_selected_rows:
        raise UserError(
            "--labelled needs a random sample, but these rows were selected because the model was "
            "uncertain about them. Draw a random sample with textsweep suggest --random"
        )
    if left_out := len(rows) - len(evidence.rows):
        note(
            "Labelled rows left out because they were not chosen at random, or were used in "
            f"training: {left_out:,}."
        )
    rows = rows.take(evidence.rows)
    counts, known = predictor.target.space.counts(rows), predictor.target.labels
    if len(rows) < _MIN_LABELLED or counts.keys().isdisjoint(known):
        raise UserError(
            f"--labelled needs {_MIN_LABELLED} random rows or more with the model's labels: "
            f"{listing(known)}."
        )
    answers = predictor.best_guesses(rows)
    # The model gives unknown labels no probability, so the sample alone estimates their shares.
    new = sorted(counts.keys() - set(known))
    # Copies are as common in the sample as in the file, so each counts.
    return replace(answers.with_labels([*known, *new]), known_units=np.arange(len(rows)))


def _training_texts_in_excess(
    predictor: Predictor, rows: Split, texts: Sequence[str]
) -> Flags | None:
    """Flag the sample's training texts if they are significantly commoner than in the file.

    Otherwise return None, since a random sample of the file is expected to include them.
    """
    is_seen = predictor.learned_from(rows)
    if is_seen is None or not is_seen.any() or not texts:
        return None
    seen_in_file = predictor.learned_from(unlabelled(texts))
    assert seen_in_file is not None
    # `texts` has each text once, so the sample's copies count once too.
    seen_in_sample = np.array(list(dict(zip(rows.texts, is_seen, strict=True)).values()))
    table = [[flags.sum(), (~flags).sum()] for flags in (seen_in_sample, seen_in_file)]
    p_value = stats.fisher_exact(table, alternative="greater")[1]
    return is_seen if p_value < _TRAINING_EXCESS_ALPHA else None


def _shares(
    group: str,
    sums: Sums,
    sample: Predictions | None,
    corrector: maths.Corrector | None,
    predictor: Predictor,
) -> list[Share]:
    if sample and len(sample) >= _MIN_LABELLED:
        labels, method = sample.target.labels, POWERED
        means, variances, counted = (
            np.pad(values, (0, len(labels) - len(values)))
            for values in (sums.means, sums.variances, sums.counted)
        )
        estimate = maths.prediction_powered(sample, means, variances, sums.texts)
        shares, lows, highs = maths.clip_to_valid_shares(estimate, sample)
    elif corrector:
        labels, method, counted = predictor.target.labels, CORRECTED, sums.counted
        estimate = corrector.estimate(sums.means, counted, sums.texts)
        shares, lows, highs = maths.clip_to_valid_shares(estimate, corrector.held_out)
    else:
        raise UserError(
            f"The group '{group}' has fewer than {_MIN_LABELLED} labelled rows. Label more rows, "
            "or leave out --by."
        )
    names = labels if predictor.target.space.has_classes else ["mean"]
    figures = np.stack([shares, lows, highs, counted], axis=1).tolist()
    return [
        Share(group, name, share, low, high, count, sums.texts, method, bool(is_estimable))
        for name, (share, low, high, count), is_estimable in zip(
            names, figures, estimate.is_estimable, strict=True
        )
    ]


def _reason_for_doubt(corrector: maths.Corrector, total: Sums, has_drifted: bool) -> str | None:
    """Return a reason to distrust the corrected shares, or None.

    If only the shares have changed, the held-out rows predict the model's outputs. Outputs that
    disagree with that prediction suggest that the texts themselves have changed.
    """
    held_out = corrector.held_out
    if not held_out.target.space.has_classes:  # a regression model has no confidence
        return "The texts have drifted" if has_drifted else None
    raw = corrector.estimate(total.means, total.counted, total.texts)
    if (raw.high < -0.01).any() or (raw.low > 1.01).any():
        return "No change in the class shares alone could explain the model's predictions"
    confidence, shares = held_out.confidence, maths.clip_to_valid_shares(raw, held_out).share
    expected, standard_error = maths.expected_mean(held_out, confidence, shares)
    observed = total.confidence / total.texts
    standard_error = np.hypot(standard_error, confidence.std() / np.sqrt(total.texts))
    if abs(observed - expected) <= max(
        _MIN_STANDARD_ERRORS * standard_error, _MIN_EFFECT_SIZE * confidence.std()
    ):
        return None
    return (
        f"The model's mean confidence is {observed:.2f}, "
        f"where a change in the class shares alone would give {expected:.2f}"
    )
