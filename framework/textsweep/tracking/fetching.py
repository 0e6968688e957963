"""Reads runs and models back from an MLflow store."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textsweep.records.layout import ANSWERS, EVALUATION, PREDICTIONS, TRAINED_ROWS
from textsweep.records.result import RECORD, RunResult, Tag, read_record
from textsweep.system.errors import UserError
from textsweep.tracking.environment import URI, preserving
from textsweep.tracking.searching import find_runs
from textsweep.tracking.store import Store

_RUN_ID = re.compile(r"[0-9a-f]{32}")


def fetch_runs(store: Store, run_id: str, scratch: Path) -> list[RunResult]:
    """Download a run, or a sweep's jobs, with only the files that a comparison needs.

    Args:
        store: The store to read from.
        run_id: The MLflow id of a run or a sweep.
        scratch: The folder in which each run gets a subfolder.
    """
    if not _RUN_ID.fullmatch(run_id):
        raise UserError(
            f"There is no run at {run_id}. Name a run's or sweep's folder, or an MLflow run id."
        )
    store.require()
    client = store.client()
    with store.reporting():
        run = client.get_run(run_id)
        children_query, reused_tag = (
            f"tags.mlflow.parentRunId = '{run_id}'",
            Tag.REUSED.format(run_id),
        )
        queries = (children_query, f"tags.`{reused_tag}` = 'true'")
        jobs = [job for query in queries for job in find_runs(client, query)]
        return [_fetch(client, job, scratch) for job in reversed(jobs or [run])]


def fetch_latest(store: Store, experiment: str, scratch: Path) -> tuple[list[RunResult], int]:
    """Download an experiment's finished runs that have the same test rows as the latest one.

    Returns:
        Those runs, oldest first, and the number of finished runs that have other test rows.
    """
    store.require()
    client = store.client()
    with store.reporting():
        mlflow_experiment = client.get_experiment_by_name(store.full_name(experiment))
        ids, query = (
            [mlflow_experiment.experiment_id] if mlflow_experiment else [],
            "attributes.status = 'FINISHED'",
        )
        runs = [run for run in find_runs(client, query, ids) if Tag.TEST in run.data.tags]
        if not runs:
            raise UserError(f"The MLflow experiment '{experiment}' has no finished run yet.")
        comparable = [run for run in runs if run.data.tags[Tag.TEST] == runs[0].data.tags[Tag.TEST]]
        return [_fetch(client, run, scratch) for run in reversed(comparable)], len(runs) - len(
            comparable
        )


def fetch_predictions(store: Store, result: RunResult) -> None:
    """Download the predictions of a run that was already fetched into its local folder."""
    with store.reporting():
        store.client().download_artifacts(result.run_id, PREDICTIONS, str(result.folder))


def _fetch(client: Any, run: Any, scratch: Path) -> RunResult:
    """Download one run's record and answers. A run without results gets only an error."""
    info, tags = run.info, run.data.tags
    folder = scratch / info.run_id
    if (
        info.status != "FINISHED"
        or not {Tag.KEY, Tag.EVALUATED} & tags.keys()
        or Tag.MISSING in tags
    ):
        status: Any = "FAILED" if info.status == "FINISHED" else info.status
        cause = tags.get(
            "error", tags.get(Tag.MISSING, "The run has no test scores from textsweep.")
        )
        return RunResult(
            folder=folder, name=info.run_name, run_id=info.run_id, status=status, error=cause
        )
    folder.mkdir(exist_ok=True)
    if Tag.EVALUATED in tags:
        stored_files = {file.path for file in client.list_artifacts(info.run_id)}
        for name in stored_files & {EVALUATION.record, ANSWERS, PREDICTIONS, TRAINED_ROWS}:
            client.download_artifacts(info.run_id, name, str(folder))
        return read_record(folder, EVALUATION.record)
    for name in (RECORD, ANSWERS) if Tag.TEST in tags else (RECORD,):  # a trial has no answers
        client.download_artifacts(info.run_id, name, str(folder))
    return read_record(folder)


@contextmanager
def fetched_model(reference: str, tracking_uri: str | None) -> Iterator[Path]:
    """Yield a temporary copy of the model that a run id or a model URI names."""
    if _RUN_ID.fullmatch(reference):
        reference = f"runs:/{reference}/model"
    if not re.match(r"[\w+-]{2,}:/", reference):
        raise UserError(
            f"There is no model at {reference}. Name a model/ folder, an MLflow run id, "
            "or a model URI such as models:/NAME/1."
        )
    store = Store(tracking_uri)
    if reference.startswith(("runs:", "models:")):
        store.require()

    with tempfile.TemporaryDirectory() as scratch:
        with store.reporting():
            copy = _download(reference, store.uri, scratch)
        yield Path(copy)


def _download(reference: str, uri: str, folder: str) -> str:
    """Download a model into `folder`, and return its local path.

    MLflow looks up a logged model in its global store, whichever store it is passed. So the global
    tracking URI is set for the duration of the call.
    """
    import mlflow.artifacts

    with preserving(URI):  # `set_tracking_uri` also writes this variable
        os.environ.pop(URI, None)
        previous_uri: Any = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        mlflow.set_tracking_uri(uri)
        try:
            return mlflow.artifacts.download_artifacts(reference, dst_path=folder, tracking_uri=uri)
        finally:
            mlflow.set_tracking_uri(previous_uri)
