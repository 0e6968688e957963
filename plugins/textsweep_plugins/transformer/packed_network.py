"""A `Network` on a CPU: packed, in bfloat16 if possible, and with its frozen layers read once."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textsweep_plugins.encoder.tokenizer import Ids
from textsweep_plugins.transformer import packed
from textsweep_plugins.transformer.network import Network

_MOST_BYTES_KEPT = 800e6


class LowerStates(dict[tuple[int, ...], Tensor]):
    """What the frozen layers gave for each text, as far as there is room."""

    size = 0

    def keep(self, ids: Ids, states: Tensor) -> None:
        if self.size < _MOST_BYTES_KEPT:
            self[tuple(ids)] = states
            self.size += states.nbytes


class PackedNetwork(Network):
    """A `Network` that runs without padding, and keeps what its frozen layers gave."""

    def __init__(
        self, encoder: Any, classes: int, pad_id: int, dtype: torch.dtype, frozen: int = 0
    ) -> None:
        """`dtype` is for the layers that are not learning, and `frozen` counts the lower ones."""
        super().__init__(encoder, classes, pad_id)
        self._dtype, self._frozen_product = dtype, partial(packed.frozen_product, dtype)
        layers = encoder.encoder.layer
        self._lower = packed.Layers(encoder, layers[:frozen], self._frozen_product)
        self._learning = packed.Layers(encoder, layers[frozen:], packed.trained_product)
        self.kept: LowerStates | None = None

    def forward(self, texts: Sequence[Ids]) -> Tensor:
        dropout = self.encoder.config.hidden_dropout_prob if self.training else 0
        return self._through(
            partial(self._learning, dropout=dropout), self._below(texts).float(), texts
        )

    def predict(self, texts: Sequence[Ids]) -> NDArray[np.float64]:
        scores = np.empty((len(texts), self.head.out_features))
        if self.training:
            self.eval()
        with torch.no_grad():
            for rows in packed.passes(texts):
                batch = [texts[row] for row in rows]
                scores[rows] = self._through(self._upper, self._below(batch).to(self._dtype), batch)
        return scores

    def weights_changed(self) -> None:
        vars(self).pop("_upper", None)

    @cached_property
    def _upper(self) -> packed.Layers:
        return packed.Layers(self.encoder, self._learning.layers, self._frozen_product)

    def _through(self, layers: Any, states: Tensor, texts: Sequence[Ids]) -> Tensor:
        shapes = packed.shapes_of(texts)
        runs = packed.by_run(layers(states, shapes).float(), shapes)
        scores: Tensor = self.head(torch.cat([run.mean(1) for run in runs]))
        return scores

    def _below(self, texts: Sequence[Ids]) -> Tensor:
        """What the first layer that learns is given, (tokens, hidden)."""
        if not self._lower.layers:
            return packed.first_states(self.encoder, texts)
        kept = LowerStates() if self.kept is None else self.kept
        states_by_ids = {key: kept[key] for key in map(tuple, texts) if key in kept}
        if new := [ids for ids in texts if tuple(ids) not in states_by_ids]:
            self.encoder.embeddings.eval()
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                first = packed.first_states(self.encoder, new).to(self._dtype)
                states = self._lower(first, packed.shapes_of(new))
            for ids, text_states in zip(new, states.split(list(map(len, new))), strict=True):
                states_by_ids[tuple(ids)] = text_states
                kept.keep(ids, text_states)
        return torch.cat([states_by_ids[tuple(ids)] for ids in texts])
