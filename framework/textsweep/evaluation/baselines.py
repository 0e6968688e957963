"""Answers that take no model, to show what a score is worth."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from textsweep.data.corpus import Label, Split
from textsweep.data.duplicates import plain
from textsweep.targets.decision_rule import costs_of
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.number_space import Numbers
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


class Baselines:
    def __init__(self, train: Split, target: Target) -> None:
        self._counts, self.majority = Counter(train.labels), target.space.best_constant(train)
        self._as_written = self._commonest(train.texts, train.labels)
        self._in_any_case = self._commonest(map(plain, train.texts), train.labels)
        self._found: dict[str, Label | None] = {}

    def beside(self, found: Predictions) -> Predictions:
        return replace(found, majority=self.majority, looked_up=self.look_up(found.rows.texts))

    def look_up(self, texts: Sequence[str]) -> list[Label | None]:
        """Each text's commonest label in train, as written or else in any case; or None."""
        for text in set(texts).difference(self._found):
            self._found[text] = self._as_written.get(text, self._in_any_case.get(plain(text)))
        return [self._found[text] for text in texts]

    def _commonest(self, texts: Iterable[str], labels: Sequence[Label]) -> dict[str, Label]:
        votes = Counter(zip(texts, labels, strict=True))
        return dict(sorted(votes, key=lambda pair: (votes[pair], self._counts[pair[1]], pair[1])))


def baselines_of(train: Split, target: Target) -> Baselines:
    """They are kept with the split, which the jobs of a sweep share."""
    if "_baselines" not in vars(train):
        vars(train)["_baselines"] = Baselines(train, target)
    kept: Baselines = vars(train)["_baselines"]
    return kept


def simpler_answers(predictions: Predictions) -> dict[str, Sequence[Prediction]]:
    """Return more answers to set a model's against, by the prefix of their metrics.

    For numbers, that is the training mean. Under costs, they are the likeliest class, and the one
    class that costs least on these rows.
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
