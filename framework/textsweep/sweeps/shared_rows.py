"""Scores runs again on the test rows that they share, against the newest run's labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.data.corpus import Split, rows_digest
from textsweep.data.duplicates import normalised_text
from textsweep.data.row_ids import stable_ids, texts_by_id
from textsweep.data.units import with_own_families
from textsweep.evaluation.scoring import scores_on_test
from textsweep.records.answers import write_answers
from textsweep.records.layout import ANSWERS
from textsweep.records.prediction_tables import read_predictions
from textsweep.records.result import RunResult, Tag
from textsweep.system.errors import UserError, listing
from textsweep.targets.kinds import kind_name
from textsweep.targets.predictions import Predictions

Key = tuple[str, int]  # a row's id or text, and how many such rows came before it

_FEWEST_ROWS = 5


def on_shared_rows(runs: Sequence[RunResult], scratch: Path) -> tuple[list[RunResult], str]:
    """The runs with their new test scores, and a sentence that says so."""
    found, newest, changed = shared_predictions(runs)
    pairs = enumerate(zip(runs, found, strict=True))
    return [_scored_again(run, own, scratch / f"shared-{at}") for at, (run, own) in pairs], (
        f"These runs have different test rows or labels. Each is scored again on the "
        f"{len(found[0]):,} test rows that they share, against the newer labels, those of "
        f"{newest.name}. Rows whose label changed: {changed:,}."
    )


def shared_predictions(runs: Sequence[RunResult]) -> tuple[list[Predictions], RunResult, int]:
    """With the run whose labels they have, and the number of rows whose label has changed."""
    found = list(map(read_predictions, runs))
    if len(kinds := {kind_name(own.target) for own in found}) > 1:
        raise UserError(
            f"These runs predict different things ({listing(sorted(kinds))}), so "
            "they cannot be paired. Repeat some with the others' dataset.target, or with "
            "dataset.multilabel=true"
        )
    for off_topic in {own.off_topic for own in found}:
        found = [own.on_topic(off_topic) for own in found]
    by_id = [texts_by_id(own.rows.ids or (), own.rows.texts) for own in found]
    steady = set(by_id[0]).intersection(*(stable_ids(by_id[0], other) for other in by_id[1:]))
    rows_of = [_rows_by_key(own.rows, steady) for own in found]
    shared = sorted(set(rows_of[0]).intersection(*rows_of))
    if len(shared) < _FEWEST_ROWS:
        sizes = {
            len(own): f"{run.run_id[:8]} has {len(own):,}"
            for run, own in zip(runs, found, strict=True)
        }
        raise UserError(
            f"These runs have different test rows ({listing(sizes.values())}) and share "
            f"{len(shared)}, so they cannot be paired. To keep the test rows when a file changes, "
            "give the new run split.keep=FOLDER_OF_THE_EARLIER_RUN"
        )
    found = [
        own.take(rows[key] for key in shared) for own, rows in zip(found, rows_of, strict=True)
    ]
    # A run that does not say when it started is older; of such, the one named later is the newer.
    newest = max(range(len(runs)), key=lambda at: (runs[at].tags.get(Tag.STARTED, ""), at))
    near_copies = runs[newest].config.get("split.near_copies", True)
    split = with_own_families(found[newest].rows, near_copies)
    positive = found[newest].target.rule.positive
    changed = sum(len(set(labels)) > 1 for labels in zip(*(o.truth for o in found), strict=True))
    # The scores of a positive class compare only if it is the same class for every run.
    targets = [
        o.target.with_rule(positive=positive if positive == o.target.rule.positive else None)
        for o in found
    ]
    return (
        [replace(own, target=t, rows=split) for own, t in zip(found, targets, strict=True)],
        runs[newest],
        changed,
    )


def _rows_by_key(split: Split, steady: set[str]) -> dict[Key, int]:
    seen, rows = Counter[str](), {}
    for at, (own_id, text) in enumerate(zip(split.ids or (), split.texts, strict=True)):
        name = f"id {own_id}" if own_id in steady else f"text {normalised_text(text)}"
        rows[name, seen[name]] = at
        seen[name] += 1
    return rows


def _scored_again(run: RunResult, found: Predictions, folder: Path) -> RunResult:
    test, split = replace(found, majority=found.target.space.best_constant(found.rows)), found.rows
    write_answers(test, folder / ANSWERS)
    kept = {name: value for name, value in run.metrics.items() if not name.startswith("test/")}
    metrics = kept | scores_on_test(test) | {"data/test_rows": len(split)}
    return replace(
        run, folder=folder, metrics=metrics, tags={**run.tags, Tag.TEST: rows_digest(split)}
    )
