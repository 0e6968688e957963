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
    """Upload a model folder as a logged model called `name`, and as artifacts of its run.

    The URI runs:/ID/model refers to the run's artifacts. In a local store, the copies share their
    files through links.
    """
    from mlflow.entities import LoggedModelOutput

    logged_model = client.create_logged_model(experiment_id, name, run_id)
    model_files = _local_path(logged_model.artifact_location)
    run_files = _local_path(client.get_run(run_id).info.artifact_uri)
    with tempfile.TemporaryDirectory() as mlmodel_folder:
        # Only the store's copy of MLmodel names the run, so uploading never changes the folder.
        is_databricks = client.tracking_uri.startswith("databricks")  # its registry needs inputs
        write_mlmodel(folder, Path(mlmodel_folder), run_id, logged_model.model_id, is_databricks)
        for source in (str(folder), mlmodel_folder):
            client.log_model_artifacts(logged_model.model_id, source)
            if not (model_files and run_files):
                client.log_artifacts(run_id, source, folder.name)
    if model_files and run_files:
        share_with_copy(folder, model_files)
        remove(run_files / folder.name)
        copy_as_links(model_files, run_files / folder.name)
    client.finalize_logged_model(logged_model.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged_model.model_id, 0)])


def _local_path(uri: str) -> Path | None:
    """Return the path of a file: URI, or None for any other URI."""
    return Path(url2pathname(urlsplit(uri).path)) if uri.startswith("file:") else None
