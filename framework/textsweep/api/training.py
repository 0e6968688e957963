"""Training from Python: one run, a sweep, and the search for the best model."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textsweep.api.results import SweepResult, result_of, result_of_targets
from textsweep.api.tables import DataArguments, dataset_options
from textsweep.data.examples import is_column
from textsweep.data.frames import Frame
from textsweep.records.leaderboard import Leaderboard
from textsweep.records.result import RunResult
from textsweep.system.errors import FailedJobsError, UserError
from textsweep.system.randomness import preserving_random_state

if TYPE_CHECKING:
    from textsweep.config.plan import Plan
    from textsweep.config.several_targets import TrainedTargets

Names = str | Sequence[str] | None

_HYDRA_LOCK = threading.RLock()  # Hydra keeps the current job's config in a global


def run(overrides: Sequence[str] = ()) -> RunResult:
    """Train, score, explain, save and track one model, and print its scores.

    The caller's Hydra app, active MLflow run, logging and random generators are left as they were.

    Args:
        overrides: The command's overrides, such as `["model=svm", "model.C=0.5"]`. They may
            include "--force".

    Returns:
        The run's folder, MLflow id, metrics and notes.

    Raises:
        UserError: For a mistake in the overrides or the data. The message says how to fix it.

    Example:
        >>> result = textsweep.run(["dataset=table", "dataset.path=my.csv", "model=svm"])
        >>> result.metrics["test/accuracy"]
        0.92
    """
    arguments = _as_list(overrides, "run")
    with preserving_caller_state():
        if {"-m", "--multirun"} & set(arguments) or (plan := _plan(arguments)).is_sweep:
            raise UserError(
                "textsweep.run trains one model, but these overrides ask for a sweep. For a sweep, "
                "call textsweep.sweep."
            )
        if columns := _target_columns(plan):
            return train_targets_and_print(plan, columns, time.time(), is_sweep=False).result
        return run_and_print(plan, own_logging=False)


def auto(
    data: Any,
    label: Any = None,
    *,
    text: Names = None,
    features: Names = None,
    targets: Names = None,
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
            dicts or of (text, label) pairs, a file, or a list of texts.
        label: The name of the label column, or a list of 0/1 columns. By default it is detected. If
            `data` is a list of texts, pass their labels here. Integer or boolean labels give
            predictions of the same type.
        text: The name of the text column, or a list of names. By default it is detected.
        features: Numeric or categorical columns that a model may use in addition to the text.
        targets: Several columns to predict with one model, in place of `label`. A name may end in
            its kind, as in `["team", "rating:ordered"]`.
        dev: Validation rows, on which the model is chosen: a table or a file like `data`, or
            `(texts, labels)`. By default they are drawn from `data`.
        test: Test rows, for the final scores. They take the same forms and default as `dev`.
        classes: The names of the classes; or a dict from name to description; or a table or a
            file, as for `dataset.classes_path`. With `classes`, `data` needs no labels.
        pool: Additional unlabelled texts: a list, a table or a file.
        budget: The time budget, in seconds. The default is 540.
        overrides: Further overrides, such as `["abstain.precision=0.95"]`.

    Returns:
        The leaderboard, the best model, each run, and the labels that may be wrong.

    Raises:
        UserError: For a mistake in the data or the overrides, or if no job finishes.

    Example:
        >>> result = textsweep.auto(frame, text="body", label="team", budget=120)
        >>> result.best.predict(["My card was charged twice."])
        ['billing']
    """
    data_arguments = DataArguments(data, label, text, features, dev, test, classes, pool, targets)
    values = {} if budget is None else {"budget": budget}
    return _sweep(["experiment=auto", *_as_list(overrides, "auto")], data_arguments, values)


def sweep(
    overrides: Sequence[str],
    data: Any = None,
    label: Any = None,
    *,
    text: Names = None,
    features: Names = None,
    targets: Names = None,
    dev: Any = None,
    test: Any = None,
    classes: Any = None,
    pool: Any = None,
) -> SweepResult:
    """Run a sweep as `textsweep -m` does, and print its leaderboard.

    The caller's Hydra app, active MLflow run, logging and signal handlers are left as they were. A
    job that fails is listed in the leaderboard with its error, and the other jobs continue.

    Args:
        overrides: The command's overrides, such as `["model=svm,logreg", "model.C=0.1,1"]`.
        data: As for `auto`. It takes the place of `dataset=table dataset.path=...`.

    The other arguments, the result and the errors are those of `auto`.

    Example:
        >>> textsweep.sweep(["model=svm,logreg"], frame).leaderboard
    """
    data_arguments = DataArguments(data, label, text, features, dev, test, classes, pool, targets)
    return _sweep(_as_list(overrides, "sweep"), data_arguments, {})


def _sweep(
    overrides: Sequence[str], data_arguments: DataArguments, values: Mapping[str, Any]
) -> SweepResult:
    """Run a sweep. The data's options and `values` enter its config as values, never as text."""
    from textsweep.config.multirun import launch_sweep
    from textsweep.report.sweep_report import print_sweep

    started = time.time()
    overrides = [line for line in overrides if line not in ("-m", "--multirun")]
    results: list[SweepResult] = []

    def show(board: Leaderboard, folder: Path, ui_command: str) -> None:
        print_sweep(board, folder, ui_command)
        if board.best:
            results.append(result_of(board, folder))

    with preserving_caller_state():
        dataset_values, tables = {}, {}
        for name, value in dataset_options(data_arguments).items():
            if isinstance(value, Frame):  # the config gets only its name; the job carries its rows
                tables[value.name] = value
                value = value.name
            dataset_values[f"dataset.{name}"] = value
        if dataset_values:
            overrides = ["dataset=table", *overrides]
        plan = replace(_plan(overrides, {**dataset_values, **values}), tables=tables)
        if columns := _target_columns(plan):
            trained = train_targets_and_print(plan, columns, started, is_sweep=True)
            return result_of_targets(trained)
        try:
            launch_sweep(plan, started, show, own_logging=False)
        except FailedJobsError:
            if not results:
                raise
    return results[0]


def run_and_print(plan: "Plan", *, own_logging: bool) -> RunResult:
    """Carry out the single run of a plan, print its scores, and return its result.

    Args:
        plan: The checked overrides.
        own_logging: Let Hydra set up logging and a log file. False leaves logging as it is.
    """
    from textsweep.config.single_run import launch_run

    result, outcome = launch_run(plan, own_logging=own_logging)

    from textsweep.report.run_report import print_run
    from textsweep.tracking.store import Store

    print_run(result, outcome, Store.of(plan.tracking).ui_command)
    return result


def train_targets_and_print(
    plan: "Plan",
    columns: Sequence[str],
    started: float,
    is_sweep: bool,
    *,
    own_logging: bool = False,
) -> "TrainedTargets":
    """Train one model for several targets, print its scores, and return the result.

    The arguments are those of `launch_targets`.
    """
    from textsweep.config.several_targets import launch_targets
    from textsweep.report.tables import print_output_locations
    from textsweep.report.targets_report import print_targets
    from textsweep.tracking.store import Store

    trained = launch_targets(plan, columns, started, is_sweep=is_sweep, own_logging=own_logging)
    result, ui_command = trained.result, Store.of(plan.tracking).ui_command
    print_targets(result, *trained.combined)
    print_output_locations(trained.folder, result.folder, f"run {result.run_id}: {ui_command}")
    return trained


@contextmanager
def preserving_caller_state() -> Iterator[None]:
    """Hold the lock on Hydra, and afterwards restore the caller's random state and MLflow URI."""
    from textsweep.tracking.environment import URI, preserving

    # A sweep changes the tracking URI's environment variable, to pass a password to its jobs.
    with _HYDRA_LOCK, preserving_random_state(), preserving(URI):
        yield


def _plan(arguments: Sequence[str], values: Mapping[str, Any] | None = None) -> "Plan":
    from textsweep.config.plan import make_plan

    overrides = [line for line in arguments if line != "--force"]
    plan = make_plan(overrides, is_column=is_column, values=values)
    return replace(plan, force="--force" in arguments)


def _target_columns(plan: "Plan") -> list[str]:
    from textsweep.config.target_plans import target_columns_of

    return target_columns_of(plan)


def _as_list(overrides: Sequence[str], function: str) -> list[str]:
    if isinstance(overrides, str):
        raise UserError(
            f"{function} takes a list of overrides, not one string. Try {overrides.split()}"
        )
    return list(overrides)
