"""The built-in embedders' options and registrations. Defaults stand in conf/embedder/."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from annotated_types import Ge

from textsweep import Registration, hookimpl

Count = Annotated[int, Ge(1)]


@dataclass
class TfidfOptions:
    ngrams: Count
    characters: bool
    min_count: Count
    max_features: Count


@dataclass
class Word2VecOptions:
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
    name: str
    path: str | None
    keep_words: Annotated[int, Ge(0)]
    mirror: str


@dataclass
class RandomOptions:
    dimensions: Count


class Precision(StrEnum):
    auto = "auto"
    float32 = "float32"
    bfloat16 = "bfloat16"
    int8 = "int8"


@dataclass
class SentenceOptions:
    name: str
    max_tokens: Count | None
    batch_size: Count
    # Earlier models were saved without these.
    prefix: str | None = None
    windows: Count | None = 1
    centre: bool = False
    precision: Precision | None = None
    beside: list[str] = field(default_factory=list)


@dataclass
class StaticOptions:
    name: str
    dimensions: Count
    pairs: bool


@dataclass
class UnionOptions:
    parts: list[Any]  # names in the config; the host makes each a Part


@hookimpl
def textsweep_embedders() -> list[Registration]:
    both = ["document_vectors", "word_vectors", "token_parts"]
    return [
        Registration(
            "tfidf",
            "TF-IDF of words and bigrams, and optionally of character n-grams",
            TfidfOptions,
            f"{__name__}.tfidf:Tfidf",
            provides=["document_vectors", "token_parts", "feature_names", "deterministic"],
        ),
        Registration(
            "word2vec",
            "Mean of word2vec vectors, trained on your texts or read from a file",
            Word2VecOptions,
            f"{__name__}.word2vec:Word2Vec",
            provides=both,
            files=["path"],
        ),
        Registration(
            "glove",
            "Mean of GloVe vectors, downloaded by name or read from a file",
            GloveOptions,
            f"{__name__}.glove:Glove",
            provides=[*both, "deterministic"],
            files=["path"],
        ),
        Registration(
            "random",
            "Random word vectors, for a model that learns its own",
            RandomOptions,
            f"{__name__}.random_vectors:RandomVectors",
            provides=["word_vectors"],
        ),
        Registration(
            "sentence",
            "A pretrained sentence-transformers model, by hub name or folder",
            SentenceOptions,
            f"{__name__}.sentence:SentenceVectors",
            provides=["document_vectors", "gpu", "costly", "deterministic"],
            requires={"sentence_transformers": "textsweep[sentence]"},
            files=["name", "beside"],
            exported="textsweep_plugins.exported.sentence:ExportedSentences",
        ),
        Registration(
            "static",
            "Mean of token vectors: a model2vec model, or distilled once from an encoder",
            StaticOptions,
            f"{__name__}.static:StaticVectors",
            provides=["document_vectors", "deterministic"],
            requires=dict.fromkeys(("model2vec", "transformers"), "textsweep[sentence]"),
            files=["name"],
            exported=f"{__name__}.static:StaticVectors",
        ),
        Registration(
            "union",
            "Several embedders side by side, each with its own options and weight",
            UnionOptions,
            f"{__name__}.union:Union",
            needs=["embedders"],
            provides=["document_vectors"],
        ),
    ]
