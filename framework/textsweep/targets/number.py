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
from textsweep.targets.number_ranges import OUTSIDE, inferred_bounds, interval_margins
from textsweep.targets.strata import draw_by_class, parts_by_class
from textsweep.targets.target import Bundles, Encoded, Flags, Matrix, Target, Values

HIGHER = "higher"  # its one column of scores, which explanations speak for or against
_WIDTH_IN_DEVIATIONS = 3.29  # of a 90% interval, if errors are normal
_MOST_BANDS, _ROWS_A_BAND = 10, 30
_HEADROOM = 10  # times the largest label, beyond which an exponential may not run away
_IMAGINED_ROWS = 20  # that agree with the model as it is, in calibration


@dataclass(frozen=True)
class Number(Target):
    """A model learns the number, or its logarithm, standardised.

    Calibration undoes the standardising, so a score is the number or its logarithm. In place of
    probabilities there is the number itself, within its bounds.
    """

    centre: float = 0  # the mean and the standard deviation of the training labels
    spread: float = 0
    bounds: Sequence[float | None] = (None, None)
    # If a model learns log(number + shift): that shift, and the mean and deviation of the result.
    logarithm: Sequence[float] | None = None
    # What to add to a score to get each end of its interval, for each of the scores in `knots`.
    knots: Sequence[float] = (0,)
    margins: Sequence[Any] = (0, 0)

    kind, multilabel, label_type, loss, common_metric = "number", False, float, "rmse", "mae"
    noun, commonest_title, commonest_phrase = "number", "median", "the median"
    sections, mistake_title = ("against truth",), "off by"
    stored = (*Target.stored, "centre", "spread", "bounds", "logarithm", "knots", "margins")

    @property
    def learns_from_names(self) -> bool:
        return False

    def for_corpus(self, corpus: Corpus) -> Self:
        """Every fit of a run has the same scale."""
        if self.spread:
            return self
        values = np.sort(self.values(corpus.train.labels))  # so that their order cannot show
        centre, spread = float(values.mean()), float(values.std())
        bounds = inferred_bounds(values)
        return replace(self, labels=[HIGHER], centre=centre, spread=spread, bounds=bounds)

    def on_log_scale(self, labels: Sequence[Label]) -> Self:
        """Return the target whose models learn the logarithm of these labels, none negative."""
        values = np.sort(self.values(labels))
        # The shift keeps zeros, and values close to zero, from becoming outliers.
        shift = float(np.quantile(values[values > 0], 0.05)) / 2
        logs, (low, high) = np.log(values + shift), self.bounds
        return replace(
            self,
            logarithm=(shift, float(logs.mean()), float(logs.std())),
            bounds=(low, _HEADROOM * float(values[-1]) if high is None else high),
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
        """Return the targets that a model learns, standardised to mean 0 and variance 1."""
        spread, centre = self.uncalibrated
        return (self.scores_of(self.values(truth)[:, None]) - centre) / spread

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        return np.ones(len(truth), bool)

    @property
    def uncalibrated(self) -> tuple[float, float]:
        if self.logarithm:
            _, centre, spread = self.logarithm
            return spread, centre
        return self.spread, self.centre

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, float]:
        """A straight line, which few rows move little."""
        given, errors = scores[:, 0], truth - scores[:, 0]
        centred = given - given.mean()
        slope = centred @ errors / (centred @ centred + _IMAGINED_ROWS * max(given.var(), 0.05))
        shift = (errors - slope * given).sum() / (len(errors) + _IMAGINED_ROWS)
        spread, centre = self.uncalibrated
        scale, offset = spread * (1 + slope), centre + spread * shift
        if self.logarithm and self.metric == "rmse":
            # The exponential of a mean logarithm is too low for a mean (Duan's smearing estimate).
            offset += np.log(np.mean(np.exp(spread * truth + centre - scale * given - offset)))
        return float(scale), float(offset)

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

        spread, centre = self.uncalibrated
        errors = (scores[..., 0] - centre) / spread - truth
        rows = (errors * np.sqrt(row_weights / row_weights.sum())).T
        weights = nnls(np.vstack([rows, np.ones(len(scores))]), [*np.zeros(len(rows)), 1])[0]
        weights = np.maximum(weights / weights.sum(), [own or 0 for own in least])
        return np.asarray(weights / weights.sum())

    def probabilities(self, scores: Matrix) -> Matrix:
        numbers = np.exp(scores.clip(max=700)) - self.logarithm[0] if self.logarithm else scores
        low, high = self.bounds
        return numbers.clip(-np.inf if low is None else low, np.inf if high is None else high)

    def scores_of(self, probabilities: Matrix) -> Matrix:
        if self.logarithm:
            return np.asarray(np.log(probabilities.clip(0) + self.logarithm[0]))
        return probabilities

    def leads(self, scores: Matrix) -> Matrix:
        return scores

    log_odds = leads

    def decide(self, probabilities: Matrix) -> list[Label]:
        return [f"{value:.{self.digits}g}" for value in probabilities[:, 0]]

    def tuned(
        self, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """Fit the prediction interval on these held-out rows."""
        if len(rows) + 1 < 1 / OUTSIDE:
            context.note(f"{len(rows)} held-out rows are too few for a range of 90%. Try folds=5")
        scores = self.scores_of(probabilities[:, 0])
        knots, margins = interval_margins(scores, self.scores_of(self.values(rows.labels)) - scores)
        return replace(self, knots=knots.tolist(), margins=margins.tolist())

    def chances_of(self, labels: Sequence[Label], probabilities: Matrix) -> Matrix:
        """Of an error so large."""
        scores = self.scores_of(probabilities[:, 0])
        deviations = np.ptp(self._margins_at(scores), axis=1) / _WIDTH_IN_DEVIATIONS
        deviations[deviations == 0] = self.uncalibrated[0]
        errors = abs(self.scores_of(self.values(labels)) - scores) / (deviations * math.sqrt(2))
        return np.array(list(map(math.erfc, errors)))[:, None]

    def _margins_at(self, scores: Values) -> Matrix:
        ends = [np.interp(scores, self.knots, np.ravel(margins)) for margins in self.margins]
        return np.stack(ends, axis=1)

    def doubts(self, probabilities: Matrix) -> Values:
        raise UserError("A model of numbers is as unsure of one text as of another. Add --random")

    @property
    def detail_columns(self) -> list[str]:
        return ["predicted_low", "predicted_high"]

    def details(self, probabilities: Matrix) -> Matrix:
        scores = self.scores_of(probabilities)
        return self.probabilities(scores + self._margins_at(scores[:, 0]))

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
        low, high = self.details(self.values(predicted)[:, None]).T
        values, rounding = self.values(truth), 1e-7 * self.spread
        return np.asarray((low - rounding <= values) & (values <= high + rounding))

    def subjects(self, answer: Label) -> Sequence[str]:
        return self.labels

    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        return 0, abs(float(str(truth)) - float(row[0]))

    @property
    def digits(self) -> int:
        """Enough for a year or a time, which lie far from zero."""
        return 8 + max(0, int(math.log10(abs(self.centre) / self.spread + 1)) - 2)
