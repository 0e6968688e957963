"""What the plugins that use a pretrained encoder share: where it comes from, and its prefix."""

import gc
import re
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

# From the makers' model cards, for encoders whose own config names no prompt.
_PREFIXES = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
    r"nomic-embed-text-.*": "classification: ",
}
_KEPT: dict[Hashable, Any] = {}  # one at most


def kept_open(key: Hashable, open_it: Callable[[], Any]) -> Any:
    """An encoder that stays open from job to job, until another needs its memory."""
    if (opened := _KEPT.get(key)) is None:
        make_room()
        opened = _KEPT[key] = open_it()
    return opened


def make_room() -> None:
    """Call this before opening an encoder. A multilingual one takes nearly 1 GB."""
    _KEPT.clear()
    gc.collect()  # networks refer to themselves, so they linger until a collection


def source_of(name: str) -> str:
    """A folder's path with ~ expanded, or else the hub name as it is."""
    folder = Path(name).expanduser()
    return str(folder) if folder.is_dir() else name


def makers_prefix(name: str, prompts: Mapping[str, str | None], default: str | None) -> str:
    """What an encoder's makers ask to have before a text that is to be classified.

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


def announce_download(name: str, note: Callable[[str], None]) -> None:
    """Say what is about to be fetched from the hub, and how large it is, if that is one file."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    if Path(name).expanduser().is_dir():
        return
    for weights in ("model.safetensors", "pytorch_model.bin"):
        with suppress(Exception):  # loading it will say what is wrong with the name or the network
            if isinstance(try_to_load_from_cache(name, weights), str):
                return
            size = get_hf_file_metadata(hf_hub_url(name, weights)).size or 0
            note(f"{name} ({size / 1e6:,.0f} MB) is downloaded once, to the Hugging Face cache.")
            return
