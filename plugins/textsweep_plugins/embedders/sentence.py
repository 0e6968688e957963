"""Vectors from a sentence-transformers model (Reimers and Gurevych 2019)."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from textsweep import Context, Documents, UserError
from textsweep_plugins import windows
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.last_read import LastRead, shared_by
from textsweep_plugins.embedders.text_cache import Vectors, cached_vectors
from textsweep_plugins.encoders import announce_download, kept_open, makers_prefix, source_of
from textsweep_plugins.graphs import REQUIREMENTS
from textsweep_plugins.opening import hub_revision, open_sentence_model, quietly

_NO_LIMIT = 10**6  # tokens; some models give 1e30, and some nothing
_TEXTS_A_STEP = 128  # of the progress bar
_TEXTS_COUNTED = 1_000  # at one time
_TOKENS_A_BATCH_ON_A_CPU = 1_024  # larger batches are slower there, for the memory that they take


@dataclass
class SentenceVectors:
    """In training it holds no network, so that the stage cache can keep it for nothing."""

    options: SentenceOptions  # with the prefix settled, unless it was saved in format 1
    context: Context | None = None  # in training
    fingerprint: str = ""
    loaded: Any = None  # from a saved model
    mean: Vectors | None = None  # of the training texts' vectors, if they are to be centred
    last_read: LastRead | None = None  # of a saved model

    @classmethod
    def fit(cls, options: SentenceOptions, train: Documents, context: Context) -> Self:
        announce_download(options.name, context.note)
        network, fingerprint = _opened(options.name, options.max_tokens, context.device)
        if options.prefix is None:
            prefix = makers_prefix(options.name, network.prompts, network.default_prompt_name)
            options = replace(options, prefix=prefix)
        context.tags.update(hub_revision(options.name))
        has_offsets = getattr(network.tokenizer, "is_fast", False)
        if (options.windows or 1) > 1 and not has_offsets:
            raise UserError(f"The tokenizer of {options.name} gives no offsets. Set windows to 1.")
        place = Context(context.cache_dir, device=context.device, bounded_dir=context.bounded_dir)
        fitted = cls(options, place, fingerprint)
        cut = fitted._share_cut(train) if fitted._has_limit else 0
        if options.windows is None and not (
            fitted._has_limit and has_offsets and cut <= windows.ALMOST_NONE
        ):
            fitted.options = replace(options, windows=1)
        context.metrics["embedder/truncated_documents"] = cut if fitted.options.windows else 0
        if cut and fitted.options.windows:
            context.note(
                "Training texts that are longer than the sentence model reads: "
                f"{round(cut * len(train)):,} ({cut:.0%}). Its options windows and max_tokens "
                "read more."
            )
        if options.centre:
            fitted.mean = fitted._mean_vector(train, context)
        return fitted

    def embed(self, documents: Documents) -> Vectors:
        vectors = self._vectors(documents.texts)
        return vectors if self.mean is None else unit_length(vectors - self.mean)

    def sentence_vectors(self, documents: Documents) -> Vectors:
        return self.embed(documents)

    def too_long(self, documents: Documents) -> list[bool] | None:
        if not self._has_limit:
            return None
        return windows.longer_than(
            list(map(self._tidy, documents.texts)), self._offsets, self._tokens_read
        )

    def save(self, folder: Path) -> None:
        if tokenizer := getattr(self._network.tokenizer, "backend_tokenizer", None):
            # It would save how it last cut and padded, so that copies of one encoder would differ.
            tokenizer.no_truncation()
            tokenizer.no_padding()
        with quietly():
            self._network.save(str(folder / "network"), create_model_card=False)
        options = replace(self.options, name=Path(self.options.name).name)
        (folder / "options.json").write_text(json.dumps(vars(options)), encoding="utf-8")
        if self.mean is not None:
            np.save(folder / "mean.npy", self.mean)

    def export(self, folder: Path, int8: bool) -> Sequence[str]:
        from textsweep_plugins.graphs.writing import write_graph

        network, prefix = self._network, self.options.prefix
        if prefix is None:  # in format 1, the library chose it
            prefix = network.prompts.get(network.default_prompt_name) or ""

        def read(ids: Any) -> Any:
            features = {"input_ids": ids, "attention_mask": ids.new_ones(ids.shape)}
            return network(features)["sentence_embedding"]

        (folder / "network").mkdir()
        write_graph(network, read, network.tokenizer, self._limit, folder / "network", int8)
        described = vars(self.options) | {"prefix": prefix, "int8": int8}
        (folder / "options.json").write_text(json.dumps(described), encoding="utf-8")
        if self.mean is not None:
            np.save(folder / "mean.npy", self.mean)
        return REQUIREMENTS

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> Self:
        options = SentenceOptions(**json.loads((folder / "options.json").read_bytes()))
        network = open_sentence_model(str(folder / "network"), device, saved=True)
        network = _limited(network, options.max_tokens)
        mean = np.load(folder / "mean.npy") if options.centre else None
        reading = options.prefix, options.windows, network.max_seq_length, str(network.device)
        last_read = shared_by(folder / "network", reading)
        return cls(options, loaded=network, mean=mean, last_read=last_read)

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

    @property
    def _limit(self) -> int:
        return int(min(self._network.max_seq_length or _NO_LIMIT, _NO_LIMIT))

    @property
    def _window_size(self) -> int:
        """The tokens of a text that fit beside the prefix and the tokenizer's own marks."""
        return max(1, self._limit - len(self._ids((self.options.prefix or "").rstrip())))

    def _ids(self, text: str) -> list[int]:
        return list(self._network.tokenizer(text)["input_ids"])

    def _offsets(self, text: str) -> Sequence[tuple[int, int]]:
        return windows.offsets_from(self._network.tokenizer)(text)

    @property
    def _has_limit(self) -> bool:
        return self._limit < _NO_LIMIT and callable(self._network.tokenizer)

    @property
    def _tokens_read(self) -> int:
        """At once. Under `windows=null`, a longer text gets as many windows as it needs."""
        return self._window_size * (self.options.windows or 1)

    def _share_cut(self, train: Documents) -> float:
        read, cut = self._tokens_read, 0
        for start in range(0, len(train), _TEXTS_COUNTED):
            texts = [self._tidy(text) for text in train.texts[start : start + _TEXTS_COUNTED]]
            cut += sum(
                count > read for count in windows.count_tokens(self._network.tokenizer, texts, read)
            )
        return cut / len(train)

    def _mean_vector(self, train: Documents, context: Context) -> Vectors:
        texts, sums = sorted(train.texts, key=lambda text: (len(text), text)), []
        with context.progress("Embedding", sum(map(len, texts))) as advance:
            for start in range(0, len(texts), _TEXTS_A_STEP):
                part = texts[start : start + _TEXTS_A_STEP]
                sums.append(self._vectors(part).sum(axis=0, dtype=np.float64))
                advance(sum(map(len, part)))
        return np.asarray(np.sum(sums, axis=0) / len(texts), np.float32)

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        """Before centring, and through the cache."""
        if self.last_read:
            return self.last_read.vectors(texts, self._encode)
        if self.context is None or self.context.bounded_dir is None:
            return self._encode(list(texts))
        key = json.dumps([self.fingerprint, self.options.prefix, self.options.windows])
        path = self.context.bounded_dir / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.db"
        return cached_vectors(path, texts, self._encode)

    def _encode(self, texts: list[str]) -> Vectors:
        texts = [self._tidy(text) for text in texts]
        if self.options.windows == 1:
            return self._read([text[: windows.CHARACTERS_A_TOKEN * self._limit] for text in texts])
        most = self.options.windows or windows.WINDOWS_OF_A_WHOLE_TEXT
        means = windows.mean_over_windows(texts, self._offsets, self._window_size, most, self._read)
        return unit_length(means)

    def _read(self, texts: list[str]) -> Vectors:
        """The library sorts them by length, so that a batch has little padding."""
        size = self.options.batch_size
        if self._network.device.type == "cpu":
            tokens = min(self._limit, 1 + max(map(len, texts), default=0) // 4)  # about
            size = min(size, 1 + _TOKENS_A_BATCH_ON_A_CPU // tokens)
        vectors = self._network.encode(
            texts,
            prompt=self.options.prefix,
            batch_size=size,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float32)

    def _tidy(self, text: str) -> str:
        """With single spaces, and without a prefix that the user has put there already."""
        return " ".join(text.split()).removeprefix(self.options.prefix or "")


def unit_length(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))


def _opened(name: str, max_tokens: int | None, device: str) -> Any:
    if device == "cuda":  # a worker's next job may have been given another GPU
        import torch

        device = f"cuda:{torch.cuda.current_device()}"
    key = name, max_tokens, device
    return kept_open(key, lambda: _open_with_digest(*key))


def _open_with_digest(name: str, max_tokens: int | None, device: str) -> tuple[Any, str]:
    """The network, and a digest of what its vectors depend on."""
    try:
        network = _limited(open_sentence_model(source_of(name), device), max_tokens)
    except Exception as error:  # the hub's client and each kind of network have their own
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load the sentence model '{name}' ({cause}). Check embedder.name and the "
            "network, or set it to a folder that holds the model."
        ) from error
    digest = hashlib.sha256(f"{name} {network} {network.max_seq_length}".encode())
    for weights in network.state_dict().values():
        digest.update(weights.float().cpu().contiguous().numpy())
    return network, digest.hexdigest()[:32]


def _limited(network: Any, max_tokens: int | None) -> Any:
    if max_tokens and max_tokens < (network.max_seq_length or 0) < _NO_LIMIT:
        network.max_seq_length = max_tokens
    return network
