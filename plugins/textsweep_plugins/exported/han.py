"""`model=han` in numpy. The weights keep the names that they have in han/network.py."""

import json
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Documents, Inputs
from textsweep_plugins.han_reader import Reader
from textsweep_plugins.hiding import Vocabulary

Array = NDArray[np.float32]
Lengths = NDArray[np.intp]

_BATCH_SIZE = 128


@dataclass
class ExportedHan:
    """The forward pass of an exported hierarchical attention network."""

    weights: dict[str, Array]
    reader: Reader

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `Han.export` wrote."""
        reader = json.loads((folder / "reader.json").read_bytes())
        with np.load(folder / "weights.npz") as saved:
            weights = dict(saved)
        weights["embedding"] = np.concatenate([weights["embedding"], weights.pop("frozen")])
        return cls(weights, Reader(**reader))

    def vocabulary(self) -> Vocabulary:
        """Return the words that have an embedding."""
        return self.reader.ids.vocabulary()

    def too_long(self, documents: Documents) -> list[bool]:
        """Return whether each text exceeds the reader's length limits."""
        return self.reader.too_long(documents)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the raw scores, (texts, classes)."""
        texts = self.reader.read(inputs.documents)
        starts = range(0, len(texts), _BATCH_SIZE)
        batches = [self._scores(texts[i : i + _BATCH_SIZE]) for i in starts]
        return np.concatenate(batches, dtype=np.float64)

    def _scores(self, texts: list[list[list[int]]]) -> Array:
        sentences = list(chain.from_iterable(texts))
        vectors = self.weights["embedding"][list(chain.from_iterable(sentences))]
        for level, sequences in (("word", sentences), ("sentence", texts)):
            lengths = np.array(list(map(len, sequences)))
            directions = [self._gru(level, vectors, lengths, back) for back in (False, True)]
            vectors = self._attend(level, np.hstack(directions), lengths)
        return self._linear(vectors, "output.{}")

    def _gru(self, level: str, inputs: Array, lengths: Lengths, backwards: bool) -> Array:
        """Run one direction of a GRU over concatenated sequences. Return each input's state."""
        name = f"{level}_gru.{{}}_%s_l0{'_reverse' if backwards else ''}"
        projected, starts = self._linear(inputs, name % "ih"), lengths.cumsum() - lengths
        states = np.empty((len(inputs), projected.shape[1] // 3), np.float32)
        hidden = np.zeros((len(lengths), states.shape[1]), np.float32)
        for step in range(lengths.max()):
            active = np.flatnonzero(lengths > step)
            rows = starts[active] + (lengths[active] - 1 - step if backwards else step)
            xr, xz, xn = np.hsplit(projected[rows], 3)
            hr, hz, hn = np.hsplit(self._linear(hidden[active], name % "hh"), 3)
            candidate = np.tanh(xn + _sigmoid(xr + hr) * hn)
            states[rows] = hidden[active] = candidate + _sigmoid(xz + hz) * (
                hidden[active] - candidate
            )
        return states

    def _attend(self, level: str, states: Array, lengths: Lengths) -> Array:
        """Pool each sequence's states into one vector by attention."""
        keys = np.tanh(self._linear(states, f"{level}_attention.project.{{}}"))
        scores = keys @ self.weights[f"{level}_attention.context"]
        starts = lengths.cumsum() - lengths
        powers = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(lengths))[:, None]
        return np.asarray(
            np.add.reduceat(powers * states, starts) / np.add.reduceat(powers, starts)
        )

    def _linear(self, inputs: Array, name: str) -> Array:
        """Apply a linear layer. `name` is a template with {} in place of "weight" or "bias"."""
        weight, bias = (self.weights[name.format(part)] for part in ("weight", "bias"))
        return np.asarray(inputs @ weight.T + bias)


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))
