"""The built-in models' options and registrations. Defaults stand in conf/model/."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Annotated

from annotated_types import Ge, Gt

from textsweep import Registration, hookimpl

Count = Annotated[int, Ge(1)]


class Criterion(StrEnum):
    gini = auto()
    entropy = auto()


@dataclass
class LinearOptions:
    C: Annotated[float, Gt(0)]
    max_iterations: Count


@dataclass
class ForestOptions:
    trees: Count
    criterion: Criterion
    max_depth: Count | None


@hookimpl
def textsweep_models() -> list[Registration]:
    return [
        Registration(
            "logreg",
            "Logistic regression on document vectors",
            LinearOptions,
            f"{__name__}.logreg:LogisticModel",
            needs=["document_vectors"],
            embedder="tfidf",
        ),
        Registration(
            "svm",
            "Linear support vector machine on document vectors, calibrated on dev",
            LinearOptions,
            f"{__name__}.svm:SupportVectorModel",
            needs=["document_vectors"],
            provides=["margins"],
            embedder="tfidf",
        ),
        Registration(
            "rf",
            "Random forest on document vectors",
            ForestOptions,
            f"{__name__}.forest:Forest",
            needs=["document_vectors"],
            embedder="tfidf",
        ),
    ]
