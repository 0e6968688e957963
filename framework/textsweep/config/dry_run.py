"""`--dry-run` for training: shows the paid calls that a command would make, and runs nothing."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from textsweep.config.plan import Plan
from textsweep.records.job import Job


def show_calls(plan: Plan, jobs: Sequence[Sequence[str]]) -> None:
    """Print the cost of the calls of each job that has a paid model, with one of its prompts."""
    from textsweep.runs.job import show_calls_of_job
    from textsweep.runs.paid_calls import has_paid_model

    paid_jobs = [overrides for overrides in jobs if has_paid_model(plan.settings(overrides))]
    if not paid_jobs:
        print("This command would make no paid call. Nothing was trained.")
    for overrides in paid_jobs:
        if len(jobs) > 1:
            print(f"Job: {' '.join(overrides)}")
        with tempfile.TemporaryDirectory() as unused_folder:
            job = Job(Path(unused_folder), overrides, plan.tracking, tables=plan.tables)
            show_calls_of_job(plan.settings(overrides), job, plan.registry)
