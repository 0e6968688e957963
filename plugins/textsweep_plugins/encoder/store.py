"""Opens the backend of a named encoder. On a CPU it is converted once, and kept in the cache."""

import gc
import hashlib
import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock

from textsweep import Context, UserError, atomic_path
from textsweep_plugins.encoder import GRAPH, TOKENIZER
from textsweep_plugins.encoder.backend import Backend
from textsweep_plugins.encoder.hub import fetching, hub_revision, makers_prefix, source_of
from textsweep_plugins.encoder.opening import open_sentence_model

if TYPE_CHECKING:
    from textsweep_plugins.encoder.library_model import LibraryModel

_CONVERSION_VERSION = 2  # raise it when a change to the conversion changes any vector
_DESCRIPTION = "encoder.json"
_MIN_WIDTH_FOR_INT8 = 128  # in a narrower encoder, the products are not what takes the time
_MIN_INT8_SIMILARITY = 0.95


class Request(NamedTuple):
    """Which encoder to open, and how. The fields are the options of `embedder=sentence`."""

    name: str
    precision: str | None
    batch_size: int


@dataclass(frozen=True)
class OpenEncoder:
    """A named encoder that is ready to run.

    Attributes:
        backend: Runs the encoder.
        precision: The precision that it computes in. None is the library's default.
        prefix: The prefix that its authors recommend before each text.
        version: Identifies its weights.
        key: A digest of everything that its vectors depend on.
        note: If the encoder runs more slowly than was asked for, a message that says why.
    """

    backend: Backend
    precision: str | None
    prefix: str
    version: str
    key: str
    note: str = ""


_OPEN: dict[str, tuple[object, OpenEncoder]] = {}  # by name, with how it was opened


def open_named(request: Request, context: Context) -> OpenEncoder:
    """Return an encoder from the hub or a folder. It stays open for later jobs of this process.

    Raises:
        UserError: If it cannot be loaded.
    """
    device = context.device
    if device == "cuda":  # a worker's next job may have been given another GPU
        import torch

        device = f"cuda:{torch.cuda.current_device()}"
    conditions = request, device, context.cache_dir.absolute()
    kept = _OPEN.get(request.name)
    if kept is None or kept[0] != (conditions, _version_of(request.name)):
        with fetching(request.name, context):
            encoder = _open(request, device, context)
        _OPEN[request.name] = (conditions, _version_of(request.name)), encoder
    return _OPEN[request.name][1]


def make_room(*wanted: str) -> None:
    """Close all but these encoders, before opening any. A multilingual one can take nearly 1 GB."""
    unwanted = _OPEN.keys() - set(wanted)
    for name in unwanted:
        del _OPEN[name]
    if unwanted and "torch" in sys.modules:
        gc.collect()  # torch's networks refer to themselves, so they linger until a collection


def _open(request: Request, device: str, context: Context) -> OpenEncoder:
    if device != "cpu" or request.precision in (None, "bfloat16"):
        return _on_torch(request, device)
    try:
        folder = _converted(request, context)
    except OSError as error:
        return _on_torch(request, device, f"Its ONNX graph cannot be cached ({error.strerror}).")
    description = json.loads((folder / _DESCRIPTION).read_bytes())
    if not (folder / GRAPH).exists():
        return _on_torch(request, device, description["problem"])

    from textsweep_plugins.encoder.graph import Graph

    graph = Graph(folder)
    prefix = makers_prefix(request.name, description["prompts"], description["default_prompt"])
    note = ""
    if description["problem"]:
        note = (
            f"{request.name} runs in float32, which is slower than int8. {description['problem']}"
        )
    return OpenEncoder(graph, graph.precision, prefix, _version_of(request.name), folder.name, note)


def _on_torch(request: Request, device: str, problem: str = "") -> OpenEncoder:
    model = _load(request, device)
    precision = request.precision and ("bfloat16" if model.uses_bfloat16 else "float32")
    prefix = makers_prefix(request.name, model.network.prompts, model.network.default_prompt_name)
    note = problem and f"{request.name} runs on torch, which is slower than ONNX. {problem}"
    weights = _version_of(request.name)
    key = _digest([weights, "torch", model.uses_bfloat16])
    return OpenEncoder(model, precision, prefix, weights, key, note)


def _load(request: Request, device: str) -> "LibraryModel":
    from textsweep_plugins.encoder.library_model import LibraryModel

    try:
        network = open_sentence_model(source_of(request.name), device)
    except Exception as error:  # the hub's client and each kind of network raise different errors
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load the sentence model '{request.name}' ({cause}). Check embedder.name and "
            "your network connection, or set embedder.name to a folder that holds the model."
        ) from error
    return LibraryModel(network, request.batch_size, bfloat16=request.precision == "bfloat16")


def _converted(request: Request, context: Context) -> Path:
    """Return the cache's folder with the encoder's graph, or with the reason that it has none."""
    if _is_whole(folder := _folder_for(request, context)):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):
        if _is_whole(folder := _folder_for(request, context)):  # another job has converted it
            return folder
        model = _load(request, "cpu")
        folder = _folder_for(request, context)  # now that its revision on the hub is known
        shutil.rmtree(folder, ignore_errors=True)
        converting = context.progress(f"Converting {request.name} to ONNX (needed only once)")
        with context.downloading(), converting, atomic_path(folder) as draft:
            draft.mkdir()
            description = {
                "problem": _convert(model, request.precision, draft),
                "prompts": model.network.prompts,
                "default_prompt": model.network.default_prompt_name,
                "sizes": _file_sizes(draft),
            }
            (draft / _DESCRIPTION).write_text(json.dumps(description), encoding="utf-8")
    del model
    gc.collect()
    return folder


def _is_whole(folder: Path) -> bool:
    """Return whether a conversion is there, and none of its files has been deleted or cut short."""
    try:
        return bool(
            json.loads((folder / _DESCRIPTION).read_bytes())["sizes"] == _file_sizes(folder)
        )
    except (OSError, ValueError, KeyError):
        return False


def _file_sizes(folder: Path) -> dict[str, int]:
    files = [*folder.glob(TOKENIZER), *folder.glob(f"{GRAPH}*")]
    return {file.name: file.stat().st_size for file in files}


def _convert(model: "LibraryModel", precision: str | None, folder: Path) -> str:
    """Write the fastest accurate graph, and return any reason why it is not the one asked for."""
    from textsweep_plugins.encoder import converting
    from textsweep_plugins.encoder.graph import Graph
    from textsweep_plugins.encoder.quantising import write_quantised

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        chosen, problem = Path(scratch, "float32"), ""
        try:
            model.convert(chosen)
        except UserError as error:
            return str(error)
        reader = converting.trial_reader(model.tokenizer, model.max_tokens)
        expected = converting.trial_vectors(model.read, reader)
        is_wide = expected.shape[1] >= _MIN_WIDTH_FOR_INT8
        if precision == "int8" or (precision == "auto" and is_wide):
            write_quantised(chosen, quantised := Path(scratch, "int8"))
            actual = converting.trial_vectors(Graph(quantised).read, reader)
            if converting.centred_similarity(actual, expected) >= _MIN_INT8_SIMILARITY:
                chosen = quantised
            else:
                problem = "Quantising it to int8 changes its vectors too much."
        for file in chosen.iterdir():
            file.rename(folder / file.name)
    return problem


def _folder_for(request: Request, context: Context) -> Path:
    # A later version of the libraries may convert what these cannot.
    libraries = [_CONVERSION_VERSION, version("torch"), version("transformers")]
    key = _digest([_version_of(request.name), request.precision, libraries])
    return context.cache_dir / "encoders" / key


def _version_of(name: str) -> str:
    """Return what identifies an encoder's weights: its commit on the hub, or its files' digest."""
    folder = Path(source_of(name))
    if not folder.is_dir():
        return _digest([name, hub_revision(name)])
    files = sorted(filter(Path.is_file, folder.absolute().rglob("*")))
    return _digest_of_files(tuple((file, file.stat().st_mtime_ns) for file in files))


@lru_cache(maxsize=16)
def _digest_of_files(files: tuple[tuple[Path, int], ...]) -> str:
    return digest_of_files([path for path, _ in files])


def digest_of_files(paths: list[Path]) -> str:
    """Return a digest of the names and contents of some files."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append([path.name, hashlib.file_digest(file, "sha256").hexdigest()])
    return _digest(digests)


def _digest(values: list[Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]
