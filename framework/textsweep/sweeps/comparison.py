"""Gathers and ranks the runs that `textsweep compare` is asked about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.model_files import MANIFEST
from textsweep.records.layout import EVALUATION, SWEEP, job_results
from textsweep.records.leaderboard import Leaderboard
from textsweep.records.result import (
    RECORD,
    RunResult,
    Tag,
    is_ensemble,
    is_unscored,
    read_record,
)
from textsweep.records.targets import folder_of_target
from textsweep.sweeps.ranking import rank
from textsweep.sweeps.shared_rows import on_shared_rows
from textsweep.system.errors import UserError, listing
from textsweep.system.terminal import say
from textsweep.tracking.fetching import fetch_latest, fetch_predictions, fetch_runs
from textsweep.tracking.store import Store


def gather(
    names: Sequence[str], store: Store, experiment: str, scratch: Path, target: str | None = None
) -> list[RunResult]:
    """Return the runs to compare, without duplicates and each with a distinct name.

    Args:
        names: Folders of runs, sweeps or evaluations, or MLflow run ids. If there are none, the
            experiment's finished runs that have the same test rows as its latest run are used.
        store: The MLflow store to fetch runs from.
        experiment: The MLflow experiment to read if there are no `names`.
        scratch: A temporary folder for the files of fetched runs.
        target: Which target's runs to take from a folder that has several targets.
    """
    if names:
        runs = [result for name in names for result in _runs_named(name, store, scratch, target)]
    else:
        runs, omitted_count = fetch_latest(store, experiment, scratch)
        if omitted_count:
            say(
                "Runs left out because their test rows differ from the latest run's: "
                f"{omitted_count:,}."
            )
    results = list({result.run_id or result.folder: result for result in runs}.values())
    return _with_distinct_names(results) if results else results


def compare(
    results: Sequence[RunResult], metric: str | None, store: Store, scratch: Path
) -> Leaderboard:
    """Rank some runs, and test each against the winner.

    If the runs have different test rows, they are first scored again on the rows that they share,
    unless they all belong to one sweep.

    Args:
        results: The runs, as `gather` returns them.
        metric: The metric to rank by, or None for the one that the runs were chosen by.
        store: The MLflow store from which any missing predictions are fetched.
        scratch: The temporary folder that was passed to `gather`.

    Raises:
        UserError: If no run has finished, or a finished run has no test score for `metric`.
    """
    finished = [result for result in results if result.status == "FINISHED"]
    if not finished:
        raise UserError("None of these runs has finished, so there is nothing to compare.")
    if unmeasured := [r.name for r in finished if metric and f"test/{metric}" not in r.metrics]:
        raise UserError(f"These runs have no score '{metric}': {listing(unmeasured, 5, 80)}.")
    notes, unscored = [], [result for result in finished if is_unscored(result)]
    finished = [result for result in finished if result not in unscored]
    # A sweep over datasets keeps its original ranking, with a table for each dataset.
    is_one_sweep = len({result.parent_id or id(result) for result in finished}) == 1
    if len({result.tags[Tag.TEST] for result in finished}) > 1 and not is_one_sweep:
        for result in finished:
            if result.folder.is_relative_to(scratch):
                fetch_predictions(store, result)
        finished, rescoring_note = on_shared_rows(finished, scratch)
        notes.append(rescoring_note)
    board = rank([*finished, *unscored, *(r for r in results if r.status != "FINISHED")], metric)
    folders = {result.run_id: result.folder for result in results if result.run_id}
    # Restore each run's folder, because a run that was scored again points to a scratch folder.
    for entry in board.standings:
        entry.runs = [replace(r, folder=folders.get(r.run_id, r.folder)) for r in entry.runs]
    if board.notes:
        board.notes[-1] += " To rank by another metric, use --metric."
    return replace(board, notes=[*notes, *board.notes])


def _runs_named(name: str, store: Store, scratch: Path, target: str | None) -> list[RunResult]:
    """Return the runs that a folder or an MLflow run id refers to. A sweep gives its jobs."""
    folder = Path(name).expanduser()
    for record in (SWEEP.record, RECORD, EVALUATION.record):
        if (folder / record).exists() and Tag.TARGETS in (
            whole := read_record(folder, record)
        ).tags:
            folder = folder_of_target(folder, whole, target)
    if (folder / SWEEP.record).exists():
        return job_results(folder, read_record(folder, SWEEP.record).run_id)
    if (folder / RECORD).exists():
        return [read_record(folder)]
    if (folder / EVALUATION.record).exists():
        return [replace(read_record(folder, EVALUATION.record), name=name)]
    if (folder / MANIFEST).exists():
        raise UserError(f"{name} is a saved model. To compare models, add --on FILE")
    return fetch_runs(store, name, scratch)


def _with_distinct_names(results: Sequence[RunResult]) -> list[RunResult]:
    """Rename each run after the overrides that set it apart from the others."""
    common = set(results[0].overrides).intersection(*(result.overrides for result in results))
    names = [" ".join(o for o in r.overrides if o not in common) or r.name for r in results]
    names = [r.name if is_ensemble(r) else n for r, n in zip(results, names, strict=True)]
    counts = Counter(names)
    return [
        replace(result, name=name if counts[name] == 1 else f"{name} [{result.run_id[:8]}]")
        for result, name in zip(results, names, strict=True)
    ]
