"""The one place that opens a pretrained network. It runs no code from the hub or from a folder."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from textsweep_plugins.encoder.hub import is_cached

T = TypeVar("T")

# Settings that have transformers fetch a kernel. Nothing that textsweep saves has one.
_FETCHING = re.compile(r"_?(quantization_config|experts_implementation|gguf_file)")


def open_encoder(source: str, *, saved: bool = False) -> tuple[Any, Any]:
    """Return an encoder of transformers in float32, and its tokenizer.

    Args:
        source: A folder, or a name on the hub.
        saved: Whether the folder is part of a saved model, and so must hold no code or pickles.
    """
    import transformers

    def open_with(**options: Any) -> tuple[Any, Any]:
        config = transformers.AutoConfig.from_pretrained(source, **options)
        kind: Any = transformers.AutoModel
        if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
            kind = transformers.AutoModelForTextEncoding  # of T5, the encoder alone
        encoder = _open_weights(partial(kind.from_pretrained, source, **options), saved)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
        tokenizer.truncation_side = "right"
        return encoder, tokenizer

    return _from_disk_if_possible(open_with, source, saved, "tokenizer_config.json")


def open_sentence_model(source: str, device: str | None, *, saved: bool = False) -> Any:
    """Return a `SentenceTransformer` in float32. The arguments are as for `open_encoder`."""
    from sentence_transformers import SentenceTransformer

    def open_with(**options: Any) -> Any:
        opener = partial(SentenceTransformer, source, device=device, **options)
        return _open_weights(lambda **weights: opener(model_kwargs=weights), saved).float()

    return _from_disk_if_possible(open_with, source, saved, "modules.json")


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the progress bars of transformers, and its list of the weights of an unread head."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _from_disk_if_possible(
    open_with: Callable[..., T], source: str, saved: bool, needed_file: str
) -> T:
    """Open a model, and ask the hub only if its cache lacks something.

    The libraries silently use defaults for a missing `needed_file`, so that is checked first.
    """
    open_safely = partial(open_with, trust_remote_code=False)
    with quietly():
        if saved:
            _refuse_code(Path(source))
            return open_safely(local_files_only=True)
        if is_cached(source, needed_file):
            with suppress(OSError, TypeError):  # a download may have been cut short
                return open_safely(local_files_only=True)
        return open_safely(local_files_only=False)


def _open_weights(open_it: Callable[..., Any], saved: bool) -> Any:
    """Load the weights, overruling a config that asks for float16 or for a kernel from the hub."""
    import torch
    from transformers.integrations import hub_kernels

    options: dict[str, Any] = {"dtype": torch.float32, "use_kernels": False, "kernel_config": None}
    if hasattr(hub_kernels, "allow_all_hub_kernels"):  # early versions lack the option
        options["allow_all_kernels"] = False
    if saved:
        options["use_safetensors"] = True
    try:
        return open_it(attn_implementation="sdpa", **options)
    except ValueError:
        return open_it(attn_implementation="eager", **options)


def _refuse_code(folder: Path) -> None:
    """Raise ValueError if loading the folder could import foreign code or unpickle a file."""
    if any(path.suffix in (".py", ".bin", ".pt", ".pkl") for path in folder.rglob("*")):
        raise ValueError("the network's folder holds code or pickles")
    for path in folder.rglob("modules.json"):
        modules = json.loads(path.read_bytes())
        if not all(module["type"].startswith("sentence_transformers.") for module in modules):
            raise ValueError("modules.json names code from outside sentence-transformers")
    for path in folder.rglob("*config.json"):
        if named := list(filter(_FETCHING.fullmatch, _keys(json.loads(path.read_bytes())))):
            raise ValueError(f"{path.name} names code from the hub, in {named[0]}")


def _keys(config: Any) -> Iterator[str]:
    """Yield the keys that have a value, at any depth."""
    for key, value in config.items() if isinstance(config, dict) else ():
        if value is not None:
            yield key
            yield from _keys(value)
