"""A run's settings as plain typed values. Their defaults stand in conf/config.yaml."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, Lt, MinLen

from textsweep.plugin.options import Choice
from textsweep.system.devices import Device
from textsweep.system.errors import UserError

Seed = Annotated[int, Ge(0), Lt(2**32)]
Share = Annotated[float, Gt(0), Lt(1)]

# No output of a job depends on these.
_INCIDENTAL = ("resume", "budget", "plan", "ensemble", "tracking", "cache_dir", "cache_gb")


class Metric(StrEnum):
    auto = "auto"
    accuracy = "accuracy"
    balanced_accuracy = "balanced_accuracy"
    f1_macro = "f1_macro"
    f1_micro = "f1_micro"
    exact_match = "exact_match"
    f1 = "f1"
    roc_auc = "roc_auc"
    average_precision = "average_precision"
    break_even = "break_even"
    top3_accuracy = "top3_accuracy"
    mae = "mae"
    rmse = "rmse"
    kappa = "kappa"
    pearson = "pearson"
    spearman = "spearman"
    cost = "cost"


@dataclass
class SplitOptions:
    dev: Share
    test: Share
    seed: Seed
    near_copies: bool = True
    keep: str | None = None
    max_rows: int | str | None = None

    def __post_init__(self) -> None:
        rows = self.max_rows
        if not (rows in (None, "auto") or (isinstance(rows, int) and rows > 0)):
            raise UserError(f"split.max_rows={rows} must be a number from 1, auto or null.")


@dataclass
class TextOptions:
    lowercase: bool
    punctuation: str
    remove_stop_words: bool


@dataclass
class ImbalanceOptions:
    balanced: bool | str
    negative_weight: Annotated[float, Gt(0)]
    tune_threshold: bool | str
    min_precision: Annotated[float, Gt(0), Le(1)] | None
    positive: str | None

    def __post_init__(self) -> None:
        for key, value in (("balanced", self.balanced), ("tune_threshold", self.tune_threshold)):
            if value not in (True, False, "auto"):
                raise UserError(f"imbalance.{key}={value} must be true, false or auto.")

    @property
    def asks_for_a_threshold(self) -> bool:
        return self.tune_threshold is True or self.min_precision is not None


@dataclass
class AbstainOptions:
    precision: Share | None = None
    label: str | None = None

    @property
    def is_asked(self) -> bool:
        return self.precision is not None or self.label is not None


@dataclass
class LimitOptions:
    ms: Annotated[float, Gt(0)] | None = None
    megabytes: Annotated[float, Gt(0)] | None = None

    @property
    def is_asked(self) -> bool:
        return self.ms is not None or self.megabytes is not None

    def share_used(self, ms: float, megabytes: float) -> float:
        """Of the limit that binds most. A model is within both up to 1."""
        return max(ms / (self.ms or math.inf), megabytes / (self.megabytes or math.inf))


@dataclass
class ExplainOptions:
    texts: Annotated[int, Ge(1)]
    leaders_only: bool


@dataclass
class Conditions:
    rows: Annotated[int, Ge(0)]
    words: Annotated[int, Ge(0)]


class Finish(StrEnum):
    finalists = "finalists"
    all = "all"


@dataclass
class Guess:
    """What a search expects of a candidate until it has measured it."""

    error: Annotated[float, Gt(0)] = 1
    spread: Annotated[float, Gt(0)] = 0.4
    rows_a_class: Annotated[int, Ge(0)] = 0
    cost: Annotated[float, Gt(0)] = 10
    folds: Annotated[int, Ge(2)] | None = None
    encoder: str | None = None
    side_by_side: bool = False
    together: bool = False
    pool: bool = False
    training: Annotated[float, Ge(0)] = 0
    rows_seen: Annotated[int, Ge(0)] = 0
    distilled: str | None = None
    depths: list[int] = field(default_factory=list)


@dataclass
class PlanOptions:
    enabled: bool
    encoders: list[str] | None
    finish: Finish = Finish.finalists


@dataclass
class TrackingOptions:
    uri: str | None
    experiment: Annotated[str, MinLen(1)]
    texts: bool | None = None


@dataclass(kw_only=True)
class HostOptions:
    """The keys that belong to no plugin."""

    seed: Seed
    device: Device
    metric: Metric
    folds: int | str | None
    refit: bool
    sample: Annotated[int, Ge(10)] | None = None
    learning_curve: bool
    resume: bool
    budget: Annotated[float, Gt(0)] | None
    ensemble: bool
    cache_dir: str | None
    cache_gb: Annotated[float, Ge(0)]
    split: SplitOptions
    text: TextOptions
    imbalance: ImbalanceOptions
    abstain: AbstainOptions
    limit: LimitOptions = field(default_factory=LimitOptions)
    teacher: str | None = None
    costs: str | None = None
    explain: ExplainOptions
    only_if: Conditions
    plan: PlanOptions
    guess: Guess = field(default_factory=Guess)
    tracking: TrackingOptions

    def __post_init__(self) -> None:
        if not (self.folds in (None, "auto") or (isinstance(self.folds, int) and self.folds > 1)):
            raise UserError(f"folds={self.folds} must be a number from 2, auto or null.")


@dataclass(frozen=True)
class Tracking:
    """Where a command's runs go."""

    uri: str | None = field(repr=False)  # it may hold a password
    experiment: str
    start_folder: Path  # where the command was given; hydra.job.chdir moves a job from there
    texts: bool | None = None  # whether the store gets users' text; None depends on the store


@dataclass(frozen=True)
class Settings:
    host: HostOptions
    dataset: Choice
    embedder: Choice | None
    model: Choice
    explainers: list[Choice]
    automatic_explainers: bool
    device: str  # the one in use, never "auto"
    flat: Mapping[str, Any]  # every value, under the key that would override it
    teacher: "Settings | None" = None  # the same, but for its embedder and model

    @property
    def learners(self) -> list[Choice]:
        """The models and embedders that are fitted, a teacher's too."""
        own = [plugin for plugin in (self.model, self.embedder) if plugin]
        return [*own, *(self.teacher.learners if self.teacher else ())]


def consequential(flat: Mapping[str, Any], *, without: str) -> dict[str, Any]:
    """The values that a run's outputs depend on, but for one key or group."""
    return {k: v for k, v in flat.items() if k.partition(".")[0] not in (*_INCIDENTAL, without)}
