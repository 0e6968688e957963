"""What the plugins that use a pretrained encoder share: where it comes from, and its prefix."""

import gc
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from textsweep import Context, is_downloaded

# From the makers' model cards, for encoders whose own config names no prompt.
_PREFIXES = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
    r"nomic-embed-text-.*": "classification: ",
}
_KEPT: dict[str, tuple[Hashable, Any]] = {}  # by name: which version of it, and the encoder


def kept_open(name: str, version: Hashable, open_it: Callable[[], Any]) -> Any:
    """An encoder that stays open from job to job, until another needs its memory."""
    if name not in _KEPT or _KEPT[name][0] != version:
        _KEPT[name] = version, open_it()
    return _KEPT[name][1]


def make_room(*wanted: str) -> None:
    """Close all but these, before opening any. A multilingual one takes nearly 1 GB."""
    for name in _KEPT.keys() - set(wanted):
        del _KEPT[name]
    if not wanted or _KEPT.keys() != set(wanted):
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


@contextmanager
def fetching(name: str, context: Context) -> Iterator[None]:
    """For a block that opens an encoder. If it is not here yet, say so, and how large it is."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if is_downloaded(name):
        yield
        return
    with context.downloading():
        for weights in ("model.safetensors", "pytorch_model.bin"):
            with suppress(
                Exception
            ):  # opening it will say what is wrong with the name or the network
                size = (get_hf_file_metadata(hf_hub_url(name, weights)).size or 0) / 1e6
                context.note(
                    f"{name} ({size:,.0f} MB) is downloaded once, to the Hugging Face cache."
                )
                break
        yield
