"""A plan's account of its time: what is left, what it chose, and what it could not afford."""

import math
import time
from dataclasses import dataclass, field

from textsweep.records.result import Budget
from textsweep.system.errors import OutOfTimeError, describe
from textsweep.system.redaction import redact
from textsweep.system.terminal import say

MARGIN = 1.1  # on an estimate: a job that is stopped at the deadline gives nothing


@dataclass
class Ledger:
    budget: Budget
    choices: list[str] = field(default_factory=list)
    unaffordable: dict[str, float] = field(default_factory=dict)  # seconds for each
    went_without: bool = False

    @property
    def left(self) -> float:
        """The seconds until training must stop."""
        return self.budget.deadline - time.time()

    def tell(self, choice: str) -> None:
        say(f"Plan: {choice}", "cyan")
        self.choices.append(choice)

    def go_without(self, what: str, error: Exception) -> None:
        """For a probe that failed. Like a job, it must not end the sweep."""
        ran_out = isinstance(error, OutOfTimeError)
        cause = "The budget ran out as it was tried." if ran_out else redact(describe(error))
        self.went_without = True
        self.tell(f"Going on without {what}. {' '.join(cause.split())}")

    def affords(self, what: str, seconds: float) -> bool:
        """If not, the report says so."""
        if MARGIN * seconds <= self.left:
            self.unaffordable.pop(what, None)
            return True
        self.unaffordable.setdefault(what, seconds)
        return False

    def close(self) -> None:
        """Say what a larger budget would have tried. Each needs the time of the quicker ones."""
        needed = time.time() - self.budget.started
        for what, seconds in sorted(self.unaffordable.items(), key=lambda item: item[1]):
            needed += MARGIN * seconds
            enough = _rounded_up(max(needed / self.budget.share_for_training, self.budget.seconds))
            self.tell(
                f"A larger budget would have tried {what}, which takes "
                f"{about(_rounded_up(seconds))} here. Try budget={_rounded_up(1.2 * enough)}"
            )


def about(seconds: float) -> str:
    return "about a second" if seconds < 1.5 else f"about {seconds:,.0f} seconds"


def _rounded_up(seconds: float) -> int:
    """To two digits."""
    step = 10 ** max(0, len(str(math.ceil(seconds))) - 2)
    return int(math.ceil(seconds / step) * step)
