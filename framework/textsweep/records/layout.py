"""What run and sweep folders hold. They may also hold the user's own files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from textsweep.records.result import LABEL_ISSUES, RECORD, Job, RunResult, Tag, read_record
from textsweep.system.atomic import PARTIAL, remove
from textsweep.system.errors import UserError
from textsweep.system.linking import copy_files
from textsweep.system.written import Ledger, refuse_inputs

RERUN = ".rerun"  # within a folder that holds a result: the next one, until it is whole
EARLIER = ".earlier"  # in a resumed sweep until it is whole: the jobs that others have displaced
SHARED = ".shared"  # in a sweep while it runs: what was read from a pipe, and its jobs' networks
MODEL, BEST, ENSEMBLE = "model", "best", "ensemble"
PREDICTIONS, HELD_OUT = "predictions.csv", "held_out_predictions.csv"
ANSWERS, HELD_OUT_ANSWERS = "answers.npz", "held_out_answers.npz"
# A finished run has all of the first, and those of the second that did not fail.
_TABLES = (PREDICTIONS, HELD_OUT, "classes.csv", "audit.csv", LABEL_ISSUES)
RESULT_FILES = (*_TABLES, ANSWERS, HELD_OUT_ANSWERS, "metrics.json")
SLICES = "slices.csv"
POOL = "pool.csv"  # of a run that holds no rows out
EXTRA_FILES = ("report.html", "plots", "explanations", POOL, SLICES)
HYDRA, LOG = ".hydra", "textsweep.log"
HYDRA_CONFIGS = tuple(f"{HYDRA}/{name}.yaml" for name in ("config", "hydra", "overrides"))
LEADERBOARD = "leaderboard.csv"
SWEEP_CONFIGS = ("multirun.yaml", "optimization_results.yaml")  # Hydra's, and its Optuna sweeper's
GRIDS = ("table.csv", "table.md", "table.tex")  # of a sweep over datasets
SWEEP_FILES = (LEADERBOARD, "report.html", "plots", LABEL_ISSUES, *GRIDS, *SWEEP_CONFIGS)
TRAINED_ROWS, CHANGES = "trained_rows.csv", "changes.csv"


@dataclass(frozen=True)
class Layout:
    noun: str
    record: str
    outputs: tuple[str, ...]
    key: str  # the override that names the folder

    @property
    def names(self) -> tuple[str, ...]:
        return (self.record, *self.outputs, *([HYDRA] if self is RUN else []))

    def ledger(self, folder: Path) -> Ledger:
        return Ledger.beside(folder / self.record)

    def obstacles(self, folder: Path) -> list[Path]:
        return self.ledger(folder).obstacles(self.names)

    def delete(self, folder: Path) -> None:
        """Delete the result in a folder, and the folder if that leaves it empty."""
        ledger = self.ledger(folder)
        ledger.discard(self.names)
        if self is RUN:
            remove(folder / LOG)  # it grows to the last moment, so it has no checksum
        remove(ledger.path)
        with suppress(OSError):
            folder.rmdir()


RUN = Layout("run", RECORD, (MODEL, *RESULT_FILES, *EXTRA_FILES), "hydra.run.dir")
SWEEP = Layout("sweep", "sweep.json", SWEEP_FILES, "hydra.sweep.dir")
_EVALUATED = (PREDICTIONS, ANSWERS, "classes.csv", TRAINED_ROWS, "metrics.json", *EXTRA_FILES)
EVALUATION = Layout("evaluation", "evaluation.json", _EVALUATED, "--output")
COMPARISON = Layout(
    "comparison", LEADERBOARD, ("report.html", "plots", CHANGES, TRAINED_ROWS, *GRIDS), "--output"
)
SHARES = Layout("estimate", "shares.csv", ("report.html", "plots"), "--output")


def has_record(folder: Path, layout: Layout) -> bool:
    """Whether a run or sweep of ours is there. Another program's run.json does not count."""
    try:
        read_record(folder, layout.record)
    except UserError:
        return False
    return True


def make_room(job: Job) -> None:
    """Empty a job's folder. A finished job of the sweep that this one resumes is set aside."""
    ledger = RUN.ledger(job.folder)
    earlier = read_record(job.folder) if has_record(job.folder, RUN) else None
    if job.sweep_folder and earlier and earlier.status == "FINISHED":
        aside = job.sweep_folder / EARLIER / earlier.tags[Tag.KEY]
        remove(aside)
        with RUN.ledger(aside).adding() as draft:
            copy_files(ledger.unchanged([RECORD, *RUN.outputs]), job.folder, draft)
    ledger.discard(RUN.outputs)


def check_inputs(inputs: Sequence[Path], job: Job) -> None:
    """Refuse a job that reads what its own run or sweep would replace."""
    home, layout = final_place(job.sweep_folder or job.folder), SWEEP if job.sweep_folder else RUN
    runs = [home / BEST, *usual_jobs(home), final_place(job.folder)] if job.sweep_folder else []
    outputs = [home / name for name in layout.outputs]
    outputs += [run / name for run in runs for name in RUN.outputs]
    refuse_inputs(inputs, outputs, layout.key)


def final_place(folder: Path) -> Path:
    """Where a folder that is being written will be once its run or sweep is whole."""
    return Path(*(part for part in folder.parts if part != RERUN))


def job_folders(sweep_folder: Path) -> list[Path]:
    """In order. They may be of several sweeps."""
    found = []
    for place, below, files in os.walk(sweep_folder):
        ours = (BEST, RERUN, EARLIER)
        below[:] = [name for name in below if name not in ours and not name.startswith(PARTIAL)]
        if RECORD in files:
            found.append(Path(place))
    return sorted(found, key=lambda place: (len(place.name), place))


def usual_jobs(sweep_folder: Path) -> list[Path]:
    """The folders 0, 1, ... and the ensemble's. After a gap, a number is a name of the user's."""
    numbered = takewhile(Path.is_dir, (sweep_folder / str(number) for number in count()))
    folders = [*numbered, sweep_folder / ENSEMBLE]
    return [job for job in folders if has_record(job, RUN) and read_record(job).parent_id]


def jobs_of(sweep_folder: Path, parent_id: str | None) -> list[RunResult]:
    """One sweep's jobs, in order."""
    results = map(read_record, job_folders(sweep_folder))
    return [result for result in results if result.parent_id == parent_id]
