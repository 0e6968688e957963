"""Vectors from a sentence-transformers model (Reimers and Gurevych 2019)."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np

from textsweep import Context, Documents, UserError
from textsweep_plugins import windows
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.last_read import LastRead, shared_by
from textsweep_plugins.embedders.sentence_model import NO_LIMIT, named_model, saved_model
from textsweep_plugins.embedders.text_cache import Vectors, cached_vectors
from textsweep_plugins.encoders import fetching, make_room, makers_prefix
from textsweep_plugins.graphs import REQUIREMENTS
from textsweep_plugins.opening import hub_revision, quietly

_TEXTS_A_STEP = 256  # of the progress bar


@dataclass
class SentenceVectors:
    """In training it holds no network, so that the stage cache can keep it for nothing."""

    options: SentenceOptions  # with the prefix settled, unless it was saved in format 1
    context: Context | None = None  # in training
    fingerprint: str = ""
    loaded: Any = None  # from a saved model
    mean: Vectors | None = None  # of the training texts' vectors, if they are to be centred
    last_read: LastRead | None = None  # of a saved model

    @staticmethod
    def prepare(options: SentenceOptions, context: Context) -> None:
        model = _opened(options, context)
        seconds = model.seconds_a_token(options.prefix or "", model.precision(options.precision))
        context.metrics["time/per_million_tokens"] = 1e6 * seconds

    @classmethod
    def fit(cls, options: SentenceOptions, train: Documents, context: Context) -> Any:
        _opened(options, context)
        if not options.beside:
            return cls._fit_one(options, train, context)
        from textsweep_plugins.embedders.side_by_side import SideBySide

        parts = {
            f"sentence.{at}": cls._fit_one(replace(options, name=name, beside=[]), train, context)
            for at, name in enumerate((options.name, *options.beside), 1)
        }
        return SideBySide(parts, dict.fromkeys(parts, len(parts) ** -0.5))

    @classmethod
    def _fit_one(cls, options: SentenceOptions, train: Documents, context: Context) -> Self:
        model = named_model(options.name, context.device)
        precision: Any = model.precision(options.precision)
        options = replace(options, precision=precision)
        if options.prefix is None:
            prefix = makers_prefix(options.name, model.prompts, model.default_prompt_name)
            options = replace(options, prefix=prefix)
        context.tags.update(hub_revision(options.name))
        has_offsets = getattr(model.tokenizer, "is_fast", False)
        if (options.windows or 1) > 1 and not has_offsets:
            raise UserError(f"The tokenizer of {options.name} gives no offsets. Set windows to 1.")
        place = Context(context.cache_dir, device=context.device, bounded_dir=context.bounded_dir)
        fitted = cls(options, place, model.fingerprint)
        cut = fmean(fitted._are_longer(train.texts, fitted._tokens_read))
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

    @property
    def rounds(self) -> bool:
        return self.options.precision not in (None, "float32")

    def too_long(self, documents: Documents) -> list[bool] | None:
        if not self._has_limit:
            return None
        return windows.longer_than(
            list(map(self._tidy, documents.texts)), self._offsets, self._tokens_read
        )

    def save(self, folder: Path) -> None:
        network = self._model.network(self._model.own_limit)  # so that its copies are equal
        if tokenizer := getattr(network.tokenizer, "backend_tokenizer", None):
            # It would save how it last cut and padded, so that copies of one encoder would differ.
            tokenizer.no_truncation()
            tokenizer.no_padding()
        with quietly():
            network.save(str(folder / "network"), create_model_card=False)
        options = replace(self.options, name=Path(self.options.name).name)
        (folder / "options.json").write_text(json.dumps(vars(options)), encoding="utf-8")
        if self.mean is not None:
            np.save(folder / "mean.npy", self.mean)

    def export(self, folder: Path, int8: bool) -> Sequence[str]:
        from textsweep_plugins.graphs.writing import write_graph

        network, prefix = self._model.network(self._limit), self.options.prefix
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
    def load(cls, folder: Path, device: str | None = None) -> Any:
        if (folder / "options.json").exists():
            return cls._load_one(folder, device)
        from textsweep_plugins.embedders.side_by_side import SideBySide

        return SideBySide.load(folder, device or "auto")

    @classmethod
    def _load_one(cls, folder: Path, device: str | None) -> Self:
        options = SentenceOptions(**json.loads((folder / "options.json").read_bytes()))
        mean = np.load(folder / "mean.npy") if options.centre else None
        loaded = cls(options, loaded=saved_model(folder / "network", device), mean=mean)
        reading = options.prefix, options.windows, options.precision, loaded._limit
        loaded.last_read = shared_by(folder / "network", (*reading, str(loaded.loaded.device)))
        return loaded

    @property
    def _model(self) -> Any:
        if self.context is None:
            return self.loaded
        model = named_model(self.options.name, self.context.device)
        if model.fingerprint != self.fingerprint:
            stages = self.context.cache_dir / "stages"
            raise UserError(
                f"{self.options.name} has changed since it was cached. Delete {stages}."
            )
        return model

    @property
    def _limit(self) -> int:
        model_limit = int(self._model.own_limit)
        return (
            min(model_limit, self.options.max_tokens or model_limit)
            if model_limit < NO_LIMIT
            else model_limit
        )

    @property
    def _window_size(self) -> int:
        """The tokens of a text that fit beside the prefix and the tokenizer's own marks."""
        return max(1, self._limit - len(self._ids((self.options.prefix or "").rstrip())))

    def _ids(self, text: str) -> list[int]:
        return list(self._model.tokenizer(text)["input_ids"])

    def _offsets(self, text: str) -> Sequence[tuple[int, int]]:
        return windows.offsets_from(self._model.tokenizer)(text)

    @property
    def _has_limit(self) -> bool:
        return self._limit < NO_LIMIT and callable(self._model.tokenizer)

    @property
    def _tokens_read(self) -> int:
        """At once. Under `windows=null`, a longer text gets as many windows as it needs."""
        return self._window_size * (self.options.windows or 1)

    def _are_longer(self, texts: Sequence[str], tokens: int) -> list[bool]:
        if not self._has_limit:
            return [False] * len(texts)
        tidied = list(map(self._tidy, texts))
        if tokens > self._model.own_limit:
            return windows.longer_than(tidied, self._offsets, tokens)
        return [count > tokens for count in self._model.count_tokens(tidied)]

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
        way = [self.fingerprint, self.options.prefix, self._model.precision(self.options.precision)]
        name = hashlib.sha256(json.dumps(way).encode()).hexdigest()[:32]
        # A text that fits has one vector, however much might have been read.
        cut = f"{self._limit} {self.options.windows}"
        ways = [cut if is_cut else "" for is_cut in self._are_longer(texts, self._window_size)]
        return cached_vectors(self.context.bounded_dir / f"{name}.db", texts, self._encode, ways)

    def _encode(self, texts: list[str]) -> Vectors:
        texts = [self._tidy(text) for text in texts]
        if self.options.windows == 1:
            most = windows.CHARACTERS_A_TOKEN * self._limit
            return self._read([text[:most] for text in texts])
        most = self.options.windows or windows.WINDOWS_OF_A_WHOLE_TEXT
        means = windows.mean_over_windows(texts, self._offsets, self._window_size, most, self._read)
        return unit_length(means)

    def _read(self, texts: list[str]) -> Vectors:
        options, precision = self.options, self._model.precision(self.options.precision)
        vectors = self._model.read(
            texts, options.prefix, self._limit, precision, options.batch_size
        )
        return np.asarray(vectors)

    def _tidy(self, text: str) -> str:
        """With single spaces, and without a prefix that the user has put there already."""
        return " ".join(text.split()).removeprefix(self.options.prefix or "")


def _opened(options: SentenceOptions, context: Context) -> Any:
    """Fetch all its models, and give the first."""
    make_room(options.name, *options.beside)
    for name in (options.name, *options.beside):
        with fetching(name, context):
            named_model(name, context.device)
    return named_model(options.name, context.device)


def unit_length(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))
