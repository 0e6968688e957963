"""The candidates and encoders that a plan chooses among. conf/portfolio.yaml gives the values."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import yaml

from textsweep.plugin.options import checked


@dataclass(frozen=True)
class Encoder:
    name: str
    weights: float = 0  # in millions; 0 if they are not known
    multilingual: bool = False
    most_tokens: int = 512  # its own limit
    larger: "Encoder | None" = None

    @property
    def short_name(self) -> str:
        return Path(self.name).name


@dataclass(frozen=True)
class Frozen:
    alone: str
    few_classes: list[str]
    many_classes: list[str]
    name_key: str
    tokens_key: str


@dataclass(frozen=True)
class FineTuned:
    candidate: str
    name_key: str
    tokens_key: str
    epochs_key: str


@dataclass(frozen=True)
class FromScratch:
    candidate: str
    epochs: int
    epochs_key: str


@dataclass(frozen=True)
class Portfolio:
    baseline: str
    quick: list[str]
    late: list[str]
    frozen: Frozen
    fine_tuned: FineTuned
    from_scratch: FromScratch
    encoders: list[Encoder]


def read_portfolio() -> Portfolio:
    source = (resources.files("textsweep_conf") / "portfolio.yaml").read_text(encoding="utf-8")
    return checked(Portfolio, yaml.safe_load(source), "")
