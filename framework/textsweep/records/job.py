"""A job: which kind of run to make, where to record it, and how much time it has."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from textsweep.data.frames import Frame
from textsweep.records.result import RunResult
from textsweep.settings import Tracking


@dataclass(frozen=True)
class SingleModel:
    """A run on its own, or one job of a grid. It validates, fits and tests one model."""


@dataclass(frozen=True)
class SearchTrial:
    """A candidate that a search only validates. It saves no model and never sees test."""


@dataclass(frozen=True)
class Finalist:
    """A trial that a search has chosen to finish, in the same folder and MLflow run.

    Attributes:
        trial_record: What was recorded of the trial.
        is_winner: Whether it wins the search. Only the winner is explained.
    """

    trial_record: RunResult
    is_winner: bool


@dataclass(frozen=True)
class UntriedCandidate:
    """A candidate that a search fits without a trial, as when there are no labels to choose by."""

    is_explained: bool


@dataclass(frozen=True)
class Ensemble:
    """A blend of a sweep's finished jobs. It decides for itself whether it beats the best of them.

    Attributes:
        candidates: The jobs that it may blend, with the best on dev first.
    """

    candidates: Sequence[RunResult] = ()


@dataclass(frozen=True)
class SearchEnsemble:
    """A blend of a search's finalists, which the search has already compared with all its trials.

    Attributes:
        is_winner: Whether it beat the best single trial.
        candidates: The finalists that it may blend, with the best on dev first.
    """

    is_winner: bool
    candidates: Sequence[RunResult] = ()


JobKind = SingleModel | SearchTrial | Finalist | UntriedCandidate | Ensemble | SearchEnsemble


@dataclass(frozen=True)
class Budget:
    """The time that a sweep may take.

    Attributes:
        seconds: The length of the budget.
        started: When it began, as `time.time()` gives it.
        share_for_training: The rest is kept for scoring, the ensemble and the reports.
        is_queued: Whether jobs wait in a cluster's queue. That may take hours, so each job then
            has the whole budget from its own start.
    """

    seconds: float = math.inf
    started: float = 0
    share_for_training: float = 0.9
    is_queued: bool = False

    def for_a_new_job(self) -> "Budget":
        """Return the budget of a job that starts now."""
        return replace(self, started=time.time()) if self.is_queued else self

    @property
    def deadline(self) -> float:
        """The moment at which training stops."""
        return self.started + self.share_for_training * self.seconds

    @property
    def end(self) -> float:
        """The moment at which the whole budget is spent."""
        return self.started + self.seconds


@dataclass(frozen=True)
class Job:
    """Everything about a run that is not one of its settings.

    Attributes:
        folder: Where its files are written.
        overrides: The overrides with which a user can repeat it.
        tracking: The MLflow store that mirrors the folder.
        flags: The command's flags that are needed to repeat it.
        force: Whether `--force` allows it to replace files that textsweep did not write.
        tables: Tables in memory that were passed from Python, by name.
        kind: Which kind of run it is. `runs/kinds.py` shows what each kind does.
        name: In a sweep, the values that set it apart from the other jobs.
        parent_id: The MLflow run of its sweep.
        sweep_folder: The folder of its sweep.
        budget: The time of its sweep.
        shares_gpus: Whether other jobs run on the same machine's GPUs.
        requeued: Whether a cluster has stopped it and is now starting it again.
    """

    folder: Path
    overrides: Sequence[str]
    tracking: Tracking
    flags: Sequence[str] = ()
    force: bool = False
    tables: Mapping[str, Frame] = field(default_factory=dict)
    kind: JobKind = SingleModel()
    name: str = ""
    parent_id: str | None = None
    sweep_folder: Path | None = None
    budget: Budget = Budget()
    shares_gpus: bool = False
    requeued: bool = False

    @property
    def has_reserved_time(self) -> bool:
        """Whether a search has set time aside for this job, so that no deadline stops it."""
        return isinstance(self.kind, Finalist | UntriedCandidate | SearchEnsemble)
