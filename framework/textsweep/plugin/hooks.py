"""Every hook that a plugin may implement. An implementation may leave arguments out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pluggy

from textsweep.plugin.registration import Registration

RunResult = Any  # `textsweep.RunResult`, which this lower layer cannot import

hookspec = pluggy.HookspecMarker("textsweep")
hookimpl = pluggy.HookimplMarker("textsweep")


@hookspec
def textsweep_datasets() -> list[Registration]:
    """Return the datasets that this plugin adds. Called at start-up."""
    raise NotImplementedError


@hookspec
def textsweep_embedders() -> list[Registration]:
    """Return the embedders that this plugin adds. Called at start-up."""
    raise NotImplementedError


@hookspec
def textsweep_models() -> list[Registration]:
    """Return the models that this plugin adds. Called at start-up."""
    raise NotImplementedError


@hookspec
def textsweep_explainers() -> list[Registration]:
    """Return the explainers that this plugin adds. Called at start-up."""
    raise NotImplementedError


@hookspec
def textsweep_run_started(folder: Path, config: Mapping[str, Any]) -> None:
    """React to the start of a run, before it reads its data.

    Args:
        folder: The run's output folder.
        config: Every setting, under the flat key that overrides it, such as "model.C".
    """


@hookspec
def textsweep_epoch_ended(epoch: int, metrics: Mapping[str, float]) -> None:
    """React to the end of an epoch, counted from 1. Only some models train in epochs."""


@hookspec
def textsweep_run_ended(result: RunResult) -> None:
    """React to a run whose folder has been written, or that has failed: see `result.status`."""
