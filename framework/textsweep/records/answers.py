"""A run's Predictions as arrays, without texts: for pairing it with other runs, and blending it."""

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


def write_answers(found: Predictions, path: Path) -> None:
    found = found.paired
    described = describe_target(found.target) | {"off_topic": found.off_topic}
    described |= {"truth": found.truth, "predicted": found.predicted_labels}
    arrays: dict[str, Any] = {"probabilities": found.outputs, "units": found.units}
    if found.nearness is not None:
        arrays["nearness"] = found.nearness
    with atomic_path(path) as draft:
        np.savez(draft, described=json.dumps(described).encode(), **arrays)


def read_answers(path: Path) -> Predictions:
    """In the order of `Predictions.paired`."""
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
        if "described" not in arrays:
            return _of_format_2(arrays)
        described = json.loads(arrays["described"].item())
        return Predictions(
            described_target(described),
            _rows(described["predicted"]).labels,
            arrays["probabilities"],
            _rows(described["truth"]),
            known_units=arrays["units"],
            nearness=arrays.get("nearness"),
            off_topic=described["off_topic"],
        )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is absent or damaged. Repeat that run.") from error


def for_rows(stored: Predictions, rows: Split) -> Predictions:
    """What `read_answers` gave, in the order of the rows that it is of."""
    order = pairing_order(rows)
    if list(stored.truth) != [rows.labels[row] for row in order]:
        raise UserError("A job's answers are not those of the rows that it was scored on.")
    return stored.take(np.argsort(order).tolist())


def _of_format_2(arrays: Mapping[str, Any]) -> Predictions:
    """And of format 1. With one label a text, only the positive class's probability was kept."""
    scores, positive = arrays["scores"], str(arrays["positive"])
    truth, predicted = arrays["truth"].tolist(), arrays["predicted"].tolist()
    if "labels" in arrays:
        labels = arrays["labels"]
        truth, predicted = ([labels[row].tolist() for row in own] for own in (truth, predicted))
        described = {"labels": labels.tolist(), "thresholds": {}}
    elif positive:
        other = min({*truth, *predicted} - {positive}, default="")
        described = {"labels": [other, positive], "positive": positive}
        scores = np.stack([1 - scores, scores], axis=1)
    else:
        described, scores = {"labels": []}, np.empty((len(truth), 0))
    target, units = described_target(described), arrays["units"]
    return Predictions(target, _rows(predicted).labels, scores, _rows(truth), known_units=units)


def _rows(labels: Sequence[Label]) -> Split:
    return Split([""] * len(labels), labels)
