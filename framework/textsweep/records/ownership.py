"""Claims an output folder, and keeps its earlier result until the new one is complete.

The folder cannot be swapped for a new one, since it may hold the user's files or be the working
directory. So the new result is written in a subfolder, RERUN, and then moved up. The old record is
deleted first and the new record arrives last, so a folder with a record never mixes two results.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from textsweep.records.layout import (
    BEST,
    EARLIER,
    EVALUATION,
    MODEL,
    RERUN,
    RUN,
    SWEEP,
    Layout,
    default_job_folders,
    has_record,
    job_folders,
)
from textsweep.records.locking import locked
from textsweep.records.result import RECORD, read_record
from textsweep.system.atomic import remove, remove_abandoned_drafts
from textsweep.system.errors import UserError
from textsweep.system.full_disk import reporting_full_disk
from textsweep.system.ledger import move_in, pass_on_permissions, refuse_obstacles
from textsweep.system.signals import stopping_on_sigterm, uninterrupted
from textsweep.system.terminal import close_logs_in, say


@dataclass
class Claim:
    """A command's exclusive use of an output folder. `claimed` creates it."""

    home: Path  # the folder that the user named
    folder: Path  # where to write: `home`, or RERUN within it
    layout: Layout
    force: bool
    published: bool = False
    _keeps_earlier: bool = False

    def keep_earlier(self) -> None:
        """Make `publish` leave any earlier result in place, with the new one in RERUN."""
        self._keeps_earlier = True

    def publish(self) -> None:
        """Replace any earlier result with the new one. Call this once the new one is complete."""
        if self.layout is SWEEP:  # a resumed sweep may have fewer jobs than the earlier one
            for job in _jobs_of_other_sweeps(self.folder, self.folder):
                RUN.delete(job)
            remove(self.folder / EARLIER)
        if self.folder != self.home:
            if self._keeps_earlier:
                return
            close_logs_in(self.folder)
            pass_on_permissions(self.home, self.folder)
            with stopping_on_sigterm(), uninterrupted():
                _replace_result(self.home, self.layout, self.force)
        self.published = True


@contextmanager
def claimed(home: Path, layout: Layout, *, force: bool, resume: bool = False) -> Iterator[Claim]:
    """Lock a folder while the block runs, and yield a `Claim` that says where to write.

    A result that the folder already holds is replaced only when the block calls `Claim.publish`. A
    replacement that an earlier command left half done is finished first.

    Args:
        home: The folder that the user named.
        layout: The kind of result that will be written.
        force: Allow replacing files that textsweep did not write, or that have changed since.
        resume: Keep the jobs of an interrupted sweep, so that they can be reused.

    Raises:
        UserError: The folder is locked, or such files are in the way and `force` is false.
    """
    with locked(home, layout):
        if _is_half_replaced(home, layout):
            _replace_result(home, layout, force=False)
        obstacles = _obstacles(home, layout)
        if not force:
            if obstacles and not has_record(home, layout):
                _refuse_other_results(home, layout)
            refuse_obstacles([*obstacles, *_obstacles(home / RERUN, layout)], home, layout.key)
        if has_record(home, layout):
            for folder, _ in _result_folders(home, layout):
                remove_abandoned_drafts(folder, ours=True)
        if not resume:  # a resumed sweep reuses the jobs in RERUN
            _delete_rerun(home / RERUN)
        folder = home / RERUN if obstacles or _holds_result(home, layout, resume) else home
        claim = Claim(home, folder, layout, force)
        try:
            with reporting_full_disk(home):
                yield claim
        finally:
            if folder != home:
                _close_rerun(claim)


def _refuse_other_results(home: Path, layout: Layout) -> None:
    """Raise a `UserError` if the folder holds a result that one of this kind would overwrite."""
    for other in (RUN, SWEEP, EVALUATION):
        if has_record(home, other):
            raise UserError(
                f"{home} holds an earlier {other.noun}, whose files this {layout.noun} would "
                f"overwrite. Change {layout.key}, or add --force to replace those files."
            )


def _result_folders(folder: Path, layout: Layout) -> list[tuple[Path, Layout]]:
    """Return the folders that a result consists of, with their layouts. Each has its own ledger."""
    runs = [folder / BEST, *default_job_folders(folder)] if layout is SWEEP else []
    return [(folder, layout), *((run, RUN) for run in runs)]


def _obstacles(folder: Path, layout: Layout) -> list[Path]:
    return [file for part, kind in _result_folders(folder, layout) for file in kind.obstacles(part)]


def _replace_result(home: Path, layout: Layout, force: bool) -> None:
    """Move the new result from RERUN into `home`, deleting the old one.

    If this is interrupted, calling it again finishes the work.
    """
    rerun, parts, stale_jobs = home / RERUN, [(Path(), layout)], []
    if layout is SWEEP:
        parts += [(job.relative_to(rerun), RUN) for job in (rerun / BEST, *job_folders(rerun))]
        stale_jobs = [
            job for job in _jobs_of_other_sweeps(home, rerun) if not (rerun / job.name).exists()
        ]
    # Ledgers move first. So if a part's ledger has left RERUN, an interrupted call has already
    # deleted the old files and begun to move the new ones, which must not be deleted now.
    parts = [(part, kind) for part, kind in parts if kind.ledger(rerun / part).path.exists()]
    parts += [(job.relative_to(home), RUN) for job in stale_jobs]
    for part, kind in parts:
        if force:
            kind.ledger(home / part).delete_obstacles(kind.names, rerun / part)
        kind.delete(home / part)  # deletes the record first
    remove(home / EARLIER)
    move_in(rerun, home, last=(RECORD, SWEEP.record, EVALUATION.record))


def _is_half_replaced(home: Path, layout: Layout) -> bool:
    return _has_finished(home / RERUN, layout) and not (home / layout.record).exists()


def _jobs_of_other_sweeps(folder: Path, sweep_folder: Path) -> list[Path]:
    """Return the jobs in `folder` that do not belong to the sweep in `sweep_folder`.

    The last job comes first. `default_job_folders` stops at a gap in the numbers, so an
    interrupted deletion in any other order would hide the remaining jobs.
    """
    sweep_id = read_record(sweep_folder, SWEEP.record).run_id
    return [
        job
        for job in reversed(default_job_folders(folder))
        if read_record(job).parent_id != sweep_id
    ]


def _delete_rerun(rerun: Path) -> None:
    """Delete what textsweep wrote in a RERUN folder. Files that the user put there stay."""
    for layout in (RUN, SWEEP, EVALUATION):
        for ledger in list(rerun.rglob(layout.ledger(rerun).path.name)):
            layout.delete(ledger.parent)
    for hidden in list(rerun.rglob(".*")):  # locks, drafts, and a launcher's own files
        remove(hidden)
    for folder, _, _ in os.walk(rerun, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def _holds_result(folder: Path, layout: Layout, resume: bool = False) -> bool:
    """Return whether a folder has a result that must be kept until a new one is complete."""
    if not has_record(folder, layout):
        return False
    if layout is not SWEEP:
        return (folder / MODEL).exists() or _has_finished(folder, layout)
    # With `resume=true`, the jobs of an interrupted sweep are continued in place, not replaced.
    has_jobs = any((job / MODEL).exists() for job in job_folders(folder))
    return (folder / BEST).exists() or (has_jobs and not resume)


def _has_finished(folder: Path, layout: Layout) -> bool:
    with suppress(UserError):
        return read_record(folder, layout.record).status == "FINISHED"
    return False


def _close_rerun(claim: Claim) -> None:
    """Clean up RERUN when a claim ends. If nothing was published, tell the user what was kept."""
    close_logs_in(claim.folder)
    if _is_half_replaced(claim.home, claim.layout):  # the next command in this folder finishes it
        return
    if claim.published:
        move_in(claim.folder, claim.home)  # files that a hook or callback wrote after publishing
        remove(claim.folder)
        return
    message = f"The earlier contents of {claim.home} are unchanged."
    if _holds_result(claim.folder, claim.layout):
        message += (
            f" This {claim.layout.noun} is in {claim.folder}. The next command that writes to"
        )
        message += f" {claim.home} will delete it"
        message += ", unless that command has resume=true." if claim.layout is SWEEP else "."
    else:
        _delete_rerun(claim.folder)
    say(message, "yellow")
