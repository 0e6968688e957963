"""Every hook that a plugin may implement. An implementation may leave arguments out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pluggy

from textsweep.plugin.registration import Registration

RunResult = Any  # `textsweep.RunResult`, which is built on this package

hookspec = pluggy.HookspecMarker("textsweep")
hookimpl = pluggy.HookimplMarker("textsweep")


@hookspec
def textsweep_datasets() -> list[Registration]:
    """At start-up: the datasets that this plugin adds."""
    raise NotImplementedError


@hookspec
def textsweep_embedders() -> list[Registration]:
    """At start-up: the embedders that this plugin adds."""
    raise NotImplementedError


@hookspec
def textsweep_models() -> list[Registration]:
    """At start-up: the models that this plugin adds."""
    raise NotImplementedError


@hookspec
def textsweep_explainers() -> list[Registration]:
    """At start-up: the explainers that this plugin adds."""
    raise NotImplementedError


@hookspec
def textsweep_run_started(folder: Path, config: Mapping[str, Any]) -> None:
    """Before a run reads its data. `config` is flat, with the keys of the overrides."""


@hookspec
def textsweep_epoch_ended(epoch: int, metrics: Mapping[str, float]) -> None:
    """After each pass over the data, for models that make passes. Epochs count from 1."""


@hookspec
def textsweep_run_ended(result: RunResult) -> None:
    """After a run's folder is written, or after it failed: see `result.status`."""
