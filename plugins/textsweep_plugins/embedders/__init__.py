"""The options and registrations of the built-in embedders. Defaults are in conf/embedder/."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import Annotated, Any

from annotated_types import Ge

from textsweep import Registration, hookimpl

Count = Annotated[int, Ge(1)]


@dataclass
class TfidfOptions:
    """The options of `embedder=tfidf`."""

    ngrams: Count
    characters: bool
    min_count: Count
    max_features: Count


@dataclass
class Word2VecOptions:
    """The options of `embedder=word2vec`."""

    path: str | None
    keep_words: Annotated[int, Ge(0)]
    dimensions: Count
    skip_gram: bool
    window: Count
    min_count: Count
    epochs: Count | None
    workers: Count


@dataclass
class GloveOptions:
    """The options of `embedder=glove`."""

    name: str
    path: str | None
    keep_words: Annotated[int, Ge(0)]
    mirror: str


@dataclass
class RandomOptions:
    """The options of `embedder=random`."""

    dimensions: Count


class Precision(StrEnum):
    """The number format in which a pretrained encoder computes."""

    auto = "auto"
    float32 = "float32"
    bfloat16 = "bfloat16"
    int8 = "int8"


@dataclass
class SentenceOptions:
    """The options of `embedder=sentence`."""

    name: str
    max_tokens: Count | None
    batch_size: Count
    # These have defaults because older saved models lack them.
    prefix: str | None = None
    windows: Count | None = 1
    centre: bool = False
    precision: Precision | None = None
    beside: list[str] = field(default_factory=list)
    layers: Any = None  # None, "auto", "all", a layer or a list of them


@dataclass
class StaticOptions:
    """The options of `embedder=static`."""

    name: str
    dimensions: Count
    pairs: bool


@dataclass
class UnionOptions:
    """The options of `embedder=union`."""

    parts: list[Any]  # names in the config, which the host converts to `Part` objects


def _encoder_names(options: SentenceOptions) -> str:
    *others, last = (PurePath(name).name for name in (options.name, *options.beside))
    return f"{', '.join(others)} and {last}" if others else last


@hookimpl
def textsweep_embedders() -> list[Registration]:
    """Register the built-in embedders."""
    word_mean_capabilities = ["document_vectors", "word_vectors", "token_parts"]
    return [
        Registration(
            "tfidf",
            "TF-IDF of words and bigrams, and optionally of character n-grams",
            TfidfOptions,
            f"{__name__}.tfidf:Tfidf",
            provides=["document_vectors", "token_parts", "feature_names", "deterministic"],
            title="TF-IDF",
        ),
        Registration(
            "word2vec",
            "Mean of word2vec vectors, trained on your texts or read from a file",
            Word2VecOptions,
            f"{__name__}.word2vec:Word2Vec",
            provides=word_mean_capabilities,
            files=["path"],
            title="word2vec",
        ),
        Registration(
            "glove",
            "Mean of GloVe vectors, downloaded by name or read from a file",
            GloveOptions,
            f"{__name__}.glove:Glove",
            provides=[*word_mean_capabilities, "deterministic"],
            files=["path"],
            title="GloVe",
        ),
        Registration(
            "random",
            "Random word vectors, for a model that learns its own embeddings",
            RandomOptions,
            f"{__name__}.random_vectors:RandomVectors",
            provides=["word_vectors"],
            title="learned word embeddings",
        ),
        Registration(
            "sentence",
            "Vectors from a pretrained sentence-transformers model, on the Hugging Face Hub or in "
            "a folder",
            SentenceOptions,
            f"{__name__}.sentence:SentenceVectors",
            provides=["document_vectors", "gpu", "costly", "deterministic"],
            requires={"sentence_transformers": "textsweep[sentence]"},
            files=["name", "beside"],
            exported=f"{__name__}.sentence:SentenceVectors",
            title=_encoder_names,
        ),
        Registration(
            "static",
            "Mean of static token vectors, from a model2vec model or distilled once from an "
            "encoder",
            StaticOptions,
            f"{__name__}.static:StaticVectors",
            provides=["document_vectors", "deterministic"],
            requires=dict.fromkeys(("model2vec", "transformers"), "textsweep[sentence]"),
            files=["name"],
            exported=f"{__name__}.static:StaticVectors",
            title=lambda options: f"static {PurePath(options.name).name} vectors",
        ),
        Registration(
            "union",
            "The concatenated vectors of several embedders, each with its own options and weight",
            UnionOptions,
            f"{__name__}.union:Union",
            needs=["embedders"],
            provides=["document_vectors"],
        ),
    ]
