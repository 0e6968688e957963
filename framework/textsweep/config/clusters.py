"""What a sweep needs when its jobs run in other processes, or on other machines."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.core.utils import JobReturn, JobStatus

from textsweep.system.terminal import say

_LOGIN = tuple(f"MLFLOW_TRACKING_{name}" for name in ("URI", "USERNAME", "PASSWORD", "TOKEN"))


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
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=-math.inf)]

    core.Job.results = patiently  # type: ignore[method-assign, assignment]
    try:
        yield killed
    finally:
        core.Job.results = results  # type: ignore[method-assign]
