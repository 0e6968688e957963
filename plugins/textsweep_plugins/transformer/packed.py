"""Runs an encoder of BERT's family on a CPU, with its texts end to end and no padding.

Every step but attention treats each token alike, so it takes all the tokens as one matrix.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn

from textsweep_plugins.transformer.products import TOKENS_A_PASS, Product, frozen_product
from textsweep_plugins.transformer.reader import Ids

MakeProduct = Callable[[Sequence[nn.Linear], bool], Product]
Shapes = list[tuple[int, int]]  # for each run of texts of one length: (texts, tokens)

_SIZE_STEP = 32  # tokens
# Within a layer's attention: its query, key, value, output and norm.
_BERT = "self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"
_MPNET = "attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"
_NAMES = dict.fromkeys(("bert", "camembert", "roberta", "xlm-roberta"), _BERT) | {"mpnet": _MPNET}


def can_be_packed(encoder: Any) -> bool:
    config = encoder.config
    is_usual = config.model_type in _NAMES and not getattr(config, "is_decoder", False)
    return is_usual and config.hidden_act == "gelu" and encoder.device.type == "cpu"


@dataclass
class Layers:
    """Some of an encoder's layers, in turn."""

    encoder: Any
    layers: Sequence[Any]
    make: MakeProduct

    def __post_init__(self) -> None:
        self._steps = []
        for layer in self.layers:
            *asking, output, norm = attrgetter(*_NAMES[self.encoder.config.model_type])(
                layer.attention
            )
            attention = self.make(asking, False), self.make([output], False), norm
            up, down = layer.intermediate.dense, layer.output.dense
            self._steps.append(
                (
                    *attention,
                    self.make([up], True),
                    self.make([down], False),
                    layer.output.LayerNorm,
                )
            )

    def __call__(self, states: Tensor, shapes: Shapes, dropout: float = 0) -> Tensor:
        """From (tokens, hidden) to the same."""
        drop, tokens = partial(nn.functional.dropout, p=dropout), len(states)
        biases = [self._position_bias(length) for _, length in shapes]
        # oneDNN makes and keeps code for each size of product, so the sizes had better be few.
        spare = states.new_zeros(
            -tokens % _SIZE_STEP if tokens > _SIZE_STEP else 0, states.shape[1]
        )
        states = torch.cat([states, spare])
        for ask, output, first_norm, up, down, last_norm in self._steps:
            runs = map(self._attend, by_run(ask(states)[:tokens], shapes), biases)
            mixed = torch.cat([*(run.to(states.dtype) for run in runs), spare])
            states = first_norm(states + drop(output(mixed)))
            states = last_norm(states + drop(down(up(states))))
        return states[:tokens]

    def _attend(self, asked: Tensor, bias: Tensor | None) -> Tensor:
        """From queries, keys and values, (texts, tokens, 3 * hidden), to (tokens, hidden)."""
        heads = asked.float().unflatten(2, (3, self.encoder.config.num_attention_heads, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)  # each (texts, heads, tokens, size)
        with torch.autocast("cpu", enabled=False):  # so small a product is quicker in 32 bits
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, bias)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1)

    def _position_bias(self, tokens: int) -> Tensor | None:
        compute = getattr(self.encoder.encoder, "compute_position_bias", None)  # MPNet's
        return compute(torch.empty(1, tokens)) if compute else None


def first_states(encoder: Any, texts: Sequence[Ids]) -> Tensor:
    """What the first layer is given, (tokens, hidden)."""
    runs = (torch.tensor(list(run)) for _, run in groupby(texts, len))
    return torch.cat([encoder.embeddings(input_ids=ids).flatten(0, 1) for ids in runs])


def shapes_of(texts: Sequence[Ids]) -> Shapes:
    return [(len(list(run)), tokens) for tokens, run in groupby(texts, len)]


def by_run(states: Tensor, shapes: Shapes) -> list[Tensor]:
    """Each (texts, tokens, width)."""
    runs = states.split([texts * tokens for texts, tokens in shapes])
    return [run.unflatten(0, shape) for run, shape in zip(runs, shapes, strict=True)]


def passes(texts: Sequence[Ids]) -> Iterator[list[int]]:
    """The texts' positions by length, so that runs are long, in groups of a good size."""
    rows: list[int] = []
    tokens = 0
    for row in sorted(range(len(texts)), key=lambda row: len(texts[row])):
        if rows and tokens + len(texts[row]) > TOKENS_A_PASS:
            yield rows
            rows, tokens = [], 0
        rows.append(row)
        tokens += len(texts[row])
    if rows:
        yield rows


class Quick:
    """A whole encoder, for reading only."""

    def __init__(self, encoder: Any, precision: str) -> None:
        self._encoder, self._kind = encoder, kind_of_states(precision)
        self._layers = Layers(encoder, encoder.encoder.layer, partial(frozen_product, precision))

    @torch.inference_mode()
    def pooled(self, texts: Sequence[Ids], pool: Callable[[Tensor], Tensor]) -> Tensor:
        """`pool` makes a row of each text's last states, given as (texts, tokens, hidden)."""
        order, pooled_rows = list[int](), list[Tensor]()
        for rows in passes(texts):
            batch = [texts[row] for row in rows]
            shapes = shapes_of(batch)
            states = self._layers(first_states(self._encoder, batch).to(self._kind), shapes)
            pooled_rows += map(pool, by_run(states.float(), shapes))
            order += rows
        return torch.cat(pooled_rows)[torch.tensor(order).argsort()]


def kind_of_states(precision: str) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32
