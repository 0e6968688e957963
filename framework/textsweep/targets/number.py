"""Each text has a number. As with every label, the host carries it spelt out."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Label, Split
from textsweep.data.source import Source
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.targets.label_values import read_numbers
from textsweep.targets.strata import draw_by_class, parts_by_class
from textsweep.targets.target import Bundles, Encoded, Flags, Matrix, Target, Values

HIGHER = "higher"  # its one column of scores, which explanations speak for or against
_OUTSIDE = 0.05  # the share of new values that is below the range, and that above it
_WIDTH_IN_DEVIATIONS = 3.29  # of that range, if errors are normal
_MOST_BANDS, _ROWS_A_BAND = 10, 30
_IMAGINED_ROWS = 20  # that agree with the model as it is, in calibration


@dataclass(frozen=True)
class Number(Target):
    """A model learns it standardised. Calibration undoes that, so a score is the number itself."""

    centre: float = 0
    spread: float = 0
    margins: Sequence[float] = (0, 0)  # from a prediction to each end of its range

    kind, multilabel, label_type, loss, common_metric = "number", False, float, "rmse", "mae"
    noun, commonest_title, commonest_phrase = "number", "median", "the median"
    sections, mistake_title = ("against truth",), "off by"
    stored = (*Target.stored, "centre", "spread", "margins")

    @property
    def learns_from_names(self) -> bool:
        return False

    def for_corpus(self, corpus: Corpus) -> Self:
        """Every fit of a run has the same scale."""
        if self.spread:
            return self
        values = np.sort(self.values(corpus.train.labels))  # so that their order cannot show
        return replace(
            self, labels=[HIGHER], centre=float(values.mean()), spread=float(values.std())
        )

    def read(self, rows: Split, source: Source, note: Callable[[str], None]) -> Split:
        return read_numbers(rows, source, note)

    def counts(self, *splits: Split) -> Counter[str]:
        return +Counter({HIGHER: sum(map(len, splits))})

    def values(self, labels: Sequence[Label]) -> Values:
        return np.array(labels, float)

    def check_labels(self, counts: Counter[str]) -> None:
        if not self.spread > 1e-12 * abs(self.centre):
            raise UserError(f"Every training row has the number {self.centre:g}. Check its column.")

    def strata(self, truth: Sequence[Label]) -> Sequence[str]:
        """Bands of about as many rows."""
        values, bands = self.values(truth), min(_MOST_BANDS, 1 + len(truth) // _ROWS_A_BAND)
        return list(map(str, np.searchsorted(np.sort(values), values) * bands // len(values)))

    def as_classes(self, truth: Sequence[Label]) -> Sequence[Label]:
        return self.strata(truth)

    def draw(
        self, truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
    ) -> dict[str, list[int]]:
        return draw_by_class(self.strata(truth), bundles, shares)

    def even_parts(self, truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
        return parts_by_class(self.strata(truth), bundles, count)

    def audit(self, train: Split) -> tuple[dict[str, float], list[str]]:
        return {}, []

    def questions(self, train: Split) -> Iterator[tuple[str, Sequence[object]]]:
        yield "the number", self.strata(train.labels)

    def commonest(self, train: Split) -> Label:
        return f"{np.median(self.values(train.labels)):.15g}"

    def typed(self, label: Label, came_typed: bool) -> Any:
        return label if label == HIGHER else float(str(label))

    def configured(self, counts: Counter[str], options: ImbalanceOptions, metric: str) -> Self:
        self.refuse_two_class_options(options, "numbers")
        if options.balanced is True:
            raise UserError("imbalance.balanced is for classes, and the data has numbers.")
        return self

    def why_unfit(self, provides: Collection[str]) -> str | None:
        return None if "numbers" in provides else "does not learn numbers"

    def encode(self, truth: Sequence[Label]) -> Encoded:
        return np.asarray(self.indicators(truth)[:, 0], np.float32)

    def indicators(self, truth: Sequence[Label]) -> Any:
        """How far each is higher."""
        return (self.values(truth)[:, None] - self.centre) / self.spread

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        return np.ones(len(truth), bool)

    @property
    def uncalibrated(self) -> tuple[float, float]:
        return self.spread, self.centre

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, float]:
        """A straight line, which few rows move little."""
        given, errors = scores[:, 0], truth - scores[:, 0]
        centred = given - given.mean()
        slope = centred @ errors / (centred @ centred + _IMAGINED_ROWS * max(given.var(), 0.05))
        shift = (errors - slope * given).sum() / (len(errors) + _IMAGINED_ROWS)
        return float(self.spread * (1 + slope)), float(self.centre + self.spread * shift)

    def fit_sum(
        self,
        scores: Matrix,
        truth: Encoded,
        row_weights: Values,
        start: Sequence[float],
        least: Sequence[float | None],
    ) -> NDArray[np.float64]:
        """They add up to 1."""
        from scipy.optimize import nnls

        errors = (scores[..., 0] - self.centre) / self.spread - truth
        rows = (errors * np.sqrt(row_weights / row_weights.sum())).T
        weights = nnls(np.vstack([rows, np.ones(len(scores))]), [*np.zeros(len(rows)), 1])[0]
        weights = np.maximum(weights / weights.sum(), [own or 0 for own in least])
        return np.asarray(weights / weights.sum())

    def probabilities(self, scores: Matrix) -> Matrix:
        return scores

    def scores_of(self, probabilities: Matrix) -> Matrix:
        return probabilities

    log_odds = leads = probabilities

    def decide(self, probabilities: Matrix) -> list[Label]:
        return [f"{value:.{self.digits}g}" for value in probabilities[:, 0]]

    def tuned(
        self, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """A new error is as likely to fall into any gap between the held-out ones."""
        errors = self.values(rows.labels) - probabilities[:, 0]
        if len(rows) + 1 < 1 / _OUTSIDE:
            context.note(f"{len(rows)} held-out rows are too few for a range of 90%. Try folds=5")
        return replace(
            self, margins=np.quantile(errors, [_OUTSIDE, 1 - _OUTSIDE], method="weibull").tolist()
        )

    def chances_of(self, labels: Sequence[Label], probabilities: Matrix) -> Matrix:
        """Of an error so large."""
        deviation = (self.margins[1] - self.margins[0]) / _WIDTH_IN_DEVIATIONS or self.spread
        errors = abs(self.values(labels) - probabilities[:, 0]) / (deviation * math.sqrt(2))
        return np.array(list(map(math.erfc, errors)))[:, None]

    def doubts(self, probabilities: Matrix) -> Values:
        raise UserError("A model of numbers is as unsure of one text as of another. Add --random")

    @property
    def detail_columns(self) -> list[str]:
        return ["predicted_low", "predicted_high"]

    def details(self, probabilities: Matrix) -> Matrix:
        return np.asarray(probabilities + self.margins)

    def probabilities_in(self, table: Mapping[str, Sequence[str]]) -> Matrix:
        return np.array(table["predicted"], float)[:, None]

    def require_classes(self, feature: str) -> None:
        raise UserError(
            f"{feature} is for classes, and this predicts a number. Its range says how sure it is."
        )

    @property
    def unit(self) -> float:
        return self.spread

    @property
    def metrics(self) -> Mapping[str, str]:
        return {name: name for name in ("mae", "rmse", "pearson", "spearman", "in_range")}

    def default_metric(self, imbalanced: bool) -> str:
        return "mae"

    def rivals(self, truth: Sequence[Label], probabilities: Matrix) -> Mapping[str, list[Label]]:
        return {"mean": [f"{self.centre:.15g}"] * len(truth)}

    def are_right(self, truth: Sequence[Label], predicted: Sequence[Label]) -> Flags:
        """Within their ranges."""
        errors = self.values(truth) - self.values(predicted)
        return np.asarray((self.margins[0] <= errors) & (errors <= self.margins[1]))

    def subjects(self, answer: Label) -> Sequence[str]:
        return self.labels

    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        return 0, abs(float(str(truth)) - float(row[0]))

    @property
    def digits(self) -> int:
        """Enough for a year or a time, which lie far from zero."""
        return 8 + max(0, int(math.log10(abs(self.centre) / self.spread + 1)) - 2)
