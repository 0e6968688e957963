"""What a sweep needs when its jobs run in other processes, or on other machines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hydra.core.utils import JobReturn, JobStatus

from textsweep.records.result import Job
from textsweep.system.redaction import redact
from textsweep.system.terminal import say
from textsweep.tracking.store import Store

_LOGIN = tuple(f"MLFLOW_TRACKING_{name}" for name in ("URI", "USERNAME", "PASSWORD", "TOKEN"))


def shareable(job: Job) -> Job:
    """With its store named, so that no worker falls back on one of its own.

    A launcher may write jobs to disk, so a password goes by the environment.
    """
    uri = Store.of(job.tracking).uri
    if redact(uri) != uri:
        os.environ["MLFLOW_TRACKING_URI"] = uri
    return replace(job, tracking=replace(job.tracking, uri=redact(uri)))


def login_for_ray() -> list[str]:
    """Overrides that hand its workers these variables. They hold the names, and not the values."""
    key = "+hydra.launcher.ray.init.runtime_env.env_vars"
    return [f"{key}.{name}=${{oc.env:{name}}}" for name in _LOGIN if name in os.environ]


@contextmanager
def past_killed_jobs(launcher: str) -> Iterator[list[str]]:
    """Yields a list that gets the ids of submitit's jobs that end without a result.

    Its launcher would raise at the first, and leave the others running unwatched. It offers no
    hook, so its wait for a result is wrapped while the block runs.
    """
    killed: list[str] = []
    if not launcher.startswith("submitit"):
        yield killed
        return
    from submitit.core import core, utils

    results = core.Job.results

    def patiently(job: Any) -> list[Any]:
        try:
            return results(job)
        except utils.UncompletedJobError:
            say(
                f"The cluster's job {job.job_id} was killed or lost. Its log: {job.paths.stderr}",
                "red",
            )
            killed.append(job.job_id)
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=0)]

    core.Job.results = patiently  # type: ignore[method-assign, assignment]
    try:
        yield killed
    finally:
        core.Job.results = results  # type: ignore[method-assign]
