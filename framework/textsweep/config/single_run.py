"""Launches the single run of a plan under Hydra."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from textsweep.config.as_typed import quoted
from textsweep.config.composer import overrides_of_this_job
from textsweep.config.overrides import key_of
from textsweep.config.plan import Plan
from textsweep.records.job import Job
from textsweep.records.layout import HYDRA_CONFIGS, RUN
from textsweep.records.ownership import claimed
from textsweep.system.errors import UserError

if TYPE_CHECKING:
    from textsweep.runs.job import Finished


def launch_run(plan: Plan, *, own_logging: bool) -> "Finished":
    """Claim the run's folder, and train in it as a Hydra job.

    Args:
        plan: The checked overrides.
        own_logging: Let Hydra set up logging. If false, the caller's logging stays as it is, and
            no log file is written.

    Returns:
        The run's result and its outcome.
    """
    if plan.config.ensemble and "ensemble" in map(key_of, plan.overrides):
        raise UserError(
            "ensemble=true combines the models of a sweep, so it cannot be used in a single run. "
            "Try -m model=svm,vw_linear"
        )
    with claimed(run_folder(plan), RUN, force=plan.force) as claim:

        def task(config: DictConfig) -> "Finished | Exception":
            try:
                RUN.ledger(claim.folder).note_existing(*HYDRA_CONFIGS)
                overrides = overrides_of_this_job()
                run_config = plan.composer.run_config(config, overrides, plan.registry)
                settings = run_config.settings(plan.registry)

                from textsweep.runs.train import Output, train

                job = Job(claim.folder, overrides, plan.tracking, plan.flags)
                return train(settings, output=Output(job, plan.registry, claim.publish))
            except Exception as error:
                return error  # if it were raised, Hydra would print an extra line

        hydra_overrides = [*plan.overrides, f"hydra.run.dir={quoted(str(claim.folder))}"]
        outcome = plan.hydra.run(plan.config_name, task, hydra_overrides, own_logging).return_value
        if isinstance(outcome, Exception):
            raise outcome
    finished: Finished = outcome
    return finished


def run_folder(plan: Plan) -> Path:
    """Resolve `hydra.run.dir` ahead of Hydra, since the folder is claimed before Hydra writes."""
    unresolved: Any = OmegaConf.to_container(plan.config.hydra.run)
    if "${" not in str(unresolved["dir"]).replace("${now:", ""):
        return Path(os.path.abspath(str(plan.config.hydra.run.dir)))  # noqa: PTH100 - it folds ".."
    # It may refer to a plugin's option, which the plan's config lacks, or to ${hydra:job.name}.
    config = plan.loader.load_configuration(plan.config_name, plan.overrides, RunMode.RUN)
    previous_config = HydraConfig.instance().cfg
    try:
        HydraConfig.instance().set_config(config)
        return Path(os.path.abspath(str(config.hydra.run.dir)))  # noqa: PTH100
    finally:
        HydraConfig.instance().cfg = previous_config
