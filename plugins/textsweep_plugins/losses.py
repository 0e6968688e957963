"""The networks' loss functions. Like the networks, this module imports only torch and numpy."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn


def losses_of(scores: Tensor, targets: Tensor) -> Tensor:
    """Return each text's loss.

    The loss is squared error for numbers, cross-entropy for class indices, and binary cross-entropy
    summed over labels for a boolean matrix.
    """
    if targets.is_floating_point():
        return (scores[:, 0].float() - targets) ** 2
    if targets.ndim == 1:
        return nn.functional.cross_entropy(scores, targets, reduction="none")
    by_label = nn.functional.binary_cross_entropy_with_logits(
        scores, targets.to(scores.dtype), reduction="none"
    )
    return by_label.sum(1)


def init_bias_from_label_rates(head: nn.Linear, targets: NDArray[Any]) -> None:
    """For multi-label targets, initialise each label's bias to the log-odds of its frequency.

    Otherwise the first steps would be spent on learning that most labels are absent.
    """
    if targets.ndim == 2:
        frequencies = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        head.bias.data.copy_(torch.tensor(np.log(frequencies / (1 - frequencies))))
