"""Keeps a run's record, in its folder and in MLflow, true to how the run ends."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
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
    def __init__(self, result: RunResult, tracked: TrackedRun, record: str) -> None:
        self.result, self.tracked, self._record = result, tracked, record
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def update(self, tags: Mapping[str, str] | None = None, **changes: Any) -> None:
        """Write to the folder and then to MLflow, so that the folder is whole if MLflow fails."""
        self.result = replace(self.result, tags={**self.result.tags, **(tags or {})}, **changes)
        write_record(self.result, self._record)
        self.tracked.log(self.result)

    @hookimpl
    def textsweep_epoch_ended(self, epoch: int, metrics: Mapping[str, float]) -> None:
        scores = {name: float(value) for name, value in metrics.items()}
        self.update(
            epochs=[*self.result.epochs, scores | {"epoch": epoch, "timestamp": time.time()}]
        )


@contextmanager
def recording(job: Job, name: str, record: str = RECORD) -> Iterator[Recording]:
    """An MLflow run that ends FINISHED, FAILED or KILLED, as the block does."""
    with stopping_on_sigterm(), liveness_lock(job.folder) as alive:
        command = redact(command_line(["textsweep", *job.flags, *job.overrides]))
        tags = provenance(job.tracking.start_folder) | alive | {"command": command}
        tags[Tag.STARTED] = datetime.now(UTC).isoformat(timespec="microseconds")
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
            run_id = job.kind.trial_record.run_id
            result = replace(result, run_id=run_id, tags=tags | {Tag.FINALIST: "true"})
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
            with suppress(OSError):  # on a full disk, MLflow must still learn how it ended
                run.update(status=status_after(error, job), error=redact(describe(error)))
            raise
        finally:
            tracked.finish(run.result, record)


def status_after(error: BaseException, job: Job) -> Status:
    if isinstance(error, OutOfTimeError) or (job.parent_id and isinstance(error, MisfitError)):
        return "SKIPPED"
    return "FAILED" if isinstance(error, Exception) else "KILLED"
