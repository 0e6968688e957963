"""The built-in explainers' options and registrations. Defaults stand in conf/explainer/."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from textsweep import Registration, hookimpl

Count = Annotated[int, Ge(1)]


@dataclass
class VocabularyOptions:
    min_count: Count
    max_rows: Count
    boundary_words: Count


@dataclass
class AttentionOptions:
    texts: Count
    sample: Count
    words: Count


@hookimpl
def textsweep_explainers() -> list[Registration]:
    return [
        Registration(
            "vocabulary",
            "Ranks every word of the corpus by what the classifier makes of it alone",
            VocabularyOptions,
            f"{__name__}.vocabulary:Vocabulary",
            auto=True,
        ),
        Registration(
            "attention",
            "Shades the sentences and words that the model attends to",
            AttentionOptions,
            f"{__name__}.attention:Attention",
            needs=["attention"],
            auto=True,
        ),
    ]
