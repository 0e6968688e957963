"""What a plan is given: a grid's jobs, and the means to read and to launch them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from textsweep.records.result import RunResult
from textsweep.settings import Settings

Lines = tuple[str, ...]  # a job's overrides


class Jobs(Protocol):
    @property
    def every(self) -> Sequence[Lines]: ...

    @property
    def candidates(self) -> Sequence[str]:
        """Those in the grid, each once."""

    def is_typed(self, key: str) -> bool:
        """Whether the user set the key. A plan leaves such a key alone."""

    def first_tries(self, candidate: str) -> list[Lines]:
        """The candidate's jobs that have the first of each value that the experiment sweeps."""

    def variations(self, candidate: str) -> list[Lines]:
        """Its other jobs."""

    def plain(self, candidate: str) -> Lines:
        """A job with the grid's data and the candidate's own model, even one not in the grid."""

    def with_values(self, job: Lines, values: Mapping[str, object]) -> Lines:
        """The job with these overrides added, for the keys that it does not set."""

    def settings(self, job: Lines) -> Settings: ...

    def launch(self, jobs: Sequence[Lines], *, label: str, may_overrun: bool) -> list[RunResult]:
        """Run the jobs, with the label added to their names, and return how they ended."""
