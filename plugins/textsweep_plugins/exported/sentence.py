"""`embedder=sentence`, from an ONNX graph."""

import json
from pathlib import Path
from typing import Self

import numpy as np

from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.last_read import shared_by
from textsweep_plugins.embedders.sentence import SentenceVectors, unit_length
from textsweep_plugins.embedders.text_cache import Vectors
from textsweep_plugins.graphs.running import Graph


class ExportedSentences(SentenceVectors):
    """It prepares texts, joins windows and centres as its parent does."""

    @classmethod
    def _load_one(cls, folder: Path, device: str | None) -> Self:
        described = json.loads((folder / "options.json").read_bytes())
        graph = Graph(folder / "network", int8=described.pop("int8"))
        options = SentenceOptions(**described)
        mean = np.load(folder / "mean.npy") if options.centre else None
        last_read = shared_by(folder / "network", (options.prefix, options.windows))
        return cls(options, loaded=graph, mean=mean, last_read=last_read)

    @property
    def _limit(self) -> int:
        return int(self.loaded.max_tokens)

    @property
    def _has_limit(self) -> bool:
        return True

    def _ids(self, text: str) -> list[int]:
        return list(self.loaded.tokenizer.encode(text).ids)

    def _offsets(self, text: str) -> list[tuple[int, int]]:
        return list(self.loaded.offsets(text))

    def _read(self, texts: list[str]) -> Vectors:
        prefix = self.options.prefix or ""
        return unit_length(self.loaded.read([(prefix + text).strip() for text in texts]))
