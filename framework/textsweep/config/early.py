"""Refuses a bad table before the seconds that training's imports take."""

from contextlib import suppress
from pathlib import Path

from textsweep.config.overrides import key_of, parse
from textsweep.config.plan import Plan
from textsweep.data.examples import seems_readable
from textsweep.plugin.context import Context, silent
from textsweep.system.errors import UserError


def check_data(plan: Plan) -> None:
    """A glance may be mistaken, so the dataset itself then says what is wrong, if anything is."""
    parsed = parse(plan.overrides, plan.loader)
    if any(
        override.is_sweep_override() and override.key_or_group.startswith(("dataset", "experiment"))
        for override in parsed
    ):
        return  # each job fails alone
    lines = [line for line in plan.overrides if key_of(line).startswith(("dataset", "experiment"))]
    dataset = None
    with suppress(UserError):  # the run will say that, with all its overrides
        dataset = plan.settings([*lines, "device=cpu"]).dataset
    if (
        dataset
        and hasattr(dataset.options, "text_column")
        and not seems_readable(vars(dataset.options))
    ):
        dataset.implementation()(dataset.options, silent(Context(Path.cwd())))
