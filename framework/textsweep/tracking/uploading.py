"""Puts run folders into an MLflow store that lacks them, in whole or in part."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from textsweep.records.layout import EVALUATION, SWEEP, jobs_of
from textsweep.records.result import RECORD, RunResult, Tag, read_record, write_record
from textsweep.settings import Tracking
from textsweep.system.errors import UserError
from textsweep.system.terminal import say
from textsweep.tracking.runs import TrackedRun
from textsweep.tracking.store import Store


def upload_folder(folder: Path, tracking: Tracking) -> list[RunResult]:
    """A run or an evaluation; or a sweep, and then its jobs. Sending one twice changes nothing."""
    if (folder / EVALUATION.record).exists():
        return [_upload(read_record(folder, EVALUATION.record), tracking, EVALUATION.record)]
    if not (folder / SWEEP.record).exists():
        return [_upload(read_record(folder), tracking, RECORD)]
    sweep = read_record(folder, SWEEP.record)
    jobs = jobs_of(folder, sweep.run_id)
    sweep = _upload(sweep, tracking, SWEEP.record)
    jobs = [replace(job, parent_id=sweep.run_id) for job in jobs]
    for job in jobs:  # at once, so that a failure below leaves the sweep together
        write_record(job)
    return [sweep, *(_upload(job, tracking, RECORD) for job in jobs if job.status != "SKIPPED")]


def upload_unsent(jobs: Sequence[RunResult], tracking: Tracking) -> None:
    """Those of a sweep that could not reach its store from their own machine."""
    with suppress(UserError):  # each has said how to send it later
        for job in jobs:
            if job.status != "SKIPPED" and (not job.run_id or _lacks_its_finish(job, tracking)):
                _upload(job, tracking, RECORD)
                say(f"The job in {job.folder.name} is now in MLflow.")


def adopt(result: RunResult, tracking: Tracking) -> RunResult:
    """Link a reused run to its new sweep by a tag. It stays a child of the sweep that ran it."""
    try:
        result, store = _upload(result, tracking, RECORD), Store.of(tracking)
        with store.reporting():
            if result.parent_id:
                tag, client = Tag.REUSED.format(result.parent_id), store.client()
                client.set_tag(result.run_id, tag, "true")
                note = f"It reused some runs. To list them, search for: tags.`{tag}` = 'true'"
                client.set_tag(result.parent_id, "mlflow.note.content", note)
    except UserError as error:
        say(f"{error}\nThe run is reused without it.", "yellow")
    return result


def _upload(result: RunResult, tracking: Tracking, record: str) -> RunResult:
    tags = {name: value for name, value in result.tags.items() if name != Tag.NO_TEXTS}
    if tracking.texts is not None:  # or else the run's own choice holds
        result = replace(result, tags=tags if tracking.texts else tags | {Tag.NO_TEXTS: "true"})
    tracked = TrackedRun(tracking, result.run_id, strict=True)
    found = _find(tracked.store, result.run_id)
    lacks_files = found is not None and Tag.MISSING in found.data.tags
    status = "FINISHED" if result.status == "TRIED" else result.status
    if (
        found
        and found.info.status == status != "RUNNING"
        and not lacks_files
        and not _is_only_tried(found, result)
    ):
        return result
    if found is None:
        has_parent = _find(tracked.store, result.parent_id or "")
        tracked.create(result if has_parent else replace(result, parent_id=None))
        result = replace(result, run_id=tracked.run_id)
        write_record(result, record)
    tracked.log(replace(result, parent_id=None))
    tracked.finish(result, record)
    if lacks_files:
        with tracked.store.reporting():
            tracked.store.client().delete_tag(result.run_id, Tag.MISSING)
    return result


def _lacks_its_finish(job: RunResult, tracking: Tracking) -> bool:
    found = _find(Store.of(tracking), job.run_id) if Tag.FINALIST in job.tags else None
    return found is not None and _is_only_tried(found, job)


def _is_only_tried(run: Any, result: RunResult) -> bool:
    """A finalist goes on in its trial's run, which may have been out of reach by then."""
    return Tag.FINALIST in result.tags and Tag.FINALIST not in run.data.tags


def _find(store: Store, run_id: str) -> Any:
    with store.reporting():
        from mlflow.exceptions import MlflowException

        try:
            run = store.client().get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
    return run if run and run.info.lifecycle_stage == "active" else None
