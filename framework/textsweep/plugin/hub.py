"""Checks whether a model from the Hugging Face hub is available locally."""

from contextlib import suppress
from pathlib import Path


def is_downloaded(name: str) -> bool:
    """Return whether a pretrained model can be opened without a download.

    Args:
        name: The model's name on the hub, or its local folder.

    Example:
        >>> is_downloaded("intfloat/e5-small-v2")
        True
    """
    if Path(name).expanduser().is_dir():
        return True
    with suppress(ImportError, ValueError):  # huggingface_hub is absent, or the name is invalid
        from huggingface_hub import try_to_load_from_cache

        files = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json")
        return any(isinstance(try_to_load_from_cache(name, file), str) for file in files)
    return False
