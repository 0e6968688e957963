"""The files and subfolders of run and sweep folders, which may also hold the user's own files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path

from textsweep.records.job import Job
from textsweep.records.result import LABEL_ISSUES, RECORD, RunResult, Tag, read_record
from textsweep.system.atomic import PARTIAL, remove
from textsweep.system.errors import UserError
from textsweep.system.ledger import Ledger, refuse_inputs
from textsweep.system.linking import copy_files

RERUN = ".rerun"  # in a folder that holds a result: the next result, until it is complete
EARLIER = ".earlier"  # while a sweep resumes: finished jobs whose folders new jobs have taken
SHARED = ".shared"  # while a sweep runs: data read from a pipe, and its jobs' network weights
MODEL, BEST, ENSEMBLE = "model", "best", "ensemble"
PREDICTIONS, HELD_OUT = "predictions.csv", "held_out_predictions.csv"
ANSWERS, HELD_OUT_ANSWERS = "answers.npz", "held_out_answers.npz"
# A finished run has all of RESULT_FILES, and those of EXTRA_FILES whose step did not fail.
_TABLES = (PREDICTIONS, HELD_OUT, "classes.csv", "audit.csv", LABEL_ISSUES)
RESULT_FILES = (*_TABLES, ANSWERS, HELD_OUT_ANSWERS, "metrics.json")
SLICES = "slices.csv"
POOL = "pool.csv"  # predictions for the unlabelled texts, from a run that holds no rows out
COMBINED_LABELS = "combined_labels.csv"  # from dataset.vote_columns
EXTRA_FILES = ("report.html", "plots", "explanations", POOL, SLICES, COMBINED_LABELS)
HYDRA, LOG = ".hydra", "textsweep.log"
HYDRA_CONFIGS = tuple(f"{HYDRA}/{name}.yaml" for name in ("config", "hydra", "overrides"))
LEADERBOARD = "leaderboard.csv"
SWEEP_CONFIGS = ("multirun.yaml", "optimization_results.yaml")  # Hydra's, and its Optuna sweeper's
GRIDS = ("table.csv", "table.md", "table.tex")  # models by datasets, in a sweep over datasets
SWEEP_FILES = (LEADERBOARD, "report.html", "plots", LABEL_ISSUES, *GRIDS, *SWEEP_CONFIGS)
TRAINED_ROWS, CHANGES = "trained_rows.csv", "changes.csv"


@dataclass(frozen=True)
class Layout:
    """The files of one kind of output folder, such as a run's or a sweep's.

    Attributes:
        noun: What messages call this kind of result.
        record: The name of the file that describes the result.
        outputs: The names of its other files and subfolders.
        key: The override or option with which the user names the folder.
    """

    noun: str
    record: str
    outputs: tuple[str, ...]
    key: str

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the result's files and subfolders, with the record first."""
        return (self.record, *self.outputs, *([HYDRA] if self is RUN else []))

    def ledger(self, folder: Path) -> Ledger:
        """Return the ledger that holds the checksums of the files textsweep wrote in a folder."""
        return Ledger.beside(folder / self.record)

    def obstacles(self, folder: Path) -> list[Path]:
        """Return the files in a new result's way that textsweep did not write, or that changed."""
        return self.ledger(folder).obstacles(self.names)

    def delete(self, folder: Path) -> None:
        """Delete the result in a folder, and the folder if that leaves it empty."""
        ledger = self.ledger(folder)
        ledger.discard(self.names)
        if self is RUN:
            remove(folder / LOG)  # the log grows until the run ends, so it has no checksum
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
DISCOVERED, ASSIGNMENTS = "classes.csv", "assignments.csv"
DISCOVERY = Layout("discovery", ASSIGNMENTS, (DISCOVERED, "report.html", "plots"), "--output")
SHARES = Layout("estimate", "shares.csv", ("report.html", "plots"), "--output")


def new_output_folder() -> Path:
    """Return the folder for a result when the user names none. A run's folder has the same form."""
    return Path(datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S-%f"))


def has_record(folder: Path, layout: Layout) -> bool:
    """Return whether a folder has a textsweep record. Another program's run.json does not count."""
    try:
        read_record(folder, layout.record)
    except UserError:
        return False
    return True


def clear_job_folder(job: Job) -> None:
    """Delete the earlier outputs in a job's folder.

    If the folder holds a finished job of a sweep that is being resumed, that job is first copied to
    EARLIER, where it can still be reused.
    """
    ledger = RUN.ledger(job.folder)
    earlier = read_record(job.folder) if has_record(job.folder, RUN) else None
    if job.sweep_folder and earlier and earlier.status == "FINISHED":
        backup = job.sweep_folder / EARLIER / earlier.tags[Tag.KEY]
        remove(backup)
        with RUN.ledger(backup).adding() as draft:
            copy_files(ledger.unchanged([RECORD, *RUN.outputs]), job.folder, draft)
    ledger.discard(RUN.outputs)


def check_inputs(inputs: Sequence[Path], job: Job) -> None:
    """Raise a `UserError` if the job's run or sweep would replace one of its input files."""
    home, layout = (
        published_path(job.sweep_folder or job.folder),
        SWEEP if job.sweep_folder else RUN,
    )
    runs = (
        [home / BEST, *default_job_folders(home), published_path(job.folder)]
        if job.sweep_folder
        else []
    )
    outputs = [home / name for name in layout.outputs]
    outputs += [run / name for run in runs for name in RUN.outputs]
    refuse_inputs(inputs, outputs, layout.key)


def published_path(folder: Path) -> Path:
    """Return the path that a folder being written will have once its run or sweep is published."""
    return Path(*(part for part in folder.parts if part != RERUN))


def job_folders(sweep_folder: Path) -> list[Path]:
    """Return the job folders at any depth, in numeric order. They may belong to several sweeps."""
    folders = []
    for folder, subfolders, files in os.walk(sweep_folder):
        skipped = (BEST, RERUN, EARLIER)
        subfolders[:] = [
            name for name in subfolders if name not in skipped and not name.startswith(PARTIAL)
        ]
        if RECORD in files:
            folders.append(Path(folder))
    return sorted(folders, key=lambda folder: (len(folder.name), folder))


def default_job_folders(sweep_folder: Path) -> list[Path]:
    """Return the job folders that have the default names: 0, 1, ... and the ensemble's.

    A numbered folder that comes after a gap is taken to be the user's, and is left out.
    """
    numbered = takewhile(Path.is_dir, (sweep_folder / str(number) for number in count()))
    folders = [*numbered, sweep_folder / ENSEMBLE]
    return [job for job in folders if has_record(job, RUN) and read_record(job).parent_id]


def job_results(sweep_folder: Path, parent_id: str | None) -> list[RunResult]:
    """Return the records of the jobs that belong to the sweep with this run id, in order."""
    results = map(read_record, job_folders(sweep_folder))
    return [result for result in results if result.parent_id == parent_id]
