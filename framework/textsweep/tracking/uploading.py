"""Puts run folders into an MLflow store that lacks them, in whole or in part."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from textsweep.records.layout import BEST, EVALUATION, RUN, SWEEP, has_record, job_results
from textsweep.records.result import RECORD, RunResult, Tag, read_record, write_record
from textsweep.records.targets import target_folders
from textsweep.settings import Tracking
from textsweep.system.errors import UserError
from textsweep.system.terminal import say
from textsweep.tracking.runs import TrackedRun
from textsweep.tracking.store import Store


def upload_folder(folder: Path, tracking: Tracking) -> list[RunResult]:
    """Upload a run, an evaluation, or a sweep and its jobs, and return their records.

    With several targets, each target's own folder is uploaded too. Uploading a folder a second time
    changes nothing.
    """
    results = _upload_one_folder(folder, tracking)
    whole = results[0]
    if Tag.TARGETS not in whole.tags:
        return results
    parent = TrackedRun(tracking, whole.run_id, strict=True)
    for part in (
        folder / BEST,
        *target_folders(folder, json.loads(whole.tags[Tag.TARGETS])).values(),
    ):
        if any(has_record(part, layout) for layout in (RUN, SWEEP, EVALUATION)):
            uploaded = _upload_one_folder(part, tracking)
            parent.add_child(uploaded[0].run_id)
            results += uploaded
    return results


def _upload_one_folder(folder: Path, tracking: Tracking) -> list[RunResult]:
    if (folder / EVALUATION.record).exists():
        return [_upload(read_record(folder, EVALUATION.record), tracking, EVALUATION.record)]
    if not (folder / SWEEP.record).exists():
        return [_upload(read_record(folder), tracking, RECORD)]
    sweep = read_record(folder, SWEEP.record)
    jobs = job_results(folder, sweep.run_id)
    sweep = _upload(sweep, tracking, SWEEP.record)
    jobs = [replace(job, parent_id=sweep.run_id) for job in jobs]
    for job in jobs:  # first, so that the jobs stay linked to the sweep if an upload fails
        write_record(job)
    return [sweep, *(_upload(job, tracking, RECORD) for job in jobs if job.status != "SKIPPED")]


def upload_unsent(jobs: Sequence[RunResult], tracking: Tracking) -> None:
    """Upload those jobs of a sweep that could not reach the store from their own machine."""
    with suppress(UserError):  # each job has already told the user how to upload it later
        for job in jobs:
            if job.status != "SKIPPED" and (
                not job.run_id or _store_lacks_final_result(job, tracking)
            ):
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
                note = (
                    f"This sweep reused earlier runs. To list them, search for: tags.`{tag}` = "
                    "'true'"
                )
                client.set_tag(result.parent_id, "mlflow.note.content", note)
    except UserError as error:
        say(f"{error}\nThe run is still reused, but MLflow has no record of that.", "yellow")
    return result


def _upload(result: RunResult, tracking: Tracking, record: str) -> RunResult:
    """Send whatever the store lacks of a run, and return the result with its MLflow id."""
    tags = {name: value for name, value in result.tags.items() if name != Tag.NO_TEXTS}
    if tracking.texts is not None:  # otherwise the setting that the run was made with applies
        result = replace(result, tags=tags if tracking.texts else tags | {Tag.NO_TEXTS: "true"})
    tracked = TrackedRun(tracking, result.run_id, strict=True)
    stored_run = _find_active_run(tracked.store, result.run_id)
    lacks_files = stored_run is not None and Tag.MISSING in stored_run.data.tags
    status = "FINISHED" if result.status == "TRIED" else result.status
    if (
        stored_run
        and stored_run.info.status == status != "RUNNING"
        and not lacks_files
        and not _holds_only_the_trial(stored_run, result)
    ):
        return result
    if stored_run is None:
        has_parent = _find_active_run(tracked.store, result.parent_id or "")
        tracked.create(result if has_parent else replace(result, parent_id=None))
        result = replace(result, run_id=tracked.run_id)
        write_record(result, record)
    tracked.log(replace(result, parent_id=None))
    tracked.finish(result, record)
    if lacks_files:
        with tracked.store.reporting():
            tracked.store.client().delete_tag(result.run_id, Tag.MISSING)
    return result


def _store_lacks_final_result(job: RunResult, tracking: Tracking) -> bool:
    """Return whether the job is a finalist whose run in the store holds only its trial."""
    stored_run = (
        _find_active_run(Store.of(tracking), job.run_id) if Tag.FINALIST in job.tags else None
    )
    return stored_run is not None and _holds_only_the_trial(stored_run, job)


def _holds_only_the_trial(run: Any, result: RunResult) -> bool:
    """Return whether the result is a finalist's, but its MLflow run holds only the trial.

    A finalist continues its trial's MLflow run, and the store may have been unreachable by then.
    """
    return Tag.FINALIST in result.tags and Tag.FINALIST not in run.data.tags


def _find_active_run(store: Store, run_id: str) -> Any:
    """Return the MLflow run with this id, or None if it does not exist or was deleted."""
    with store.reporting():
        from mlflow.exceptions import MlflowException

        try:
            run = store.client().get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
    return run if run and run.info.lifecycle_stage == "active" else None
