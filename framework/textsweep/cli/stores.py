"""What the commands that read a store share: the `tracking.*` overrides among their arguments."""

from collections.abc import Sequence

from textsweep.config.plan import make_plan
from textsweep.settings import Tracking
from textsweep.tracking.orphans import close_orphans
from textsweep.tracking.store import Store


def take_tracking(arguments: Sequence[str]) -> tuple[Tracking, list[str]]:
    """The store that they name, with its orphaned runs closed, and the other arguments."""
    overrides = [argument for argument in arguments if argument.startswith("tracking.")]
    tracking = make_plan(overrides).tracking
    close_orphans(Store.of(tracking))
    return tracking, [argument for argument in arguments if argument not in overrides]
