"""What is predicted. The rest of the host asks a Target what to do, and never which kind it is."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Label, Split, label_counts, names_in
from textsweep.data.source import Source
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.text.documents import Documents

Encoded = NDArray[Any]  # as `Labelled.targets`
Matrix = NDArray[np.float64]  # a row for each text, and a column for each label
Values = NDArray[np.float64]  # one for each text
Flags = NDArray[np.bool_]
Bundles = list[list[int]]  # each holds the rows that must share a split


class Items(NamedTuple):
    """What gets an answer in some new texts: each text itself, or each of its words."""

    documents: Documents
    owners: Sequence[int]  # the position of each one's text
    cells: Sequence[Sequence[object]]  # each one's values under `Target.item_columns`

    @classmethod
    def whole(cls, documents: Documents) -> Self:
        return cls(documents, range(len(documents)), [()] * len(documents))


@dataclass(frozen=True)
class Target(ABC):
    labels: Sequence[str]  # as `in_order` has them
    positive: str | None = None  # of two classes, the one that precision and recall are about
    threshold: float | None = None  # on the probability of `positive`; None takes the likeliest
    thresholds: Mapping[str, float] | None = None  # of several labels; None with one a text
    window: int | None = None  # of labelled words: the words of context on each side
    metric: str = ""  # that its decision is to suit
    costs: Mapping[str, Mapping[str, float]] | None = None  # of answering the second for the first

    kind: ClassVar[str]  # its name in a run's record
    stored: ClassVar[Sequence[str]] = (
        "labels",
        "positive",
        "threshold",
        "thresholds",
        "window",
        "metric",
        "costs",
    )
    shares_add_up: ClassVar[bool] = False  # whether its labels' shares of the texts add up to 1
    is_ordered: ClassVar[bool] = False  # whether a model may rely on the order of `labels`
    item: ClassVar[str] = "texts"  # what it labels
    item_columns: ClassVar[Mapping[str, type]] = {}  # that come before each answer in a table
    own_fields: ClassVar[Sequence[str]] = ()  # the context fields that `items` makes
    multilabel: ClassVar[bool]  # the option that a new file's labels are read with
    label_type: ClassVar[type]  # of one answer, as a user gets it
    lower_is_better: ClassVar[Collection[str]] = (
        "log_loss",
        "mae",
        "rmse",
        "cost",
    )  # among its metrics
    loss: ClassVar[str] = "log_loss"  # the one that tells two models apart on the fewest rows
    common_metric: ClassVar[str] = "f1_macro"  # that every run has, whatever it chose by
    # For reports:
    mistake_title: ClassVar[str] = "sure"  # for the figure that `mistake` gives
    noun: ClassVar[str]  # for one of `labels`
    commonest_title: ClassVar[str]  # for the answer of `commonest`
    commonest_phrase: ClassVar[str]
    sections: ClassVar[Collection[str]]  # those that suit only some kinds
    class_columns: ClassVar[Sequence[str]] = ()  # of classes.csv, beyond the usual

    # Its data.

    @property
    def learns_from_names(self) -> bool:
        """Whether its labels' names, and texts without labels, can teach it."""
        return self.item == "texts" and not self.multilabel

    def for_corpus(self, corpus: Corpus) -> Self:
        """With the labels that the corpus teaches."""
        return replace(self, labels=sorted({*label_counts(corpus.train), *corpus.classes}))

    def read(self, rows: Split, source: Source, note: Callable[[str], None]) -> Split:
        """With their labels checked, and spelt as it needs them."""
        return rows

    def counts(self, *splits: Split) -> Counter[str]:
        """How many examples there are of each of its labels, and of any others."""
        return label_counts(*splits)

    def in_order(self, labels: Iterable[str]) -> list[str]:
        return sorted(labels)

    def values(self, labels: Sequence[Label]) -> Values:
        """For its metrics of distance, if it has any."""
        raise NotImplementedError

    def places(self, labels: Sequence[Label]) -> Values:
        """Likewise, with each label as far from the next."""
        return self.values(labels)

    def as_classes(self, truth: Sequence[Label]) -> Sequence[Label]:
        """Labels that recur, for counting."""
        return truth

    def typed(self, label: Label, came_typed: bool) -> Any:
        """As a user gets it. Labels that came as numbers or booleans go out as such."""
        if isinstance(label, tuple):
            return [self.typed(name, came_typed) for name in label]
        return json.loads(label) if came_typed else label

    def require_classes(self, feature: str) -> None:  # noqa: B027 - most have them
        """Refuse what needs a probability for each label."""

    def with_labels(self, labels: Sequence[str]) -> Self:
        return replace(self, labels=labels)

    @abstractmethod
    def check_labels(self, counts: Counter[str]) -> None:
        """Refuse training labels that are too few to learn from."""

    @abstractmethod
    def draw(
        self, truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
    ) -> dict[str, list[int]]:
        """The rows of each named split, and of "train", so that each has every label."""

    @abstractmethod
    def even_parts(self, truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
        """Likewise for folds."""

    def strata(self, truth: Sequence[Label]) -> Sequence[str]:
        """For each row, the group that a small sample should take its share of."""
        return [""] * len(truth)

    @abstractmethod
    def audit(self, train: Split) -> tuple[dict[str, float], list[str]]:
        """Counts and warnings about how the labels are spread."""

    @abstractmethod
    def questions(self, train: Split) -> Iterator[tuple[str, Sequence[object]]]:
        """What a column could give away, with each row's answer."""

    @abstractmethod
    def commonest(self, train: Split) -> Label:
        """The best answer that is the same for every text."""

    def label_in(self, cell: str) -> Label:
        """From a cell of a table that a run wrote."""
        return cell

    def label_from(self, names: tuple[str, ...], cell: str) -> Label:
        """From a user's cell, in which these names were found."""
        return names[0] if len(names) == 1 else cell

    def items(self, documents: Documents) -> Items:
        return Items.whole(documents)

    def require(self, item: str, cure: str) -> None:
        if self.item != item:
            raise UserError(f"This model labels {self.item}, not {item}. {cure}")

    # Learning it.

    @abstractmethod
    def configured(self, counts: Counter[str], options: ImbalanceOptions, metric: str) -> Self:
        """As the user's options ask. It refuses those that do not suit it."""

    def refuse_two_class_options(self, options: ImbalanceOptions, classes: str) -> None:
        balance = "Leave it out; imbalance.balanced=true suits any number."
        for key, used, cure in (
            ("imbalance.positive", options.positive is not None, "Leave it out."),
            ("imbalance.negative_weight", options.negative_weight != 1, balance),
            ("imbalance.tune_threshold", options.tune_threshold is True, balance),
            ("imbalance.min_precision", options.min_precision is not None, balance),
        ):
            if used:
                raise UserError(f"{key} is for two classes, and the data has {classes}. {cure}")

    def needs_balancing(self, counts: Counter[str]) -> bool:
        """What `imbalance.balanced=auto` stands for."""
        return False

    def with_costs(self, costs: Callable[[], Mapping[str, Mapping[str, float]]]) -> Self:
        raise UserError("costs is for one class or grade a text. Leave it out.")

    def costs_of(self, truth: Sequence[Label], predicted: Sequence[Label]) -> Values:
        """A mistake that is not listed costs 1."""
        pairs = zip(map(str, truth), map(str, predicted), strict=True)
        return np.array([(self.costs or {}).get(t, {}).get(p, t != p) for t, p in pairs], float)

    def why_unfit(self, provides: Collection[str]) -> str | None:
        """Why a model that provides these cannot learn it."""
        return None

    def is_learnt_at_once(self, provides: Collection[str]) -> bool:
        """By a model that provides these. If not, that is fitted once for each label."""
        return True

    def encode(self, truth: Sequence[Label]) -> Encoded:
        """The true labels in the form that a model learns from."""
        return self.indicators(truth)

    @abstractmethod
    def indicators(self, truth: Sequence[Label]) -> Flags:
        """For each text and each of `labels`, whether the text has that label."""

    @abstractmethod
    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        """Whether each text can be learnt from, given which labels a model could give it."""

    def balancing_weights(self, truth: Sequence[Label]) -> Values:
        """A weight for each text, under which every class counts the same."""
        counts = Counter(truth)
        return np.array([len(truth) / (len(counts) * counts[label]) for label in truth])

    # From scores to probabilities.

    @property
    def uncalibrated(self) -> tuple[float, float]:
        """What stands for `calibrate` while a model trains."""
        return 1, 0

    @abstractmethod
    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, Any]:
        """The factor on the scores, and the offset, that give the best-calibrated probabilities."""

    def fit_sum(
        self,
        scores: Matrix,
        truth: Encoded,
        row_weights: Values,
        start: Sequence[float],
        least: Sequence[float | None],
    ) -> NDArray[np.float64]:
        """For several sets of scores, (sets, texts, labels), the weights of their best sum."""
        from scipy.optimize import minimize

        wanted, shares = self.softened(truth), row_weights / row_weights.sum()

        def loss_and_gradient(weights: Values) -> tuple[float, Values]:
            total = np.tensordot(weights, scores, 1)
            loss = shares @ (self.log_normaliser(total) - (wanted * total).sum(axis=1))
            errors = shares[:, None] * (self.probabilities(total) - wanted)
            return float(loss), np.tensordot(scores, errors, 2)

        bounds = [(own, None) for own in least]
        return np.asarray(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)

    def softened(self, truth: Encoded) -> Matrix:
        """Platt's targets. With hard ones, a dev set without mistakes gives infinite scores."""
        raise NotImplementedError

    def log_normaliser(self, scores: Matrix) -> Values:
        """What the scores of a text's labels, summed, exceed their log-probability by."""
        raise NotImplementedError

    @abstractmethod
    def probabilities(self, scores: Matrix) -> Matrix:
        """The probability of each label, from calibrated scores."""

    @abstractmethod
    def scores_of(self, probabilities: Matrix) -> Matrix:
        """Finite scores that give these probabilities."""

    @abstractmethod
    def log_odds(self, scores: Matrix) -> Matrix:
        """log(p / (1 - p)) of those probabilities, exact even where p rounds to 0 or 1."""

    @abstractmethod
    def leads(self, scores: Matrix) -> Matrix:
        """How far the scores speak for each label. It is linear, so parts of a score add up."""

    # From probabilities to decisions.

    @abstractmethod
    def decide(self, probabilities: Matrix) -> list[Label]:
        """The answer for each text."""

    @abstractmethod
    def tuned(
        self, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """With its thresholds chosen on these held-out rows."""

    def tuning_flatters(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        """Whether each held-out row must be decided by thresholds that were tuned without it."""
        return False

    def while_training(self, truth: Sequence[Label], probabilities: Matrix) -> Self:
        """What decides for a model that has no calibration or thresholds yet."""
        return self

    @abstractmethod
    def chances_of(self, labels: Sequence[Label], probabilities: Matrix) -> Matrix:
        """How likely each text's label is: a column for each separate choice that it makes."""

    @abstractmethod
    def doubts(self, probabilities: Matrix) -> Values:
        """How near each text is to getting another answer. Higher is nearer."""

    @property
    def detail_columns(self) -> list[str]:
        """Those that follow `predicted` in a table."""
        return [f"p_{label}" for label in self.labels]

    def details(self, probabilities: Matrix) -> Matrix:
        """The values of those columns."""
        return probabilities

    def probabilities_in(self, table: Mapping[str, Sequence[str]]) -> Matrix:
        """From the columns of a table that a run wrote."""
        return np.array([table[name] for name in self.detail_columns], float).T

    def most_likely(self, asked: int) -> int:
        """How many of the likeliest labels it can name."""
        if asked < 0:
            raise UserError("The number of likeliest labels must be 0 or more.")
        if asked:
            self.require_classes("A list of the likeliest labels")
        return min(asked, len(self.labels))

    @property
    def digits(self) -> int:
        """The significant ones in those columns."""
        return 8

    @property
    def unit(self) -> float:
        """What a change in one of its probabilities is measured against."""
        return 1

    # Judging it.

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, str]:
        """Each metric that a run reports, with the name of its formula in `evaluation.metrics`."""

    @abstractmethod
    def default_metric(self, imbalanced: bool) -> str:
        """What `metric=auto` stands for."""

    def goodness(self, metric: str, score: float) -> float:
        """Higher is better, whichever way the metric goes."""
        return -score if metric in self.lower_is_better else score

    @property
    def always_scored(self) -> Sequence[str]:
        """The labels that have a score even if no row has or gets them."""
        return ()

    def rivals(self, truth: Sequence[Label], probabilities: Matrix) -> Mapping[str, list[Label]]:
        """Simpler answers that a report sets the model's against, beyond `commonest`."""
        return {}

    def are_right(self, truth: Sequence[Label], predicted: Sequence[Label]) -> Flags:
        return np.array([t == p for t, p in zip(truth, predicted, strict=True)], bool)

    def subjects(self, answer: Label) -> Sequence[str]:
        """Those of `labels` that an explanation of this answer speaks of."""
        return names_in(answer)

    @abstractmethod
    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        """From one wrong answer's probabilities: the label to explain, and how sure it was."""

    def choices(self, probabilities: Matrix, has_label: Flags) -> Iterator[tuple[Matrix, Flags]]:
        """The same two, for each of those choices, with a column for each of its classes."""
        return iter(())

    def calibrated_cells(self, probabilities: Matrix) -> tuple[str, Any]:
        """Which probabilities a plot of calibration shows: in words, and as an index."""
        return "a label", slice(None)
