"""Gathers the runs that `textsweep compare` is asked about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.errors import UserError, listing
from textsweep.records.layout import jobs_of
from textsweep.records.result import (
    EARNS_TAG,
    RECORD,
    SWEEP_RECORD,
    TEST_TAG,
    RunResult,
    read_record,
)
from textsweep.terminal import say
from textsweep.tracking.fetching import fetch_latest, fetch_runs
from textsweep.tracking.store import Store


def gather(names: Sequence[str], store: Store, experiment: str, scratch: Path) -> list[RunResult]:
    """The named runs and sweeps; or with no name, all on the same test rows as the latest."""
    if names:
        found = [result for name in names for result in _named(name, store, scratch)]
    else:
        found, others = fetch_latest(store, experiment, scratch)
        if others:
            say(f"Runs on other test rows than the latest run's, left out: {others:,}.")
    results = list({result.run_id or result.folder: result for result in found}.values())
    rows = {r.tags[TEST_TAG]: r for r in results if r.status == "FINISHED"}
    if not rows:
        raise UserError("None of these runs has finished, so there is nothing to compare.")
    if len(rows) > 1:
        sizes = (f"{r.run_id[:8]} has {r.metrics['data/test_rows']:,.0f}" for r in rows.values())
        raise UserError(
            f"These runs have different test rows ({listing(sizes)}), so they cannot be paired. "
            "Compare runs with the same dataset and split.* settings."
        )
    return _named_apart(results)


def _named(name: str, store: Store, scratch: Path) -> list[RunResult]:
    folder = Path(name).expanduser()
    if (folder / SWEEP_RECORD).exists():
        return jobs_of(folder, read_record(folder, SWEEP_RECORD).run_id)
    if (folder / RECORD).exists():
        return [read_record(folder)]
    return fetch_runs(store, name, scratch)


def _named_apart(results: Sequence[RunResult]) -> list[RunResult]:
    """Rename each run after the overrides that set it apart from the others."""
    shared = set(results[0].overrides).intersection(*(result.overrides for result in results))
    names = [" ".join(o for o in r.overrides if o not in shared) or r.name for r in results]
    # An ensemble's overrides are its whole sweep's.
    names = [r.name if EARNS_TAG in r.tags else n for r, n in zip(results, names, strict=True)]
    counts = Counter(names)
    return [
        replace(result, name=name if counts[name] == 1 else f"{name} [{result.run_id[:8]}]")
        for result, name in zip(results, names, strict=True)
    ]
