"""From a plan to one run, under Hydra."""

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
    """Without `own_logging`, the caller's logging stays as it is, and no log file is written."""
    if plan.config.ensemble and "ensemble" in map(key_of, plan.overrides):
        raise UserError("ensemble=true blends the jobs of a sweep. Try -m model=svm,vw_linear")
    home = _run_folder(plan)

    with claimed(home, RUN, force=plan.force) as claim:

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
                return error  # raised through Hydra, it would gain a line of noise

        lines = [*plan.overrides, f"hydra.run.dir={quoted(str(claim.folder))}"]
        outcome = plan.hydra.run(plan.config_name, task, lines, own_logging).return_value
        if isinstance(outcome, Exception):
            raise outcome
    finished: Finished = outcome
    return finished


def _run_folder(plan: Plan) -> Path:
    """The folder must be claimed before Hydra writes in it, so it is resolved here."""
    unresolved: Any = OmegaConf.to_container(plan.config.hydra.run)
    if "${" not in str(unresolved["dir"]).replace("${now:", ""):
        return Path(os.path.abspath(str(plan.config.hydra.run.dir)))  # noqa: PTH100 - it folds ".."
    # It may refer to a plugin's option, which the plan's config lacks, or to ${hydra:job.name}.
    config = plan.loader.load_configuration(plan.config_name, plan.overrides, RunMode.RUN)
    before = HydraConfig.instance().cfg
    try:
        HydraConfig.instance().set_config(config)
        return Path(os.path.abspath(str(config.hydra.run.dir)))  # noqa: PTH100
    finally:
        HydraConfig.instance().cfg = before
