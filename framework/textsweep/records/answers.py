"""Saves and loads a run's `Predictions` without the texts, for paired tests and ensembles."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from textsweep.data.corpus import Label, Split, pairing_order
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError
from textsweep.targets.kinds import describe_target, described_target
from textsweep.targets.predictions import Predictions


def write_answers(predictions: Predictions, path: Path) -> None:
    """Save predictions as an .npz file, in the order of `Predictions.paired`."""
    predictions = predictions.paired
    metadata = describe_target(predictions.target) | {"off_topic": predictions.off_topic}
    metadata |= {"truth": predictions.truth, "predicted": predictions.predicted_labels}
    arrays: dict[str, Any] = {"probabilities": predictions.outputs, "units": predictions.units}
    if predictions.nearness is not None:
        arrays["nearness"] = predictions.nearness
    with atomic_path(path) as draft:
        np.savez(draft, described=json.dumps(metadata).encode(), **arrays)


def read_answers(path: Path) -> Predictions:
    """Load saved predictions. They are in the order of `Predictions.paired`, with empty texts."""
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
        if "described" not in arrays:
            return _read_older_format(arrays)
        metadata = json.loads(arrays["described"].item())
        return Predictions(
            described_target(metadata),
            _split_of_labels(metadata["predicted"]).labels,
            arrays["probabilities"],
            _split_of_labels(metadata["truth"]),
            known_units=arrays["units"],
            nearness=arrays.get("nearness"),
            off_topic=metadata["off_topic"],
        )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is missing or damaged. Repeat that run.") from error


def in_order_of_rows(stored: Predictions, rows: Split) -> Predictions:
    """Reorder the predictions that `read_answers` returned to match the rows they were made for.

    Raises:
        UserError: The stored true labels are not those of `rows`.
    """
    order = pairing_order(rows)
    if list(stored.truth) != [rows.labels[row] for row in order]:
        raise UserError(
            "A job's saved predictions do not match the rows that it was scored on. Repeat that "
            "job."
        )
    return stored.take(np.argsort(order).tolist())


def _read_older_format(arrays: Mapping[str, Any]) -> Predictions:
    """Read the arrays of record formats 1 and 2.

    With one label per text, those formats kept only the positive class's probability.
    """
    scores, positive = arrays["scores"], str(arrays["positive"])
    truth, predicted = arrays["truth"].tolist(), arrays["predicted"].tolist()
    if "labels" in arrays:
        labels = arrays["labels"]
        truth, predicted = (
            [labels[row].tolist() for row in indicators] for indicators in (truth, predicted)
        )
        metadata = {"labels": labels.tolist(), "thresholds": {}}
    elif positive:
        other = min({*truth, *predicted} - {positive}, default="")
        metadata = {"labels": [other, positive], "positive": positive}
        scores = np.stack([1 - scores, scores], axis=1)
    else:
        metadata, scores = {"labels": []}, np.empty((len(truth), 0))
    target, units = described_target(metadata), arrays["units"]
    return Predictions(
        target,
        _split_of_labels(predicted).labels,
        scores,
        _split_of_labels(truth),
        known_units=units,
    )


def _split_of_labels(labels: Sequence[Label]) -> Split:
    return Split([""] * len(labels), labels)
