"""Trains a network epoch by epoch, and keeps the weights of the best epoch."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from textsweep.epochs.gpu_usage import GpuUsage
from textsweep.epochs.seeding import seeded
from textsweep.epochs.stopping import EpochHistory
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError

if TYPE_CHECKING:
    from textsweep.plugin.context import Context
    from textsweep.plugin.protocols import Training

TrainEpoch = Callable[[np.random.Generator, Callable[[float], None]], float]
Validate = Callable[[], tuple[NDArray[np.float64], float]]
Weights = dict[str, torch.Tensor]


def train_epochs(
    network: torch.nn.Module,
    train_epoch: TrainEpoch,
    validate: Validate,
    data: Training,
    context: Context,
    *,
    epochs: int,
    patience: int | None = None,
    state: Mapping[str, Any] | None = None,
) -> None:
    """Train with early stopping, and leave `network` with the weights of its best epoch.

    Each epoch is seeded, shown as a progress bar, logged, and checkpointed, so that
    `resume=true` continues from the last epoch. On a CPU, resuming gives the same result. A refit
    trains for exactly `data.epochs` epochs, and keeps the last.

    Args:
        network: The module whose weights are kept, on `context.device`.
        train_epoch: Makes one pass over `data.train` and returns its mean loss. It is given a
            numpy generator for shuffling, and a function to call with the size of each batch.
        validate: Returns the scores for `data.dev`, (documents, labels), and their mean loss.
        data: The training data that the model's `fit` was given.
        context: The context that the model's `fit` was given.
        epochs: The maximum number of epochs.
        patience: Stop after this many epochs with neither a better validation score nor a lower
            validation loss. None never stops early.
        state: Other objects to checkpoint, by name: anything with `state_dict` and
            `load_state_dict`, such as an optimizer or a scheduler.

    Raises:
        UserError: If the loss or the scores stop being finite, or the checkpoint is damaged.

    Example:
        >>> train_epochs(network, train_epoch, validate, data, context,
        ...              epochs=20, patience=3, state={"optimizer": optimizer})
    """
    history = EpochHistory(
        data.metric, data.epochs or epochs, patience, keep_last=bool(data.epochs)
    )
    stateful_parts = [network, *(state[name] for name in sorted(state))] if state else [network]
    best_weights: Weights = {}
    if data.checkpoint and data.checkpoint.exists():
        best_weights = _restore_checkpoint(data.checkpoint, stateful_parts, history)
        context.note(f"Resuming after epoch {len(history.epochs)}.")
        for epoch in range(1, len(history.epochs) + 1):
            _report(history, epoch, context)

    usage = GpuUsage(torch.device(context.device))
    while not history.finished:
        epoch = len(history.epochs) + 1
        network.train()
        metrics = _train_one_epoch(epoch, train_epoch, len(data.train.targets), usage, context)
        network.eval()
        with torch.no_grad():
            scores, dev_loss = validate()
        if not (np.isfinite(scores).all() and np.isfinite(metrics["train_loss"])):
            raise UserError(
                f"Training diverged in epoch {epoch}: the loss or the scores are no longer "
                "finite. Lower model.learning_rate, or whichever option sets this model's "
                "learning rate."
            )
        metrics["dev_loss"] = float(dev_loss)
        metrics |= {f"dev_{name}": float(value) for name, value in data.judge(scores).items()}
        history.epochs.append(metrics)
        if history.best_epoch == epoch:
            best_weights.clear()  # or two copies would be held for a moment
            best_weights = {
                name: w.to("cpu", copy=True) for name, w in network.state_dict().items()
            }
        if data.checkpoint:
            _save_checkpoint(data.checkpoint, stateful_parts, history, best_weights)
        _report(history, epoch, context)

    network.load_state_dict(best_weights)
    network.eval()
    context.metrics["model/epochs"] = len(history.epochs)
    context.epoch_kept(history.best_epoch)
    if not history.keep_last:
        context.note(
            f"Kept epoch {history.best_epoch} of {len(history.epochs)}, which had the best "
            "validation score."
        )


def _train_one_epoch(
    epoch: int, train_epoch: TrainEpoch, row_count: int, usage: GpuUsage, context: Context
) -> dict[str, float]:
    """Train for one epoch, and return the training loss, the speed and the GPU's usage."""
    # Seeded afresh each epoch, so that a checkpoint needs no generator's state.
    generator = np.random.default_rng([context.seed, epoch - 1])
    torch_seed, started = int(generator.integers(2**63)), time.perf_counter()
    with seeded(torch_seed, context.device), context.progress(f"Epoch {epoch}", row_count) as show:

        def advance(amount: float) -> None:
            usage.sample()
            show(amount)

        # `float` waits for the GPU to finish, so it must come before the clock is read.
        loss = float(train_epoch(generator, advance))
    rate = row_count / (time.perf_counter() - started)
    return {"train_loss": loss, "documents_per_second": rate, **usage.read()}


def _report(history: EpochHistory, epoch: int, context: Context) -> None:
    metrics = history.epochs[epoch - 1]
    if history.keep_last:  # a refit trains on the dev rows, so their scores would mislead
        metrics = {name: value for name, value in metrics.items() if not name.startswith("dev_")}
    context.epoch_ended(epoch, metrics)


def _save_checkpoint(
    checkpoint: Path, parts: list[Any], history: EpochHistory, best_weights: Weights
) -> None:
    states = [part.state_dict() for part in parts]
    with atomic_path(checkpoint) as draft:
        torch.save({"states": states, "epochs": history.epochs, "best": best_weights}, draft)


def _restore_checkpoint(checkpoint: Path, parts: list[Any], history: EpochHistory) -> Weights:
    """Load a checkpoint into `parts` and `history`, and return the best epoch's weights."""
    try:
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
        history.epochs = saved["epochs"]
        return dict(saved["best"])
    except Exception as error:  # torch has no one error for a broken file
        raise UserError(
            f"The checkpoint {checkpoint} is damaged or does not match this model "
            f"({type(error).__name__}). Leave out resume=true to train from the start."
        ) from error
