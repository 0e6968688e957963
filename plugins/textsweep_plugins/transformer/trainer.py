"""Fine-tunes one epoch at a time. `textsweep.epochs` decides how many epochs to run."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from textsweep_plugins.encoder.tokenizer import Ids
from textsweep_plugins.losses import losses_of
from textsweep_plugins.transformer.network import Network
from textsweep_plugins.transformer.padding import pieces

Rows = NDArray[np.intp]

_BATCHES_A_POOL = 50  # sorted by length together: little padding, and still a fresh mix each epoch
_HEAD_FACTOR = 10  # multiplies the head's learning rate, since the head is not pretrained
_LONGEST_GRADIENT = 1.0


@dataclass
class Schedule:
    """The training hyperparameters, which conf/model/transformer.yaml describes."""

    epochs: int
    batch_size: int
    learning_rate: float
    warmup: float
    weight_decay: float
    freeze_embedding: bool
    mixed_precision: bool


@dataclass(frozen=True)
class Examples:
    """Texts as token ids, with their targets and sample weights."""

    texts: Sequence[Ids]
    targets: NDArray[Any]
    weights: NDArray[np.float64]

    @cached_property
    def lengths(self) -> Rows:
        """The number of tokens in each text."""
        return np.array([len(ids) for ids in self.texts], np.intp)


class Trainer:
    """Fine-tunes a network with AdamW, under a linear warm-up and decay of the learning rate."""

    def __init__(self, network: Network, schedule: Schedule, train: Examples) -> None:
        self.network, self.schedule, self.train = network, schedule, train
        self._steps = 0
        self._total_steps = schedule.epochs * math.ceil(len(train.texts) / schedule.batch_size)
        self._targets = torch.tensor(train.targets, device=network.device)
        weights = train.weights / train.weights.mean()
        self._weights = torch.tensor(weights, dtype=torch.float32, device=network.device)
        if schedule.freeze_embedding:
            network.encoder.get_input_embeddings().requires_grad_(False)
        self._optimizer = torch.optim.AdamW(self._groups(), fused=True)
        self._half_type = _half_type(network.device) if schedule.mixed_precision else None
        self._scaler = torch.amp.GradScaler(enabled=self._half_type == torch.float16)

    def train_epoch(self, random: np.random.Generator, advance: Callable[[float], None]) -> float:
        """Train once on every example, and return the mean loss."""
        self.network.train()
        total = torch.zeros((), device=self.network.device)
        for rows in self._batches(random):
            total += self.network.within_memory(partial(self._gradients, rows))
            self._step()
            advance(len(rows))
        return float(total) / len(self.train.texts)

    def validate(self, dev: Examples) -> tuple[NDArray[np.float64], float]:
        """Return the network's scores on `dev`, and their weighted mean loss."""
        self.network.weights_changed()
        scores = self.network.predict(dev.texts)
        losses = losses_of(torch.tensor(scores), torch.tensor(dev.targets))
        return scores, float(np.average(losses.numpy(), weights=dev.weights))

    def state_dict(self) -> dict[str, Any]:
        """Return the optimizer's state to checkpoint, so that training can resume."""
        optimizer, scaler = self._optimizer.state_dict(), self._scaler.state_dict()
        return {"optimizer": optimizer, "scaler": scaler, "steps": self._steps}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned."""
        self._optimizer.load_state_dict(state["optimizer"])
        self._scaler.load_state_dict(state["scaler"])
        self._steps = state["steps"]

    def _groups(self) -> list[dict[str, Any]]:
        """Return the optimizer's parameter groups. Biases, norms and the head do not decay."""
        trained = [p for p in self.network.encoder.parameters() if p.requires_grad]
        rate, decay = self.schedule.learning_rate, self.schedule.weight_decay
        head = list(self.network.head.parameters())
        return [
            {"params": [p for p in trained if p.ndim > 1], "peak": rate, "weight_decay": decay},
            {"params": [p for p in trained if p.ndim <= 1], "peak": rate, "weight_decay": 0.0},
            {"params": head, "peak": _HEAD_FACTOR * rate, "weight_decay": 0.0},
        ]

    def _batches(self, random: np.random.Generator) -> list[Rows]:
        """Return the rows of each batch, with similar lengths together and in random order."""
        order, size = random.permutation(len(self.train.texts)), self.schedule.batch_size
        batches = []
        for start in range(0, len(order), _BATCHES_A_POOL * size):
            pool = order[start : start + _BATCHES_A_POOL * size]
            pool = pool[np.argsort(self.train.lengths[pool], kind="stable")]
            batches += [pool[at : at + size] for at in range(0, len(pool), size)]
        return [batches[at] for at in random.permutation(len(batches))]

    def _gradients(self, batch: Rows) -> torch.Tensor:
        """Compute a batch's gradients, and return its summed loss.

        A batch that is too large for one forward pass takes several, whose gradients add up.
        """
        self._optimizer.zero_grad()
        total = torch.zeros((), device=self.network.device)
        for rows in pieces(batch, self.train.lengths, self.network.tokens_a_pass):
            device, half = self.network.device.type, self._half_type
            with torch.autocast(device, half) if half else nullcontext():
                scores = self.network([self.train.texts[row] for row in rows])
            targets, weights = self._targets[rows], self._weights[rows]
            loss = losses_of(scores.float(), targets) @ weights
            self._scaler.scale(loss / self.schedule.batch_size).backward()
            total += loss.detach()
        return total

    def _step(self) -> None:
        """Set the learning rate, clip the gradients, and take one optimizer step."""
        # The rate rises linearly during the warm-up, and then falls linearly to zero.
        warmup = self.schedule.warmup * self._total_steps
        rising = (self._steps + 1) / max(1, warmup)
        falling = (self._total_steps - self._steps) / (self._total_steps - warmup)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * min(rising, falling, 1)
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), _LONGEST_GRADIENT)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._steps += 1


def _half_type(device: torch.device) -> torch.dtype | None:
    """Return the 16-bit type that is fastest on this device, or None if 32 bits are faster."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None
