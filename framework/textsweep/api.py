"""The two functions that users call from Python."""

import os
from collections.abc import Sequence
from pathlib import Path

from textsweep.classifier.classifier import Classifier
from textsweep.classifier.saved_model import load_classifier
from textsweep.errors import UserError
from textsweep.randomness import preserving_random_state
from textsweep.records.result import RunResult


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
    from textsweep.config.launch import launch_run

    if isinstance(overrides, str):
        raise UserError(f"run takes a list of overrides. Try run({overrides.split()})")
    with preserving_random_state():
        return launch_run(list(overrides))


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
