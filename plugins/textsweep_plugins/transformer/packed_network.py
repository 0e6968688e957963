"""A faster `Network` for a CPU: no padding, bfloat16 if possible, and frozen layers cached."""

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
    """A cache of the frozen layers' output for each text, keyed by its token ids."""

    size = 0

    def keep(self, ids: Ids, states: Tensor) -> None:
        """Store one text's states, unless the cache is full."""
        if self.size < _MOST_BYTES_KEPT:
            self[tuple(ids)] = states
            self.size += states.nbytes


class PackedNetwork(Network):
    """A `Network` that runs without padding, and can cache the output of its frozen layers.

    Attributes:
        kept: The cache of the frozen layers' outputs, or None to compute them every time.
    """

    def __init__(
        self, encoder: Any, classes: int, pad_id: int, dtype: torch.dtype, frozen: int = 0
    ) -> None:
        """Wrap an encoder whose lowest `frozen` layers are fixed, and run in `dtype`.

        The other layers also run in `dtype` when predicting.
        """
        super().__init__(encoder, classes, pad_id)
        self._dtype, self._frozen_product = dtype, partial(packed.frozen_product, dtype)
        layers = encoder.encoder.layer
        self._lower = packed.Layers(encoder, layers[:frozen], self._frozen_product)
        self._learning = packed.Layers(encoder, layers[frozen:], packed.trained_product)
        self.kept: LowerStates | None = None

    def forward(self, texts: Sequence[Ids]) -> Tensor:
        """Return the scores, (texts, classes), for one batch of token ids."""
        dropout = self.encoder.config.hidden_dropout_prob if self.training else 0
        return self._through(
            partial(self._learning, dropout=dropout), self._below(texts).float(), texts
        )

    def predict(self, texts: Sequence[Ids]) -> NDArray[np.float64]:
        """Return the scores for any number of texts, without dropout."""
        scores = np.empty((len(texts), self.head.out_features))
        if self.training:
            self.eval()
        with torch.no_grad():
            for rows in packed.passes(texts):
                batch = [texts[row] for row in rows]
                scores[rows] = self._through(self._upper, self._below(batch).to(self._dtype), batch)
        return scores

    def weights_changed(self) -> None:
        """Discard the copy of the trained layers' weights that `predict` uses."""
        vars(self).pop("_upper", None)

    @cached_property
    def _upper(self) -> packed.Layers:
        return packed.Layers(self.encoder, self._learning.layers, self._frozen_product)

    def _through(self, layers: Any, states: Tensor, texts: Sequence[Ids]) -> Tensor:
        """Apply `layers` to packed states, then mean pooling and the head."""
        shapes = packed.shapes_of(texts)
        runs = packed.by_run(layers(states, shapes).float(), shapes)
        scores: Tensor = self.head(torch.cat([run.mean(1) for run in runs]))
        return scores

    def _below(self, texts: Sequence[Ids]) -> Tensor:
        """Return the input of the first trainable layer, (tokens, hidden)."""
        if not self._lower.layers:
            return packed.first_states(self.encoder, texts, self.token_types)
        kept = LowerStates() if self.kept is None else self.kept
        states_by_ids = {key: kept[key] for key in map(tuple, texts) if key in kept}
        if new := [ids for ids in texts if tuple(ids) not in states_by_ids]:
            self.encoder.embeddings.eval()
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                first = packed.first_states(self.encoder, new, self.token_types).to(self._dtype)
                states = self._lower(first, packed.shapes_of(new))
            for ids, text_states in zip(new, states.split(list(map(len, new))), strict=True):
                states_by_ids[tuple(ids)] = text_states
                kept.keep(ids, text_states)
        return torch.cat([states_by_ids[tuple(ids)] for ids in texts])
