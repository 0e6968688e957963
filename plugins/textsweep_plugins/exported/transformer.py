"""`model=transformer`, from an ONNX graph."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Documents, Inputs
from textsweep_plugins.graphs.running import Graph
from textsweep_plugins.windows import longer_than, mean_over_windows


@dataclass
class ExportedTransformer:
    graph: Graph  # it gives the mean of the encoder's states
    weights: NDArray[np.float32]  # of the head, (classes, dimensions); it is never quantised
    bias: NDArray[np.float32]
    most_characters: int
    unknown_id: int
    windows: int = 1

    @classmethod
    def load(cls, folder: Path) -> Self:
        described = json.loads((folder / "reader.json").read_bytes())
        graph = Graph(folder, int8=described.pop("int8"))
        return cls(graph, np.load(folder / "weight.npy"), np.load(folder / "bias.npy"), **described)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        texts = inputs.documents.texts
        if self.windows == 1:
            return self._read(texts)
        return mean_over_windows(texts, self.graph.offsets, self._size, self.windows, self._read)

    def too_long(self, documents: Documents) -> list[bool]:
        return longer_than(documents.texts, self.graph.offsets, self._size)

    @property
    def _size(self) -> int:
        return max(1, self.graph.max_tokens - len(self.graph.tokenizer.encode("").ids))

    def _read(self, texts: Sequence[str]) -> NDArray[np.float64]:
        starts = [text[: self.most_characters] for text in texts]
        means = self.graph.read(starts, self.unknown_id).astype(np.float64)
        return np.asarray(means @ self.weights.T + self.bias)
