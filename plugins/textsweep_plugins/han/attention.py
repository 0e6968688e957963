"""Attention pooling: the sum of each sequence's states, weighted by softmax(u . tanh(Wh + b)).

A `Layout` has no padding, so the softmax covers only real positions and needs no mask.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from textsweep_plugins.han.batches import Layout
from textsweep_plugins.han.recurrence import tanh_

_aten: Any = torch.ops.aten


class Attention(nn.Module):
    """Additive attention with a learned context vector."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, size)
        self.context = nn.Parameter(torch.empty(size).uniform_(-(size**-0.5), size**-0.5))

    def forward(self, states: Tensor, layout: Layout, fast: bool) -> tuple[Tensor, Tensor]:
        """Return a pooled vector for each sequence, and an attention weight for each row.

        Args:
            states: The GRU's states, (rows of `layout`, inputs).
            layout: The arrangement of the sequences in those rows.
            fast: Use the hand-written gradient, which is faster on a CPU, instead of autograd.
        """
        if fast:
            parameters = (self.project.weight, self.project.bias, self.context)
            result: tuple[Tensor, Tensor] = _Pooling.apply(states, *parameters, layout)
            return result
        # The dot product is written as a multiplication and a sum, so that autocast keeps it and
        # the softmax out of half precision.
        weights = _softmax((self.project(states).tanh() * self.context).sum(1), layout)
        pooled = weights.new_zeros(len(layout.starts), states.shape[1])
        return pooled.index_add(0, layout.owner, states * weights[:, None]), weights


def _softmax(scores: Tensor, layout: Layout) -> Tensor:
    """Return the softmax of the scores within each sequence."""
    owner, zeros = layout.owner, scores.new_zeros(len(layout.starts))
    highest = zeros.scatter_reduce(0, owner, scores.detach(), "amax", include_self=False)
    powers = (scores - highest[owner]).exp()
    return powers / zeros.index_add(0, owner, powers)[owner]


class _Pooling(torch.autograd.Function):
    """Attention pooling with a hand-written gradient, which halves the passes over the states."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, matrix: Tensor, bias: Tensor, context: Tensor, layout: Layout
    ) -> tuple[Tensor, Tensor]:
        keys = tanh_(torch.addmm(bias, states, matrix.T))
        weights = _softmax(keys @ context, layout)
        rows = layout.rows
        pooled = embedding_bag(
            rows, states.detach(), layout.starts, mode="sum", per_sample_weights=weights[rows]
        )
        ctx.save_for_backward(states, matrix, context, keys, weights, pooled, layout.owner)
        ctx.mark_non_differentiable(weights)
        return pooled, weights

    @staticmethod
    def backward(ctx: Any, d_pooled: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        states, matrix, context, keys, weights, pooled, owner = ctx.saved_tensors
        d_states = d_pooled.index_select(0, owner)
        d_weights = torch.linalg.vecdot(d_states, states)
        d_scores = weights * (d_weights - torch.linalg.vecdot(d_pooled, pooled)[owner])
        d_keys = torch.outer(d_scores, context)
        _aten.tanh_backward(d_keys, keys, grad_input=d_keys)
        d_states.mul_(weights[:, None]).addmm_(d_keys, matrix)
        return d_states, d_keys.T @ states, d_keys.sum(0), d_scores @ keys, None
