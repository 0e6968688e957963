"""Opens a sweep's folder and parent run, and closes them with a leaderboard and a best model."""

import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from textsweep.evaluation.target_metrics import loss_metric
from textsweep.records.job import Job
from textsweep.records.layout import (
    BEST,
    RUN,
    SHARED,
    SWEEP,
    SWEEP_CONFIGS,
    SWEEP_FILES,
    job_results,
)
from textsweep.records.leaderboard import Leaderboard, LeaderboardEntry, is_within_limits
from textsweep.records.ownership import Claim, claimed
from textsweep.records.result import LABEL_ISSUES, RunResult, Tag, target_in
from textsweep.report.limits import closest_sentence
from textsweep.report.sweep_report import write_leaderboard
from textsweep.runs.recording import Recording, recording
from textsweep.sweeps.best_folder import best_on_dev, copy_to_best, has_best
from textsweep.sweeps.ranking import rank
from textsweep.system.atomic import remove
from textsweep.system.errors import FailedJobsError, UserError
from textsweep.system.memory import is_out_of_memory
from textsweep.system.terminal import say
from textsweep.tracking.orphans import close_orphans
from textsweep.tracking.store import Store
from textsweep.tracking.uploading import upload_unsent

# Displays a leaderboard, given also the sweep's folder and the command that opens MLflow's UI.
ShowLeaderboard = Callable[[Leaderboard, Path, str], None]


@contextmanager
def sweep_folder(home: Path, *, force: bool, resume: bool) -> Iterator[Claim]:
    """Claim a sweep's output folder, and delete the temporary files that its jobs share.

    The arguments are those of `claimed`.
    """
    with claimed(home, SWEEP, force=force, resume=resume) as claim:
        remove(claim.folder / SHARED)  # a killed sweep may have left it
        try:
            yield claim
        finally:
            remove(claim.folder / SHARED)


@contextmanager
def recording_then_ranking(
    sweep: Job, claim: Claim, swept: Sequence[str], skipped: Sequence[str], show: ShowLeaderboard
) -> Iterator[Recording]:
    """Yield a new parent run. However the block ends, write and show the leaderboard afterwards.

    The sweep replaces an earlier one in its folder only if it ends with no failed job, and the
    block has not called `claim.keep_earlier`.

    Args:
        sweep: The job that stands for the whole sweep.
        claim: The claim on the sweep's folder, from `sweep_folder`.
        swept: The config keys whose values vary between jobs.
        skipped: The reasons why some combinations are left out, which become the run's notes.
        show: Displays the leaderboard.
    """
    board = None
    try:
        with recording(sweep, f"sweep {sweep.name}".strip(), SWEEP.record) as parent:
            try:
                yield parent
            finally:
                with _leaving_a_model_if_memory_runs_out(parent):
                    if not parent.tracked.lost:
                        close_orphans(parent.tracked.store)  # runs that killed workers left open
                        upload_unsent(
                            job_results(sweep.folder, parent.result.run_id), sweep.tracking
                        )
                    parent.update(notes=skipped)
                    board = _conclude(parent, swept)
            _check_jobs(board, parent.result)
            parent.update(status="FINISHED")
        remove(claim.folder / SHARED)
        claim.publish()
    finally:
        if board:
            folder = claim.home if claim.published else claim.folder
            show(board, folder, Store.of(sweep.tracking).ui_command)


@contextmanager
def _leaving_a_model_if_memory_runs_out(parent: Recording) -> Iterator[None]:
    """If the block runs out of memory, fill `best/` from the records and raise a `UserError`.

    So `best/` does not depend on the significance tests, tables and uploads that close a sweep.
    """
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)  # frees the arrays that the frames hold
        sweep = parent.result
        best = best_on_dev(job_results(sweep.folder, sweep.run_id))
        if best:
            copy_to_best(best.folder, sweep.folder)
        message = "Memory ran out while the sweep's results were written."
        if has_best(sweep.folder, sweep.run_id):
            message += f" The best model is in {sweep.folder / BEST}."
        raise UserError(
            f"{message} To write the remaining results, free some memory and repeat the command "
            "with resume=true."
        ) from None


def _conclude(parent: Recording, swept: Sequence[str]) -> Leaderboard | None:
    """Rank the jobs, fill `best/` and write the leaderboard. Return None if there is no job."""
    sweep = parent.result
    results = job_results(sweep.folder, sweep.run_id)
    if not has_best(sweep.folder, sweep.run_id):  # any `best/` is from an earlier attempt
        RUN.delete(sweep.folder / BEST)
    SWEEP.ledger(sweep.folder).discard([name for name in SWEEP_FILES if name not in SWEEP_CONFIGS])
    if not results:
        return None
    board = rank(results)
    if (best := board.best) and is_within_limits(best):
        copy_to_best(best.folder, sweep.folder)
        if not board.is_unscored:
            _copy_label_issues(board.tables[0], sweep.folder)
        scores = {
            f"best/{k}": v for k, v in best.metrics.items() if k.startswith(("dev/", "test/"))
        }
        tags = {"best.run_id": best.run_id, "best.name": best.name}
        parent.update(tags, metric=board.tables[0][0].metric, metrics=scores)
        parent.tracked.mark_winner(best.run_id)
    elif best:
        RUN.delete(sweep.folder / BEST)

    def note(message: str) -> None:
        say(message, "yellow")
        parent.update(notes=[*parent.result.notes, message])

    with SWEEP.ledger(sweep.folder).adding() as draft:
        write_leaderboard(board, sweep, swept, note, draft)
    return board


def _copy_label_issues(table: Sequence[LeaderboardEntry], folder: Path) -> None:
    """Copy the label issues of the run with the lowest dev loss to the sweep's folder.

    That run has the best held-out probabilities, and need not be the winner.
    """
    runs = [run for entry in table for run in entry.runs if Tag.ANSWERS_ONLY not in run.tags]
    if not runs:
        return
    best = min(runs, key=lambda run: run.metrics[f"dev/{loss_metric(target_in(run))}"])
    with SWEEP.ledger(folder).adding() as draft:
        shutil.copy(best.folder / LABEL_ISSUES, draft)


def _check_jobs(board: Leaderboard | None, sweep: RunResult) -> None:
    """Raise an error if a job failed, no job finished, or the best job exceeds a limit."""
    if not (board and board.best) and has_best(sweep.folder, sweep.run_id):
        raise FailedJobsError(
            f"No job finished; the causes are above. {sweep.folder / BEST} holds a model that was "
            "saved before its job stopped. You can predict with it, or score it with `textsweep "
            "evaluate`."
        )
    if board and (
        failed := [job for job in board.unfinished if job.status not in ("TRIED", "SKIPPED")]
    ):
        job_count = len(board.unfinished) + sum(len(entry.runs) for entry in board.standings)
        raise FailedJobsError(f"{len(failed)} of {job_count} jobs failed; the causes are above.")
    if not (board and board.best):
        raise UserError("Every job was skipped; the causes are above.")
    if not is_within_limits(board.best):
        raise UserError(f"{closest_sentence(board)} No model was saved to best/. Raise the limit.")
