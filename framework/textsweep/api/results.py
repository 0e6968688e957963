"""What a sweep gives a caller in Python."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from textsweep.api.models import load
from textsweep.classifier.classifier import Classifier
from textsweep.records.layout import BEST, SWEEP
from textsweep.records.leaderboard import Leaderboard
from textsweep.records.result import RunResult, read_record


@dataclass(frozen=True, kw_only=True, repr=False)
class SweepResult:
    """What came of `textsweep.auto` or `textsweep.sweep`. A notebook shows its leaderboard.

    Attributes:
        folder: It holds report.html, leaderboard.csv, best/ and a folder for each job.
        run_id: Of the sweep's parent run in MLflow.
        runs: Each job, in the order of the leaderboard.
        leaderboard: leaderboard.csv as a DataFrame, the best on dev first.
        label_issues: A DataFrame of the held-out rows, those with the most suspect label first.

    Example:
        >>> found = textsweep.sweep(["model=svm,logreg"], frame)
        >>> found.runs[0].metrics["test/accuracy"], found.best.predict(["Arrived stale."])
        (0.92, ['negative'])
    """

    folder: Path
    run_id: str
    runs: list[RunResult]
    leaderboard: Any
    label_issues: Any
    _board: Leaderboard

    @cached_property
    def best(self) -> Classifier:
        """The model that is first on dev."""
        return load(self.folder / BEST)

    def __repr__(self) -> str:
        from textsweep.report.sweep_verdict import sweep_verdict

        return f"<SweepResult in {self.folder}. {sweep_verdict(self._board)}>"

    def _repr_html_(self) -> str:
        from textsweep.report.sweep_report import notebook_html

        return notebook_html(self._board, self.folder)


def result_of(board: Leaderboard, folder: Path) -> SweepResult:
    """The folder may have been moved into place since the jobs were ranked."""
    import pandas as pd

    names = dict.fromkeys(("overrides", "run_id", "folder", "error"), str)
    leaderboard = pd.read_csv(folder / "leaderboard.csv", dtype=names)
    every = [*(run for one in board.standings for run in one.runs), *board.unfinished]
    places = zip(every, leaderboard["folder"], strict=True)
    runs = [replace(run, folder=folder / at) if isinstance(at, str) else run for run, at in places]
    return SweepResult(
        folder=folder,
        run_id=read_record(folder, SWEEP.record).run_id,
        runs=runs,
        leaderboard=leaderboard,
        label_issues=pd.DataFrame()
        if board.is_unscored
        else replace(runs[0], folder=folder).label_issues,
        _board=board,
    )
