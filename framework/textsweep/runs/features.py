"""Turns splits into a model's inputs. Texts are tokenised and embedded once, and then cached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from textsweep.classifier.pair_embedder import PairEmbedder
from textsweep.data.corpus import Split, content_order, digest, shuffled, unlabelled
from textsweep.data.duplicates import normalised_text
from textsweep.data.feature_columns import FeatureColumn, fit_columns, with_features
from textsweep.data.pairs import unpaired
from textsweep.data.units import Families, find_copies
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Inputs, WordVectors
from textsweep.runs.cache import Cache
from textsweep.runs.identity import describe_choice, is_cacheable
from textsweep.runs.loading import Data
from textsweep.settings import Settings
from textsweep.system.errors import UserError, listing
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer, english_stop_words

_BATCH_SIZE, _GPU_BATCH_SIZE = 256, 4_096


class Tokens:
    """The words and sentences of every text in a corpus, computed when first asked for.

    Attributes:
        tokenizer: The tokenizer that the `text.*` options describe.
        key: What the tokens depend on besides the texts, for use in cache keys.
    """

    def __init__(self, settings: Settings, data: Data, cache: Cache, context: Context) -> None:
        text = settings.host.text
        stop_words = english_stop_words() if text.remove_stop_words else frozenset()
        spaced, columns = data.corpus.window is not None, data.corpus.source.joined_columns
        is_pair = data.corpus.source.is_pair
        self.tokenizer = Tokenizer(
            text.lowercase, text.punctuation, stop_words, spaced, columns, is_pair=is_pair
        )
        self.key = [text, spaced, columns, is_pair]
        self._data, self._cache, self._context = data, cache, context
        self._tokens_by_unit: dict[str, dict[str, Any]] = {}

    @cached_property
    def families(self) -> Families:
        """All the families of copies among the texts that an embedder is fitted on."""
        if not self.tokenizer.is_pair:
            return self._data.all_families
        families: Families = self._cache.get(
            "unpaired_families",
            [self._data.digest],
            lambda _: find_copies(unpaired(self._data.corpus), near_copies=False)[1],
            self._context,
        )
        return families

    def documents(self, split: Split) -> Documents:
        """Return the split as documents that take their words and sentences from this store."""
        return _CachedDocuments(split.texts, self.tokenizer, split.fields, known=self)

    def look_up(self, unit: str, texts: Sequence[str]) -> list[Any]:
        """Return the tokens of each text. `unit` is either "words" or "sentences"."""
        if unit not in self._tokens_by_unit:
            corpus = unpaired(self._data.corpus) if self.tokenizer.is_pair else self._data.corpus
            corpus_texts = sorted({t for split in corpus.splits.values() for t in split.texts})
            corpus_tokens = self._cache.get(
                unit,
                [self.key, self._data.digest],
                lambda _: getattr(Documents(corpus_texts, self.tokenizer), unit),
                self._context,
            )
            self._tokens_by_unit[unit] = dict(zip(corpus_texts, corpus_tokens, strict=True))
        # Some texts are in no split, such as the class names and the pool.
        new_texts = [text for text in texts if text not in self._tokens_by_unit[unit]]
        if new_texts:
            new_tokens = getattr(Documents(new_texts, self.tokenizer), unit)
            self._tokens_by_unit[unit].update(zip(new_texts, new_tokens, strict=True))
        return [self._tokens_by_unit[unit][text] for text in texts]


@dataclass(frozen=True)
class _CachedDocuments(Documents):
    """Documents that look their tokens up in `known`, instead of tokenising again."""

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
    """An embedder and the feature columns, fitted on one train split.

    Attributes:
        embedder: The fitted embedder, or None if the model takes no document vectors.
        word_vectors: The embedder's word vectors, or None if the model takes none.
        columns: The fitted feature columns, which are empty if the model takes none.
    """

    def __init__(
        self, settings: Settings, train: Split, tokens: Tokens, cache: Cache, context: Context
    ) -> None:
        self._tokens, self._cache = tokens, cache
        self.embedder: Any = None  # only if the model takes document vectors
        self.word_vectors: WordVectors | None = None
        if not any(map(tokens.tokenizer.words, train.texts)):
            raise UserError(
                "No training text holds a word. Check dataset.text_column and the text.* options."
            )
        self.columns = _feature_columns(settings, train, context)
        if (choice := settings.embedder) is None:
            return
        if not is_cacheable(choice):
            self._cache = replace(cache, limit=0)
        self._costly, needs = choice.is_costly, settings.model.registration.needs
        embedders = choice.parts or [choice]
        seed = (
            0
            if all("deterministic" in c.registration.provides for c in embedders)
            else context.seed
        )
        self._key = [describe_choice(choice), tokens.key, digest(train), seed]
        if any("gpu" in c.registration.provides for c in embedders):  # it may store its device
            self._key += [context.device, str(context.bounded_dir)]

        embeds_pairs = tokens.tokenizer.is_pair and "document_vectors" in needs
        self._key.append(embeds_pairs)

        def fit(fit_context: Context) -> Any:
            documents = tokens.documents(shuffled(train, seed))
            if embeds_pairs:
                return PairEmbedder.fit(partial(choice.fit, context=fit_context), documents)
            return choice.fit(documents, fit_context)

        is_read_only = "word_vectors" not in needs  # a model might train them in place
        fitted = self._cache.get("embedder", self._key, fit, context, shared=is_read_only)
        plugin = fitted.embedder if embeds_pairs else fitted
        self.word_vectors = plugin.word_vectors if "word_vectors" in needs else None
        self.embedder = fitted if "document_vectors" in needs else None

    def inputs(self, split: Split, context: Context) -> Inputs:
        """Return a split's documents, with their vectors if the model takes document vectors."""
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
        """Embed a split. A costly embedder uses batches, to show progress and obey the budget."""
        if not self._costly:
            return self.embedder.embed(self._tokens.documents(split))
        # Sort by length, so that the texts of a batch need little padding.
        lengths = np.array([len(text) for text in split.texts])
        order, parts = np.argsort(lengths, kind="stable"), []
        batch_size = _BATCH_SIZE if context.device == "cpu" else _GPU_BATCH_SIZE
        with context.progress("Embedding", lengths.sum()) as advance:
            for start in range(0, len(order), batch_size):
                rows = order[start : start + batch_size]
                parts.append(self.embedder.embed(self._tokens.documents(split.take(rows.tolist()))))
                advance(lengths[rows].sum())
        joined = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
        return joined[np.argsort(order)]


def _feature_columns(settings: Settings, train: Split, context: Context) -> list[FeatureColumn]:
    """Fit the feature columns, or note that the model cannot use them."""
    if "document_vectors" in settings.model.registration.needs:
        return fit_columns(train, context.note)
    if train.features:
        context.note(
            f"The model '{settings.model.name}' reads only text, so it ignores the feature "
            f"columns ({listing(train.features)}). A model that takes document vectors, such as "
            "model=logreg, can use them."
        )
    return []
