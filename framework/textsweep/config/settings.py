"""A run's settings as plain typed values. Their defaults stand in conf/config.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, Lt, MinLen

from textsweep.plugin.registration import Registration

Seed = Annotated[int, Ge(0), Lt(2**32)]
Share = Annotated[float, Gt(0), Lt(1)]


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


class Metric(StrEnum):
    auto = "auto"
    accuracy = "accuracy"
    balanced_accuracy = "balanced_accuracy"
    f1_macro = "f1_macro"
    f1 = "f1"
    roc_auc = "roc_auc"
    average_precision = "average_precision"
    break_even = "break_even"


@dataclass
class SplitOptions:
    dev: Share
    test: Share
    seed: Seed


@dataclass
class TextOptions:
    lowercase: bool
    punctuation: str
    remove_stop_words: bool


@dataclass
class ImbalanceOptions:
    balanced: bool
    negative_weight: Annotated[float, Gt(0)]
    tune_threshold: bool
    min_precision: Annotated[float, Gt(0), Le(1)] | None
    positive: str | None


@dataclass
class TrackingOptions:
    uri: str | None
    experiment: Annotated[str, MinLen(1)]


@dataclass
class HostOptions:
    """The keys that belong to no plugin."""

    seed: Seed
    device: Device
    metric: Metric
    resume: bool
    cache_dir: str | None
    split: SplitOptions
    text: TextOptions
    imbalance: ImbalanceOptions
    tracking: TrackingOptions


@dataclass(frozen=True)
class Choice:
    """A chosen plugin, with an instance of its options."""

    registration: Registration
    options: Any

    @property
    def name(self) -> str:
        return self.registration.name


@dataclass(frozen=True)
class Settings:
    host: HostOptions
    dataset: Choice
    embedder: Choice | None
    model: Choice
    explainers: list[Choice]
    device: str  # the one in use, never "auto"
    flat: Mapping[str, Any]  # every value, under the key that would override it
