"""Each text has any number of labels."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from statistics import fmean
from typing import Self

import numpy as np

from textsweep.data.corpus import Corpus, Label, Split, label_counts, names_in
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError, listing
from textsweep.targets.label_spread import spread_labels
from textsweep.targets.strata import apart_from_oversized
from textsweep.targets.target import Bundles, Encoded, Flags, Matrix, Target, Values
from textsweep.targets.thresholds import (
    nearness_to,
    shared_threshold,
    shrunken_thresholds,
    threshold_for_matches,
)

_SURE = 1e-12  # the nearest that a probability is taken to be to 0 or 1
_FEWEST_TO_GIVE_AWAY = 10  # rows with a label, and without it


@dataclass(frozen=True)
class SeveralLabels(Target):
    """Each label is a question of its own: its probability is the sigmoid of its score."""

    thresholds: Mapping[str, float] = field(default_factory=dict)
    usual_threshold: float = 0.5  # for a label without one of its own

    kind, multilabel, label_type = "several labels", True, list
    noun, commonest_title, commonest_phrase = "label", "commonest labels", "the commonest labels"
    sections, class_columns = ("classes", "each label"), ("average_precision", "threshold")

    def for_corpus(self, corpus: Corpus) -> Self:
        """A 0/1 column is a label even if no row has it."""
        declared = corpus.source.label_columns if corpus.source.has_tick_columns else ()
        return replace(self, labels=sorted({*label_counts(corpus.train), *declared}))

    def with_labels(self, labels: Sequence[str]) -> Self:
        thresholds = {label: self.thresholds.get(label, self.usual_threshold) for label in labels}
        return replace(self, labels=labels, thresholds=thresholds)

    def check_labels(self, counts: Counter[str]) -> None:
        if len(counts) < 2:
            raise UserError(
                f"The training examples have fewer than two labels ({listing(counts) or 'none'}). "
                "To tell one label from its absence, give the other rows a label such as 'other'."
            )

    def draw(
        self, truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
    ) -> dict[str, list[int]]:
        oversized, bundles = apart_from_oversized(bundles, shares)
        train, *others = spread_labels(truth, bundles, [1 - sum(shares.values()), *shares.values()])
        return {"train": oversized + train, **dict(zip(shares, others, strict=True))}

    def even_parts(self, truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
        return spread_labels(truth, bundles, [1 / count] * count)

    def audit(self, train: Split) -> tuple[dict[str, float], list[str]]:
        counts, warnings = label_counts(train), []
        if always := [label for label in self.labels if counts[label] == len(train)]:
            warnings.append(f"Every training text has {listing(always)}, so all will get it.")
        if never := [label for label in self.labels if not counts[label]]:
            warnings.append(f"No training text has {listing(never)}, so none will get it.")
        return {"labels_a_text": counts.total() / len(train)}, warnings

    def questions(self, train: Split) -> Iterator[tuple[str, Sequence[object]]]:
        for name, count in label_counts(train).items():
            if _FEWEST_TO_GIVE_AWAY <= count <= len(train) - _FEWEST_TO_GIVE_AWAY:
                yield f"the label '{name}'", [name in names for names in train.labels]

    def commonest(self, train: Split) -> Label:
        """As many of the commonest labels as give the best micro F1."""
        counts = label_counts(train)
        ranked = sorted(counts, key=lambda name: (-counts[name], name))
        hits, total = accumulate(counts[name] for name in ranked), counts.total()
        f1s = [2 * own / (taken * len(train) + total) for taken, own in enumerate(hits, 1)]
        return tuple(sorted(ranked[: f1s.index(max(f1s)) + 1])) if f1s else ()

    def label_in(self, cell: str) -> Label:
        return tuple(json.loads(cell))

    def label_from(self, names: tuple[str, ...], cell: str) -> Label:
        return names

    def configured(self, counts: Counter[str], options: ImbalanceOptions, metric: str) -> Self:
        self.refuse_two_class_options(
            replace(options, tune_threshold=False), "several labels a text"
        )
        return self

    def needs_balancing(self, counts: Counter[str]) -> bool:
        return False  # its thresholds are always tuned, which is what helps a rare label

    def is_learnt_at_once(self, provides: Collection[str]) -> bool:
        return "several_labels" in provides

    def indicators(self, truth: Sequence[Label]) -> Flags:
        position = {label: at for at, label in enumerate(self.labels)}
        found = np.zeros((len(truth), len(self.labels)), bool)
        for row, names in enumerate(truth):
            found[row, [position[name] for name in names_in(names) if name in position]] = True
        return found

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        """A label that is not among `labels` takes nothing from what the text says of the rest."""
        return np.asarray(~(self.indicators(truth) & ~possible).any(axis=1))

    def balancing_weights(self, truth: Sequence[Label]) -> Values:
        """The mean of its labels' rarity. Texts without a label count as a class."""
        rows = [names_in(names) or ("",) for names in truth]
        counts = Counter(name for names in rows for name in names)
        weights = np.array([fmean(1 / counts[name] for name in names) for names in rows])
        return np.asarray(weights / weights.mean())

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, float]:
        """Platt scaling, with one curve for all labels, since a rare one has too few rows."""
        # A label that no training text had, or all, has one score, which would bend the curve.
        if (varies := np.ptp(scores, axis=0) > 0).any():
            scores, truth = scores[:, varies], truth[:, varies]
        columns = np.stack([scores, np.ones_like(scores)])
        scale, offset = self.fit_sum(columns, truth, np.ones(len(scores)), [1, 0], [1e-3, None])
        return float(scale), float(offset)

    def softened(self, truth: Encoded) -> Matrix:
        positives = truth.sum()
        high, low = (positives + 1) / (positives + 2), 1 / (truth.size - positives + 2)
        return np.asarray(np.where(truth, high, low))

    def log_normaliser(self, scores: Matrix) -> Values:
        return np.asarray(np.logaddexp(0, scores).sum(axis=1))

    def scores_of(self, probabilities: Matrix) -> Matrix:
        chances = probabilities.clip(_SURE, 1 - 1e-8)
        return np.asarray(np.log(chances) - np.log1p(-chances))

    def probabilities(self, scores: Matrix) -> Matrix:
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))

    def log_odds(self, scores: Matrix) -> Matrix:
        return scores

    def leads(self, scores: Matrix) -> Matrix:
        return scores

    def decide(self, probabilities: Matrix) -> list[Label]:
        given = probabilities >= self._every_threshold()
        return [tuple(self.labels[at] for at in np.flatnonzero(row).tolist()) for row in given]

    def tuned(
        self, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        has_label = self.indicators(rows.labels)
        if self.metric == "exact_match":
            shared = threshold_for_matches(has_label, probabilities)
            context.note(f"All labels share the threshold {shared:.3g}, tuned for exact matches.")
            return replace(self, thresholds={}, usual_threshold=shared)

        is_macro = self.metric == "f1_macro"
        shared, thresholds = shrunken_thresholds(has_label, probabilities, is_macro)
        context.note(
            f"The thresholds are tuned for {'macro' if is_macro else 'micro'} F1 on {len(rows):,} "
            f"held-out rows. The fewer examples a label has, the nearer it stays to {shared:.3g}."
        )
        by_label = dict(zip(self.labels, thresholds, strict=True))
        return replace(self, thresholds=by_label, usual_threshold=shared)

    def tuning_flatters(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        return True

    def while_training(self, truth: Sequence[Label], probabilities: Matrix) -> Self:
        """At 0.5, a network's first epochs would give no label at all."""
        shared = shared_threshold(self.indicators(truth), probabilities)
        return replace(self, usual_threshold=shared)

    def chances_of(self, labels: Sequence[Label], probabilities: Matrix) -> Matrix:
        return np.where(self.indicators(labels), probabilities, 1 - probabilities)

    def doubts(self, probabilities: Matrix) -> Values:
        return np.asarray((nearness_to(self._every_threshold(), probabilities) ** 2).sum(axis=1))

    @property
    def metrics(self) -> Mapping[str, str]:
        counted = ("f1_micro", "f1_macro", "precision_micro", "recall_micro")
        return {name: name for name in counted} | {
            "average_precision": "mean_average_precision",
            "exact_match": "exact_match",
            "log_loss": "log_loss",
        }

    def default_metric(self, imbalanced: bool) -> str:
        return "f1_micro"

    @property
    def always_scored(self) -> Sequence[str]:
        return self.labels

    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        """The label that was given or withheld wrongly with the most confidence."""
        has, given = self.indicators([truth, predicted])
        confidences = np.where(given, row, 1 - row) * (has != given)
        return int(confidences.argmax()), float(confidences.max())

    def choices(self, probabilities: Matrix, has_label: Flags) -> Iterator[tuple[Matrix, Flags]]:
        for chances, has in zip(probabilities.T, has_label.T, strict=True):
            yield np.stack([1 - chances, chances], 1), np.stack([~has, has], 1)

    def _every_threshold(self) -> list[float]:
        return [self.thresholds.get(label, self.usual_threshold) for label in self.labels]
