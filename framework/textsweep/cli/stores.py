"""Reads the `tracking.*` overrides, for the commands that use an MLflow store."""

from collections.abc import Sequence

from textsweep.config.plan import make_plan
from textsweep.settings import Tracking


def take_tracking(arguments: Sequence[str]) -> tuple[Tracking, list[str]]:
    """Return the tracking settings that the arguments give, and the remaining arguments."""
    overrides = [argument for argument in arguments if argument.startswith("tracking.")]
    tracking = make_plan(overrides).tracking
    return tracking, [argument for argument in arguments if argument not in overrides]
