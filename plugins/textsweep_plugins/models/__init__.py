"""The options and registrations of the built-in models. Defaults are in conf/model/."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import PurePath
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt, Predicate

from textsweep import Registration, hookimpl

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0)]
Share = Annotated[float, Ge(0), Lt(1)]


class Criterion(StrEnum):
    """The measure by which a forest's trees choose their splits."""

    gini = auto()
    entropy = auto()


class Optimizer(StrEnum):
    """The optimizer of `model=han`."""

    adam = auto()
    sgd = auto()


class Loss(StrEnum):
    """The classification loss of `model=vw_linear`."""

    logistic = auto()
    hinge = auto()


@dataclass
class LinearOptions:
    """The options of `model=logreg` and `model=svm`."""

    C: Positive | None
    max_iterations: Count
    scaled: bool = False


@dataclass
class RidgeOptions:
    """The options of `model=ridge`."""

    penalty: Positive | None


@dataclass
class NamesOptions:
    """The options of `model=names`."""

    pool: bool


@dataclass
class ForestOptions:
    """The options of `model=rf`."""

    trees: Count
    criterion: Criterion
    max_depth: Count | None


@dataclass
class HanOptions:
    """The options of `model=han`."""

    vocabulary_size: Count
    max_sentences: Count
    max_words: Count
    freeze_embedding: bool
    hidden_size: Count
    attention_size: Count
    dropout: Share
    epochs: Count
    patience: Count | None
    batch_size: Count
    batch_by_length: bool
    optimizer: Optimizer
    learning_rate: Positive
    l2: Annotated[float, Ge(0)]
    clip: Positive | None
    word_dropout: Share
    averaging: Share
    mixed_precision: bool


@dataclass
class TransformerOptions:
    """The options of `model=transformer`."""

    name: str
    max_tokens: Annotated[int, Ge(4)]
    epochs: Count | None
    patience: Count | None
    batch_size: Count
    learning_rate: Positive | None
    warmup: Share
    weight_decay: Annotated[float, Ge(0)]
    freeze_embedding: bool
    mixed_precision: bool
    layers: Count | None = None
    depth: Count | None = None


@dataclass
class VwOptions:
    """The options of `model=vw_linear`."""

    ngrams: Annotated[int, Ge(1), Le(9)]
    cased: bool
    affixes: list[Annotated[int, Ge(-7), Le(7), Predicate(bool)]]
    fields: list[str] | None
    interactions: list[str]
    bits: Annotated[int, Ge(4), Le(30)] | None
    loss: Loss
    passes: Count
    patience: Count
    learning_rate: Positive
    l1: Annotated[float, Ge(0)]
    l2: Annotated[float, Ge(0)]
    export_dir: str | None


@dataclass
class LlmOptions:
    """The options of `model=llm`."""

    name: str | None
    instructions: str | None
    examples: Annotated[int, Ge(0)]
    shortlist: Annotated[int, Ge(2)] | None
    encoder: str | None
    max_calls: Annotated[int, Ge(0)]
    max_tokens: Count
    concurrency: Count
    timeout: Positive


@hookimpl
def textsweep_models() -> list[Registration]:
    """Register the built-in models."""
    return [
        Registration(
            "logreg",
            "Logistic regression on document vectors; ridge regression for a numeric target",
            LinearOptions,
            f"{__name__}.logreg:LogisticModel",
            needs=["document_vectors"],
            provides=["weights", "quick", "several_labels", "numbers"],
            embedder="tfidf",
            title="Logistic regression",
            numeric_title="Linear regression",
        ),
        Registration(
            "svm",
            "Linear support vector machine on document vectors, calibrated on the validation rows",
            LinearOptions,
            f"{__name__}.svm:SupportVectorModel",
            needs=["document_vectors"],
            provides=["weights", "distances", "quick", "several_labels", "numbers"],
            embedder="tfidf",
            title="Linear SVM",
        ),
        Registration(
            "ridge",
            "Ridge regression on document vectors, which chooses its own penalty",
            RidgeOptions,
            f"{__name__}.ridge:RidgeModel",
            needs=["document_vectors"],
            provides=["weights", "quick", "several_labels", "numbers"],
            embedder="tfidf",
            title="Ridge regression",
        ),
        Registration(
            "names",
            "A zero-shot or few-shot linear model, from class names, unlabelled texts and any "
            "labels",
            NamesOptions,
            f"{__name__}.names:NamesModel",
            needs=["document_vectors"],
            provides=["weights", "names_and_pool"],
            embedder="sentence",
            title="Class-name model",
        ),
        Registration(
            "rf",
            "Random forest on document vectors",
            ForestOptions,
            f"{__name__}.forest:Forest",
            needs=["document_vectors"],
            provides=["quick", "several_labels", "numbers"],
            embedder="tfidf",
            title="Random forest",
        ),
        Registration(
            "han",
            "Hierarchical attention network over words and sentences, on CPU or GPU",
            HanOptions,
            f"{__name__}.han:Han",
            needs=["word_vectors"],
            # On MPS a packed GRU gives wrong results: PyTorch's issues 94691 and 102911.
            provides=["attention", "gradients", "gpu", "cuda_only", "several_labels", "numbers"],
            embedder="word2vec",
            exported="textsweep_plugins.exported.han:ExportedHan",
            title="Hierarchical attention network",
        ),
        Registration(
            "transformer",
            "A pretrained Hugging Face encoder, fine-tuned on CPU or GPU; it takes no embedder",
            TransformerOptions,
            f"{__name__}.transformer:Transformer",
            provides=["gradients", "gpu", "costly", "several_labels", "numbers", "pairs"],
            requires={"transformers": "textsweep[transformer]"},
            files=["name"],
            exported="textsweep_plugins.exported.transformer:ExportedTransformer",
            title=lambda options: f"Fine-tuned {PurePath(options.name).name}",
        ),
        Registration(
            "vw_linear",
            "Vowpal Wabbit's linear model on hashed words; it takes no embedder",
            VwOptions,
            f"{__name__}.vw:VwLinear",
            provides=["weights", "token_parts", "quick", "numbers"],
            title="Vowpal Wabbit linear model",
        ),
        Registration(
            "llm",
            "A prompt to a chat model at OPENAI_BASE_URL; each text is one paid call",
            LlmOptions,
            f"{__name__}.llm:PromptedModel",
            provides=["untrained", "paid", "answers", "several_labels", "pairs"],
            requires={"openai": "textsweep[llm]"},
            files=["encoder"],
            title=lambda options: f"LLM {options.name}",
        ),
    ]
