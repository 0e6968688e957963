"""Baseline predictions that need no model, to put a model's score in context."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from textsweep.data.corpus import Label, Split
from textsweep.data.duplicates import normalised_text
from textsweep.targets.decision_rule import costs_of
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.number_space import Numbers
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


class Baselines:
    """Two baselines from the training rows: the best constant, and a lookup of known texts.

    Attributes:
        majority: The best constant answer. For numbers and grades it is the median.
    """

    def __init__(self, train: Split, target: Target) -> None:
        self._counts, self.majority = Counter(train.labels), target.space.best_constant(train)
        self._as_written = self._commonest(train.texts, train.labels)
        self._in_any_case = self._commonest(map(normalised_text, train.texts), train.labels)
        self._lookup_cache: dict[str, Label | None] = {}

    def beside(self, predictions: Predictions) -> Predictions:
        """Return the predictions with both baselines' answers attached."""
        return replace(
            predictions, majority=self.majority, looked_up=self.look_up(predictions.rows.texts)
        )

    def look_up(self, texts: Sequence[str]) -> list[Label | None]:
        """Return each text's commonest training label, or None if the text is not in train.

        An exact match is preferred to a match of the normalised text, which ignores case.
        """
        for text in set(texts).difference(self._lookup_cache):
            self._lookup_cache[text] = self._as_written.get(
                text, self._in_any_case.get(normalised_text(text))
            )
        return [self._lookup_cache[text] for text in texts]

    def _commonest(self, texts: Iterable[str], labels: Sequence[Label]) -> dict[str, Label]:
        votes = Counter(zip(texts, labels, strict=True))
        return dict(sorted(votes, key=lambda pair: (votes[pair], self._counts[pair[1]], pair[1])))


def baselines_of(train: Split, target: Target) -> Baselines:
    """Return the baselines of a split. They are cached on the split, which a sweep's jobs share."""
    if "_baselines" not in vars(train):
        vars(train)["_baselines"] = Baselines(train, target)
    cached: Baselines = vars(train)["_baselines"]
    return cached


def extra_baselines(predictions: Predictions) -> dict[str, Sequence[Prediction]]:
    """Return further baseline predictions, keyed by the prefix of their metrics.

    For numbers, the baseline is the training mean. Under costs, the baselines are each row's
    likeliest class, and the single class that costs least on these rows.
    """
    space, costs, rows = predictions.target.space, predictions.target.rule.costs, len(predictions)
    if isinstance(space, Numbers):
        return {"mean": [space.centre] * rows}
    if not costs:
        return {}
    cheapest = min(
        space.labels, key=lambda label: costs_of(costs, predictions.truth, [label] * rows).sum()
    )
    likeliest = [space.labels[column] for column in predictions.outputs.argmax(axis=1)]
    return {"plain": likeliest, "constant": [cheapest] * rows}
