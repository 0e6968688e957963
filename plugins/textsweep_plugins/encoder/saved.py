"""Opens the encoder in a saved model or an export. Equal copies share one backend."""

from collections.abc import Hashable
from pathlib import Path
from weakref import WeakValueDictionary

from textsweep_plugins.encoder import GRAPH
from textsweep_plugins.encoder.backend import Backend
from textsweep_plugins.encoder.opening import open_sentence_model
from textsweep_plugins.encoder.store import digest_of_files, make_room

_IN_USE: WeakValueDictionary[Hashable, Backend] = WeakValueDictionary()


def open_saved(
    folder: Path, device: str | None, precision: str | None, batch_size: int, has_batch_scales: bool
) -> Backend:
    """Return the backend for what `Backend.save` or `Backend.export` wrote.

    Args:
        folder: It holds either a graph, which always runs on a CPU, or the library's own files.
        device: Where the library's files run.
        precision: The precision that the model was trained with.
        batch_size: The number of texts that a GPU reads at once.
        has_batch_scales: As for `Graph`.
    """
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    key = digest_of_files(files), device, precision, batch_size, has_batch_scales
    backend = _IN_USE.get(key)
    if backend is not None:
        return backend

    if (folder / GRAPH).exists():
        from textsweep_plugins.encoder.graph import Graph

        backend = Graph(folder, has_batch_scales=has_batch_scales)
    else:
        from textsweep_plugins.encoder.library_model import LibraryModel

        make_room()
        network = open_sentence_model(str(folder), device, saved=True)
        backend = LibraryModel(network, batch_size, bfloat16=precision == "bfloat16")
    _IN_USE[key] = backend
    return backend
