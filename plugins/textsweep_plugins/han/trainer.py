"""The training loop: epochs, early stopping, and the state that a killed run goes on from."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from textsweep_plugins.han.batches import Encoded, Integers
from textsweep_plugins.han.gpu_usage import GpuUsage
from textsweep_plugins.han.network import UNKNOWN, Network

Judge = Callable[[NDArray[np.float64]], Mapping[str, float]]  # dev's scores to its metrics


class DivergedError(ArithmeticError):
    """The network's numbers are no longer finite."""


@dataclass
class Schedule:
    """How to train. conf/model/han.yaml says what each value means."""

    epochs: int
    patience: int | None
    batch_size: int
    batch_by_length: bool
    optimizer: str
    learning_rate: float
    l2: float
    clip: float | None
    word_dropout: float
    averaging: float
    mixed_precision: bool
    keep_last: bool = False  # where dev is part of train, and so cannot tell the best epoch


@dataclass(frozen=True)
class Examples:
    documents: Encoded
    targets: NDArray[np.intp]
    weights: NDArray[np.float64]


class Trainer:
    def __init__(self, network: Network, schedule: Schedule, seed: int, metric: str) -> None:
        """`metric` is the judge's score that the best epoch is chosen by; ties go by loss."""
        self.network, self.schedule, self.seed, self.metric = network, schedule, seed, metric
        self.history: list[dict[str, float]] = []
        self.best: dict[str, torch.Tensor] = {}  # the weights of the best epoch
        self._average = network
        if schedule.averaging:
            # `to` gathers the copy's GRU weights into the one buffer that cuDNN wants.
            self._average = copy.deepcopy(network).to(network.device)
        self._steps = 0
        self._parameters = list(network.parameters())
        kind = torch.optim.Adam if schedule.optimizer == "adam" else torch.optim.SGD
        # The gradient of l2 * |w|^2 is 2 * l2 * w.
        self._optimizer = kind(
            self._parameters, schedule.learning_rate, weight_decay=2 * schedule.l2, fused=True
        )
        half = schedule.mixed_precision and network.device.type == "cuda"
        self._scaler = torch.amp.GradScaler(enabled=half)
        self._usage = GpuUsage(network.device)

    def run_epoch(
        self, train: Examples, dev: Examples, judge: Judge, advance: Callable[[float], None]
    ) -> None:
        """Train once on every example, score dev, and keep the weights if they are the best."""
        metrics = self.train_epoch(train, advance)
        scores = self._average.predict(dev.documents).scores.double()
        if not (scores.isfinite().all() and math.isfinite(metrics["train_loss"])):
            raise DivergedError(f"Training diverged in epoch {len(self.history) + 1}")
        losses = nn.functional.cross_entropy(scores, torch.tensor(dev.targets), reduction="none")
        metrics["dev_loss"] = float(np.average(losses.numpy(), weights=dev.weights))
        metrics |= {f"dev_{name}": value for name, value in judge(scores.numpy()).items()}
        self.history.append(metrics)
        if self.best_epoch == len(self.history):
            weights = self._average.state_dict().items()
            self.best = {name: value.to("cpu", copy=True) for name, value in weights}

    def train_epoch(self, train: Examples, advance: Callable[[float], None]) -> dict[str, float]:
        # Seeded afresh each epoch, so that a checkpoint needs no generator's state.
        random = np.random.default_rng([self.seed, len(self.history)])
        torch.manual_seed(int(random.integers(2**63)))
        self.network.train()
        device, started = self.network.device, time.perf_counter()
        targets = torch.tensor(train.targets, device=device)
        weights = torch.tensor(train.weights / train.weights.mean(), dtype=torch.float32).to(device)
        total = torch.zeros((), device=device)
        for rows in self._batches(train.documents, random):
            documents = self._with_words_dropped(train.documents.take(rows), random)
            with torch.autocast("cuda", enabled=self._scaler.is_enabled()):
                scores = self.network(documents.batch(device)).scores
                losses = nn.functional.cross_entropy(scores, targets[rows], reduction="none")
            loss = losses @ weights[rows]
            self._step(loss / self.schedule.batch_size)
            total += loss.detach()
            self._usage.sample()
            advance(len(rows))
        train_loss = float(total) / len(targets)  # on a GPU this waits, so it precedes the clock
        rate = len(targets) / (time.perf_counter() - started)
        return {"train_loss": train_loss, "documents_per_second": rate, **self._usage.read()}

    @property
    def best_epoch(self) -> int:
        ranks = [(m.get(f"dev_{self.metric}", 0), -m["dev_loss"]) for m in self.history]
        return len(ranks) if self.schedule.keep_last else 1 + ranks.index(max(ranks))

    @property
    def finished(self) -> bool:
        done, patience = len(self.history), self.schedule.patience
        if patience is None or not done or done >= self.schedule.epochs:
            return done >= self.schedule.epochs
        # A falling loss is progress too: early on, a rare class's score can stand at zero.
        lowest_loss = 1 + int(np.argmin([metrics["dev_loss"] for metrics in self.history]))
        return done - max(self.best_epoch, lowest_loss) >= patience

    def state(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return parts | {"history": self.history, "best": self.best, "steps": self._steps}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.history, self.best, self._steps = state["history"], state["best"], state["steps"]

    def _parts(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "average": self._average,
            "optimizer": self._optimizer,
            "scaler": self._scaler,
        }

    def _batches(self, documents: Encoded, random: np.random.Generator) -> list[Integers]:
        order, size = random.permutation(len(documents)), self.schedule.batch_size
        if self.schedule.batch_by_length:
            order = order[np.argsort(documents.document_lengths[order], kind="stable")]
        return [order[at : at + size] for at in random.permutation(range(0, len(order), size))]

    def _with_words_dropped(self, documents: Encoded, random: np.random.Generator) -> Encoded:
        dropped = random.random(len(documents.ids)) < self.schedule.word_dropout
        return replace(documents, ids=np.where(dropped, UNKNOWN, documents.ids))

    def _step(self, loss: torch.Tensor) -> None:
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        if self.schedule.clip:
            nn.utils.clip_grad_norm_(self._parameters, self.schedule.clip, foreach=True)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._steps += 1
        if self.schedule.averaging:
            # Shorter at first, or the random start would linger in the average.
            kept = min(self.schedule.averaging, self._steps / (self._steps + 9))
            for average, latest in zip(self._average.parameters(), self._parameters, strict=True):
                average.data.lerp_(latest.data, 1 - kept)
