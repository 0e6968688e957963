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

    #: the share of the main file that is held out for validation, if the dataset has no validation
    #: split of its own
    dev: Share = 0.1
    #: the share of the main file that is held out for testing, if the dataset has no test split of
    #: its own
    test: Share = 0.2
    #: the random seed for drawing the splits and the cross-validation folds
    seed: Seed = 0
    #: keep near-duplicate texts in the same split; false keeps only exact duplicates together
    near_copies: bool = True
    #: the folder of an earlier run whose test rows are kept as the test split, even if the file has
    #: changed
    keep: str | None = None
    #: if the main file has more rows than this, use a random sample of this size; auto takes as
    #: many rows as the time budget allows, and null takes all
    max_rows: int | str | None = None

    def __post_init__(self) -> None:
        rows = self.max_rows
        if not (rows in (None, "auto") or (isinstance(rows, int) and rows > 0)):
            raise UserError(f"split.max_rows={rows} must be a positive number, auto or null.")


@dataclass
class TextOptions:
    """The `text.*` options: how texts are tokenized."""

    #: convert tokens to lower case; a pretrained encoder still reads the original text
    lowercase: bool = True
    #: the punctuation marks that are kept as tokens
    punctuation: str = "!?"
    #: remove English stop words; note that the list includes "not"
    remove_stop_words: bool = False


@dataclass
class ImbalanceOptions:
    """The `imbalance.*` options: class weights and the decision threshold."""

    #: weight the training examples so that every class counts equally; auto does so if the classes
    #: are imbalanced
    balanced: bool | str = False
    #: with two classes, the training weight of an example of the negative class
    negative_weight: Annotated[float, Gt(0)] = 1.0
    #: true moves the decision threshold to the best validation F1; auto does so when the metric is
    #: F1
    tune_threshold: bool | str = "auto"
    #: choose the lowest decision threshold that still guarantees this precision for the positive
    #: class, instead of tuning for F1
    min_precision: Annotated[float, Gt(0), Le(1)] | None = None
    #: with two classes, the positive class, to which precision and recall refer; null takes the
    #: rarer class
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

    #: make the model abstain on low-confidence texts, so that at least this share of its answers is
    #: correct, such as 0.95
    precision: Share | None = None
    #: the label that marks off-topic texts; the model is not trained on these texts and should
    #: abstain on them, so answering one counts as a mistake
    label: str | None = None

    @property
    def is_asked(self) -> bool:
        """Whether the user has asked for a model that abstains."""
        return self.precision is not None or self.label is not None


@dataclass
class LimitOptions:
    """The `limit.*` options: limits on the exported model, which a sweep's winner must meet."""

    #: the maximum latency of the exported model in milliseconds, as the median time for one text on
    #: one core
    ms: Annotated[float, Gt(0)] | None = None
    #: the maximum size of the exported model's folder, in megabytes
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

    #: the maximum number of test texts that are explained, and on which the explanations'
    #: faithfulness is scored
    texts: Annotated[int, Ge(1)] = 200
    #: in a sweep, explain a job only if it has the best validation score so far
    leaders_only: bool = False


@dataclass
class Conditions:
    """The `only_if.*` options: what the data must have for a sweep to run a job."""

    #: a sweep skips the job if there are fewer training texts than this
    rows: Annotated[int, Ge(0)] = 0
    #: a sweep skips the job if the training texts have fewer words than this on average
    words: Annotated[int, Ge(0)] = 0
    #: a sweep skips the job if there are more training texts than this; a pair of texts counts as
    #: four, because its vector is four times as long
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

    #: when the search tries this candidate: always; words_close, if the TF-IDF baseline is close to
    #: the best model so far; words_lead, if the best model so far uses no encoder; or thorough,
    #: only in a thorough search
    when: When = When.always
    #: on pairs of texts, try this candidate whenever the time budget allows, whatever `guess.when`
    #: says, and start it from a pretrained cross-encoder
    pairs: bool = False
    #: the search skips this candidate if the classes have fewer rows than this on average
    rows_a_class: Annotated[int, Ge(0)] = 0
    #: the estimated training time of this candidate, as a multiple of the TF-IDF baseline's
    cost: Annotated[float, Gt(0)] = 10.0
    #: the maximum number of cross-validation folds for this candidate
    folds: Annotated[int, Ge(2)] | None = None
    #: the config section that holds this candidate's encoder options, such as embedder.sentence or
    #: model; the search chooses the encoder by setting `name` and `max_tokens` in that section
    encoder: str | None = None
    #: start this candidate with one encoder and, if it leads the search, try concatenating the
    #: vectors of more encoders (the encoder's `beside` option)
    side_by_side: bool = False
    #: concatenate the vectors of all the encoders from the start, or of as many as the time budget
    #: allows; `guess.side_by_side` instead adds encoders only after the candidate leads with one
    together: bool = False
    #: this candidate also learns from the unlabelled texts
    pool: bool = False
    #: for a candidate that fine-tunes its encoder, the time of one epoch as a multiple of the time
    #: to embed the same texts
    training: Annotated[float, Ge(0)] = 0.0
    #: the total number of rows that fine-tuning should process over all epochs; the search sets
    #: `epochs` from this
    rows_seen: Annotated[int, Ge(0)] = 0
    #: the config section that holds this candidate's static embedder options, such as
    #: embedder.static; the search sets `name` there to the smallest encoder that suits the texts,
    #: and that encoder is distilled into one fixed vector per token
    distilled: str | None = None
    #: under a `limit.*` option, the numbers of layers to which the search may truncate this
    #: candidate's encoder
    depths: list[int] = field(default_factory=list)


@dataclass
class PlanOptions:
    """The `plan.*` options: the search that `experiment=auto` runs."""

    #: run the sweep as a search, which chooses which jobs to run and which encoders they use
    enabled: bool = False
    #: the encoders that the search chooses among, as Hugging Face Hub names or folders; null uses
    #: the built-in list
    encoders: list[str] | None = None
    #: which of a search's trials are refitted, saved, tested and reported: finalists or all
    finish: Finish = Finish.finalists
    #: make the search also try fine-tuning and other slow models; null does so if budget is 600 or
    #: more, if there is a GPU, or if a `limit.*` option is set
    thorough: bool | None = None


@dataclass
class TrackingOptions:
    """The `tracking.*` options: where MLflow stores runs, and whether it gets texts."""

    #: the MLflow store; null uses MLFLOW_TRACKING_URI, or else mlflow.db in the current folder
    uri: str | None = None
    #: the name of the MLflow experiment
    experiment: Annotated[str, MinLen(1)] = "textsweep"
    #: which of your texts are sent to MLflow: true sends all of them and false sends none; null
    #: sends all of them to a local SQLite store, but sends a server only the test texts and each
    #: class's top words
    texts: bool | None = None


@dataclass(kw_only=True)
class HostOptions:
    """The options that belong to no plugin."""

    #: the random seed for training; the splits use `split.seed`
    seed: Seed = 0
    #: the device for the plugins that can use a GPU: auto, cpu, cuda or mps
    device: Device = Device.auto
    #: the validation metric that selects the best epoch and a sweep's winner; auto takes accuracy,
    #: an F1 score, mae, spearman or cost to suit the data
    metric: Metric = Metric.auto
    #: cross-validate on the training and validation rows with this many folds; auto does so if
    #: there are few rows, and null uses the validation split
    folds: int | str | None = None
    #: fit the final model on the training and validation rows together
    refit: bool = False
    #: use only this many training and validation rows, drawn at random; the test split is not
    #: reduced
    sample: Annotated[int, Ge(10)] | None = None
    #: for a model that trains fast, also train on subsets of the data, to plot a learning curve in
    #: the report
    learning_curve: bool = True
    #: reuse a finished run that has the same settings and data, or continue an interrupted run from
    #: its last saved epoch
    resume: bool = False
    #: the time budget of a sweep, in seconds; jobs that do not fit in it are skipped
    budget: Annotated[float, Gt(0)] | None = None
    #: end a sweep with a job that combines its best models into an ensemble
    ensemble: bool = False
    #: the folder for downloads, cached results and checkpoints; null uses your user cache folder
    cache_dir: str | None = None
    #: the maximum size of the cached results and sentence vectors, in gigabytes; 0 caches none
    cache_gb: Annotated[float, Ge(0)] = 10
    split: SplitOptions = field(default_factory=SplitOptions)
    text: TextOptions = field(default_factory=TextOptions)
    imbalance: ImbalanceOptions = field(default_factory=ImbalanceOptions)
    abstain: AbstainOptions = field(default_factory=AbstainOptions)
    limit: LimitOptions = field(default_factory=LimitOptions)
    #: the overrides that describe a slower teacher model; the teacher labels the unlabelled texts,
    #: and the model is trained on those labels too
    teacher: str | None = None
    #: a file of misclassification costs, with the columns label, predicted and cost; the model then
    #: predicts the class with the lowest expected cost
    costs: str | None = None
    explain: ExplainOptions = field(default_factory=ExplainOptions)
    only_if: Conditions = field(default_factory=Conditions)
    plan: PlanOptions = field(default_factory=PlanOptions)
    guess: CandidatePrior = field(default_factory=CandidatePrior)
    tracking: TrackingOptions = field(default_factory=TrackingOptions)

    def __post_init__(self) -> None:
        if not (self.folds in (None, "auto") or (isinstance(self.folds, int) and self.folds > 1)):
            raise UserError(f"folds={self.folds} must be a number of at least 2, auto or null.")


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
    def title(self) -> str:
        """The model in words, such as "Linear SVM on TF-IDF and e5-base-v2"."""
        title = self.model.title
        if self.flat.get("dataset.target") == "number":
            title = self.model.registration.numeric_title or title
        if self.embedder:
            title += f" on {self.embedder.title}"
        if self.teacher:
            title += f", distilled from {self.teacher.title}"
        return title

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
