"""What a sweep needs when its jobs run in other processes, or on other machines."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.types import RunMode
from omegaconf import DictConfig

from textsweep.config.overrides import key_of
from textsweep.config.plan import Plan
from textsweep.config.values import to_values
from textsweep.plugin.files import FILES_VARIABLE, plugin_files
from textsweep.system.terminal import say

_MAX_REQUEUES = 10  # after a job reaches Slurm's time limit
_VISIBLE_GPUS, _PARENT_GPUS, _ALL_GPUS = "CUDA_VISIBLE_DEVICES", "TEXTSWEEP_PARENT_GPUS", "all"
_LOGIN_VARIABLES = tuple(
    f"MLFLOW_TRACKING_{name}" for name in ("URI", "USERNAME", "PASSWORD", "TOKEN")
)


def launcher_defaults(plan: Plan, overrides: Sequence[str], can_use_gpu: bool) -> list[str]:
    """Return the overrides that a cluster's launcher needs, apart from any that the user has set.

    With Ray, this also connects to the cluster, to learn whether it has GPUs.

    Args:
        plan: The sweep's plan.
        overrides: The sweep's overrides so far.
        can_use_gpu: Whether any job has a plugin that can use a GPU.
    """
    launcher = plan.config.hydra.runtime.choices["hydra/launcher"]
    if launcher == "submitit_slurm":
        key = "hydra.launcher.max_num_timeout"
        is_set = plan.config.hydra.launcher.max_num_timeout or key in map(key_of, overrides)
        return [] if is_set else [f"{key}={_MAX_REQUEUES}"]
    if launcher != "ray":
        return []
    import ray

    added = variables_for_ray()
    config = plan.loader.load_configuration(
        plan.config_name, [*overrides, *added], RunMode.MULTIRUN
    )
    # Hydra's launcher would set object_store_memory, which Ray refuses when it joins a cluster.
    if not ray.is_initialized():
        ray.init(**to_values(config.hydra.launcher.ray.init))
    # Ray gives a GPU only to a task that asks for one.
    device = config.device
    wants_gpu = device == "cuda" or (device == "auto" and ray.cluster_resources().get("GPU"))
    if can_use_gpu and wants_gpu and "num_gpus" not in config.hydra.launcher.ray.remote:
        added.append("+hydra.launcher.ray.remote.num_gpus=1")
    return added


@contextmanager
def sharing_visible_gpus(hydra: DictConfig) -> Iterator[None]:
    """Let the jobs of `submitit_local` see this process's GPUs, unless `gpus_per_node` is set.

    submitit hides them all. Each job undoes that by calling `restore_visible_gpus`.
    """
    if hydra.runtime.choices["hydra/launcher"] != "submitit_local":
        yield
        return
    if hydra.launcher.gpus_per_node is None:
        os.environ[_PARENT_GPUS] = os.environ.get(_VISIBLE_GPUS, _ALL_GPUS)
    try:
        yield
    finally:
        os.environ.pop(_PARENT_GPUS, None)


def restore_visible_gpus() -> None:
    """In a job, show the GPUs that `sharing_visible_gpus` saw. Call this before CUDA starts."""
    gpus = os.environ.get(_PARENT_GPUS)
    if gpus == _ALL_GPUS:
        os.environ.pop(_VISIBLE_GPUS, None)
    elif gpus is not None:
        os.environ[_VISIBLE_GPUS] = gpus


def variables_for_ray() -> list[str]:
    """Return overrides that give Ray's workers MLflow's login and the files of `--plugin`.

    The overrides hold only the names of environment variables, and never their values.
    """
    names = [*_LOGIN_VARIABLES, *((FILES_VARIABLE, "PYTHONPATH") if plugin_files() else ())]
    key = "+hydra.launcher.ray.init.runtime_env.env_vars"
    return [f"{key}.{name}=${{oc.env:{name}}}" for name in names if name in os.environ]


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
                f"The cluster's job {job.job_id} was killed or lost. Its log is {job.paths.stderr}",
                "red",
            )
            killed_ids.append(job.job_id)
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=-math.inf)]

    core.Job.results = results_or_worst_score  # type: ignore[method-assign, assignment]
    try:
        yield killed_ids
    finally:
        core.Job.results = original_results  # type: ignore[method-assign]
