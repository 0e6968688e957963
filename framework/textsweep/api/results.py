"""The result that a sweep returns to a caller in Python."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textsweep.api.models import load
from textsweep.classifier.classifier import Classifier
from textsweep.records.layout import BEST, SWEEP
from textsweep.records.leaderboard import Leaderboard
from textsweep.records.result import LABEL_ISSUES, RunResult, read_record

if TYPE_CHECKING:
    from textsweep.config.several_targets import TrainedTargets
    from textsweep.report.tables import TextTable


@dataclass(frozen=True, kw_only=True, repr=False)
class SweepResult:
    """The result of `textsweep.auto` or `textsweep.sweep`. A notebook shows its leaderboard.

    Attributes:
        folder: The sweep's folder, with report.html, leaderboard.csv, best/ and each job's folder.
        run_id: The id of the sweep's parent run in MLflow.
        runs: The result of each job, in the order of the leaderboard.
        leaderboard: leaderboard.csv as a DataFrame, with the best validation score first.
        label_issues: A DataFrame of the held-out rows, sorted so that the labels most likely to be
            wrong come first.

    Example:
        >>> result = textsweep.sweep(["model=svm,logreg"], frame)
        >>> result.runs[0].metrics["test/accuracy"], result.best.predict(["Arrived stale."])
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
        """The model that ranks first on the validation rows, loaded from best/."""
        return load(self.folder / BEST)

    def __repr__(self) -> str:
        from textsweep.report.sweep_verdict import sweep_conclusion

        return f"<SweepResult in {self.folder}. {sweep_conclusion(self._board).text}>"

    def _repr_html_(self) -> str:
        from textsweep.report.sweep_report import notebook_html

        return notebook_html(self._board, self.folder)


@dataclass(frozen=True, kw_only=True, repr=False)
class MultiTargetResult(SweepResult):
    """The `SweepResult` of several targets. Its tables have a column `target`.

    Attributes:
        targets: The result of each target's own sweep, by the target's column.
    """

    targets: dict[str, SweepResult]
    _summary: "TextTable"

    def __repr__(self) -> str:
        return f"<SweepResult in {self.folder}, for the targets {', '.join(self.targets)}>"

    def _repr_html_(self) -> str:
        from textsweep.report.pages import rendered

        parts = {"verdict": "", "sheets": [self._summary], "problems": []}
        return rendered("notebook.html", folder=self.folder, **parts)


def result_of_targets(trained: "TrainedTargets") -> SweepResult:
    """Build the result of a sweep with several targets."""
    from textsweep.report.targets_report import summary_sheet

    targets = {column: result_of(*board) for column, board in trained.boards.items()}
    return MultiTargetResult(
        folder=trained.folder,
        run_id=read_record(trained.folder, SWEEP.record).run_id,
        runs=[run for result in targets.values() for run in result.runs],
        leaderboard=_read_leaderboard(trained.folder),
        label_issues=trained.result.label_issues,
        targets=targets,
        _board=Leaderboard(""),
        _summary=summary_sheet(trained.combined.targets),
    )


def _read_leaderboard(folder: Path) -> Any:
    import pandas as pd

    string_dtypes = dict.fromkeys(("target", "overrides", "run_id", "folder", "error"), str)
    return pd.read_csv(folder / "leaderboard.csv", dtype=string_dtypes)


def result_of(board: Leaderboard, folder: Path) -> SweepResult:
    """Build a `SweepResult` from a sweep's leaderboard and the files in its folder.

    The sweep's folder may have been moved into place since the jobs were ranked, so each job's
    folder is taken from leaderboard.csv.
    """
    import pandas as pd

    leaderboard = _read_leaderboard(folder)
    ranked_runs = [*(run for entry in board.standings for run in entry.runs), *board.unfinished]
    run_folders = zip(ranked_runs, leaderboard["folder"], strict=True)
    runs = [
        replace(run, folder=folder / subfolder) if isinstance(subfolder, str) else run
        for run, subfolder in run_folders
    ]
    return SweepResult(
        folder=folder,
        run_id=read_record(folder, SWEEP.record).run_id,
        runs=runs,
        leaderboard=leaderboard,
        label_issues=pd.DataFrame()
        if not (folder / LABEL_ISSUES).exists()
        else replace(runs[0], folder=folder).label_issues,
        _board=board,
    )
