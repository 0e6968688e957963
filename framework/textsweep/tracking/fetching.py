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
    """A run, or a sweep's jobs, with as much of their folders as a comparison needs."""
    if not _RUN_ID.fullmatch(run_id):
        raise UserError(
            f"There is no run at {run_id}. Name a run's or sweep's folder, or an MLflow run id."
        )
    store.require()
    client = store.client()
    with store.reporting():
        run = client.get_run(run_id)
        own, reused = f"tags.mlflow.parentRunId = '{run_id}'", Tag.REUSED.format(run_id)
        queries = (own, f"tags.`{reused}` = 'true'")
        jobs = [job for query in queries for job in find_runs(client, query)]
        return [_fetch(client, job, scratch) for job in reversed(jobs or [run])]


def fetch_latest(store: Store, experiment: str, scratch: Path) -> tuple[list[RunResult], int]:
    """The finished runs on the latest one's test rows, and how many others there are."""
    store.require()
    client = store.client()
    with store.reporting():
        found = client.get_experiment_by_name(store.full_name(experiment))
        ids, query = [found.experiment_id] if found else [], "attributes.status = 'FINISHED'"
        runs = [run for run in find_runs(client, query, ids) if Tag.TEST in run.data.tags]
        if not runs:
            raise UserError(f"The MLflow experiment '{experiment}' has no finished run yet.")
        same = [run for run in runs if run.data.tags[Tag.TEST] == runs[0].data.tags[Tag.TEST]]
        return [_fetch(client, run, scratch) for run in reversed(same)], len(runs) - len(same)


def fetch_predictions(store: Store, result: RunResult) -> None:
    """Add them to the folder of a run that was fetched."""
    with store.reporting():
        store.client().download_artifacts(result.run_id, PREDICTIONS, str(result.folder))


def _fetch(client: Any, run: Any, scratch: Path) -> RunResult:
    info, tags = run.info, run.data.tags
    folder = scratch / info.run_id
    if (
        info.status != "FINISHED"
        or not {Tag.KEY, Tag.EVALUATED} & tags.keys()
        or Tag.MISSING in tags
    ):
        status: Any = "FAILED" if info.status == "FINISHED" else info.status
        cause = tags.get("error", tags.get(Tag.MISSING, "It has no test scores from textsweep."))
        return RunResult(
            folder=folder, name=info.run_name, run_id=info.run_id, status=status, error=cause
        )
    folder.mkdir(exist_ok=True)
    if Tag.EVALUATED in tags:
        there = {file.path for file in client.list_artifacts(info.run_id)}
        for name in there & {EVALUATION.record, ANSWERS, PREDICTIONS, TRAINED_ROWS}:
            client.download_artifacts(info.run_id, name, str(folder))
        return read_record(folder, EVALUATION.record)
    for name in (RECORD, ANSWERS) if Tag.TEST in tags else (RECORD,):  # a trial has no answers
        client.download_artifacts(info.run_id, name, str(folder))
    return read_record(folder)


@contextmanager
def fetched_model(reference: str, tracking_uri: str | None) -> Iterator[Path]:
    """A temporary copy of the model that a run id or a model URI names."""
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
    """MLflow looks a logged model up in its global store, whatever it is passed."""
    import mlflow.artifacts

    with preserving(URI):  # which `set_tracking_uri` writes too
        os.environ.pop(URI, None)
        before: Any = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        mlflow.set_tracking_uri(uri)
        try:
            return mlflow.artifacts.download_artifacts(reference, dst_path=folder, tracking_uri=uri)
        finally:
            mlflow.set_tracking_uri(before)
