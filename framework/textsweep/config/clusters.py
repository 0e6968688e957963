"""What a sweep needs when its jobs run in other processes, or on other machines."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.core.utils import JobReturn, JobStatus

from textsweep.system.terminal import say

_LOGIN_VARIABLES = tuple(
    f"MLFLOW_TRACKING_{name}" for name in ("URI", "USERNAME", "PASSWORD", "TOKEN")
)


def login_for_ray() -> list[str]:
    """Return overrides that pass MLflow's login variables to Ray's workers.

    The overrides hold only the variables' names, and never their values.
    """
    key = "+hydra.launcher.ray.init.runtime_env.env_vars"
    return [f"{key}.{name}=${{oc.env:{name}}}" for name in _LOGIN_VARIABLES if name in os.environ]


@contextmanager
def tolerating_killed_jobs(launcher: str) -> Iterator[list[str]]:
    """Keep a submitit sweep going when one of its jobs is killed or lost.

    submitit's launcher would raise at the first such job, and leave the others running unwatched.
    It offers no hook, so `Job.results` is patched while the block runs.

    Args:
        launcher: The name of Hydra's launcher. Nothing is patched unless it is one of submitit's.

    Yields:
        A list that collects the ids of the jobs that end without a result.
    """
    killed_ids: list[str] = []
    if not launcher.startswith("submitit"):
        yield killed_ids
        return
    from submitit.core import core, utils

    original_results = core.Job.results

    def results_or_worst_score(job: Any) -> list[Any]:
        try:
            return original_results(job)
        except utils.UncompletedJobError:
            say(
                f"The cluster's job {job.job_id} was killed or lost. Its log: {job.paths.stderr}",
                "red",
            )
            killed_ids.append(job.job_id)
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=-math.inf)]

    core.Job.results = results_or_worst_score  # type: ignore[method-assign, assignment]
    try:
        yield killed_ids
    finally:
        core.Job.results = original_results  # type: ignore[method-assign]
