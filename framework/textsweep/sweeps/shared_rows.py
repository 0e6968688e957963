"""Scores runs again on the test rows that they share, against the newest run's labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.data.corpus import Split, rows_digest
from textsweep.data.duplicates import normalised_text
from textsweep.data.row_ids import stable_ids, texts_by_id
from textsweep.data.source import Source
from textsweep.data.units import with_own_families
from textsweep.evaluation.scoring import scores_on_test
from textsweep.records.answers import write_answers
from textsweep.records.layout import ANSWERS
from textsweep.records.prediction_tables import read_predictions
from textsweep.records.result import RunResult, Tag
from textsweep.system.errors import UserError, listing
from textsweep.targets.kinds import kind_name
from textsweep.targets.predictions import Predictions

Key = tuple[str, int]  # a row's id or text, and how many earlier rows share it

_MIN_SHARED_ROWS = 5


def on_shared_rows(runs: Sequence[RunResult], scratch: Path) -> tuple[list[RunResult], str]:
    """Score the runs again on the test rows that they share.

    Args:
        runs: Finished runs whose test rows or labels differ.
        scratch: A temporary folder. Each run's answers on the shared rows go in a subfolder.

    Returns:
        Copies of the runs with their new test scores, each pointing to its subfolder, and a note
        that tells the user what was done.
    """
    by_run, newest, changed_count = shared_predictions(runs)
    pairs = enumerate(zip(runs, by_run, strict=True))
    return [
        _scored_again(run, predictions, scratch / f"shared-{index}")
        for index, (run, predictions) in pairs
    ], (
        "These runs have different test rows or labels. Each is scored again on the "
        f"{len(by_run[0]):,} test rows that they share, using the labels of the newest run, "
        f"{newest.name}. Rows whose label changed: {changed_count:,}."
    )


def shared_predictions(runs: Sequence[RunResult]) -> tuple[list[Predictions], RunResult, int]:
    """Return the runs' predictions on the test rows that they share, with the newest labels.

    Rows are matched by id where the id is stable across the runs, and otherwise by text. Off-topic
    rows are left out.

    Returns:
        Each run's predictions, with the rows in the same order; the newest run, whose labels they
        all have; and the number of rows whose label differs between the runs.

    Raises:
        UserError: If the runs predict different kinds of target, or share too few rows.
    """
    by_run = list(map(read_predictions, runs))
    if len(kinds := {kind_name(predictions.target) for predictions in by_run}) > 1:
        raise UserError(
            f"These runs predict different things ({listing(sorted(kinds))}), so "
            "they cannot be paired for a significance test. Repeat the runs with the same "
            "dataset.target, or with dataset.multilabel=true"
        )
    for off_topic in {predictions.off_topic for predictions in by_run}:
        by_run = [predictions.on_topic(off_topic) for predictions in by_run]
    by_id = [
        texts_by_id(predictions.rows.ids or (), predictions.rows.texts) for predictions in by_run
    ]
    usable_ids = set(by_id[0]).intersection(*(stable_ids(by_id[0], other) for other in by_id[1:]))
    rows_of = [_rows_by_key(predictions.rows, usable_ids) for predictions in by_run]
    shared = sorted(set(rows_of[0]).intersection(*rows_of))
    if len(shared) < _MIN_SHARED_ROWS:
        sizes = {
            len(predictions): f"{run.run_id[:8]} has {len(predictions):,}"
            for run, predictions in zip(runs, by_run, strict=True)
        }
        raise UserError(
            f"These runs have different test rows ({listing(sizes.values())}) and share "
            f"{len(shared)}, so they cannot be paired for a significance test. To keep the test "
            "rows when a file changes, give the new run split.keep=FOLDER_OF_THE_EARLIER_RUN"
        )
    by_run = [
        predictions.take(rows[key] for key in shared)
        for predictions, rows in zip(by_run, rows_of, strict=True)
    ]
    # A run with no start time counts as the oldest. In a tie, the run listed later is the newer.
    newest = max(range(len(runs)), key=lambda index: (runs[index].tags.get(Tag.STARTED, ""), index))
    config = runs[newest].config
    source = Source(
        near_copies=config.get("split.near_copies", True),
        is_pair=bool(config.get("dataset.pair_columns")),
    )
    split = with_own_families(by_run[newest].rows, source)
    positive = by_run[newest].target.rule.positive
    changed_count = sum(
        len(set(labels)) > 1
        for labels in zip(*(predictions.truth for predictions in by_run), strict=True)
    )
    # Scores for a positive class are comparable only between runs with the same positive class.
    targets = [
        predictions.target.with_rule(
            positive=positive if positive == predictions.target.rule.positive else None
        )
        for predictions in by_run
    ]
    return (
        [
            replace(predictions, target=target, rows=split)
            for predictions, target in zip(by_run, targets, strict=True)
        ],
        runs[newest],
        changed_count,
    )


def _rows_by_key(split: Split, usable_ids: set[str]) -> dict[Key, int]:
    """Return each row's position by its key, which is its id if usable and otherwise its text."""
    seen, rows = Counter[str](), {}
    for position, (row_id, text) in enumerate(zip(split.ids or (), split.texts, strict=True)):
        name = f"id {row_id}" if row_id in usable_ids else f"text {normalised_text(text)}"
        rows[name, seen[name]] = position
        seen[name] += 1
    return rows


def _scored_again(run: RunResult, predictions: Predictions, folder: Path) -> RunResult:
    """Write the predictions to `folder`, and return the run with their test scores."""
    test, split = (
        replace(predictions, majority=predictions.target.space.best_constant(predictions.rows)),
        predictions.rows,
    )
    write_answers(test, folder / ANSWERS)
    other_metrics = {
        name: value for name, value in run.metrics.items() if not name.startswith("test/")
    }
    metrics = other_metrics | scores_on_test(test) | {"data/test_rows": len(split)}
    return replace(
        run, folder=folder, metrics=metrics, tags={**run.tags, Tag.TEST: rows_digest(split)}
    )
