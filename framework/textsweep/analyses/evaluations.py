"""Loads saved evaluations and runs, to compare them on the test rows that they share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from textsweep.data.examples import read_columns
from textsweep.data.reading.table import Note
from textsweep.data.writing import without_formula_guard
from textsweep.records.layout import TRAINED_ROWS
from textsweep.records.result import RunResult
from textsweep.report.comparison import ComparedSystem
from textsweep.sweeps.shared_rows import shared_predictions
from textsweep.targets.arrays import Flags


def systems_from_results(results: Sequence[RunResult], note: Note) -> list[ComparedSystem]:
    """Return a `ComparedSystem` for each result, with its predictions for the shared rows."""
    shared, newest, changed = shared_predictions(results)
    if changed or any(run.metrics["data/test_rows"] != len(shared[0]) for run in results):
        note(
            f"Each result is scored on the {len(shared[0]):,} rows that they all share, "
            f"using the labels from {newest.name}."
        )
    return [
        ComparedSystem(run.name, predictions, _was_trained_on(run, predictions.rows.texts))
        for run, predictions in zip(results, shared, strict=True)
    ]


def _was_trained_on(run: RunResult, texts: Sequence[str]) -> Flags | None:
    """Return whether the model was trained on each text, or None if that is unknown."""
    path = Path(run.folder, TRAINED_ROWS)
    if not path.exists():  # a training run always holds its test rows out
        count = run.metrics.get("data/trained_rows", 0 if "data/dev_rows" in run.metrics else None)
        return np.zeros(len(texts), bool) if count == 0 else None
    known = {
        without_formula_guard(text) for _, (text,) in read_columns(path, [["text"]], lambda _: None)
    }
    return np.array([text in known for text in texts])
