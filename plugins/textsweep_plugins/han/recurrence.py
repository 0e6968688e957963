"""A bidirectional GRU, written out because autograd through a packed `nn.GRU` is slow on a CPU.

With input projections (xr, xz, xn) and hidden projections (hr, hz, hn) of the last state h:

    r = sigmoid(xr + hr)   z = sigmoid(xz + hz)   n = tanh(xn + r * hn)   h' = n + z * (h - n)

Shapes: N rows of a Layout, U distinct inputs, H hidden units, and 2 directions.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad
from torch.nn.utils.rnn import PackedSequence

from textsweep_plugins.han.batches import Layout

_aten: Any = torch.ops.aten
_MINUS_ONE = torch.tensor(-1.0)


def library_gru(gru: nn.GRU, table: Tensor, index: Tensor, layout: Layout) -> Tensor:
    """Return the states (N, 2H) for the inputs `table[index]`, by torch's GRU (cuDNN on CUDA)."""
    states: Tensor = gru(PackedSequence(table[index], torch.tensor(layout.steps)))[0].data
    return states


def fast_gru(gru: nn.GRU, table: Tensor, index: Tensor, layout: Layout) -> Tensor:
    """Return the same states as `library_gru`, faster on a CPU.

    Each row of `table` is projected once, however often `index` refers to it.
    """
    size = gru.hidden_size
    input_weights, weights, input_bias, hidden_bias = (
        torch.stack(pair) for pair in zip(*gru.all_weights, strict=True)
    )
    # The gates have four blocks of columns, (xn, xr + hr, xz + hz, hn). The input feeds the first
    # three and the state feeds the last three, so each needs only one matrix product.
    bias = pad(input_bias.roll(size, 1), (0, size)) + pad(hidden_bias, (size, 0))
    input_weights = input_weights.roll(size, 1)
    states: Tensor = _Recurrence.apply(table, input_weights, weights, bias, index, layout)
    return states


def tanh_(values: Tensor) -> Tensor:
    """Apply tanh in place, as 2 sigmoid(2x) - 1. On some CPUs torch's tanh is five times slower."""
    return torch.add(_MINUS_ONE, values.add_(values).sigmoid_(), alpha=2, out=values)


class _Recurrence(torch.autograd.Function):
    """Both directions of the GRU, with hand-written backpropagation through time."""

    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,  # (U, inputs)
        input_weights: Tensor,  # (2, 3H, inputs)
        weights: Tensor,  # (2, 3H, H)
        bias: Tensor,  # (2, 4H)
        index: Tensor,  # (N,)
        layout: Layout,
    ) -> Tensor:
        size, steps = weights.shape[2], layout.steps
        projected = bias[:, None].repeat(1, len(table), 1)
        for direction in (0, 1):
            projected[direction, :, : 3 * size].addmm_(table, input_weights[direction].T)
        # The second direction reads each sequence mirrored, so both take the same steps.
        index = torch.cat([index, index[layout.mirror] + len(table)])
        gates = projected.flatten(0, 1).index_select(0, index).view(2, -1, 4 * size)
        states = gates.new_empty(2, gates.shape[1], size)

        h, transposed = gates.new_zeros(2, steps[0], size), weights.mT.contiguous()
        columns = (gates[..., size:], gates[..., size : 3 * size], *gates.chunk(4, 2), states)
        by_step = zip(*(column.split(steps, 1) for column in columns), strict=True)
        for t, (hidden, rz, n, r, z, hn, h_next) in enumerate(by_step):
            if t:
                h = h[:, : steps[t]]
                hidden.add_(torch.bmm(h, transposed))
            rz.sigmoid_()
            h = torch.lerp(tanh_(n.addcmul_(r, hn)), h, z, out=h_next)

        ctx.save_for_backward(table, input_weights, weights, index, gates, states)
        ctx.layout = layout
        rows = gates.shape[1]
        side_by_side = torch.stack([torch.arange(rows), layout.mirror + rows], 1).flatten()
        return states.flatten(0, 1).index_select(0, side_by_side).view(rows, 2 * size)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        table, input_weights, weights, index, gates, states = ctx.saved_tensors
        size, steps = weights.shape[2], ctx.layout.steps
        z, d_states = gates[..., 2 * size : 3 * size].clone(), torch.empty_like(states)
        d_gates = _derivatives_in_place(gates, states, scratch=d_states)
        d_states[0].copy_(d_output[:, :size])
        torch.index_select(d_output[:, size:], 0, ctx.layout.mirror, out=d_states[1])

        d_hidden = d_gates[..., size:]
        columns = (d_gates.unflatten(2, (4, size)), d_hidden, d_states[:, :, None], d_states, z)
        d_gates_at, d_hidden_at, d_h_broadcast_at, d_h_at, z_at = (
            c.split(steps, 1) for c in columns
        )
        for t in reversed(range(len(steps))):
            d_gates_at[t].mul_(d_h_broadcast_at[t])
            if t:
                through_gates = torch.bmm(d_hidden_at[t], weights)
                d_h_at[t - 1][:, : steps[t]].add_(through_gates.addcmul_(d_h_at[t], z_at[t]))

        rows = gates.shape[1]
        previous = torch.from_numpy(np.arange(steps[0], rows) - np.repeat(steps, [*steps[1:], 0]))
        h = states.flatten(0, 1).index_select(0, torch.cat([previous, previous + rows]))
        d_weights = torch.bmm(d_hidden[:, steps[0] :].mT, h.view(2, -1, size))
        d_projected = _sum_by(index, d_gates.flatten(0, 1), 2 * len(table)).unflatten(0, (2, -1))
        d_inputs = d_projected[..., : 3 * size]
        d_table = torch.bmm(d_inputs, input_weights).sum(0)
        d_input_weights = torch.bmm(d_inputs.mT, table.expand(2, -1, -1))
        return d_table, d_input_weights, d_weights, d_projected.sum(1), None, None


def _derivatives_in_place(gates: Tensor, states: Tensor, scratch: Tensor) -> Tensor:
    """Overwrite (n, r, z, hn) with the derivatives of h' with respect to the four gate blocks.

    All steps are done at once, and in place, because moving memory takes most of the time. As a
    result, `backward` can run only once.
    """
    n, r, z, hn = gates.chunk(4, 2)
    one_minus_z = torch.add(-_MINUS_ONE, z, alpha=-1, out=scratch)  # 1 - z
    torch.sub(states, n, out=z).mul_(one_minus_z)  # (h - n) z (1 - z)
    d_n = _aten.tanh_backward(one_minus_z, n, grad_input=n)  # (1 - z) (1 - n^2)
    d_r = torch.mul(d_n, hn, out=scratch)
    torch.mul(d_n, r, out=hn)
    _aten.sigmoid_backward(d_r, r, grad_input=r)  # d_r r (1 - r)
    return gates


def _sum_by(index: Tensor, rows: Tensor, count: int) -> Tensor:
    """Return, for each value below `count`, the sum of the rows whose `index` has that value."""
    sizes = torch.bincount(index, minlength=count)
    return embedding_bag(index.argsort(stable=True), rows, sizes.cumsum(0) - sizes, mode="sum")
