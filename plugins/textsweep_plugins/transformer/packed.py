"""Runs a BERT-like encoder on a CPU with its texts packed end to end, so without padding.

Every step but attention treats each token alike, so it takes all the tokens as one matrix. A "run"
is a sequence of adjacent texts that have the same length.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from textsweep_plugins.encoder.tokenizer import Ids

Product = Callable[[Tensor], Tensor]  # from (tokens, inputs) to (tokens, outputs)
MakeProduct = Callable[[Sequence[nn.Linear]], Product]
Shapes = list[tuple[int, int]]  # for each run of texts of one length: (texts, tokens)

_TOKENS_PER_PASS = 1_024  # more would leave the processor's cache
_SIZE_STEP = 32  # tokens
# Within a layer's attention: its query, key, value, output and norm.
_BERT = "self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"
_MPNET = "attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"
_NAMES = dict.fromkeys(("bert", "camembert", "roberta", "xlm-roberta"), _BERT) | {"mpnet": _MPNET}


def can_be_packed(encoder: Any) -> bool:
    """Return whether `Layers` supports this encoder: a BERT-like model with GELU, on a CPU."""
    config = encoder.config
    is_usual = config.model_type in _NAMES and not getattr(config, "is_decoder", False)
    return is_usual and config.hidden_act == "gelu" and encoder.device.type == "cpu"


def trained_product(linears: Sequence[nn.Linear]) -> Product:
    """Fuse linear layers into one function that uses their current weights, for training."""
    return lambda states: nn.functional.linear(states, *_side_by_side(linears))


def frozen_product(dtype: torch.dtype, linears: Sequence[nn.Linear]) -> Product:
    """Fuse linear layers into one function that uses a fixed copy of their weights in `dtype`."""
    weight, bias = (tensor.detach().to(dtype) for tensor in _side_by_side(linears))
    return partial(nn.functional.linear, weight=weight, bias=bias)


def _side_by_side(linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
    if len(linears) == 1:
        return linears[0].weight, linears[0].bias
    weight = torch.cat([linear.weight for linear in linears])
    return weight, torch.cat([linear.bias for linear in linears])


class _Layer(NamedTuple):
    query_key_value: Product
    attention_output: Product
    attention_norm: nn.Module
    up: Product
    down: Product
    output_norm: nn.Module


class Layers:
    """Some of an encoder's layers, which are applied in turn to packed token states.

    Args:
        encoder: The encoder that the layers belong to.
        layers: The layers to apply.
        make: Turns linear layers into a function: `trained_product` or `frozen_product`.
    """

    def __init__(self, encoder: Any, layers: Sequence[Any], make: MakeProduct) -> None:
        self.encoder, self.layers, self._steps = encoder, layers, list[_Layer]()
        attention_parts = attrgetter(*_NAMES[encoder.config.model_type])
        for layer in layers:
            query, key, value, output, norm = attention_parts(layer.attention)
            attention = make([query, key, value]), make([output]), norm
            up, down = make([layer.intermediate.dense]), make([layer.output.dense])
            self._steps.append(_Layer(*attention, up, down, layer.output.LayerNorm))

    def __call__(self, states: Tensor, shapes: Shapes, dropout: float = 0) -> Tensor:
        """Apply the layers to packed states, (tokens, hidden), whose runs have these `shapes`."""
        drop, tokens = partial(nn.functional.dropout, p=dropout), len(states)
        biases = [self._position_bias(length) for _, length in shapes]
        # oneDNN compiles and caches code for each matrix size, so pad to a few standard sizes.
        spare = states.new_zeros(
            -tokens % _SIZE_STEP if tokens > _SIZE_STEP else 0, states.shape[1]
        )
        states = torch.cat([states, spare])
        for layer in self._steps:
            runs = map(self._attend, by_run(layer.query_key_value(states)[:tokens], shapes), biases)
            mixed = torch.cat([*(run.to(states.dtype) for run in runs), spare])
            states = layer.attention_norm(states + drop(layer.attention_output(mixed)))
            hidden = nn.functional.gelu(layer.up(states))
            states = layer.output_norm(states + drop(layer.down(hidden)))
        return states[:tokens]

    def _attend(self, asked: Tensor, bias: Tensor | None) -> Tensor:
        """Apply self-attention to fused queries, keys and values, (texts, tokens, 3 * hidden)."""
        heads = asked.float().unflatten(2, (3, self.encoder.config.num_attention_heads, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)  # each (texts, heads, tokens, size)
        with torch.autocast("cpu", enabled=False):  # small products are faster in 32 bits
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, bias)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1)

    def _position_bias(self, tokens: int) -> Tensor | None:
        compute = getattr(self.encoder.encoder, "compute_position_bias", None)  # MPNet's
        return compute(torch.empty(1, tokens)) if compute else None


def first_states(
    encoder: Any, texts: Sequence[Ids], token_types: Callable[[Tensor], dict[str, Tensor]]
) -> Tensor:
    """Return the packed embeddings of the texts, (tokens, hidden), which feed the first layer."""
    runs = (torch.tensor(list(run)) for _, run in groupby(texts, len))
    states = (encoder.embeddings(input_ids=ids, **token_types(ids)) for ids in runs)
    return torch.cat([run.flatten(0, 1) for run in states])


def shapes_of(texts: Sequence[Ids]) -> Shapes:
    """Return the shape of each run of texts that have one length."""
    return [(len(list(run)), tokens) for tokens, run in groupby(texts, len)]


def by_run(states: Tensor, shapes: Shapes) -> list[Tensor]:
    """Split packed states into runs of texts of one length, each (texts, tokens, width)."""
    runs = states.split([texts * tokens for texts, tokens in shapes])
    return [run.unflatten(0, shape) for run, shape in zip(runs, shapes, strict=True)]


def passes(texts: Sequence[Ids]) -> Iterator[list[int]]:
    """Yield the texts' positions in batches of limited size, sorted by length for long runs."""
    rows: list[int] = []
    tokens = 0
    for row in sorted(range(len(texts)), key=lambda row: len(texts[row])):
        if rows and tokens + len(texts[row]) > _TOKENS_PER_PASS:
            yield rows
            rows, tokens = [], 0
        rows.append(row)
        tokens += len(texts[row])
    if rows:
        yield rows
