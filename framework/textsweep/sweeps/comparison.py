"""Gathers and ranks the runs that `textsweep compare` is asked about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.model_files import MANIFEST
from textsweep.records.layout import EVALUATION, SWEEP, jobs_of
from textsweep.records.leaderboard import Leaderboard
from textsweep.records.result import (
    RECORD,
    RunResult,
    Tag,
    is_ensemble,
    is_unscored,
    read_record,
)
from textsweep.sweeps.ranking import rank
from textsweep.sweeps.shared_rows import on_shared_rows
from textsweep.system.errors import UserError, listing
from textsweep.system.terminal import say
from textsweep.tracking.fetching import fetch_latest, fetch_predictions, fetch_runs
from textsweep.tracking.store import Store


def gather(names: Sequence[str], store: Store, experiment: str, scratch: Path) -> list[RunResult]:
    """The named runs, sweeps and evaluations; or else all runs on the latest one's test rows."""
    if names:
        found = [result for name in names for result in _named(name, store, scratch)]
    else:
        found, others = fetch_latest(store, experiment, scratch)
        if others:
            say(f"Runs on other test rows than the latest run's, left out: {others:,}.")
    results = list({result.run_id or result.folder: result for result in found}.values())
    return _named_apart(results) if results else results


def compare(
    results: Sequence[RunResult], metric: str | None, store: Store, scratch: Path
) -> Leaderboard:
    finished = [result for result in results if result.status == "FINISHED"]
    if not finished:
        raise UserError("None of these runs has finished, so there is nothing to compare.")
    if lacking := [r.name for r in finished if metric and f"test/{metric}" not in r.metrics]:
        raise UserError(f"These runs have no score '{metric}': {listing(lacking, 5, 80)}.")
    notes, unscored = [], [result for result in finished if is_unscored(result)]
    finished = [result for result in finished if result not in unscored]
    # A sweep over datasets is ranked as it was, a table for each.
    is_one_sweep = len({result.parent_id or id(result) for result in finished}) == 1
    if len({result.tags[Tag.TEST] for result in finished}) > 1 and not is_one_sweep:
        for result in finished:
            if result.folder.is_relative_to(scratch):
                fetch_predictions(store, result)
        finished, sentence = on_shared_rows(finished, scratch)
        notes.append(sentence)
    board = rank([*finished, *unscored, *(r for r in results if r.status != "FINISHED")], metric)
    folders = {result.run_id: result.folder for result in results if result.run_id}
    for standing in board.standings:  # those that were scored again are in a scratch folder
        standing.runs = [replace(r, folder=folders.get(r.run_id, r.folder)) for r in standing.runs]
    if board.notes:
        board.notes[-1] += " --metric chooses another."
    return replace(board, notes=[*notes, *board.notes])


def _named(name: str, store: Store, scratch: Path) -> list[RunResult]:
    folder = Path(name).expanduser()
    if (folder / SWEEP.record).exists():
        return jobs_of(folder, read_record(folder, SWEEP.record).run_id)
    if (folder / RECORD).exists():
        return [read_record(folder)]
    if (folder / EVALUATION.record).exists():
        return [replace(read_record(folder, EVALUATION.record), name=name)]
    if (folder / MANIFEST).exists():
        raise UserError(f"{name} is a saved model. To compare models, add --on FILE")
    return fetch_runs(store, name, scratch)


def _named_apart(results: Sequence[RunResult]) -> list[RunResult]:
    """Rename each run after the overrides that set it apart from the others."""
    shared = set(results[0].overrides).intersection(*(result.overrides for result in results))
    names = [" ".join(o for o in r.overrides if o not in shared) or r.name for r in results]
    names = [r.name if is_ensemble(r) else n for r, n in zip(results, names, strict=True)]
    counts = Counter(names)
    return [
        replace(result, name=name if counts[name] == 1 else f"{name} [{result.run_id[:8]}]")
        for result, name in zip(results, names, strict=True)
    ]
