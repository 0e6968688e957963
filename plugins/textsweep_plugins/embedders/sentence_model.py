"""A sentence-transformers model, read in the quickest way that suits it and the processor."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from textsweep import UserError
from textsweep_plugins.embedders.text_cache import Vectors
from textsweep_plugins.encoders import kept_open, make_room, source_of
from textsweep_plugins.opening import open_sentence_model
from textsweep_plugins.windows import count_tokens

NO_LIMIT = 10**6  # tokens; some models give 1e30, and some nothing
_TOKENS_A_BATCH_ON_A_CPU = 1_024  # larger batches are slower there, for the memory that they take
_TEXTS_COUNTED, _MOST_COUNTS_KEPT = 1_000, 300_000
_TRIAL_TEXTS = ("The Parcel came LATE, but the café's soup was good!", "送餐很快 42")
_LEAST_COSINE = 0.98


@dataclass
class Weights:
    network: Any
    quick: dict[str, Any] = field(default_factory=dict)  # by precision; None if it cannot be had


class SentenceModel:
    """Most of what a fit asks needs only the tokenizer, so the weights may be closed meanwhile."""

    def __init__(self, weights: Callable[[], Weights]) -> None:
        self._weights, self._counts = weights, dict[str, int]()
        self._speeds: dict[str | None, float] = {}
        network = weights().network
        self.tokenizer, self.device = network.tokenizer, network.device
        self.prompts, self.default_prompt_name = network.prompts, network.default_prompt_name
        self.own_limit = int(min(network.max_seq_length or NO_LIMIT, NO_LIMIT))
        self._width = network.get_embedding_dimension() or 0
        self.fingerprint = ""

    def network(self, limit: int) -> Any:
        """It reads this many tokens of a text."""
        network = self._weights().network
        if limit < NO_LIMIT:
            network.max_seq_length = limit
        return network

    def precision(self, asked: str | None) -> str | None:
        """The one that is used here. None is the library's own code."""
        from textsweep_plugins.transformer.products import usable

        if asked is None:
            return None
        return usable(asked, self._width) if self.device.type == "cpu" else "float32"

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """A count stops once it has passed the model's own limit."""
        if len(self._counts) > _MOST_COUNTS_KEPT:
            self._counts = {}
        counts = self._counts
        new = [text for text in texts if text not in counts]
        for start in range(0, len(new), _TEXTS_COUNTED):
            some = new[start : start + _TEXTS_COUNTED]
            counts.update(
                zip(some, count_tokens(self.tokenizer, some, self.own_limit), strict=True)
            )
        return [counts[text] for text in texts]

    def read(
        self, texts: list[str], prefix: str | None, limit: int, precision: str | None, batch: int
    ) -> Vectors:
        """Of unit length."""
        network = self.network(limit)
        if texts and precision and (quick := self._quick(precision, prefix or "", limit)):
            return _read_quickly(network, quick, [(prefix or "") + text for text in texts], limit)
        if self.device.type == "cpu":
            tokens = min(limit, 1 + max(map(len, texts), default=0) // 4)  # about
            batch = min(batch, 1 + _TOKENS_A_BATCH_ON_A_CPU // tokens)
        return _read_as_the_library_does(network, texts, prefix, batch)

    def seconds_a_token(self, prefix: str, precision: str | None) -> float:
        """At best. It is timed on made-up texts, which no cache knows."""
        if precision not in self._speeds:
            texts = ["a " * 28] * (32 if self.device.type == "cpu" else 1_024)
            self.read(texts[:1], prefix, self.own_limit, precision, 1)  # the first is slower
            started = time.perf_counter()
            self.read(texts, prefix, self.own_limit, precision, 32)
            self._speeds[precision] = (time.perf_counter() - started) / (32 * len(texts))
        return self._speeds[precision]

    def _quick(self, precision: str, prefix: str, limit: int) -> Any:
        """A model may do more than meets the eye, so the quick way must first match the library."""
        from textsweep_plugins.transformer.packed import Quick, can_be_packed

        weights = self._weights()
        if precision not in weights.quick:
            network, encoder = weights.network, getattr(weights.network[0], "auto_model", None)
            quick = None
            if encoder and can_be_packed(encoder) and _pools_every_token(network):
                quick, texts = Quick(encoder, precision), list(_TRIAL_TEXTS)
                ours = _read_quickly(network, quick, [prefix + text for text in texts], limit)
                cosines = (ours * _read_as_the_library_does(network, texts, prefix, 1)).sum(axis=1)
                quick = quick if cosines.min() >= _LEAST_COSINE else None
            weights.quick[precision] = quick
        return weights.quick[precision]


def _pools_every_token(network: Any) -> bool:
    later = list(network)[1:]
    is_usual = {type(module).__name__ for module in later} <= {"Pooling", "Dense", "Normalize"}
    is_whole = all(getattr(module, "include_prompt", True) for module in later)
    return is_usual and is_whole and not network.truncate_dim


def _read_quickly(network: Any, quick: Any, texts: list[str], limit: int) -> Vectors:
    import torch

    def pool(states: Any) -> Any:
        features = {"token_embeddings": states, "attention_mask": torch.ones(states.shape[:2])}
        for module in list(network)[1:]:
            features = module(features)
        return torch.nn.functional.normalize(features["sentence_embedding"])

    whole = [text.strip().encode(errors="replace").decode() for text in texts]
    ids = network.tokenizer(whole, truncation=True, max_length=limit)["input_ids"]
    return np.asarray(quick.pooled(ids, pool))


def _read_as_the_library_does(
    network: Any, texts: list[str], prefix: str | None, batch: int
) -> Vectors:
    asked = {"batch_size": batch, "normalize_embeddings": True, "show_progress_bar": False}
    return np.asarray(network.encode(texts, prompt=prefix, **asked), np.float32)


def saved_model(folder: Path, device: str | None) -> SentenceModel:
    make_room()
    weights = Weights(open_sentence_model(str(folder), device, saved=True).eval())
    return SentenceModel(lambda: weights)


def named_model(name: str, device: str) -> SentenceModel:
    """From the hub or a folder, with a digest of what its vectors depend on."""
    if device == "cuda":  # a worker's next job may have been given another GPU
        import torch

        device = f"cuda:{torch.cuda.current_device()}"
    folder = Path(source_of(name)).absolute()
    files = sorted(folder.rglob("*")) if folder.is_dir() else []
    return _described(name, device, tuple((file, file.stat().st_mtime_ns) for file in files))


@lru_cache(maxsize=6)
def _described(name: str, device: str, files: object) -> SentenceModel:
    weights = partial(kept_open, name, (device, files), partial(_open, name, device))
    model, network = SentenceModel(weights), weights().network
    digest = hashlib.sha256(f"{name} {network} {model.own_limit}".encode())
    for tensor in network.state_dict().values():
        digest.update(tensor.float().cpu().contiguous().numpy())
    model.fingerprint = digest.hexdigest()[:32]
    return model


def _open(name: str, device: str) -> Weights:
    try:
        return Weights(open_sentence_model(source_of(name), device).eval())
    except Exception as error:  # the hub's client and each kind of network have their own
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load the sentence model '{name}' ({cause}). Check embedder.name and the "
            "network, or set it to a folder that holds the model."
        ) from error
