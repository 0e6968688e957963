"""Builds the token table of `embedder=static`, from a model2vec model or a distilled encoder."""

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
from textsweep_plugins.encoder.hub import fetching, hub_revision, is_cached, source_of
from textsweep_plugins.encoder.opening import open_encoder
from textsweep_plugins.quantised import Quantised


def token_table(options: StaticOptions, context: Context) -> TokenTable:
    """Return the token table of `options.name`. It is built once, then read from the cache."""
    source, cache = source_of(options.name), context.cache_dir / "static"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / ".lock"):
        if not (cache / _cache_key(source, options)).is_dir():
            table = _as_table(_load_or_distil(source, options, context), options.dimensions)
            with atomic_path(cache / _cache_key(source, options)) as draft:
                draft.mkdir()
                table.save(draft)
    context.tags.update(hub_revision(options.name))
    return TokenTable.load(cache / _cache_key(source, options))


def _cache_key(source: str, options: StaticOptions) -> str:
    """Return the cache key, which changes with the model's hub commit or its local files."""
    files = [(file, file.stat().st_mtime_ns) for file in sorted(Path(source).absolute().rglob("*"))]
    description = repr([source, hub_revision(source), files, options.dimensions])
    return hashlib.sha256(description.encode()).hexdigest()[:32]


def _load_or_distil(source: str, options: StaticOptions, context: Context) -> Any:
    """Load a model2vec model, or distil one if `source` is an encoder."""
    try:
        with fetching(source, context):
            if not _is_encoder(source):
                return StaticModel.from_pretrained(source, force_download=False)
            encoder, tokenizer = open_encoder(source)
    except Exception as error:  # the hub client and each model type raise different errors
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load '{options.name}' for static vectors ({cause}). Check embedder.name and "
            "your network connection, or set embedder.name to a folder that holds the model."
        ) from error

    from model2vec.distill import distill_from_model

    logging.getLogger("skeletoken").setLevel(logging.ERROR)
    dimensions = min(options.dimensions, encoder.config.hidden_size)
    with (
        context.progress(f"Distilling {options.name} (needed only once)"),
        redirect_stderr(io.StringIO()),
    ):
        # No SIF weighting: weighting tokens by their rarity lost up to a point on held-out rows.
        return distill_from_model(
            encoder, tokenizer, device="cpu", pca_dims=dimensions, sif_coefficient=None
        )


def _is_encoder(source: str) -> bool:
    """Return whether `source` is an encoder. A static model's config is absent or says so."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    config = Path(source, "config.json")
    try:
        if not Path(source).is_dir():
            is_here = is_cached(source, config.name)
            config = Path(hf_hub_download(source, config.name, local_files_only=is_here))
    except RemoteEntryNotFoundError:
        return False
    except LocalEntryNotFoundError:
        if is_here:  # the cache knows that the model has no config
            return False
        raise
    settings = json.loads(config.read_bytes()) if config.exists() else {}
    return settings.get("model_type") not in (None, "model2vec")


def _as_table(model: Any, dimensions: int) -> TokenTable:
    """Convert a model2vec model to a table. Its first dimensions are kept, as they hold most."""
    vectors = model.embedding[:, :dimensions].astype("float32")
    if model.token_mapping is not None:
        vectors = vectors[model.token_mapping]
    if model.weights is not None:
        vectors = vectors * model.weights[:, None]
    return TokenTable(model.tokenizer.to_str(), Quantised.of(vectors))
