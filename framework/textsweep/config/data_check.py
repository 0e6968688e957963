"""Refuses a bad table early, before the imports for training, which take seconds."""

from contextlib import suppress
from pathlib import Path

from textsweep.config.overrides import key_of, parse
from textsweep.config.plan import Plan
from textsweep.data.examples import seems_readable
from textsweep.plugin.context import Context, silent
from textsweep.system.errors import UserError


def check_data(plan: Plan) -> None:
    """Raise a `UserError` if the plan's dataset is a table that cannot be read.

    Only the first rows are checked, and that check can be mistaken. So if it fails, the dataset
    plugin reads the data, and raises the error if there really is one.
    """
    parsed = parse(plan.overrides, plan.loader)
    if any(
        override.is_sweep_override() and override.key_or_group.startswith(("dataset", "experiment"))
        for override in parsed
    ):
        return  # in a sweep over datasets, a bad one fails only its own jobs
    dataset_overrides = [
        line for line in plan.overrides if key_of(line).startswith(("dataset", "experiment"))
    ]
    dataset = None
    with suppress(UserError):  # the run will report this, once it has all its overrides
        dataset = plan.settings([*dataset_overrides, "device=cpu"]).dataset
    if (
        dataset
        and hasattr(dataset.options, "text_column")
        and not seems_readable(vars(dataset.options))
    ):
        dataset.implementation()(dataset.options, silent(Context(Path.cwd())))
