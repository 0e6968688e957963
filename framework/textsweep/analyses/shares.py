"""`textsweep shares`: streams a file through a model, and estimates what its texts are of."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from textsweep.analyses.groups import Grouping
from textsweep.classifier.new_texts import Batch, FileFlags, open_texts
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Origin, Split, unlabelled
from textsweep.data.frames import Given
from textsweep.data.pool import Sample
from textsweep.data.reading.table import Note
from textsweep.data.units import numbered
from textsweep.evaluation import shares as maths
from textsweep.evaluation.drift import PROFILED_TEXTS, text_drift
from textsweep.report.shares_report import ALL, CORRECTED, POWERED, Share, Shares
from textsweep.runs.new_data import read_labelled
from textsweep.system.errors import UserError, listing
from textsweep.targets.predictions import Predictions

_MOST_KEYS = 20_000
_FEWEST_LABELLED = 10  # rows, in a group
_SURE, _CLEAR = 3, 0.1  # standard errors, and deviations of one text, by which sureness has moved


class Asked(NamedTuple):
    by: str | None = None
    time_column: str | None = None
    day_first: bool | None = None
    labelled: Given = None


@dataclass
class _Sums:
    """Over some texts: of the model's probabilities, their squares, and its answers."""

    texts: int = 0
    given: Any = 0
    squares: Any = 0
    answers: Any = 0
    sureness: float = 0

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*(own + vars(other)[name] for name, own in vars(self).items()))


def estimate_shares(
    predictor: Predictor, given: Given, flags: FileFlags, asked: Asked, note: Note
) -> Shares:
    predictor.target.require("texts", "shares is for a model that labels texts.")
    held_out, texts = _held_out(predictor, is_needed=asked.labelled is None), Sample(PROFILED_TEXTS)
    with open_texts(given, predictor, flags, note) as (columns, batches):
        if not (first := next(batches)).rows:
            raise UserError("There are no texts to estimate the shares of.")
        grouping = (
            Grouping.of(asked.by, *asked[1:3], columns, first.rows, note) if asked.by else None
        )
        sample = (
            None
            if asked.labelled is None
            else _sample(predictor, asked.labelled, flags, grouping, note)
        )
        sums, origins = _summed(predictor, chain([first], batches), grouping, texts)

    whole = sum(sums.values(), _Sums())
    rows = _shares(ALL, whole, sample, held_out, predictor)
    if grouping:
        keys = list(map(grouping.key, sample.rows.slices[grouping.column])) if sample else []
        names = grouping.names(dict.fromkeys(keys, ("The labelled file", 0)) | origins)
        for name in sorted({names[key] for key in sums}, key=_in_natural_order):
            own = sum((sums[key] for key in sums if names[key] == name), _Sums())
            part = sample and sample.take(at for at, key in enumerate(keys) if names[key] == name)
            rows += _shares(name, own, part, held_out, predictor)

    history = predictor.history
    drift = text_drift(history, unlabelled(texts.texts)) if history and texts.texts else None
    doubt = _doubt(held_out, whole, bool(drift and drift.found)) if held_out else None
    remarks = [drift.sentence] if drift else []
    return Shares(asked.by, rows, "classes" not in predictor.target.sections, remarks, doubt)


def _held_out(predictor: Predictor, *, is_needed: bool) -> Predictions | None:
    if predictor.history and (kept := predictor.history.held_out) and kept.truth:
        rows = Split([""] * len(kept.truth), kept.truth)
        return replace(
            Predictions.of(predictor.target, kept.probabilities, rows), known_units=kept.units
        )
    if is_needed:
        raise UserError(
            "This model has no record of its mistakes: it was saved by an earlier textsweep, is an "
            "export, or had no test rows. Train it again, or name the model that was exported. Or "
            "label a random sample (textsweep suggest --random), and give it as --labelled"
        )
    return None


def _sample(
    predictor: Predictor, given: Given, flags: FileFlags, grouping: Grouping | None, note: Note
) -> Predictions:
    flags = replace(flags, slice_columns=[grouping.column] if grouping else [])
    plain = replace(predictor, source=replace(predictor.source, slice_columns=()))
    rows = read_labelled(given, plain, flags, note)
    counts, known = predictor.target.counts(rows), predictor.target.labels
    if len(rows) < _FEWEST_LABELLED or counts.keys().isdisjoint(known):
        raise UserError(
            f"--labelled needs {_FEWEST_LABELLED} rows or more with the model's labels: "
            f"{listing(known)}."
        )
    found = predictor.best_guesses(rows)
    new = sorted(counts.keys() - set(known))  # it gives them no probability, so the sample counts
    # Copies are as common in the sample as in the file, so each counts.
    return replace(found.with_labels([*known, *new]), known_units=np.arange(len(rows)))


def _summed(
    predictor: Predictor, batches: Iterable[Batch], grouping: Grouping | None, texts: Sample
) -> tuple[dict[str, _Sums], dict[str, Origin]]:
    """By key, with the first row of each. `texts` gets a sample."""
    sums, origins = defaultdict[str, _Sums](_Sums), dict[str, Origin]()
    for batch in batches:
        found = Predictions.of(predictor.target, predictor.probabilities(batch.documents))
        values = (
            found.probabilities,
            found.probabilities**2,
            maths.amounts(found, of_answers=True),
            found.confidence,
        )
        keys = [
            grouping.key(row.cells[grouping.position]) if grouping else "" for row in batch.rows
        ]
        order = np.argsort(numbers := numbered(keys), kind="stable")
        for rows in np.split(order, np.bincount(numbers).cumsum()[:-1]):
            sums[keys[rows[0]]] += _Sums(len(rows), *(own[rows].sum(axis=0) for own in values))
            origins.setdefault(keys[rows[0]], batch.origins[rows[0]])
        if len(sums) > _MOST_KEYS:
            raise UserError(
                f"--by gives over {_MOST_KEYS:,} groups. Name a column whose values recur."
            )
        for text in batch.documents.texts:
            texts.add(text)
    return sums, origins


def _shares(
    group: str,
    sums: _Sums,
    sample: Predictions | None,
    held_out: Predictions | None,
    predictor: Predictor,
) -> list[Share]:
    means, counted, labels = (
        sums.given / sums.texts,
        sums.answers / sums.texts,
        predictor.target.labels,
    )
    if sample and len(sample) >= _FEWEST_LABELLED:
        labels, method = sample.target.labels, POWERED
        wide = [
            np.pad(own, (0, len(labels) - len(means)))
            for own in (means, sums.squares / sums.texts - means**2, counted)
        ]
        found, counted = (
            maths.possible(
                maths.prediction_powered(sample, wide[0], wide[1].clip(0), sums.texts), sample
            ),
            wide[2],
        )
    elif held_out:
        found, method = (
            maths.possible(maths.corrected(held_out, means, sums.texts), held_out),
            CORRECTED,
        )
    else:
        raise UserError(
            f"'{group}' has under {_FEWEST_LABELLED} labelled rows. Label more, or leave out --by."
        )
    names = labels if "classes" in predictor.target.sections else ["mean"]
    figures = np.stack([*found, counted], axis=1).tolist()
    return [
        Share(group, name, share, low, high, count, sums.texts, method)
        for name, (share, low, high, count) in zip(names, figures, strict=True)
    ]


def _doubt(held_out: Predictions, whole: _Sums, has_drifted: bool) -> str | None:
    """Other shares alone change a model's outputs in a way that its held-out rows foretell."""
    if "classes" not in held_out.target.sections:  # a number has no confidence to go by
        return "The texts have drifted" if has_drifted else None
    raw = maths.corrected(held_out, whole.given / whole.texts, whole.texts)
    if (raw.high < -0.01).any() or (raw.low > 1.01).any():
        return "No mixture of the model's held-out texts would give these answers"
    sureness = held_out.confidence
    expected, error = maths.expected_mean(held_out, sureness, maths.possible(raw, held_out).share)
    found, error = (
        whole.sureness / whole.texts,
        np.hypot(error, sureness.std() / np.sqrt(whole.texts)),
    )
    if abs(found - expected) <= max(_SURE * error, _CLEAR * sureness.std()):
        return None
    return (
        f"The model's mean confidence is {found:.2f}, "
        f"where other shares alone would give {expected:.2f}"
    )


def _in_natural_order(name: str) -> tuple[int, str]:
    return len(name) if name.isdecimal() else 99, name
