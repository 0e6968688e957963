"""What the networks minimise. It imports only torch and numpy, as they do."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn


def losses_of(scores: Tensor, targets: Tensor) -> Tensor:
    """Each text's loss. Its target is a class's position, a number, or a boolean for each label."""
    if targets.is_floating_point():
        return (scores[:, 0].float() - targets) ** 2
    if targets.ndim == 1:
        return nn.functional.cross_entropy(scores, targets, reduction="none")
    by_label = nn.functional.binary_cross_entropy_with_logits(
        scores, targets.to(scores.dtype), reduction="none"
    )
    return by_label.sum(1)


def start_at_label_shares(head: nn.Linear, targets: NDArray[Any]) -> None:
    """With several labels, or the first steps would go to learning that most are absent."""
    if targets.ndim == 2:
        shares = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        head.bias.data.copy_(torch.tensor(np.log(shares / (1 - shares))))
