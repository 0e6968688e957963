"""Logs one run to MLflow, with a separate client so that a caller's active run is left alone."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from textsweep.records import layout
from textsweep.records.result import RECORD, RunResult, Tag
from textsweep.settings import Tracking
from textsweep.system.errors import UserError
from textsweep.system.terminal import say
from textsweep.tracking.logged_models import log_model
from textsweep.tracking.names import model_name, run_name
from textsweep.tracking.orphans import mlflow_status, upload_command
from textsweep.tracking.store import Store
from textsweep.tracking.texts import files_to_send, redacted_for_tracking

PARENT_TAG = "mlflow.parentRunId"
_SPLITS = ("train", "dev", "test")
_MAX_VALUE_LENGTH = 5_000  # MLflow refuses a whole batch over one value past 6,000 characters


class TrackedRun:
    """The MLflow run that mirrors a `RunResult`.

    Attributes:
        store: The store that holds the run.
        run_id: The run's MLflow id, which is empty until the run is created.
        strict: Whether a failure of the store raises a `UserError`. Otherwise the failure is
            reported once, and the run goes on without tracking.
        lost: Whether the store has failed, after which calls to it are skipped.
    """

    def __init__(self, tracking: Tracking, run_id: str = "", *, strict: bool) -> None:
        self.store, self.run_id, self.strict, self.lost = Store.of(tracking), run_id, strict, False
        self._texts = tracking.texts
        self._is_upload = True  # until `start` says that the run is in progress
        self._sent: set[tuple[object, ...]] = set()
        self._client: Any
        # A job on another machine must not make a store there, where nobody would find it.
        self._try(lambda: self._open(tracking.experiment, must_exist=not strict))

    @classmethod
    def start(cls, tracking: Tracking, result: RunResult, *, required: bool) -> Self:
        """Create the MLflow run, or reopen it if the result already has an id, as a trial has.

        Args:
            tracking: The tracking settings.
            result: The run's record so far.
            required: Whether failing to start raises a `UserError`. Later failures never do.
        """
        tracked = cls(tracking, result.run_id, strict=required)
        tracked._is_upload = False
        if result.run_id:
            tracked._try(lambda: tracked._client.update_run(result.run_id, status="RUNNING"))
        else:
            tracked.create(result)
        tracked.strict = False
        return tracked

    def create(self, result: RunResult) -> None:
        """Create a new MLflow run for the result, and store its id in `run_id`."""

        def create() -> None:
            tags, name = _tags(result), run_name(result)
            started = result.tags.get(Tag.STARTED)  # a run of an earlier version may lack it
            start_time = (
                int(1000 * datetime.fromisoformat(started).timestamp()) if started else None
            )
            run = self._client.create_run(self._experiment_id, start_time, tags, name)
            self.run_id = run.info.run_id
            self._sent.update(tags.items())

        self._try(create)

    def log(self, result: RunResult) -> None:
        """Send the parts of the result that have not been sent yet."""
        self._try(lambda: self._log_batch(result))

    def _log_batch(self, result: RunResult) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = time.time()
        # The selection metric first: the UI's comparison opens on the first one logged.
        scores = sorted(result.metrics.items(), key=lambda item: item[0] != f"dev/{result.metric}")
        points = [(name, value, 0, now) for name, value in scores] + [
            (f"epoch/{name}", value, int(epoch["epoch"]), epoch["timestamp"])
            for epoch in result.epochs
            for name, value in epoch.items()
            if name not in ("epoch", "timestamp")
        ]
        batch: dict[str, Any] = {
            "metrics": [
                Metric(name, float(value), int(timestamp * 1000), step)
                for name, value, step, timestamp in points
                if self._is_new(name, step)
            ],
            "params": [
                Param(k, _parameter_text(v)) for k, v in result.config.items() if self._is_new(k)
            ],
            "tags": [RunTag(*tag) for tag in _tags(result).items() if self._is_new(*tag)],
        }
        if any(batch.values()):
            self._client.log_batch(self.run_id, **batch)

    def finish(self, result: RunResult, record: str) -> None:
        """Upload the files and the model, and close the run.

        Args:
            result: The run's final record.
            record: The record's file name, which tells a run from a sweep or an evaluation.
        """
        had_store = not self.lost
        self._try(lambda: self._log_files(result, record))
        if result.status == "FINISHED" and record == RECORD:
            self._try(lambda: self._client.log_inputs(self.run_id, _datasets(result)))
            self._try(lambda: self._log_model(result))
        self._try(lambda: self._terminate(result))
        if not self.lost:
            return
        command = upload_command(result)
        say(
            f"This run is saved in its folder, but not in MLflow. To send it later: {command}",
            "yellow",
        )
        if had_store:  # the store may have refused only the files, so try to close the run
            with suppress(UserError), self.store.reporting():
                self._client.set_tag(self.run_id, Tag.MISSING, f"To send the rest: {command}")
                self._client.set_terminated(self.run_id, mlflow_status(result))

    def mark_winner(self, run_id: str) -> None:
        """Tag the run of a sweep's best job, so that MLflow can filter for it."""
        if run_id:
            self._try(lambda: self._client.set_tag(run_id, Tag.WINNER, "true"))

    def add_child(self, run_id: str) -> None:
        """Nest a run that has ended under this one, as one target is under the run of them all."""
        if run_id:
            self._try(lambda: self._client.set_tag(run_id, PARENT_TAG, self.run_id))

    def _terminate(self, result: RunResult) -> None:
        """Close the run, so that its duration in MLflow is the time that its own work took.

        A finalist has waited for other trials, and an uploaded run may have ended days ago.
        """
        end_time = None
        if Tag.FINALIST in result.tags or self._is_upload:
            start_time = self._client.get_run(self.run_id).info.start_time
            end_time = start_time + int(1000 * result.metrics.get("time/total", 0))
        self._client.set_terminated(self.run_id, mlflow_status(result), end_time)

    def _open(self, experiment: str, must_exist: bool) -> None:
        if must_exist:
            self.store.require()
        self._client, self._experiment_id = self.store.open(experiment)

    @property
    def _takes_training_texts(self) -> bool:
        return bool(self._texts or not self.store.is_server)

    def _log_model(self, result: RunResult) -> None:
        may_send_texts = self._takes_training_texts and Tag.NO_TEXTS not in result.tags
        if Tag.STORES_TEXTS in result.tags and not may_send_texts:
            say(
                "The model holds training texts, so it is only in the run's folder, and not in "
                "MLflow. To send it too, set tracking.texts=true."
            )
            return
        model, name = result.folder / "model", model_name(result)
        log_model(self._client, self._experiment_id, self.run_id, model, name)

    def _log_files(self, result: RunResult, record: str) -> None:
        result_files = (
            (*layout.RESULT_FILES, *layout.EXTRA_FILES) if result.status == "FINISHED" else ()
        )
        sweep_or_evaluation_files = (
            layout.EVALUATION.outputs if record == layout.EVALUATION.record else layout.SWEEP_FILES
        )
        names = (
            (*result_files, layout.HYDRA, layout.LOG)
            if record == RECORD
            else sweep_or_evaluation_files
        )
        training_texts = self._takes_training_texts
        with files_to_send(result, record, names, training_texts=training_texts) as paths:
            for path in paths:
                if path.is_dir():
                    self._client.log_artifacts(self.run_id, str(path), path.name)
                else:
                    self._client.log_artifact(self.run_id, str(path))

    def _is_new(self, *item: object) -> bool:
        """Return whether an item has not been sent yet, and mark it as sent."""
        new = item not in self._sent
        self._sent.add(item)
        return new

    def _try(self, call: Callable[[], object]) -> None:
        """Run `call` unless the store is lost, and handle a failure as `strict` says."""
        if self.lost:
            return
        try:
            with self.store.reporting():
                call()
        except UserError as error:
            if self.strict:
                raise
            self.lost = True
            say(f"{error}\nThe run continues without MLflow.", "yellow")


def _tags(result: RunResult) -> dict[str, str]:
    run_tags = {
        PARENT_TAG: result.parent_id,
        "metric": result.metric,
        "error": redacted_for_tracking(result).error,
    }
    # The name is sent again because it becomes more specific once the config is known.
    run_tags["mlflow.runName"] = run_name(result)
    tags = {**result.tags, "folder": str(layout.published_path(result.folder)), **run_tags}
    return {key: value[:_MAX_VALUE_LENGTH] for key, value in tags.items() if value}


def _datasets(result: RunResult) -> list[Any]:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    def dataset(split: str) -> Dataset:
        profile = json.dumps({"num_rows": result.metrics[f"data/{split}_rows"]})
        digest = result.tags[f"data.digest.{split}"]
        return Dataset(result.config["dataset"], digest, "code", "{}", None, profile)

    return [DatasetInput(dataset(s), [InputTag("mlflow.data.context", s)]) for s in _SPLITS]


def _parameter_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text[:_MAX_VALUE_LENGTH]
