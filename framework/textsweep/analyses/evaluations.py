"""Earlier evaluations, and runs beside them, as entrants on the rows that they share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from textsweep.data.examples import read_columns
from textsweep.data.reading.table import Note
from textsweep.data.writing import without_guard
from textsweep.records.layout import TRAINED_ROWS
from textsweep.records.result import RunResult
from textsweep.report.duel import Entrant
from textsweep.sweeps.shared_rows import shared_predictions
from textsweep.targets.arrays import Flags


def entrants_of(results: Sequence[RunResult], note: Note) -> list[Entrant]:
    found, newest, changed = shared_predictions(results)
    if changed or any(run.metrics["data/test_rows"] != len(found[0]) for run in results):
        note(
            f"Each is scored on the {len(found[0]):,} rows that they share, "
            f"by the labels of {newest.name}."
        )
    return [
        Entrant(run.name, own, _trained(run, own.rows.texts))
        for run, own in zip(results, found, strict=True)
    ]


def _trained(run: RunResult, texts: Sequence[str]) -> Flags | None:
    path = Path(run.folder, TRAINED_ROWS)
    if not path.exists():  # a run has held its test rows out
        count = run.metrics.get("data/trained_rows", 0 if "data/dev_rows" in run.metrics else None)
        return np.zeros(len(texts), bool) if count == 0 else None
    known = {without_guard(text) for _, (text,) in read_columns(path, [["text"]], lambda _: None)}
    return np.array([text in known for text in texts])
