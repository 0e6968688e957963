"""Each text has exactly one label."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Label, Split, label_counts
from textsweep.data.spelling import named_label
from textsweep.data.units import units_of
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.targets.promises import NEVER, threshold_for_precision, why_no_promise
from textsweep.targets.strata import draw_by_class, parts_by_class
from textsweep.targets.target import Encoded, Flags, Matrix, Target, Values
from textsweep.targets.thresholds import nearness_to, threshold_for_expected_f1, threshold_for_f1

TWO_CLASS_METRICS = ("f1", "precision", "recall", "roc_auc", "average_precision", "break_even")
_MANY_CLASSES = 10  # with more, the top three are scored too


class OneLabel(Target):
    """The probabilities are the softmax of the scores. A model learns positions in `labels`."""

    kind, multilabel, label_type = "one label", False, str
    shares_add_up = True
    noun, commonest_title, commonest_phrase = "class", "majority class", "the commonest class"
    sections: ClassVar[Collection[str]] = ("classes", "confusion")
    imbalance_advice: ClassVar[str] = "Judge by F1 rather than accuracy."
    draw, even_parts = staticmethod(draw_by_class), staticmethod(parts_by_class)

    def check_labels(self, counts: Counter[str]) -> None:
        if len(counts) == 1:
            raise UserError(
                f"Every training example has the label '{next(iter(counts))}', and a classifier "
                "needs two classes or more. Check the label column, or add examples of another "
                "class."
            )

    def strata(self, truth: Sequence[Label]) -> Sequence[str]:
        return list(map(str, truth))

    def audit(self, train: Split) -> tuple[dict[str, float], list[str]]:
        if not self.is_imbalanced(counts := label_counts(train)):
            return {}, []
        (common, most), *_, (rare, fewest) = counts.most_common()
        return {}, [
            f"The classes are imbalanced: train has {most:,} of '{common}' and {fewest:,} of "
            f"'{rare}'. {self.imbalance_advice}"
        ]

    def questions(self, train: Split) -> Iterator[tuple[str, Sequence[object]]]:
        yield "the label", train.labels

    def commonest(self, train: Split) -> Label:
        counts = label_counts(train)
        return max(sorted(counts), key=counts.__getitem__)

    def configured(self, counts: Counter[str], options: ImbalanceOptions, metric: str) -> Self:
        """Of two classes, the positive is the named one, or the rarer, or the later by name."""
        if self.costs and options.asks_for_a_threshold:
            raise UserError("costs decides the threshold. Leave it out, or the imbalance option.")
        if len(self.labels) == 2:
            named = named_label("imbalance.positive", options.positive, self.labels)
            return replace(self, positive=named or min(self.labels[::-1], key=counts.__getitem__))
        if metric in TWO_CLASS_METRICS:
            raise UserError(
                f"metric={metric} is for two classes, and the data has {len(self.labels)}. "
                "Try metric=f1_macro"
            )
        self.refuse_two_class_options(options, str(len(self.labels)))
        return self

    def is_imbalanced(self, counts: Counter[str]) -> bool:
        """Whether the rarest class has under half of an even share."""
        sizes = [counts[label] for label in self.labels]
        return min(sizes) < sum(sizes) / len(sizes) / 2

    def needs_balancing(self, counts: Counter[str]) -> bool:
        return self.is_imbalanced(counts) and not self.costs  # costs need the true odds

    def with_costs(self, costs: Callable[[], Mapping[str, Mapping[str, float]]]) -> Self:
        return replace(self, costs=costs())

    def encode(self, truth: Sequence[Label]) -> NDArray[np.intp]:
        """A label that is not among `labels` gets -1."""
        position: dict[Label, int] = {label: at for at, label in enumerate(self.labels)}
        return np.array([position.get(label, -1) for label in truth], dtype=np.intp)

    def indicators(self, truth: Sequence[Label]) -> Flags:
        return np.asarray(self.encode(truth)[:, None] == np.arange(len(self.labels)))

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        return np.asarray((self.indicators(truth) & possible).any(axis=1))

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, Any]:
        """Temperature scaling. With no offset it changes no decision, and needs few rows.

        Costs move the threshold far from even odds, where an offset matters too.
        """
        if self.costs and len(self.labels) == 2 and len(set(truth)) == 2:
            columns = np.stack([scores, np.broadcast_to([-0.5, 0.5], scores.shape)])
            scale, lead = self.fit_sum(columns, truth, np.ones(len(truth)), [1, 0], [1e-3, None])
            return float(scale), [-lead / 2, lead / 2]

        from scipy.optimize import minimize_scalar
        from scipy.special import log_softmax

        wanted = self.softened(truth)

        def loss(log_scale: float) -> float:
            return float(-(wanted * log_softmax(np.exp(log_scale) * scores, axis=1)).sum())

        return float(np.exp(minimize_scalar(loss, bounds=(-5, 12), method="bounded").x)), 0.0

    def softened(self, truth: Encoded) -> Matrix:
        rows, classes = len(truth), len(self.labels)
        wanted = np.full((rows, classes), 1 / (rows + 2) / (classes - 1))
        wanted[np.arange(rows), truth] = (rows + 1) / (rows + 2)
        return wanted

    def log_normaliser(self, scores: Matrix) -> Values:
        from scipy.special import logsumexp

        return np.asarray(logsumexp(scores, axis=1))

    def scores_of(self, probabilities: Matrix) -> Matrix:
        return np.asarray(np.log(probabilities.clip(1e-12)))

    def probabilities(self, scores: Matrix) -> Matrix:
        powers: Matrix = np.exp(scores - scores.max(axis=1, keepdims=True))
        powers /= powers.sum(axis=1, keepdims=True)
        return powers

    def log_odds(self, scores: Matrix) -> Matrix:
        from scipy.special import logsumexp

        rows, top = np.arange(len(scores)), scores.argmax(axis=1)
        log_p = scores - logsumexp(scores, axis=1, keepdims=True)
        others = log_p.copy()
        others[rows, top] = -np.inf
        # Only the top class can be near 1; for it, 1 - p is the sum of the others.
        log_rest = np.log1p(-np.exp(others))
        log_rest[rows, top] = logsumexp(others, axis=1)
        return np.asarray(log_p - log_rest)

    def leads(self, scores: Matrix) -> Matrix:
        """Each score less the mean of the others. Of two classes, that is the log-odds."""
        classes = len(self.labels)
        return np.asarray((classes * scores - scores.sum(axis=1, keepdims=True)) / (classes - 1))

    def decide(self, probabilities: Matrix) -> list[Label]:
        if self.costs:
            table = np.array(
                [self.costs_of([one] * len(self.labels), self.labels) for one in self.labels]
            )
            return [self.labels[position] for position in (probabilities @ table).argmin(axis=1)]
        if self.threshold is None or self.positive is None:
            return [self.labels[position] for position in probabilities.argmax(axis=1)]
        column = self.labels.index(self.positive)
        flagged = probabilities[:, column] >= self.threshold
        return [self.labels[column if flag else 1 - column] for flag in flagged]

    def tuned(
        self, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """Only the positive one of two classes has a threshold, and by default only for F1."""
        positive, precision = self.positive, options.min_precision
        if positive is None or not (precision or self._tunes_for_f1(options)):
            return self
        is_positive = np.array([label == positive for label in rows.labels])
        chances, units = probabilities[:, self.labels.index(positive)], units_of(rows)
        if precision:
            context.metrics["model/min_precision"] = precision
            threshold = threshold_for_precision(chances, is_positive, units, precision) or NEVER
        elif len(set(is_positive)) < 2 and options.tune_threshold == "auto":
            return self
        elif len(set(is_positive)) < 2:
            raise UserError("Tuning the threshold needs both classes in dev. Add examples to dev.")
        elif options.tune_threshold == "auto":
            threshold = threshold_for_expected_f1(is_positive, chances, self.metric == "f1_macro")
        else:
            threshold = threshold_for_f1(is_positive, chances)
        if (flagged := chances >= threshold).any():
            context.note(
                f"A text is '{positive}' from probability {threshold:.4g}, which gives precision "
                f"{is_positive[flagged].mean():.3f} and recall {flagged[is_positive].mean():.3f} "
                "on the held-out rows."
            )
        elif precision:
            cause = why_no_promise(units[is_positive], precision, f"held-out '{positive}' rows")
            context.note(
                f"The model calls no text '{positive}', as it cannot promise precision "
                f"{precision}. {cause}. folds=5 holds out every row; or lower "
                "imbalance.min_precision, or add examples."
            )
        context.metrics["model/threshold"] = threshold
        return replace(self, threshold=threshold)

    def tuning_flatters(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        return under_folds and self._tunes_for_f1(options) and not options.min_precision

    def _tunes_for_f1(self, options: ImbalanceOptions) -> bool:
        if options.tune_threshold == "auto":
            return bool(self.positive) and self.metric in ("f1", "f1_macro") and not self.costs
        return bool(options.tune_threshold)

    def chances_of(self, labels: Sequence[Label], probabilities: Matrix) -> Matrix:
        return np.asarray((probabilities * self.indicators(labels)).sum(axis=1, keepdims=True))

    def doubts(self, probabilities: Matrix) -> Values:
        if self.threshold is not None and self.positive is not None:
            return nearness_to(self.threshold, probabilities[:, self.labels.index(self.positive)])
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return np.asarray(1 - (first - second))

    @property
    def metrics(self) -> Mapping[str, str]:
        of_two = () if self.positive is None else TWO_CLASS_METRICS
        names: tuple[str, ...] = ("accuracy", "balanced_accuracy", "f1_macro", *of_two, "log_loss")
        names += ("top3_accuracy",) * (len(self.labels) > _MANY_CLASSES)
        names = ("cost", *names) if self.costs else names
        return {name: name for name in names}

    def default_metric(self, imbalanced: bool) -> str:
        if self.costs:
            return "cost"
        if not imbalanced:
            return "accuracy"
        return "f1_macro" if self.positive is None else "f1"

    def rivals(self, truth: Sequence[Label], probabilities: Matrix) -> Mapping[str, list[Label]]:
        """Under costs: the likeliest class, and the one class that costs least on these rows."""
        if not self.costs:
            return {}
        constant = min(self.labels, key=lambda one: self.costs_of(truth, [one] * len(truth)).sum())
        plain = [self.labels[at] for at in probabilities.argmax(axis=1)]
        return {"plain": [*plain], "constant": [constant] * len(truth)}

    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        column = self.labels.index(predicted)
        return column, float(row[column])

    def choices(self, probabilities: Matrix, has_label: Flags) -> Iterator[tuple[Matrix, Flags]]:
        yield probabilities, has_label

    def calibrated_cells(self, probabilities: Matrix) -> tuple[str, Any]:
        rows = np.arange(len(probabilities))
        if self.positive:
            return "the positive class", (rows, self.labels.index(self.positive))
        return "the likeliest class", (rows, probabilities.argmax(1))
