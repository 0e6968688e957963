"""`model=transformer`, from an ONNX graph."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Documents, Inputs
from textsweep_plugins.encoder.graph import Graph
from textsweep_plugins.encoder.pair_reader import PairReader
from textsweep_plugins.encoder.reader import Reader


@dataclass
class ExportedTransformer:
    """A fine-tuned encoder whose graph gives the mean of its states, and its linear head."""

    graph: Graph
    reader: Reader
    weights: NDArray[np.float32]  # of the head, (classes, dimensions); it is never quantised
    bias: NDArray[np.float32]

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `Transformer.export` wrote."""
        described = json.loads((folder / "reader.json").read_bytes())
        graph = Graph(folder, has_batch_scales=described.get("int8", False))
        windows, unknown_id = described.get("windows", 1), described["unknown_id"]
        kind = PairReader if described.get("is_pair") else Reader
        reader = kind(graph.tokenizer, graph.max_tokens, windows, unknown_id=unknown_id)
        return cls(graph, reader, np.load(folder / "weight.npy"), np.load(folder / "bias.npy"))

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the raw scores, (texts, classes)."""
        return self.reader.mean_over_windows(inputs.documents.texts, self._read)

    def too_long(self, documents: Documents) -> list[bool]:
        """Return whether each text is longer than one window."""
        return self.reader.are_longer(documents.texts)

    def _read(self, texts: Sequence[str]) -> NDArray[np.float64]:
        means = self.graph.read(texts, self.reader)[:, 0].astype(np.float64)
        return np.asarray(means @ self.weights.T + self.bias)
