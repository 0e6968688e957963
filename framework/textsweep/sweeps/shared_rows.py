"""Scores runs again on the test rows that they share, against the newest run's labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.one_label import OneLabel
from textsweep.classifier.several_labels import SeveralLabels
from textsweep.data.corpus import Split, rows_digest
from textsweep.data.duplicates import plain
from textsweep.data.row_ids import steady_ids, texts_by_id
from textsweep.data.units import with_own_families
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.scoring import Evaluation
from textsweep.records.answers import write_answers
from textsweep.records.layout import PREDICTIONS
from textsweep.records.leaderboard import has_several_labels
from textsweep.records.prediction_tables import PredictionTable
from textsweep.records.result import OFF_TOPIC_TAG, POSITIVE_TAG, STARTED_TAG, TEST_TAG, RunResult
from textsweep.runs.scores import scores_on_test
from textsweep.system.errors import UserError, listing

Key = tuple[str, int]  # a row's id or text, and how many such rows came before it

_FEWEST_ROWS = 5


def on_shared_rows(runs: Sequence[RunResult], scratch: Path) -> tuple[list[RunResult], str]:
    """The runs with their new test scores, and a sentence that says so."""
    several = has_several_labels(runs[0])
    if any(has_several_labels(run) != several for run in runs):
        raise UserError(
            "Some of these runs give a text one label and others several, so they cannot be "
            "paired. Repeat the first kind with dataset.multilabel=true"
        )
    tables = [PredictionTable.read(run.folder / PREDICTIONS) for run in runs]
    for off_topic in {run.tags.get(OFF_TOPIC_TAG) for run in runs}:
        tables = [table.on_topic(off_topic, several) for table in tables]
    by_id = [texts_by_id(table.ids, table.column("text")) for table in tables]
    steady = set(by_id[0]).intersection(*(steady_ids(by_id[0], other) for other in by_id[1:]))
    rows_of = [_rows_by_key(table, steady) for table in tables]
    shared = sorted(set(rows_of[0]).intersection(*rows_of))
    if len(shared) < _FEWEST_ROWS:
        sizes = {
            run.tags[TEST_TAG]: f"{run.run_id[:8]} has {len(t.rows):,}"
            for run, t in zip(runs, tables, strict=True)
        }
        raise UserError(
            f"These runs have different test rows ({listing(sizes.values())}) and share "
            f"{len(shared)}, so they cannot be paired. To keep the test rows when a file changes, "
            "give the new run split.keep=FOLDER_OF_THE_EARLIER_RUN"
        )
    tables = [
        replace(t, rows=[t.rows[rows[key]] for key in shared])
        for t, rows in zip(tables, rows_of, strict=True)
    ]

    # A run that does not say when it started is older; of such, the one named later is the newer.
    newest = max(range(len(runs)), key=lambda at: (runs[at].tags.get(STARTED_TAG, ""), at))
    table = tables[newest]
    groups = table.column("group") if "group" in table.header else None
    split = Split(
        table.column("text"), table.labels("label", several), groups=groups, ids=table.ids
    )
    split = with_own_families(split, runs[newest].config.get("split.near_copies", True))
    positive = runs[newest].tags[POSITIVE_TAG]
    scored = [
        _scored_again(run, own, split, positive, scratch / f"shared-{at}")
        for at, (run, own) in enumerate(zip(runs, tables, strict=True))
    ]
    changed = sum(
        len(set(labels)) > 1 for labels in zip(*(t.column("label") for t in tables), strict=True)
    )
    return scored, (
        f"These runs have different test rows or labels. Each is scored again on the "
        f"{len(shared):,} test rows that they share, against the newer labels, those of "
        f"{runs[newest].name}. Rows whose label changed: {changed:,}."
    )


def _rows_by_key(table: PredictionTable, steady: set[str]) -> dict[Key, int]:
    seen, rows = Counter[str](), {}
    for at, (own_id, text) in enumerate(zip(table.ids, table.column("text"), strict=True)):
        name = f"id {own_id}" if own_id in steady else f"text {plain(text)}"
        rows[name, seen[name]] = at
        seen[name] += 1
    return rows


def _scored_again(
    run: RunResult, table: PredictionTable, split: Split, positive: str, folder: Path
) -> RunResult:
    several, labels = has_several_labels(run), table.classes
    # The scores of a positive class compare only if it is the same class for every run.
    task = SeveralLabels(labels, thresholds={}) if several else OneLabel(labels)
    if not several and positive and positive == run.tags[POSITIVE_TAG]:
        task = OneLabel(labels, positive)
    predicted, probabilities = table.labels("predicted", several), table.probabilities(labels)
    test = Evaluation(
        split, task, predicted, probabilities, Baselines(split).majority, [None] * len(split)
    )
    write_answers(test.pairable_answers, folder)
    kept = {name: value for name, value in run.metrics.items() if not name.startswith("test/")}
    metrics = kept | scores_on_test(test) | {"data/test_rows": len(split)}
    return replace(
        run, folder=folder, metrics=metrics, tags={**run.tags, TEST_TAG: rows_digest(split)}
    )
