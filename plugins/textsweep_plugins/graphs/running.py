"""Runs a saved graph on texts. No text's vector depends on the others."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from textsweep import thread_count
from textsweep_plugins.graphs import GRAPH, TOKENIZER

_TOKENS_A_BATCH = 256


class Graph:
    def __init__(self, folder: Path, *, int8: bool) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads = thread_count()
        options.log_severity_level = 3  # errors
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            str(folder / GRAPH), options, ["CPUExecutionProvider"]
        )
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        # In int8 the scales come from the whole batch, so each text goes alone.
        self._tokens_a_batch = 0 if int8 else _TOKENS_A_BATCH

    @property
    def max_tokens(self) -> int:
        return int((self.tokenizer.truncation or {})["max_length"])

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Of all of a text's tokens, however many."""
        return list(self._uncut.encode(_whole(text), add_special_tokens=False).offsets)

    def read(self, texts: Sequence[str], filler: int = 0) -> NDArray[np.float32]:
        """`filler` is the id that stands for a text with no token."""
        ids = [
            encoding.ids or [filler]
            for encoding in self.tokenizer.encode_batch(list(map(_whole, texts)))
        ]
        of_length, batches = defaultdict(list), []
        for row, text_ids in enumerate(ids):
            of_length[len(text_ids)].append(row)
        for length, rows in of_length.items():
            size = max(1, self._tokens_a_batch // length)
            batches += [rows[at : at + size] for at in range(0, len(rows), size)]

        def run(rows: list[int]) -> NDArray[np.float32]:
            batch = np.array([ids[row] for row in rows], np.int64)
            return np.asarray(self._session.run(None, {"ids": batch})[0])

        if len(batches) == 1:
            return run(batches[0])
        with ThreadPoolExecutor(self._threads) as pool:
            vectors = np.concatenate(list(pool.map(run, batches)))
        return np.asarray(vectors[np.argsort(np.concatenate(batches))])

    @cached_property
    def _uncut(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.tokenizer.to_str())
        tokenizer.no_truncation()
        return tokenizer


def _whole(text: str) -> str:
    """Half of an emoji would stop the tokenizer."""
    return text.encode(errors="replace").decode()
