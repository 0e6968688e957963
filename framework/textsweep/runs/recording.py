"""Keeps a run's record up to date, in its folder and in MLflow, however the run ends."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from textsweep.plugin.hooks import hookimpl
from textsweep.records.job import Finalist, Job
from textsweep.records.layout import clear_job_folder
from textsweep.records.result import RECORD, RunResult, Status, Tag, write_record
from textsweep.system.errors import MisfitError, OutOfTimeError, describe
from textsweep.system.quoting import command_line
from textsweep.system.redaction import redact
from textsweep.system.signals import stopping_on_sigterm
from textsweep.tracking.orphans import close_orphans, liveness_lock
from textsweep.tracking.provenance import provenance
from textsweep.tracking.runs import TrackedRun


class Recording:
    """The record of a run that is in progress.

    Attributes:
        result: The record as it was last written.
        tracked: The MLflow run that mirrors it.
    """

    def __init__(self, result: RunResult, tracked: TrackedRun, record: str) -> None:
        self.result, self.tracked, self._record = result, tracked, record
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        """The time since the recording started."""
        return time.perf_counter() - self._started

    def update(self, tags: Mapping[str, str] | None = None, **changes: Any) -> None:
        """Add tags, replace other fields of the result, and save the record.

        The folder is written before MLflow, so that the folder is complete if MLflow fails.
        """
        self.result = replace(self.result, tags={**self.result.tags, **(tags or {})}, **changes)
        write_record(self.result, self._record)
        self.tracked.log(self.result)

    @hookimpl
    def textsweep_epoch_ended(self, epoch: int, metrics: Mapping[str, float]) -> None:
        """Append an epoch's metrics to the record."""
        scores = {name: float(value) for name, value in metrics.items()}
        self.update(
            epochs=[*self.result.epochs, scores | {"epoch": epoch, "timestamp": time.time()}]
        )


@contextmanager
def recording(
    job: Job, name: str, record: str = RECORD, *, seconds_ago: float = 0
) -> Iterator[Recording]:
    """Record a run for the length of the block, in the job's folder and in MLflow.

    If the block raises, the run gets the status that `status_after` gives. Otherwise the block
    must set the status itself.

    Args:
        job: The run's folder, MLflow store and place in a sweep.
        name: The run's name.
        record: The name of the record's file. For `run.json`, the folder is cleared of an earlier
            run's files first.
        seconds_ago: How long before now the run's work began.
    """
    with stopping_on_sigterm(), liveness_lock(job.folder) as liveness_tags:
        command = redact(command_line(["textsweep", *job.flags, *job.overrides]))
        tags = provenance(job.tracking.start_folder) | liveness_tags | {"command": command}
        started = datetime.now(UTC) - timedelta(seconds=seconds_ago)
        tags[Tag.STARTED] = started.isoformat(timespec="microseconds")
        for key, _, value in (line.partition("=") for line in job.overrides):
            if key == Tag.CANDIDATE and "," not in value:
                tags[Tag.CANDIDATE] = value
        if job.tracking.texts is False:
            tags[Tag.NO_TEXTS] = "true"
        result = RunResult(
            folder=job.folder,
            name=name,
            parent_id=job.parent_id,
            overrides=job.overrides,
            tags=tags,
        )
        if isinstance(job.kind, Finalist):  # it continues the MLflow run of its trial
            trial = job.kind.trial_record
            tags |= {Tag.FINALIST: "true", Tag.TRIAL_ENDED: trial.tags[Tag.TRIAL_ENDED]}
            result = replace(result, run_id=trial.run_id, tags=tags)
        # A store that fails as the command starts stops it. A later failure must not lose work.
        tracked = TrackedRun.start(job.tracking, result, required=job.parent_id is None)
        if job.parent_id is None:
            close_orphans(tracked.store)
        run = Recording(replace(result, run_id=tracked.run_id), tracked, record)
        try:
            if record == RECORD:
                clear_job_folder(job)
            run.update()
            yield run
        except BaseException as error:
            with suppress(OSError):  # on a full disk, MLflow must still learn how the run ended
                run.update(status=status_after(error, job), error=redact(describe(error)))
            raise
        finally:
            tracked.finish(run.result, record)


def status_after(error: BaseException, job: Job) -> Status:
    """Return the status of a run that this error ended."""
    if isinstance(error, OutOfTimeError) or (job.parent_id and isinstance(error, MisfitError)):
        return "SKIPPED"
    return "FAILED" if isinstance(error, Exception) else "KILLED"
