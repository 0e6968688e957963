"""Splits as a model receives them: tokenised once, embedded once, and cached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from textsweep.data.corpus import Split, content_order, digest, shuffled, unlabelled
from textsweep.data.duplicates import normalised_text
from textsweep.data.feature_columns import FeatureColumn, fit_columns, with_features
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Inputs, WordVectors
from textsweep.runs.cache import Cache
from textsweep.runs.identity import describe_choice, is_cacheable
from textsweep.runs.loading import Data
from textsweep.settings import Settings
from textsweep.system.errors import UserError, listing
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer, english_stop_words

_TEXTS_A_STEP, _TEXTS_A_STEP_ON_A_GPU = 256, 4_096


class Tokens:
    """The words and sentences of every text in a corpus, worked out when first asked for."""

    def __init__(self, settings: Settings, data: Data, cache: Cache, context: Context) -> None:
        text = settings.host.text
        stop_words = english_stop_words() if text.remove_stop_words else frozenset()
        spaced, columns = data.corpus.window is not None, data.corpus.source.joined_columns
        self.tokenizer = Tokenizer(text.lowercase, text.punctuation, stop_words, spaced, columns)
        self.key, self.families = [text, spaced, columns], data.all_families
        self._data, self._cache, self._context = data, cache, context
        self._found: dict[str, dict[str, Any]] = {}

    def documents(self, split: Split) -> Documents:
        return _KnownDocuments(split.texts, self.tokenizer, split.fields, known=self)

    def look_up(self, unit: str, texts: Sequence[str]) -> list[Any]:
        if unit not in self._found:
            every = sorted({t for split in self._data.corpus.splits.values() for t in split.texts})
            found = self._cache.get(
                unit,
                [self.key, self._data.digest],
                lambda _: getattr(Documents(every, self.tokenizer), unit),
                self._context,
            )
            self._found[unit] = dict(zip(every, found, strict=True))
        others = [text for text in texts if text not in self._found[unit]]  # names, or the pool
        if others:
            more = getattr(Documents(others, self.tokenizer), unit)
            self._found[unit].update(zip(others, more, strict=True))
        return [self._found[unit][text] for text in texts]


@dataclass(frozen=True)
class _KnownDocuments(Documents):
    known: Tokens = field(kw_only=True)

    @cached_property
    def words(self) -> list[list[str]]:
        return self.known.look_up("words", self.texts)

    @cached_property
    def sentences(self) -> list[list[list[str]]]:
        return self.known.look_up("sentences", self.texts)

    def _copy_keys(self) -> Iterable[object]:
        families, pairs = self.known.families, zip(self.texts, self.words, strict=True)
        return (families.get(normalised_text(text)) or tuple(words) for text, words in pairs)


class Features:
    """An embedder and the feature columns, fitted on one train split, if the model takes them."""

    def __init__(
        self, settings: Settings, train: Split, tokens: Tokens, cache: Cache, context: Context
    ) -> None:
        self._tokens, self._cache = tokens, cache
        self.embedder: Any = None  # only if the model takes document vectors
        self.word_vectors: WordVectors | None = None
        if not any(map(tokens.tokenizer.words, train.texts)):
            raise UserError("No training text holds a word. Check the text column and text.*.")
        self.columns = _feature_columns(settings, train, context)
        if (choice := settings.embedder) is None:
            return
        if not is_cacheable(choice):
            self._cache = replace(cache, limit=0)
        self._costly = choice.is_costly
        every = choice.parts or [choice]
        seed = 0 if all("deterministic" in c.registration.provides for c in every) else context.seed
        self._key = [describe_choice(choice), tokens.key, digest(train), seed]
        if any("gpu" in c.registration.provides for c in every):  # it may remember where it runs
            self._key += [context.device, str(context.bounded_dir)]

        def fit(own: Context) -> Any:
            documents = tokens.documents(shuffled(train, seed))
            return choice.fit(documents, own)

        needs = settings.model.registration.needs
        is_only_read = "word_vectors" not in needs  # a model might train those in place
        fitted = self._cache.get("embedder", self._key, fit, context, shared=is_only_read)
        self.word_vectors = fitted.word_vectors if "word_vectors" in needs else None
        self.embedder = fitted if "document_vectors" in needs else None

    def inputs(self, split: Split, context: Context) -> Inputs:
        documents = self._tokens.documents(split)
        if self.embedder is None:
            return Inputs(documents, None)
        if not split:
            return Inputs(documents, self.inputs(unlabelled(["a"]), context).vectors[:0])
        order = content_order(split)  # so that one entry serves the rows in any order
        vectors = self._cache.get(
            "vectors",
            [self._key, digest(split)],
            partial(self._embed, split.take(order.tolist())),
            context,
        )
        return Inputs(
            documents, with_features(vectors[np.argsort(order)], self.columns, split.features)
        )

    def _embed(self, split: Split, context: Context) -> Any:
        """A costly embedder works in steps, which show progress and let a budget stop it."""
        if not self._costly:
            return self.embedder.embed(self._tokens.documents(split))
        # By length, so that the texts of a step need little padding.
        lengths = np.array([len(text) for text in split.texts])
        order, parts = np.argsort(lengths, kind="stable"), []
        size = _TEXTS_A_STEP if context.device == "cpu" else _TEXTS_A_STEP_ON_A_GPU
        with context.progress("Embedding", lengths.sum()) as advance:
            for start in range(0, len(order), size):
                rows = order[start : start + size]
                parts.append(self.embedder.embed(self._tokens.documents(split.take(rows.tolist()))))
                advance(lengths[rows].sum())
        joined = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
        return joined[np.argsort(order)]


def _feature_columns(settings: Settings, train: Split, context: Context) -> list[FeatureColumn]:
    if "document_vectors" in settings.model.registration.needs:
        return fit_columns(train, context.note)
    if train.features:
        context.note(
            f"The model '{settings.model.name}' reads only text, so it goes without the feature "
            f"columns ({listing(train.features)}). Models on document vectors take them."
        )
    return []
