"""One MLflow run. It uses a client of its own, so a caller's active run is left alone."""

import json
import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from textsweep.config.settings import TrackingOptions
from textsweep.data.corpus import Corpus, digest
from textsweep.errors import UserError
from textsweep.pipeline.result import RunResult, Status
from textsweep.plugin.hooks import hookimpl
from textsweep.redaction import redact
from textsweep.terminal import say
from textsweep.tracking.provenance import provenance
from textsweep.tracking.pyfunc import log_model
from textsweep.tracking.store import Store

_LONGEST_VALUE = 5_000  # MLflow refuses a whole batch over one value past 6,000 characters
_RUN_FILES = (
    *("run.json", "metrics.json", "predictions.csv", "classes.csv", "textsweep.log"),
    *("plots", "explanations", ".hydra"),
)


class TrackedRun:
    def __init__(
        self,
        tracking: TrackingOptions,
        name: str,
        overrides: Sequence[str],
        folder: Path,
        parent_id: str | None,
    ) -> None:
        self.store = Store(tracking.uri)
        self._client, self._experiment_id = self.store.open(tracking.experiment)
        tags = provenance() | {
            "overrides": redact(shlex.join(overrides))[:_LONGEST_VALUE],
            "folder": str(folder),
        }
        if parent_id:
            tags["mlflow.parentRunId"] = parent_id
        with self.store.reporting():
            run = self._client.create_run(self._experiment_id, tags=tags, run_name=name[:250])
        self.run_id: str = run.info.run_id

    def log_settings(self, flat: Mapping[str, Any], device: str, device_name: str) -> None:
        params = [Param(key, _as_override(value)) for key, value in flat.items()]
        self._log(
            params=params, tags=[RunTag("device", device), RunTag("device.name", device_name)]
        )

    def log_corpus(self, name: str, corpus: Corpus) -> None:
        inputs = [
            DatasetInput(
                Dataset(
                    name, digest(split), "code", "{}", None, json.dumps({"num_rows": len(split)})
                ),
                [InputTag("mlflow.data.context", role)],
            )
            for role, split in corpus.splits.items()
        ]
        with self.store.reporting():
            self._client.log_inputs(self.run_id, inputs)
        self._log(tags=[RunTag("data.digest", digest(*corpus.splits.values()))])

    @hookimpl
    def textsweep_epoch_ended(self, epoch: int, metrics: Mapping[str, float]) -> None:
        self._log(
            metrics=_metrics({f"epoch/{key}": value for key, value in metrics.items()}, epoch)
        )

    def log_outputs(self, result: RunResult) -> None:
        """The metrics and the run's folder. `model/` is stored once, as the run's logged model."""
        # The selection metric first: the UI's comparison opens on the first one logged.
        first = {key: v for key, v in result.metrics.items() if key == f"dev/{result.metric}"}
        self._log(
            metrics=_metrics(first | dict(result.metrics), 0),
            tags=[RunTag("metric", result.metric)],
        )
        self.log_files(result.folder, _RUN_FILES)
        with self.store.reporting():
            log_model(self._client, self._experiment_id, self.run_id, result.folder / "model")

    def log_files(self, folder: Path, names: Sequence[str]) -> None:
        """By name: hydra.run.dir may be a folder that holds the user's other files."""
        with self.store.reporting():
            for path in (folder / name for name in names):
                if path.is_dir():
                    self._client.log_artifacts(self.run_id, str(path), path.name)
                elif path.exists():
                    self._client.log_artifact(self.run_id, str(path))

    def end(self, status: Status, error: str | None = None) -> None:
        try:
            if error:
                self._log(tags=[RunTag("error", error[:_LONGEST_VALUE])])
            with self.store.reporting():
                self._client.set_terminated(self.run_id, status)
        except UserError as unreachable:  # it must not hide the failure being recorded
            say(f"The run could not be marked {status}. {unreachable}", "yellow")

    def _log(self, **batch: Any) -> None:
        with self.store.reporting():
            self._client.log_batch(self.run_id, **batch)


def _metrics(values: Mapping[str, float], step: int) -> list[Metric]:
    now = int(time.time() * 1000)
    return [Metric(key, float(value), now, step) for key, value in values.items()]


def _as_override(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text[:_LONGEST_VALUE]
