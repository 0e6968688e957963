"""Runs a sentence-transformers model on torch: on a GPU, or if it cannot run as an ONNX graph."""

import copy
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textsweep_plugins.encoder import NO_LIMIT
from textsweep_plugins.encoder.backend import OWN_VECTOR, Vectors
from textsweep_plugins.encoder.opening import quietly
from textsweep_plugins.encoder.reader import Reader, equal_length_batches
from textsweep_plugins.encoder.tokenizer import Tokenizer, encodable, tokenizer_from

_TOKENS_PER_BATCH_ON_A_CPU = 1_024  # a larger batch is slower there, for the memory that it takes
_BFLOAT16_FAMILIES = ("bert", "camembert", "mpnet", "roberta", "xlm-roberta")


class LibraryModel:
    """The `Backend` of a `SentenceTransformer`.

    Attributes:
        network: The `SentenceTransformer`.
        batch_size: The number of texts that a GPU reads at once.
        uses_bfloat16: Whether it computes in bfloat16, which needs a CPU that supports that type.
    """

    def __init__(self, network: Any, batch_size: int = 32, *, bfloat16: bool = False) -> None:
        self.network, self.batch_size = network.eval(), batch_size
        self._config: Any = getattr(getattr(network[0], "auto_model", None), "config", None)
        self.depth = int(getattr(self._config, "num_hidden_layers", 0))
        self.has_one_width = bool(self.depth) and (
            network.get_embedding_dimension() == getattr(self._config, "hidden_size", None)
        )
        has_limit = network.max_seq_length and callable(network.tokenizer)
        self.max_tokens = int(min(network.max_seq_length, NO_LIMIT)) if has_limit else NO_LIMIT
        self.uses_bfloat16 = (
            bfloat16
            and getattr(self._config, "model_type", None) in _BFLOAT16_FAMILIES
            and network.device.type == "cpu"
            and torch.cpu._is_avx512_bf16_supported()
        )
        # Models may share a network, and reading or converting changes it for a while.
        self._lock = threading.RLock()
        self._exports: dict[bool, tempfile.TemporaryDirectory[str]] = {}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The model's tokenizer."""
        return tokenizer_from(self.network.tokenizer)

    def read(self, texts: Sequence[str], reader: Reader, states: Sequence[int] = ()) -> Vectors:
        """Return pooled states, as `Backend.read` describes."""
        from sentence_transformers.util import batch_to_device

        texts = [encodable(reader.opening(text)) for text in texts]
        batches, outputs = self._batches(texts, reader), []
        precision = torch.autocast("cpu", torch.bfloat16, enabled=self.uses_bfloat16)
        with self._limited_to(reader.max_tokens), torch.no_grad(), precision:
            for rows in batches:
                features = self._features([texts[row] for row in rows], reader.prefix)
                pooled = self._pool(batch_to_device(features, self.network.device), bool(states))
                parts = [
                    pooled[0].float() if state == OWN_VECTOR else pooled[1][:, state]
                    for state in states or [OWN_VECTOR]
                ]
                outputs.append(torch.stack(parts, dim=1))
        vectors = torch.cat(outputs).float().cpu().numpy()
        return np.asarray(vectors[np.argsort(np.concatenate(batches))])

    def save(self, folder: Path) -> None:
        """Save the model in the library's format, so that copies of one model give equal files."""
        with self._lock, quietly():
            if tokenizer := getattr(self.network.tokenizer, "backend_tokenizer", None):
                tokenizer.no_truncation()  # it would save how it last cut and padded
                tokenizer.no_padding()
            self.network.save(str(folder), create_model_card=False)

    def export(self, folder: Path, int8: bool) -> None:
        """Write the model as an ONNX graph. The graph is cached, since every job exports it."""
        from textsweep_plugins.encoder.quantising import write_in_int8

        if int8 not in self._exports:
            kept = tempfile.TemporaryDirectory()
            if int8:
                write_in_int8(self.convert, Path(kept.name))
            else:
                self.convert(Path(kept.name))
            self._exports[int8] = kept
        shutil.copytree(self._exports[int8].name, folder, copy_function=shutil.copyfile)

    def convert(self, folder: Path) -> None:
        """Write the model as a float32 graph.

        Raises:
            UserError: If it cannot be converted, or the graph gives other vectors.
        """
        from textsweep_plugins.encoder import converting

        if (network := converting.on_cpu(self.network)) is not self.network:
            LibraryModel(network).convert(folder)
            return

        def forward(ids: Tensor) -> Sequence[Tensor]:
            features = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
            return self._pool(features, with_states=bool(self.depth))

        reader = Reader(self.tokenizer, self.max_tokens)
        with self._lock:
            converting.write_graph(self.network, forward, self.network.tokenizer, reader, folder)
        original = copy.copy(self)
        original.uses_bfloat16 = False
        reader = converting.trial_reader(self.tokenizer, self.max_tokens)
        converting.check_graph(folder, reader, converting.trial_vectors(original.read, reader))

    @contextmanager
    def _limited_to(self, max_tokens: int) -> Iterator[None]:
        """Lock the network while the block runs, and limit it to this many tokens."""
        with self._lock:
            if max_tokens >= self.max_tokens or not callable(self.network.tokenizer):
                yield
                return
            usual, self.network.max_seq_length = self.network.max_seq_length, max_tokens
            try:
                yield
            finally:
                self.network.max_seq_length = usual

    def _features(self, texts: list[str], prefix: str) -> Any:
        """Tokenize a batch as `Reader.encode` does, which leaves no space after a bare prefix."""
        bare_prefix = prefix.rstrip()
        if all(texts) or bare_prefix == prefix:
            return self.network.preprocess(texts, prefix)
        spaces = prefix.removeprefix(bare_prefix)
        return self.network.preprocess([text and spaces + text for text in texts], bare_prefix)

    def _batches(self, texts: Sequence[str], reader: Reader) -> list[list[int]]:
        if self.network.device.type == "cpu" and reader.has_limit:
            return equal_length_batches(reader.encode(texts), _TOKENS_PER_BATCH_ON_A_CPU)
        rows = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
        return [rows[i : i + self.batch_size] for i in range(0, len(rows), self.batch_size)]

    def _pool(self, features: dict[str, Any], with_states: bool) -> list[Tensor]:
        """Return the sentence vectors and, if asked, all the states that `Backend.read` lists."""
        if with_states:
            self._config.output_hidden_states = True
        outputs = self.network(features)
        vectors = outputs["sentence_embedding"][:, : self.network.truncate_dim]
        if not with_states:
            return [vectors]
        layers, mask = outputs["all_layer_embeddings"], features["attention_mask"]
        shares = (mask / mask.sum(1, keepdim=True))[:, None]  # (texts, 1, tokens)
        is_first = (mask * (mask.cumsum(1) == 1))[:, None].float()  # padding may be on the left
        with torch.autocast("cpu", enabled=False):
            means = [shares @ layer.float() for layer in layers]
            first_token = is_first @ layers[-1].float()
        return [vectors, torch.cat([*means, first_token], dim=1)]
