"""Gets the table of `embedder=static`: from a model2vec model, or distilled from an encoder."""

import hashlib
import io
import json
import logging
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from filelock import FileLock
from model2vec import StaticModel

from textsweep import Context, UserError, atomic_path
from textsweep_plugins.embedders import StaticOptions
from textsweep_plugins.embedders.token_table import TokenTable
from textsweep_plugins.encoders import fetching, source_of
from textsweep_plugins.opening import hub_revision, open_encoder
from textsweep_plugins.quantised import Quantised


def token_table(options: StaticOptions, context: Context) -> TokenTable:
    """It is made once, and kept in the cache."""
    source, kept = source_of(options.name), context.cache_dir / "static"
    kept.mkdir(parents=True, exist_ok=True)
    with FileLock(kept / ".lock"):
        if not (kept / _key(source, options)).is_dir():
            table = _as_table(_opened(source, options, context), options.dimensions)
            with atomic_path(kept / _key(source, options)) as draft:
                draft.mkdir()
                table.save(draft)
    context.tags.update(hub_revision(options.name))
    return TokenTable.load(kept / _key(source, options))


def _key(source: str, options: StaticOptions) -> str:
    """It changes with the model's commit on the hub, or with a file in its folder."""
    files = [(file, file.stat().st_mtime_ns) for file in sorted(Path(source).absolute().rglob("*"))]
    described = repr([source, hub_revision(source), files, options.dimensions])
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _opened(source: str, options: StaticOptions, context: Context) -> Any:
    try:
        with fetching(source, context):
            if not _is_encoder(source):
                return StaticModel.from_pretrained(source, force_download=False)
            encoder, tokenizer = open_encoder(source)
    except Exception as error:  # the hub's client and each kind of model have their own
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load '{options.name}' for static vectors ({cause}). Check embedder.name and "
            "the network, or set it to a folder that holds the model."
        ) from error

    from model2vec.distill import distill_from_model

    logging.getLogger("skeletoken").setLevel(logging.ERROR)
    dimensions = min(options.dimensions, encoder.config.hidden_size)
    with context.progress(f"Distilling {options.name}, once"), redirect_stderr(io.StringIO()):
        # On held-out rows, weighing tokens by their rarity lost up to a point.
        return distill_from_model(
            encoder, tokenizer, device="cpu", pca_dims=dimensions, sif_coefficient=None
        )


def _is_encoder(source: str) -> bool:
    """A static model's config says that it is one, or it has none."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    config = Path(source, "config.json")
    try:
        if not Path(source).is_dir():
            config = Path(hf_hub_download(source, config.name))
    except RemoteEntryNotFoundError:
        return False
    described = json.loads(config.read_bytes()) if config.exists() else {}
    return described.get("model_type") not in (None, "model2vec")


def _as_table(model: Any, dimensions: int) -> TokenTable:
    """The first dimensions of such models hold the most."""
    vectors = model.embedding[:, :dimensions].astype("float32")
    if model.token_mapping is not None:
        vectors = vectors[model.token_mapping]
    if model.weights is not None:
        vectors = vectors * model.weights[:, None]
    return TokenTable(model.tokenizer.to_str(), Quantised.of(vectors))
