"""Locates and downloads pretrained encoders, and finds the prefix that each expects."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from textsweep import Context, is_downloaded

# From the makers' model cards, for encoders whose own config names no prompt.
_PREFIXES = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
    r"nomic-embed-text-.*": "classification: ",
}


def source_of(name: str) -> str:
    """Return a folder's path with ~ expanded, or else the hub name as it is."""
    folder = Path(name).expanduser()
    return str(folder) if folder.is_dir() else name


def makers_prefix(name: str, prompts: Mapping[str, str | None], default: str | None) -> str:
    """Return the prefix that an encoder's authors recommend for a text that is to be classified.

    `prompts` and `default` are those of its sentence-transformers config.
    """
    for prompt_name, prompt in prompts.items():
        if prompt and prompt_name.lower() == "classification":
            return prompt
    # The hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
    cached = re.search(r"models--.+?--([^/\\]+)", name)
    short_name = cached[1] if cached else Path(name).name
    for pattern, prefix in _PREFIXES.items():
        if re.fullmatch(pattern, short_name.lower()):
            return prefix
    return prompts.get(default or "") or ""


def is_cached(name: str, file: str) -> bool:
    """Return whether the hub's cache has this file of a model, or knows that the model lacks it.

    A model that is cached is opened with no request. Without a network, the hub's client would
    otherwise retry each of its files for half a minute.
    """
    return _from_cache(name, file) is not None


def hub_revision(name: str) -> dict[str, str]:
    """Return a tag with the commit of a model that has been downloaded. A folder has none."""
    if Path(name).expanduser().is_dir():
        return {}
    for file in ("modules.json", "config.json"):
        if isinstance(path := _from_cache(name, file), str):
            return {f"revision.{name}": Path(path).parent.name}
    return {}


def _from_cache(name: str, file: str) -> object:
    """Return a file's path, the client's mark for a file that does not exist, or else None."""
    from huggingface_hub import try_to_load_from_cache

    # sentence-transformers looks under its own name for a model that has no owner.
    for repository in (name, f"sentence-transformers/{name}"):
        with suppress(ValueError):
            if (cached := try_to_load_from_cache(repository, file)) is not None:
                return cached
    return None


@contextmanager
def fetching(name: str, context: Context) -> Iterator[None]:
    """Wrap a block that opens an encoder. If it must be downloaded, say so, with its size."""
    if is_downloaded(name) or is_downloaded(f"sentence-transformers/{name}"):
        yield
        return
    with context.downloading():
        if (megabytes := _megabytes_on_hub(name)) is not None:
            context.note(
                f"Downloading {name} ({megabytes:,.0f} MB) to the Hugging Face cache. This is "
                "needed only once."
            )
        yield


def _megabytes_on_hub(name: str) -> float | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    for weights in ("model.safetensors", "pytorch_model.bin"):
        with suppress(Exception):  # opening it will say what is wrong with the name or the network
            return (get_hf_file_metadata(hf_hub_url(name, weights)).size or 0) / 1e6
    return None
