"""What the host knows of the Hugging Face hub."""

from contextlib import suppress
from pathlib import Path


def is_downloaded(name: str) -> bool:
    """Whether a pretrained model can be opened with no download.

    Args:
        name: Its name on the hub, or its folder.

    Example:
        >>> is_downloaded("intfloat/e5-small-v2")
        True
    """
    if Path(name).expanduser().is_dir():
        return True
    with suppress(ImportError, ValueError):  # no extra, or no hub's name
        from huggingface_hub import try_to_load_from_cache

        files = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json")
        return any(isinstance(try_to_load_from_cache(name, file), str) for file in files)
    return False
