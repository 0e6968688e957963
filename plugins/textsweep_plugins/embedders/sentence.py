"""Vectors from a sentence-transformers model (Reimers and Gurevych 2019)."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from textsweep import Context, Documents, UserError
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.text_cache import Vectors, cached_vectors

_CHARACTERS_A_TOKEN = 20  # at most, in practice: a text is cut before it is tokenised


@dataclass
class SentenceVectors:
    """In training it holds no network, so that the stage cache can keep it for nothing."""

    options: SentenceOptions
    context: Context | None = None  # in training
    fingerprint: str = ""
    loaded: Any = None  # from a saved model

    @classmethod
    def fit(cls, options: SentenceOptions, train: Documents, context: Context) -> Self:
        network, fingerprint = _opened(options.name, options.max_tokens, context.device)
        limit = network.max_seq_length or 10**6
        if cut := sum(len(words) > limit for words in train.words):
            context.note(f"Training texts with more words than the {limit} tokens read: {cut:,}.")
        place = Context(context.cache_dir, device=context.device, bounded_dir=context.bounded_dir)
        return cls(options, place, fingerprint)

    def embed(self, documents: Documents) -> Vectors:
        if self.context is None or self.context.bounded_dir is None:
            return self._encode(list(documents.texts))
        path = self.context.bounded_dir / f"{self.fingerprint}.db"
        return cached_vectors(path, documents.texts, self._encode)

    def save(self, folder: Path) -> None:
        self._network.save(str(folder / "network"), create_model_card=False)
        options = replace(self.options, name=Path(self.options.name).name)
        (folder / "options.json").write_text(json.dumps(vars(options)), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> Self:
        options = SentenceOptions(**json.loads((folder / "options.json").read_bytes()))
        _refuse_code(folder / "network")
        return cls(options, loaded=_open(str(folder / "network"), options.max_tokens, device))

    @property
    def _network(self) -> Any:
        if self.context is None:
            return self.loaded
        name = self.options.name
        network, fingerprint = _opened(name, self.options.max_tokens, self.context.device)
        if fingerprint != self.fingerprint:
            stages = self.context.cache_dir / "stages"
            raise UserError(f"{name} has changed since it was cached. Delete {stages}.")
        return network

    def _encode(self, texts: list[str]) -> Vectors:
        """The library sorts them by length, so that a batch has little padding."""
        network = self._network
        longest = _CHARACTERS_A_TOKEN * min(network.max_seq_length or 10**6, 10**6)
        vectors = network.encode(
            [" ".join(text.split())[:longest] for text in texts],
            batch_size=self.options.batch_size,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float32)


@lru_cache(maxsize=1)
def _opened(name: str, max_tokens: int | None, device: str) -> tuple[Any, str]:
    """The network, and a digest of what its vectors depend on."""
    folder = Path(name).expanduser()
    try:
        network = _open(str(folder) if folder.is_dir() else name, max_tokens, device)
    except Exception as error:  # the hub's client and each kind of network have their own
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load the sentence model '{name}' ({cause}). Check embedder.name and the "
            "network, or set it to a folder that holds the model."
        ) from error
    digest = hashlib.sha256(f"{name} {network} {network.max_seq_length}".encode())
    for weights in network.state_dict().values():
        digest.update(weights.float().cpu().numpy().tobytes())
    return network, digest.hexdigest()[:32]


def _open(source: str, max_tokens: int | None, device: str | None) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    network = SentenceTransformer(source, device=device, trust_remote_code=False)
    if max_tokens and max_tokens < (network.max_seq_length or 0) < 10**6:
        network.max_seq_length = max_tokens
    return network


def _refuse_code(folder: Path) -> None:
    """The library imports the classes that modules.json names, and unpickles some files."""
    modules = json.loads((folder / "modules.json").read_bytes())
    if not all(module["type"].startswith("sentence_transformers.") for module in modules):
        raise ValueError("modules.json names code from outside sentence-transformers")
    if any(path.suffix in (".py", ".bin", ".pt", ".pkl") for path in folder.rglob("*")):
        raise ValueError("the network's folder holds code or pickles")
