"""A run's settings as plain typed values.

An option that belongs to no plugin is declared here and nowhere else. Its field gives its type,
bounds and default, and the `#:` comment above the field is its help in docs/config.md.
"""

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

# The keys and groups of options that no output of a job depends on.
_INCIDENTAL = ("resume", "budget", "plan", "ensemble", "tracking", "cache_dir", "cache_gb")


class Metric(StrEnum):
    """The metrics that can choose an epoch and a sweep's winner."""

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
    """The `split.*` options: how the dev and test rows are drawn."""

    #: a share of the main file, if the dataset has no dev split
    dev: Share = 0.1
    #: likewise
    test: Share = 0.2
    #: which rows are drawn, and the folds
    seed: Seed = 0
    #: keep near-copies in one split; false keeps only exact copies together
    near_copies: bool = True
    #: the folder of an earlier run, whose test rows stay test though the file has changed
    keep: str | None = None
    #: of a larger main file, use a random sample; auto is as many as the budget allows
    max_rows: int | str | None = None

    def __post_init__(self) -> None:
        rows = self.max_rows
        if not (rows in (None, "auto") or (isinstance(rows, int) and rows > 0)):
            raise UserError(f"split.max_rows={rows} must be a number from 1, auto or null.")


@dataclass
class TextOptions:
    """The `text.*` options: how texts are tokenized."""

    #: of tokens; a sentence model reads the text as given
    lowercase: bool = True
    #: the marks that count as words
    punctuation: str = "!?"
    #: the English list holds "not"
    remove_stop_words: bool = False


@dataclass
class ImbalanceOptions:
    """The `imbalance.*` options: class weights and the decision threshold."""

    #: weigh examples so that every class counts the same; auto does if imbalanced
    balanced: bool | str = False
    #: how much an example of the other class counts in training
    negative_weight: Annotated[float, Gt(0)] = 1.0
    #: true moves the threshold to the best F1 on dev; auto tunes it when the metric is F1
    tune_threshold: bool | str = "auto"
    #: instead, move it as low as still assures this precision
    min_precision: Annotated[float, Gt(0), Le(1)] | None = None
    #: of two classes, the one that precision and recall are about; null is the rarer
    positive: str | None = None

    def __post_init__(self) -> None:
        for key, value in (("balanced", self.balanced), ("tune_threshold", self.tune_threshold)):
            if value not in (True, False, "auto"):
                raise UserError(f"imbalance.{key}={value} must be true, false or auto.")

    @property
    def asks_for_a_threshold(self) -> bool:
        """Whether the user has explicitly asked for a tuned threshold. "auto" does not count."""
        return self.tune_threshold is True or self.min_precision is not None


@dataclass
class AbstainOptions:
    """The `abstain.*` options: when the model declines to answer."""

    #: answer only where this share of the answers is right, such as 0.95
    precision: Share | None = None
    #: the label that marks off-topic texts; it is not learnt, and answering one is wrong
    label: str | None = None

    @property
    def is_asked(self) -> bool:
        """Whether the user has asked for a model that abstains."""
        return self.precision is not None or self.label is not None


@dataclass
class LimitOptions:
    """Limits on the model as exported. A sweep's winner is the best within them."""

    #: the median time for one text on one core
    ms: Annotated[float, Gt(0)] | None = None
    #: the size of its folder
    megabytes: Annotated[float, Gt(0)] | None = None

    @property
    def is_asked(self) -> bool:
        """Whether the user has set a limit on latency or size."""
        return self.ms is not None or self.megabytes is not None

    def share_used(self, ms: float, megabytes: float) -> float:
        """Return the larger of a model's latency and size, each as a fraction of its limit.

        The model is within both limits if the result is at most 1. A limit that is not set gives 0.
        """
        return max(ms / (self.ms or math.inf), megabytes / (self.megabytes or math.inf))


@dataclass
class ExplainOptions:
    """The `explain.*` options: how many texts, and which jobs, are explained."""

    #: the most test texts that are shaded and scored for faithfulness
    texts: Annotated[int, Ge(1)] = 200
    #: in a sweep, explain a job only if it is the best on dev so far
    leaders_only: bool = False


@dataclass
class Conditions:
    """The `only_if.*` options: what the data must have for a sweep to run a job."""

    #: a sweep skips the job if train has fewer texts
    rows: Annotated[int, Ge(0)] = 0
    #: a sweep skips the job if the texts have fewer words on average
    words: Annotated[int, Ge(0)] = 0
    #: a sweep skips the job if train has more texts
    most_rows: Annotated[int, Ge(1)] | None = None


class Finish(StrEnum):
    """Which trials of a search are refitted, saved, tested and reported."""

    finalists = "finalists"
    all = "all"


class When(StrEnum):
    """When a search tries a candidate that the user has not named."""

    always = "always"
    words_close = "words_close"  # if the baseline is not far behind the best model
    words_lead = "words_lead"  # if no encoder leads, or if a thorough search finds words close
    thorough = "thorough"


@dataclass
class CandidatePrior:
    """The `guess.*` options: when a search tries a candidate, and how it may configure it."""

    #: when the search tries the candidate: always, words_close, words_lead or thorough
    when: When = When.always
    #: the search leaves the candidate out if the classes have fewer rows than this on average
    rows_a_class: Annotated[int, Ge(0)] = 0
    #: the time of the candidate's fits, as a multiple of the baseline's
    cost: Annotated[float, Gt(0)] = 10.0
    #: the most cross-validation folds that the candidate can afford
    folds: Annotated[int, Ge(2)] | None = None
    #: the config node whose `name` and `max_tokens` the search sets
    encoder: str | None = None
    #: the search may also set that node's `beside`, to concatenate several encoders
    side_by_side: bool = False
    #: the candidate concatenates all the encoders, or as many as there is time for
    together: bool = False
    #: the candidate also reads the unlabelled texts
    pool: bool = False
    #: if the encoder is fine-tuned, the time of an epoch as a multiple of the time to embed
    training: Annotated[float, Ge(0)] = 0.0
    #: the rows that fine-tuning should see in all its epochs, from which the search sets `epochs`
    rows_seen: Annotated[int, Ge(0)] = 0
    #: the config node whose `name` the search sets to its smallest encoder, to be distilled
    distilled: str | None = None
    #: under a limit, the numbers of layers that the search may cut the encoder to
    depths: list[int] = field(default_factory=list)


@dataclass
class PlanOptions:
    """The `plan.*` options: the search that `experiment=auto` runs."""

    #: a sweep searches among its jobs, and chooses their encoders
    enabled: bool = False
    #: the hub names or folders that it chooses among; null is its own list
    encoders: list[str] | None = None
    #: which trials are refitted, saved, tested and reported: finalists or all
    finish: Finish = Finish.finalists
    #: also try fine-tuning and other slow models; null is true from budget=600 or on a GPU
    thorough: bool | None = None


@dataclass
class TrackingOptions:
    """The `tracking.*` options: where MLflow stores runs, and whether it gets texts."""

    #: null is MLFLOW_TRACKING_URI, or else mlflow.db in the current folder
    uri: str | None = None
    #: the MLflow experiment's name
    experiment: Annotated[str, MinLen(1)] = "textsweep"
    #: true sends the store every table, and false no text; null keeps training texts off a server
    texts: bool | None = None


@dataclass(kw_only=True)
class HostOptions:
    """The options that belong to no plugin."""

    #: training randomness; the splits have their own
    seed: Seed = 0
    #: auto, cpu, cuda or mps, for the plugins that can use a GPU
    device: Device = Device.auto
    #: the dev score that picks an epoch and a sweep's winner: accuracy, an F1, mae or cost
    metric: Metric = Metric.auto
    #: cross-validate on train and dev in this many folds; auto does if there are few rows
    folds: int | str | None = None
    #: fit the final model on train and dev together
    refit: bool = False
    #: use only this many rows of train and dev, drawn at random; test stays whole
    sample: Annotated[int, Ge(10)] | None = None
    #: also train a quick model on less of the data, for the report
    learning_curve: bool = True
    #: reuse a finished run with the same settings and data, or a killed one's epochs
    resume: bool = False
    #: the seconds that a sweep may take; jobs that do not fit are skipped
    budget: Annotated[float, Gt(0)] | None = None
    #: end a sweep with a job that blends its best models
    ensemble: bool = False
    #: downloads, stages and checkpoints; null is your user cache folder
    cache_dir: str | None = None
    #: the most that cached stages and sentence vectors may take; 0 caches none
    cache_gb: Annotated[float, Ge(0)] = 10
    split: SplitOptions = field(default_factory=SplitOptions)
    text: TextOptions = field(default_factory=TextOptions)
    imbalance: ImbalanceOptions = field(default_factory=ImbalanceOptions)
    abstain: AbstainOptions = field(default_factory=AbstainOptions)
    limit: LimitOptions = field(default_factory=LimitOptions)
    #: the overrides of a slower model, whose answers on the pool this one learns too
    teacher: str | None = None
    #: a table of label, predicted and cost; the model then answers with the least expected cost
    costs: str | None = None
    explain: ExplainOptions = field(default_factory=ExplainOptions)
    only_if: Conditions = field(default_factory=Conditions)
    plan: PlanOptions = field(default_factory=PlanOptions)
    guess: CandidatePrior = field(default_factory=CandidatePrior)
    tracking: TrackingOptions = field(default_factory=TrackingOptions)

    def __post_init__(self) -> None:
        if not (self.folds in (None, "auto") or (isinstance(self.folds, int) and self.folds > 1)):
            raise UserError(f"folds={self.folds} must be a number from 2, auto or null.")


@dataclass(frozen=True)
class Tracking:
    """The MLflow store and experiment in which a command's runs are recorded."""

    uri: str | None = field(repr=False)  # it may hold a password
    experiment: str
    start_folder: Path  # where the command was given; hydra.job.chdir moves a job from there
    texts: bool | None = None  # whether the store gets users' text; None depends on the store


@dataclass(frozen=True)
class Settings:
    """The validated settings of one run, with its plugins looked up and its device chosen.

    Attributes:
        host: The options that belong to no plugin.
        dataset: The dataset plugin and its options.
        embedder: The embedder plugin and its options, or None if the model reads the text itself.
        model: The model plugin and its options.
        explainers: The explainer plugins to run, and their options.
        automatic_explainers: Whether `explainer=auto` chose the explainers.
        device: The device in use, never "auto".
        flat: Every value, under the key that would override it.
        teacher: The teacher's settings, which have another embedder and model, and no explainers.
    """

    host: HostOptions
    dataset: Choice
    embedder: Choice | None
    model: Choice
    explainers: list[Choice]
    automatic_explainers: bool
    device: str
    flat: Mapping[str, Any]
    teacher: "Settings | None" = None

    @property
    def learners(self) -> list[Choice]:
        """The models and embedders that are fitted, including those of a teacher."""
        plugins = [plugin for plugin in (self.model, self.embedder) if plugin]
        return [*plugins, *(self.teacher.learners if self.teacher else ())]


def output_affecting_values(flat: Mapping[str, Any], *, without: str) -> dict[str, Any]:
    """Return the settings that a run's outputs depend on.

    Args:
        flat: Every value by its flat key, as in `Settings.flat`.
        without: A top-level key or group to leave out as well, such as "seed" or "dataset".
    """
    return {
        key: value
        for key, value in flat.items()
        if key not in _INCIDENTAL and key.partition(".")[0] not in (*_INCIDENTAL, without)
    }
