"""The two functions that users call from Python."""

import os
from collections.abc import Sequence
from pathlib import Path

from textsweep.classifier.classifier import Classifier
from textsweep.classifier.saved_model import load_classifier
from textsweep.errors import UserError
from textsweep.records.result import RunResult


def run(overrides: Sequence[str] = ()) -> RunResult:
    """Train, score, explain, save and track one model: `run(["model=svm", "model.C=0.5"])`."""
    from textsweep.config.launch import launch_run

    if isinstance(overrides, str):
        raise UserError(f"run takes a list of overrides. Try run({overrides.split()})")
    return launch_run(list(overrides))


def load(model: str | os.PathLike[str], *, tracking_uri: str | None = None) -> Classifier:
    """Open a `model/` folder, a run's folder, an MLflow run id or an MLflow model URI."""
    folder = Path(model).expanduser()
    if folder.exists():
        return load_classifier(folder)

    from textsweep.tracking.fetching import fetched_model

    with fetched_model(os.fspath(model), tracking_uri) as fetched:
        return load_classifier(fetched)
