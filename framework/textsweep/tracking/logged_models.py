"""Puts a run's `model/` folder into MLflow."""

import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from textsweep.records.shared_weights import share_with_copy
from textsweep.system.atomic import remove
from textsweep.system.linking import copy_as_links
from textsweep.tracking.description import write_mlmodel


def log_model(client: Any, experiment_id: str, run_id: str, folder: Path, name: str) -> None:
    """As a logged model of this name, and among the run's files, where runs:/ID/model looks."""
    from mlflow.entities import LoggedModelOutput

    logged = client.create_logged_model(experiment_id, name, run_id)
    stored = _local(logged.artifact_location)
    run_files = _local(client.get_run(run_id).info.artifact_uri)
    with tempfile.TemporaryDirectory() as described:
        # The store's copy alone names its run, so that sending a folder never changes it.
        is_databricks = client.tracking_uri.startswith("databricks")  # whose registry needs inputs
        write_mlmodel(folder, Path(described), run_id, logged.model_id, is_databricks)
        for files in (str(folder), described):
            client.log_model_artifacts(logged.model_id, files)
            if not (stored and run_files):
                client.log_artifacts(run_id, files, folder.name)
    if stored and run_files:
        share_with_copy(folder, stored)
        remove(run_files / folder.name)
        copy_as_links(stored, run_files / folder.name)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])


def _local(uri: str) -> Path | None:
    return Path(url2pathname(urlsplit(uri).path)) if uri.startswith("file:") else None
