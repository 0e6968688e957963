"""A sweep: a parent run, jobs that fail alone, and a closing comparison."""

import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from textsweep.config.settings import Settings, TrackingOptions
from textsweep.errors import UserError, describe
from textsweep.pipeline.job import fail, run_job, start
from textsweep.pipeline.result import RECORD, Job, RunResult, read_record
from textsweep.plugin.registry import Registry
from textsweep.redaction import redact
from textsweep.report.summary import print_sweep
from textsweep.report.sweep_plots import plot_sweep
from textsweep.terminal import say
from textsweep.tracking.runs import TrackedRun


@contextmanager
def sweeping(
    folder: Path,
    name: str,
    overrides: Sequence[str],
    swept: Sequence[str],
    tracking: TrackingOptions,
) -> Iterator[str]:
    """Yield the id of a new parent run, and close it however the block ends."""
    parent = TrackedRun(tracking, f"sweep {name}".strip(), overrides, folder, None)
    try:
        yield parent.run_id
    except BaseException as error:
        parent.end("FAILED" if isinstance(error, Exception) else "KILLED", redact(describe(error)))
        raise
    records = (read_record(path.parent) for path in sorted(folder.rglob(RECORD)))
    results = [result for result in records if result.parent_id == parent.run_id]
    # Jobs on different data may have settled on different metrics; all of them have this one.
    metrics = {result.metric for result in results if result.metric}
    metric = metrics.pop() if len(metrics) == 1 else "f1_macro"
    results.sort(key=lambda result: result.metrics.get(f"dev/{metric}", -math.inf), reverse=True)
    print_sweep(results, metric, folder, parent.store.ui_command)
    if plot_sweep(results, swept, metric, folder / "plots"):
        parent.log_files(folder, ["plots"])
    if failed := sum(result.status != "FINISHED" for result in results):
        problem = f"{failed} of {len(results)} jobs failed; the causes are above."
        parent.end("FAILED", problem)
        raise UserError(problem)
    parent.end("FINISHED")


def run_sweep_job(make_settings: Callable[[], Settings], job: Job, registry: Registry) -> float:
    """Run one job and return its dev score. A failure is recorded, and gives NaN."""
    try:
        try:
            settings = make_settings()
        except UserError as error:
            fail(*start(job, "job"), error, registry)
            raise
        return dev_score(run_job(settings, job, registry))
    except Exception as error:
        say(redact(str(error) if isinstance(error, UserError) else traceback.format_exc()), "red")
        return math.nan


def dev_score(result: RunResult) -> float:
    return result.metrics.get(f"dev/{result.metric}", math.nan)
