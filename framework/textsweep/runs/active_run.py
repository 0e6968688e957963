"""What the steps of one run share."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from textsweep.plugin.context import Context, with_deadline
from textsweep.records.job import Job
from textsweep.records.result import RunResult
from textsweep.runs.recording import Recording
from textsweep.runs.trainer import Trainer
from textsweep.settings import Settings


@dataclass(frozen=True)
class ActiveRun:
    """A run that has read its data and is being recorded.

    Attributes:
        job: Its kind, folder and budget.
        trainer: Fits models with its settings, on its data.
        recording: Its record, in the folder and in MLflow.
        training_context: Collects its metrics and notes, and stops work at the job's deadline.
        checkpoint: Where the fit of the model that will be saved keeps its progress.
    """

    job: Job
    trainer: Trainer
    recording: Recording
    training_context: Context
    checkpoint: Path

    @property
    def settings(self) -> Settings:
        """The plugins and every option."""
        return self.trainer.settings

    @property
    def context(self) -> Context:
        """The context without a deadline. What follows training is short, and worth finishing."""
        return with_deadline(self.training_context, math.inf)

    @property
    def result(self) -> RunResult:
        """The record so far, with the metrics and tags that have not yet been written to it."""
        recorded = self.recording.result
        tags = {**recorded.tags, **self.context.tags}
        return replace(recorded, metrics=self.context.metrics, tags=tags)
