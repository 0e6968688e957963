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
    total_calls, limit = 0, 0
    for overrides in paid_jobs:
        if len(jobs) > 1:
            print(f"Job: {' '.join(overrides)}")
        with tempfile.TemporaryDirectory() as unused_folder:
            job = Job(Path(unused_folder), overrides, plan.tracking, tables=plan.tables)
            calls, limit = show_calls_of_job(plan.settings(overrides), job, plan.registry)
        total_calls += calls
    if len(paid_jobs) > 1:
        print(
            f"\nThe sweep makes up to {total_calls:,} calls in all. A prompt that several jobs "
            "share is sent only once."
        )
        if total_calls > limit:
            print(
                f"The jobs share a limit of {limit:,} calls, so some may fail. To allow all the "
                f"calls, set model.max_calls={total_calls}"
            )
