"""Training from Python: one run, a sweep, and the search for the best model."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textsweep.api.results import SweepResult, result_of
from textsweep.api.tables import GivenData, dataset_options
from textsweep.data.examples import is_column
from textsweep.data.frames import Frame
from textsweep.records.leaderboard import Leaderboard
from textsweep.records.result import RunResult
from textsweep.system.errors import FailedJobsError, UserError
from textsweep.system.randomness import preserving_random_state

if TYPE_CHECKING:
    from textsweep.config.plan import Plan

Names = str | Sequence[str] | None

_ONE_AT_A_TIME = threading.RLock()  # Hydra keeps the current job's config in a global


def run(overrides: Sequence[str] = ()) -> RunResult:
    """Train, score, explain, save and track one model, and print its scores.

    The caller's Hydra app, active MLflow run, logging and random generators are left as they were.

    Args:
        overrides: What the command takes, such as `["model=svm", "model.C=0.5"]`, and "--force".

    Returns:
        The run's folder, MLflow id, metrics and notes.

    Raises:
        UserError: For a mistake in the overrides or the data. Its message gives cause and cure.

    Example:
        >>> result = textsweep.run(["dataset=table", "dataset.path=my.csv", "model=svm"])
        >>> result.metrics["test/accuracy"]
        0.92
    """
    lines = _as_list(overrides, "run")
    with apart_from_the_caller():
        if {"-m", "--multirun"} & set(lines) or (plan := _plan(lines)).is_sweep:
            raise UserError("run makes one run. For a sweep, call textsweep.sweep.")
        return run_and_print(plan, own_logging=False)


def auto(
    data: Any,
    label: Any = None,
    *,
    text: Names = None,
    features: Names = None,
    dev: Any = None,
    test: Any = None,
    classes: Any = None,
    pool: Any = None,
    budget: float | None = None,
    overrides: Sequence[str] = (),
) -> SweepResult:
    """Find the best model for some texts, as `textsweep experiment=auto` does.

    Args:
        data: A pandas, Polars or Arrow table, a Hugging Face dataset, a dict of columns, a list of
            dicts or of (text, label) pairs, or a file. Or a list of texts.
        label: The label's column, or a list of 0/1 columns; by default it is looked for. With a
            list of texts, their labels. Integers and booleans come back as such.
        text: The text's column, or a list of them; by default it is looked for.
        features: Columns of numbers and categories that a model may use too.
        dev: Rows to choose on, like `data`, or `(texts, labels)`. By default they are drawn.
        test: Rows to score on, likewise.
        classes: Their names; or a dict of each one's description; or a table or a file, as for
            `dataset.classes_path`. With them, `data` needs no labels.
        pool: More texts, without labels: a list, a table or a file.
        budget: In seconds. The default is 540.
        overrides: More of what the command takes, such as `["abstain.precision=0.95"]`.

    Returns:
        The leaderboard, the best model, each run, and the labels that may be wrong.

    Raises:
        UserError: For a mistake in the data or the overrides, or if no job finishes.

    Example:
        >>> result = textsweep.auto(frame, text="body", label="team", budget=120)
        >>> result.best.predict(["My card was charged twice."])
        ['billing']
    """
    given = GivenData(data, label, text, features, dev, test, classes, pool)
    values = {} if budget is None else {"budget": budget}
    return _sweep(["experiment=auto", *_as_list(overrides, "auto")], given, values)


def sweep(
    overrides: Sequence[str],
    data: Any = None,
    label: Any = None,
    *,
    text: Names = None,
    features: Names = None,
    dev: Any = None,
    test: Any = None,
    classes: Any = None,
    pool: Any = None,
) -> SweepResult:
    """Run a sweep as `textsweep -m` does, and print its leaderboard.

    The caller's Hydra app, active MLflow run, logging and signal handlers are left as they were. A
    job that fails is in the leaderboard with its cause, and the others go on.

    Args:
        overrides: What the command takes, such as `["model=svm,logreg", "model.C=0.1,1"]`.
        data: What `auto` takes, in place of `dataset=table dataset.path=...`.

    The other arguments, the result and the errors are those of `auto`.

    Example:
        >>> textsweep.sweep(["model=svm,logreg"], frame).leaderboard
    """
    given = GivenData(data, label, text, features, dev, test, classes, pool)
    return _sweep(_as_list(overrides, "sweep"), given, {})


def _sweep(overrides: Sequence[str], given: GivenData, values: Mapping[str, Any]) -> SweepResult:
    """Run a sweep. The data's options and `values` reach its config as values, and not as text."""
    from textsweep.config.multirun import launch_sweep
    from textsweep.report.sweep_report import print_sweep

    started = time.time()
    overrides = [line for line in overrides if line not in ("-m", "--multirun")]
    results: list[SweepResult] = []

    def show(board: Leaderboard, folder: Path, ui_command: str) -> None:
        print_sweep(board, folder, ui_command)
        if board.best:
            results.append(result_of(board, folder))

    with apart_from_the_caller():
        dataset_values, tables = {}, {}
        for name, value in dataset_options(given).items():
            if isinstance(value, Frame):  # a config holds its name, and the job holds its rows
                tables[value.name] = value
                value = value.name
            dataset_values[f"dataset.{name}"] = value
        if dataset_values:
            overrides = ["dataset=table", *overrides]
        plan = replace(_plan(overrides, {**dataset_values, **values}), tables=tables)
        try:
            launch_sweep(plan, started, show, own_logging=False)
        except FailedJobsError:
            if not results:
                raise
    return results[0]


def run_and_print(plan: "Plan", *, own_logging: bool) -> RunResult:
    from textsweep.config.launch import launch_run

    result, outcome = launch_run(plan, own_logging=own_logging)

    from textsweep.report.run_report import print_run
    from textsweep.tracking.store import Store

    print_run(result, outcome, Store.of(plan.tracking).ui_command)
    return result


@contextmanager
def apart_from_the_caller() -> Iterator[None]:
    from textsweep.tracking.environment import URI, preserving

    # A sweep hands its jobs a password in that variable.
    with _ONE_AT_A_TIME, preserving_random_state(), preserving(URI):
        yield


def _plan(lines: Sequence[str], values: Mapping[str, Any] | None = None) -> "Plan":
    from textsweep.config.plan import make_plan

    overrides = [line for line in lines if line != "--force"]
    plan = make_plan(overrides, is_column=is_column, values=values)
    return replace(plan, force="--force" in lines)


def _as_list(overrides: Sequence[str], function: str) -> list[str]:
    if isinstance(overrides, str):
        raise UserError(f"{function} takes a list of overrides. Try {overrides.split()}")
    return list(overrides)
