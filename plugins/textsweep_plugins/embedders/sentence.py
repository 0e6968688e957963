"""Vectors from a sentence-transformers model (Reimers and Gurevych 2019)."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np

from textsweep import Context, Documents, UserError
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.encoder import GRAPH, NO_LIMIT, REQUIREMENTS
from textsweep_plugins.encoder.backend import OWN_VECTOR, Backend, Vectors, unit_length
from textsweep_plugins.encoder.hub import hub_revision
from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.saved import open_saved
from textsweep_plugins.encoder.store import OpenEncoder, Request, make_room, open_named
from textsweep_plugins.encoder.text_encoder import SharedPass, TextEncoder, states_for
from textsweep_plugins.encoder.windows import ALMOST_NONE, WINDOWS_OF_A_WHOLE_TEXT

_TEXTS_PER_STEP = 256  # of the progress bar
_OPTIONS, _MEAN, _NETWORK = "options.json", "mean.npy", "network"

# Saved models that have the same encoder, and read texts in the same way, share its passes.
_SHARED_PASSES: WeakValueDictionary[str, SharedPass] = WeakValueDictionary()
_SECONDS_PER_TOKEN: dict[str, float] = {}  # by `OpenEncoder.key`


@dataclass
class SentenceVectors:
    """The embedder of `embedder=sentence`, used in training and for saved and exported models.

    In training it holds no network, so that the stage cache can store it cheaply.

    Attributes:
        options: The options, with `prefix` and `windows` resolved.
        context: In training, gives the device and the cache folders.
        version: In training, identifies the encoder's weights at the time of fitting.
        loaded: The encoder of a saved model.
        mean: The training texts' mean vector, if vectors are centred.
    """

    options: SentenceOptions
    context: Context | None = None
    version: str = ""
    loaded: TextEncoder | None = None
    mean: Vectors | None = None

    @staticmethod
    def prepare(options: SentenceOptions, context: Context) -> None:
        """Download and convert the encoders, and report the speed of the first."""
        encoder = _open_all(options, context)[0]
        if encoder.key not in _SECONDS_PER_TOKEN:
            _SECONDS_PER_TOKEN[encoder.key] = _seconds_per_token(encoder.backend, context.device)
        context.metrics["time/per_million_tokens"] = 1e6 * _SECONDS_PER_TOKEN[encoder.key]

    @classmethod
    def fit(cls, options: SentenceOptions, train: Documents, context: Context) -> Any:
        """Return the fitted embedder, or with `options.beside`, a union of one for each encoder."""
        _open_all(options, context)
        if not options.beside:
            return cls._fit_one(options, train, context)
        from textsweep_plugins.embedders.side_by_side import SideBySide

        parts = {}
        for number, name in enumerate((options.name, *options.beside), 1):
            part_options = replace(options, name=name, beside=[])
            parts[f"sentence.{number}"] = cls._fit_one(part_options, train, context)
        return SideBySide(parts, dict.fromkeys(parts, len(parts) ** -0.5))

    @classmethod
    def _fit_one(cls, options: SentenceOptions, train: Documents, context: Context) -> Self:
        encoder = open_named(_request(options), context)
        if encoder.note and encoder.note not in context.notes:
            context.note(encoder.note)
        context.tags.update(hub_revision(options.name))
        if options.prefix is None:
            options = replace(options, prefix=encoder.prefix)
        if options.layers is not None:  # a layer's hidden states share a large mean
            options = replace(options, centre=True)
        place = Context(context.cache_dir, device=context.device, bounded_dir=context.bounded_dir)
        fitted = cls(options, place, encoder.version)
        fitted._settle_windows(train, context)
        if options.centre:
            fitted.mean = fitted._mean_vector(train, context)
        return fitted

    def embed(self, documents: Documents) -> Vectors:
        """Return vectors of unit length, in which each pooled layer has an equal part."""
        parts = self._encoder.vectors(documents.texts)
        _, count, width = parts.shape
        if self.mean is not None:
            parts = unit_length(parts - self.mean.reshape(count, width))
        return np.asarray(parts.reshape(-1, count * width) / np.float32(count**0.5))

    def sentence_vectors(self, documents: Documents) -> Vectors:
        """Return the same vectors as `embed`."""
        return self.embed(documents)

    @property
    def rounds(self) -> bool:
        """Whether the encoder computes in lower precision than its 32-bit export."""
        return bool(getattr(self._encoder.backend, "uses_bfloat16", False))

    def too_long(self, documents: Documents) -> list[bool] | None:
        """Return whether each text exceeds the tokens that are read, or None with no limit."""
        encoder = self._encoder
        if not encoder.reader.has_limit:
            return None
        tokens = encoder.reader.window_size * (self.options.windows or 1)
        return encoder.are_longer(documents.texts, tokens)

    def save(self, folder: Path) -> None:
        """Write the encoder in the form that it runs in: an ONNX graph, or the library's files."""
        self._encoder.backend.save(folder / _NETWORK)
        self._save_options(folder)

    def export(self, folder: Path, int8: bool) -> Sequence[str]:
        """Write the encoder as an ONNX graph, and return the packages that the export needs."""
        self._encoder.backend.export(folder / _NETWORK, int8)
        self._save_options(folder)
        return REQUIREMENTS

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> Any:
        """Read what `save` or `export` wrote."""
        if (folder / _OPTIONS).exists():
            return cls._load_one(folder, device)
        from textsweep_plugins.embedders.side_by_side import SideBySide

        return SideBySide.load(folder, device or "auto")

    @classmethod
    def _load_one(cls, folder: Path, device: str | None) -> Self:
        described = json.loads((folder / _OPTIONS).read_bytes())
        has_batch_scales = described.pop("int8", False)  # only in exports up to format 4
        options, network = SentenceOptions(**described), folder / _NETWORK
        backend: Any = open_saved(
            network, device, options.precision, options.batch_size, has_batch_scales
        )
        if options.prefix is None and not (network / GRAPH).exists():  # format 1 has no prefix
            library = backend.network
            options = replace(options, prefix=library.prompts.get(library.default_prompt_name))
        reading = [id(backend), options.prefix, options.max_tokens, options.windows]
        if not backend.has_one_width:
            reading.append(options.layers)
        encoder = _text_encoder(backend, options)
        encoder.shared = _SHARED_PASSES.setdefault(repr(reading), encoder.shared)
        encoder.shared.states = encoder.shared.states.union(encoder.states or [OWN_VECTOR])
        mean = np.load(folder / _MEAN) if options.centre else None
        return cls(options, loaded=encoder, mean=mean)

    def _save_options(self, folder: Path) -> None:
        precision: Any = self._opened().precision if self.context else self.options.precision
        options = replace(self.options, name=Path(self.options.name).name, precision=precision)
        (folder / _OPTIONS).write_text(json.dumps(vars(options)), encoding="utf-8")
        if self.mean is not None:
            np.save(folder / _MEAN, self.mean)

    @property
    def _encoder(self) -> TextEncoder:
        if self.loaded:
            return self.loaded
        assert self.context
        opened, folder = self._opened(), self.context.bounded_dir
        cache = folder / opened.key if folder else None
        return _text_encoder(opened.backend, self.options, cache)

    def _opened(self) -> OpenEncoder:
        assert self.context
        encoder = open_named(_request(self.options), self.context)
        if encoder.version != self.version:
            stages = self.context.cache_dir / "stages"
            raise UserError(
                f"{self.options.name} has changed since it was cached. Delete {stages}."
            )
        return encoder

    def _settle_windows(self, train: Documents, context: Context) -> None:
        """Under `windows=null`, read long texts whole only if few training texts are long."""
        reader, asked = self._encoder.reader, self.options.windows
        can_cut = reader.has_limit and reader.tokenizer.has_offsets
        if (asked or 1) > 1 and not reader.tokenizer.has_offsets:
            raise UserError(
                f"The tokenizer of {self.options.name} gives no character offsets, which are "
                "needed to cut a long text into windows. Set the embedder's option windows to 1."
            )
        share_cut = fmean(self.too_long(train) or [False])
        if asked is None and can_cut and share_cut <= ALMOST_NONE:
            share_cut = 0
        elif asked is None:
            self.options = replace(self.options, windows=1)
        context.metrics["embedder/truncated_documents"] = share_cut
        if share_cut:
            context.note(
                "Training texts that are longer than the sentence model reads: "
                f"{round(share_cut * len(train)):,} ({share_cut:.0%}). To read more of each text, "
                "raise the embedder's option windows or max_tokens."
            )

    def _mean_vector(self, train: Documents, context: Context) -> Vectors:
        encoder, sums = self._encoder, []
        texts = sorted(train.texts, key=lambda text: (len(text), text))
        with context.progress("Embedding", sum(map(len, texts))) as advance:
            for start in range(0, len(texts), _TEXTS_PER_STEP):
                part = texts[start : start + _TEXTS_PER_STEP]
                sums.append(encoder.vectors(part).sum(axis=0, dtype=np.float64))
                advance(sum(map(len, part)))
        return np.asarray(np.sum(sums, axis=0).ravel() / len(texts), np.float32)


def _request(options: SentenceOptions) -> Request:
    return Request(options.name, options.precision, options.batch_size)


def _open_all(options: SentenceOptions, context: Context) -> list[OpenEncoder]:
    names = (options.name, *options.beside)
    make_room(*names)
    return [open_named(_request(options)._replace(name=name), context) for name in names]


def _text_encoder(
    backend: Backend, options: SentenceOptions, cache: Path | None = None
) -> TextEncoder:
    max_tokens = backend.max_tokens
    if max_tokens < NO_LIMIT:
        max_tokens = min(max_tokens, options.max_tokens or max_tokens)
    windows = options.windows or WINDOWS_OF_A_WHOLE_TEXT
    reader = Reader(backend.tokenizer, max_tokens, windows, options.prefix or "")
    return TextEncoder(backend, reader, states_for(options.layers, backend.depth), cache)


def _seconds_per_token(backend: Backend, device: str) -> float:
    """Return a backend's seconds per token, timed on a batch of texts of 32 tokens."""
    reader = Reader(backend.tokenizer, backend.max_tokens)
    texts = ["a " * 30] * (32 if device == "cpu" else 1_024)
    backend.read(texts[:1], reader)  # the first call is slower
    started = time.perf_counter()
    backend.read(texts, reader)
    return (time.perf_counter() - started) / (32 * len(texts))
