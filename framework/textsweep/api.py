"""What users call from Python. Hydra and MLflow are imported only by what needs them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from textsweep.classifier.classifier import Classifier
from textsweep.classifier.saved_model import load_classifier
from textsweep.errors import UserError
from textsweep.randomness import preserving_random_state
from textsweep.records.result import RunResult

if TYPE_CHECKING:
    from textsweep.config.plan import Plan


def run(overrides: Sequence[str] = ()) -> RunResult:
    """Train, score, explain, save and track one model, and print its scores.

    The caller's Hydra app, active MLflow run, logging and random generators are left as they were.

    Args:
        overrides: What the command takes, such as `["model=svm", "model.C=0.5"]`.

    Returns:
        The run's folder, MLflow id, metrics and notes.

    Raises:
        UserError: For a mistake in the overrides or the data. Its message gives cause and cure.

    Example:
        >>> result = textsweep.run(["dataset=table", "dataset.path=my.csv", "model=svm"])
        >>> result.metrics["test/accuracy"]
        0.92
    """
    from textsweep.config.plan import make_plan

    if isinstance(overrides, str):
        raise UserError(f"run takes a list of overrides. Try run({overrides.split()})")
    with preserving_random_state():
        if {"-m", "--multirun"} & set(overrides) or (plan := make_plan(list(overrides))).is_sweep:
            raise UserError("run makes one run. Call it in a loop, or sweep with `textsweep -m`.")
        return run_and_print(plan, own_logging=False)


def load(
    model: str | os.PathLike[str], *, tracking_uri: str | None = None, device: str = "auto"
) -> Classifier:
    """Open a saved model.

    Args:
        model: A `model/` folder, the run folder that holds one, an MLflow run id, or a model URI
            such as "models:/NAME/1".
        tracking_uri: The MLflow store of a run id or model URI. By default, it is the one in
            MLFLOW_TRACKING_URI, or else mlflow.db in the current folder.
        device: "auto", "cpu", "cuda" or "mps", for a model that can use a GPU.

    Returns:
        A classifier that takes raw text.

    Raises:
        UserError: If the model is absent or damaged, or needs a plugin or device that is absent.

    Example:
        >>> textsweep.load(result.folder).predict(["Arrived stale."])
        ['negative']
    """
    folder = Path(model).expanduser()
    with preserving_random_state():
        if folder.exists():
            return load_classifier(folder, device)

        from textsweep.tracking.fetching import fetched_model

        with fetched_model(os.fspath(model), tracking_uri) as fetched:
            return load_classifier(fetched, device)


def run_and_print(plan: "Plan", *, own_logging: bool) -> RunResult:
    from textsweep.config.launch import launch_run

    result, outcome = launch_run(plan, own_logging=own_logging)

    from textsweep.report.run_report import print_run
    from textsweep.tracking.store import Store

    print_run(result, outcome, Store.of(plan.tracking).ui_command)
    return result
