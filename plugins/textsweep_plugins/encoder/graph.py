"""Runs an encoder's ONNX graph on a CPU. No text's vector depends on the other texts."""

import mmap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from textsweep import thread_count
from textsweep_plugins.encoder import GRAPH, PRECISION, TOKENIZER
from textsweep_plugins.encoder.backend import OWN_VECTOR, Vectors
from textsweep_plugins.encoder.reader import Reader, equal_length_batches
from textsweep_plugins.encoder.tokenizer import FastTokenizer

# The names of a graph's input, and of its outputs. Only a sentence model's graph has the last.
IDS, VECTORS, STATES = "ids", "vectors", "states"

_TOKENS_PER_BATCH = 512  # a larger batch would leave the processor's cache


class Graph:
    """The `Backend` of a folder that holds a graph and its tokenizer.

    Attributes:
        precision: "int8" or "float32". None for an export of format 4 or earlier.
    """

    def __init__(self, folder: Path, *, has_batch_scales: bool = False) -> None:
        """Open a graph.

        Args:
            folder: Holds the graph and its tokenizer. It may be deleted afterwards.
            has_batch_scales: True for an int8 export of format 4 or earlier. Its scales come from
                the whole batch, so each text must be run alone.
        """
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Each core runs its own batch, which is twice as fast as sharing the cores in each one.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3  # errors
        self._session = onnxruntime.InferenceSession(
            str((folder / GRAPH).resolve()), options, ["CPUExecutionProvider"]
        )
        self._tokens_per_batch = 0 if has_batch_scales else _TOKENS_PER_BATCH
        self._files = {path.name: _mapped(path) for path in _files_of_graph(folder)}

        self.tokenizer = FastTokenizer.load(folder / TOKENIZER)
        self.max_tokens = self.tokenizer.saved_limit
        self.precision = self._session.get_modelmeta().custom_metadata_map.get(PRECISION)
        shapes = {output.name: output.shape for output in self._session.get_outputs()}
        self.depth = int(shapes[STATES][1]) - 2 if STATES in shapes else 0
        self.has_one_width = STATES in shapes and shapes[STATES][2] == shapes[VECTORS][1]

    def read(self, texts: Sequence[str], reader: Reader, states: Sequence[int] = ()) -> Vectors:
        """Return pooled states, as `Backend.read` describes."""
        ids, threads = reader.encode(texts), thread_count()
        tokens_per_thread = sum(map(len, ids)) // threads
        batches = equal_length_batches(ids, min(self._tokens_per_batch, tokens_per_thread))

        def run(rows: list[int]) -> Vectors:
            inputs = {IDS: np.array([ids[row] for row in rows], np.int64)}
            if OWN_VECTOR in states:
                layers, own = self._session.run([STATES, VECTORS], inputs)
                return np.concatenate([layers[:, list(states[:-1])], own[:, None]], axis=1)
            if states:
                return np.asarray(self._session.run([STATES], inputs)[0][:, list(states)])
            return np.asarray(self._session.run([VECTORS], inputs)[0][:, None])

        if len(batches) == 1:
            return run(batches[0])
        pool = ThreadPoolExecutor(threads)
        try:
            outputs = np.concatenate(list(pool.map(run, batches)))
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C or a deadline need not wait
        return np.asarray(outputs[np.argsort(np.concatenate(batches))])

    def save(self, folder: Path) -> None:
        """Write a copy of the files that the graph was opened from."""
        folder.mkdir()
        for name, content in self._files.items():
            (folder / name).write_bytes(content)

    def export(self, folder: Path, int8: bool) -> None:
        """Write the same graph, or if `int8` is set and the graph is not, its quantised form."""
        if not int8 or self.precision == "int8":
            self.save(folder)
            return
        from textsweep_plugins.encoder.quantising import write_in_int8

        write_in_int8(self.save, folder)


def _files_of_graph(folder: Path) -> list[Path]:
    """Return the tokenizer, the graph, and any weights that are too large to be inside it."""
    return [folder / TOKENIZER, *folder.glob(f"{GRAPH}*")]


def _mapped(path: Path) -> mmap.mmap:
    """Return a file's content, which takes no memory until it is read, and outlives the file."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
