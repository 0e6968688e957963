"""Trains the HAN one epoch at a time. `textsweep.epochs` decides how many epochs to run."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from textsweep_plugins.han.batches import Encoded, Integers
from textsweep_plugins.han.network import UNKNOWN, Network
from textsweep_plugins.losses import losses_of


@dataclass
class Schedule:
    """The training hyperparameters, which conf/model/han.yaml describes."""

    batch_size: int
    batch_by_length: bool
    optimizer: str
    learning_rate: float
    l2: float
    clip: float | None
    word_dropout: float
    averaging: float
    mixed_precision: bool


@dataclass(frozen=True)
class Examples:
    """Encoded documents, with their targets and sample weights."""

    documents: Encoded
    targets: NDArray[Any]
    weights: NDArray[np.float64]


class Trainer:
    """Holds the optimizer and, optionally, an exponential moving average of the weights."""

    def __init__(self, network: Network, schedule: Schedule) -> None:
        self.network, self.schedule = network, schedule
        self.average = network  # the network that is scored and kept
        if schedule.averaging:
            # `to` gathers the copy's GRU weights into the one buffer that cuDNN wants.
            self.average = copy.deepcopy(network).to(network.device)
        self._steps = 0
        self._parameters = list(network.parameters())
        optimizer_class = torch.optim.Adam if schedule.optimizer == "adam" else torch.optim.SGD
        # The gradient of l2 * |w|^2 is 2 * l2 * w.
        self._optimizer = optimizer_class(
            self._parameters, schedule.learning_rate, weight_decay=2 * schedule.l2, fused=True
        )
        use_float16 = schedule.mixed_precision and network.device.type == "cuda"
        self._scaler = torch.amp.GradScaler(enabled=use_float16)

    def train_epoch(
        self, train: Examples, random: np.random.Generator, advance: Callable[[float], None]
    ) -> float:
        """Train once on every example, and return the mean loss."""
        self.network.train()
        device = self.network.device
        targets = torch.tensor(train.targets, device=device)
        weights = torch.tensor(train.weights / train.weights.mean(), dtype=torch.float32).to(device)
        total = torch.zeros((), device=device)
        for rows in self._batches(train.documents, random):
            documents = self._with_words_dropped(train.documents.take(rows), random)
            with torch.autocast("cuda", enabled=self._scaler.is_enabled()):
                scores = self.network(documents.batch(device)).scores
                losses = losses_of(scores, targets[rows])
            loss = losses @ weights[rows]
            self._step(loss / self.schedule.batch_size)
            total += loss.detach()
            advance(len(rows))
        return float(total) / len(targets)

    def validate(self, dev: Examples) -> tuple[NDArray[np.float64], float]:
        """Return the averaged network's scores on `dev`, and their weighted mean loss."""
        scores = self.average.predict(dev.documents).scores.double()
        losses = losses_of(scores, torch.tensor(dev.targets))
        return scores.numpy(), float(np.average(losses.numpy(), weights=dev.weights))

    def state_dict(self) -> dict[str, Any]:
        """Return the state to checkpoint, so that training can resume."""
        states = {name: part.state_dict() for name, part in self._parts().items()}
        return states | {"steps": self._steps}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned."""
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._steps = state["steps"]

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "optimizer": self._optimizer, "scaler": self._scaler}

    def _batches(self, documents: Encoded, random: np.random.Generator) -> list[Integers]:
        """Return the rows of each batch, with the batches in random order."""
        order, size = random.permutation(len(documents)), self.schedule.batch_size
        if self.schedule.batch_by_length:
            order = order[np.argsort(documents.document_lengths[order], kind="stable")]
        return [order[i : i + size] for i in random.permutation(range(0, len(order), size))]

    def _with_words_dropped(self, documents: Encoded, random: np.random.Generator) -> Encoded:
        dropped = random.random(len(documents.ids)) < self.schedule.word_dropout
        return replace(documents, ids=np.where(dropped, UNKNOWN, documents.ids))

    def _step(self, loss: torch.Tensor) -> None:
        """Take one optimizer step, and update the moving average."""
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        if self.schedule.clip:
            nn.utils.clip_grad_norm_(self._parameters, self.schedule.clip)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._steps += 1
        if self.schedule.averaging:
            # The decay starts low, or the random initial weights would linger in the average.
            decay = min(self.schedule.averaging, self._steps / (self._steps + 9))
            for average, latest in zip(self.average.parameters(), self._parameters, strict=True):
                average.data.lerp_(latest.data, 1 - decay)
