"""Keeps a run's record, in its folder and in MLflow, true to how the run ends."""

import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from textsweep.errors import OutOfTimeError, describe
from textsweep.plugin.hooks import hookimpl
from textsweep.records.result import RECORD, Job, RunResult, Status, write_record
from textsweep.redaction import redact
from textsweep.signals import stopping_on_sigterm
from textsweep.tracking.orphans import close_orphans, sign_of_life
from textsweep.tracking.provenance import provenance
from textsweep.tracking.runs import TrackedRun


class Recording:
    def __init__(self, result: RunResult, tracked: TrackedRun, record: str) -> None:
        self.result, self.tracked, self._record = result, tracked, record

    def update(self, tags: Mapping[str, str] | None = None, **changes: Any) -> None:
        """The folder first: it must be whole even if MLflow has gone away."""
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
    with stopping_on_sigterm(), sign_of_life(job.folder) as alive:
        command = redact(shlex.join(["textsweep", *job.flags, *job.overrides]))
        tags = provenance() | alive | {"command": command}
        result = RunResult(
            folder=job.folder,
            name=name,
            parent_id=job.parent_id,
            overrides=job.overrides,
            tags=tags,
        )
        # A store that fails at the start is a mistake to stop for. Later, the work is worth more.
        tracked = TrackedRun.start(job.tracking, result, required=job.parent_id is None)
        if job.parent_id is None:
            close_orphans(tracked.store)
        run = Recording(replace(result, run_id=tracked.run_id), tracked, record)
        try:
            run.update()
            yield run
        except BaseException as error:
            run.update(status=status_after(error), error=redact(describe(error)))
            raise
        finally:
            tracked.finish(run.result, record)


def status_after(error: BaseException) -> Status:
    if isinstance(error, OutOfTimeError):
        return "SKIPPED"
    return "FAILED" if isinstance(error, Exception) else "KILLED"
