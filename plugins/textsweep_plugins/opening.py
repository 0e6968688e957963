"""The one place that opens a pretrained network. It runs no code from the hub or from a folder."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

# Settings that have transformers fetch a kernel. Nothing that textsweep saves has one.
_FETCHING = re.compile(r"_?(quantization_config|experts_implementation|gguf_file)")


def open_encoder(source: str, *, saved: bool = False) -> tuple[Any, Any]:
    """An encoder and its tokenizer. A `saved` one is read from its folder alone."""
    import torch
    import transformers

    safely = _safely(source, saved)
    with quietly():
        config = transformers.AutoConfig.from_pretrained(source, **safely)
        kind: Any = transformers.AutoModel
        if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
            kind = transformers.AutoModelForTextEncoding  # of T5, the encoder alone
        encoder = _without_kernels(
            partial(kind.from_pretrained, source, dtype=torch.float32, **safely), saved
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safely)
    tokenizer.truncation_side = "right"
    return encoder, tokenizer


def open_sentence_model(source: str, device: str | None, *, saved: bool = False) -> Any:
    from sentence_transformers import SentenceTransformer

    opener = partial(SentenceTransformer, source, device=device, **_safely(source, saved))
    with quietly():
        return _without_kernels(lambda **options: opener(model_kwargs=options), saved)


@contextmanager
def quietly() -> Iterator[None]:
    """Without the progress bars of transformers, or its list of the weights of an unread head."""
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


def hub_revision(name: str) -> dict[str, str]:
    """A tag with the commit of a model that has been opened from the hub. A folder has none."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).expanduser().is_dir():
        return {}
    for file in ("modules.json", "config.json"):
        # sentence-transformers looks under its own name for a model that has no owner.
        for repository in (name, f"sentence-transformers/{name}"):
            with suppress(ValueError):
                if isinstance(path := try_to_load_from_cache(repository, file), str):
                    return {f"revision.{name}": Path(path).parent.name}
    return {}


def _safely(source: str, saved: bool) -> dict[str, Any]:
    if saved:
        _refuse_code(Path(source))
    return {"trust_remote_code": False, "local_files_only": saved}


def _without_kernels(open_it: Callable[..., Any], saved: bool) -> Any:
    """These options overrule a config, which may name a kernel to fetch from the hub and run."""
    from transformers.integrations import hub_kernels

    options: dict[str, Any] = {"use_kernels": False, "kernel_config": None}
    if hasattr(hub_kernels, "allow_all_hub_kernels"):  # early versions lack the option
        options["allow_all_kernels"] = False
    if saved:
        options["use_safetensors"] = True
    try:
        return open_it(attn_implementation="sdpa", **options)
    except ValueError:
        return open_it(attn_implementation="eager", **options)


def _refuse_code(folder: Path) -> None:
    """The libraries import the classes that modules.json names, and unpickle some files."""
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
    """Those that have a value, at any depth."""
    for key, value in config.items() if isinstance(config, dict) else ():
        if value is not None:
            yield key
            yield from _keys(value)
