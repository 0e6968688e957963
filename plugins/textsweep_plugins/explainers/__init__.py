"""The options and registrations of the built-in explainers. Defaults are in conf/explainer/."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from textsweep import Registration, hookimpl

Count = Annotated[int, Ge(1)]


@dataclass
class VocabularyOptions:
    """The options of the `vocabulary` explainer."""

    min_count: Count
    sample: Count | None
    max_rows: Count
    boundary_words: Count


@dataclass
class SampledWordsOptions:
    """The options of the `weights` and `attention` explainers."""

    sample: Count
    words: Count


@dataclass
class OcclusionOptions:
    """The options of the `occlusion` explainer."""

    max_passes: Count


@dataclass
class GradientOptions:
    """The options of the `integrated_gradients` explainer."""

    steps: Annotated[int, Ge(2)]


@hookimpl
def textsweep_explainers() -> list[Registration]:
    """Register the built-in explainers."""
    return [
        Registration(
            "vocabulary",
            "Ranks every word of the corpus by the model's score for that word as a one-word text",
            VocabularyOptions,
            f"{__name__}.vocabulary:Vocabulary",
            provides=["words"],
            auto=True,
        ),
        Registration(
            "weights",
            "A linear model's strongest features, and each token's exact contribution to a score",
            SampledWordsOptions,
            f"{__name__}.weights:Weights",
            needs=["weights", "token_parts"],
            provides=["words", "tokens", "signs"],
            auto=True,
        ),
        Registration(
            "attention",
            "Highlights the sentences and words that the model attends to",
            SampledWordsOptions,
            f"{__name__}.attention:Attention",
            needs=["attention"],
            provides=["words", "tokens"],
            auto=True,
        ),
        Registration(
            "occlusion",
            "Removes one word at a time and measures the change in the prediction; for any model",
            OcclusionOptions,
            f"{__name__}.occlusion:Occlusion",
            provides=["tokens", "signs"],
            auto=True,
        ),
        Registration(
            "integrated_gradients",
            "Integrated gradients of a neural network, from a baseline of unknown words",
            GradientOptions,
            f"{__name__}.gradients:Gradients",
            needs=["gradients"],
            provides=["tokens", "signs"],
            auto=True,
        ),
    ]
