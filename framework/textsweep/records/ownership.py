"""An earlier result stays in its folder until the new one is whole.

The folder cannot be swapped, since it may hold the user's files, or be the current one. So the new
result is written within it, the old record goes first, and the new record comes last.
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
    has_record,
    job_folders,
    usual_jobs,
)
from textsweep.records.locking import locked
from textsweep.records.result import RECORD, read_record
from textsweep.system.atomic import remove, remove_abandoned_drafts
from textsweep.system.errors import UserError
from textsweep.system.full_disk import writing_in
from textsweep.system.signals import stopping_on_sigterm, uninterrupted
from textsweep.system.terminal import close_logs_in, say
from textsweep.system.written import move_in, pass_on_permissions, refuse_obstacles


@dataclass
class Claim:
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
        """The new result is whole: let it take the place of any earlier one."""
        if self.layout is SWEEP:  # if resumed, it may have fewer jobs than it went on from
            for job in _other_jobs(self.folder, self.folder):
                RUN.delete(job)
            remove(self.folder / EARLIER)
        if self.folder != self.home:
            if self._keeps_earlier:
                return
            close_logs_in(self.folder)
            pass_on_permissions(self.home, self.folder)
            with stopping_on_sigterm(), uninterrupted():
                _replace(self.home, self.layout, self.force)
        self.published = True


@contextmanager
def claimed(home: Path, layout: Layout, *, force: bool, resume: bool = False) -> Iterator[Claim]:
    """Own a folder while the block runs. Only `Claim.publish` replaces a result that it holds."""
    with locked(home, layout):
        if _is_half_replaced(home, layout):
            _replace(home, layout, force=False)
        obstacles = _obstacles(home, layout)
        if not force:
            refuse_obstacles([*obstacles, *_obstacles(home / RERUN, layout)], home, layout.key)
        if has_record(home, layout):
            for folder, _ in _parts(home, layout):
                remove_abandoned_drafts(folder, ours=True)
        if not resume:  # a resumed sweep reuses the jobs in there
            _drop_rerun(home / RERUN)
        folder = home / RERUN if obstacles or _holds_result(home, layout, resume) else home
        claim = Claim(home, folder, layout, force)
        try:
            with writing_in(home):
                yield claim
        finally:
            if folder != home:
                _close_rerun(claim)


def _parts(folder: Path, layout: Layout) -> list[tuple[Path, Layout]]:
    """The folders that a result consists of. Each has a ledger of its own."""
    runs = [folder / BEST, *usual_jobs(folder)] if layout is SWEEP else []
    return [(folder, layout), *((run, RUN) for run in runs)]


def _obstacles(folder: Path, layout: Layout) -> list[Path]:
    return [file for part, kind in _parts(folder, layout) for file in kind.obstacles(part)]


def _replace(home: Path, layout: Layout, force: bool) -> None:
    """If it is cut short, calling it again finishes it."""
    rerun, parts, surplus = home / RERUN, [(Path(), layout)], []
    if layout is SWEEP:
        parts += [(job.relative_to(rerun), RUN) for job in (rerun / BEST, *job_folders(rerun))]
        surplus = [job for job in _other_jobs(home, rerun) if not (rerun / job.name).exists()]
    # The files of a part whose ledger has gone have begun to move.
    parts = [(part, kind) for part, kind in parts if kind.ledger(rerun / part).path.exists()]
    parts += [(job.relative_to(home), RUN) for job in surplus]
    for part, kind in parts:
        if force:
            kind.ledger(home / part).give_up(kind.names, rerun / part)
        kind.delete(home / part)  # its record first
    remove(home / EARLIER)
    move_in(rerun, home, last=(RECORD, SWEEP.record, EVALUATION.record))


def _is_half_replaced(home: Path, layout: Layout) -> bool:
    return _has_finished(home / RERUN, layout) and not (home / layout.record).exists()


def _other_jobs(folder: Path, sweep_folder: Path) -> list[Path]:
    """Those of `folder` that are not that sweep's; the last first, so that no gap hides any."""
    own_id = read_record(sweep_folder, SWEEP.record).run_id
    return [job for job in reversed(usual_jobs(folder)) if read_record(job).parent_id != own_id]


def _drop_rerun(rerun: Path) -> None:
    """What the user has put there stays."""
    for layout in (RUN, SWEEP, EVALUATION):
        for ledger in list(rerun.rglob(layout.ledger(rerun).path.name)):
            layout.delete(ledger.parent)
    for hidden in list(rerun.rglob(".*")):  # locks, drafts, and a launcher's own files
        remove(hidden)
    for place, _, _ in os.walk(rerun, topdown=False):
        with suppress(OSError):
            Path(place).rmdir()


def _holds_result(folder: Path, layout: Layout, resume: bool = False) -> bool:
    if not has_record(folder, layout):
        return False
    if layout is not SWEEP:
        return (folder / MODEL).exists() or _has_finished(folder, layout)
    # The jobs of a sweep that was killed before its end are what `resume=true` goes on from.
    has_jobs = any((job / MODEL).exists() for job in job_folders(folder))
    return (folder / BEST).exists() or (has_jobs and not resume)


def _has_finished(folder: Path, layout: Layout) -> bool:
    with suppress(UserError):
        return read_record(folder, layout.record).status == "FINISHED"
    return False


def _close_rerun(claim: Claim) -> None:
    close_logs_in(claim.folder)
    if _is_half_replaced(claim.home, claim.layout):  # the next command in this folder finishes it
        return
    if claim.published:
        move_in(claim.folder, claim.home)  # what a hook or callback wrote since
        remove(claim.folder)
        return
    message = f"What {claim.home} held is kept as it was."
    if _holds_result(claim.folder, claim.layout):
        message += f" This {claim.layout.noun} is in {claim.folder}, which the next command there"
        message += " deletes unless it has resume=true." if claim.layout is SWEEP else " deletes."
    else:
        _drop_rerun(claim.folder)
    say(message, "yellow")
