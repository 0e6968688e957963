"""The public `MultiTargetClassifier`, which answers several questions about each text."""

from collections.abc import Mapping
from typing import Any, NoReturn

from textsweep.classifier.abstention import Answer
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.input_columns import Texts, read_documents
from textsweep.classifier.multi_target import (
    MultiTargetPredictor,
    choose_a_target_error,
)
from textsweep.classifier.predictor import Predictor
from textsweep.data.frames import Given
from textsweep.targets.predictions import Predictions


class MultiTargetClassifier(Classifier):
    """A model that was trained with `dataset.target_columns`. `textsweep.load` returns one.

    `predict` and `answer` cover all the targets, and encode each text once. For anything else,
    `classifier["team"]` is an ordinary `Classifier` of that target.

    Attributes:
        targets: The names of the targets' columns.
        hierarchies: The targets of each hierarchy, which are decoded together.
        text_columns, feature_columns: As for `Classifier`.

    Example:
        >>> classifier = textsweep.load("best/model")
        >>> classifier.predict(["My card was charged twice."])
        [{'predicted_team': 'billing', 'predicted_priority': 'high'}]
        >>> classifier["team"].predict_top(["My card was charged twice."], 1)
        [[('billing', 0.91)]]
    """

    _predictor: MultiTargetPredictor

    def __init__(self, _predictor: MultiTargetPredictor) -> None:
        self._predictor, self._models = _predictor, _predictor.by_target
        self.targets = list(_predictor.members)
        self.hierarchies = [hierarchy.columns for hierarchy in _predictor.hierarchies]
        self.text_columns = list(_predictor.source.text_columns)
        self.feature_columns = _predictor.feature_columns

    def __getitem__(self, target: str) -> Classifier:
        """Return the classifier of one target. Its answers obey any hierarchy, as these do."""
        return Classifier(self._predictor.only(target))

    def predict(self, texts: Given, *, fields: Mapping[str, Texts] | None = None) -> list[Any]:
        """Return a dict for each text, with the key `predicted_<column>` for each target.

        The arguments and errors are those of `Classifier.predict`. `pandas.DataFrame` turns the
        result into a table.
        """
        by_target = {
            f"predicted_{column}": list(map(self._models[column].typed, predictions.predicted))
            for column, predictions in self._predict_each(texts, fields).items()
        }
        return _by_text(by_target)

    def answer(self, texts: Given, *, fields: Mapping[str, Texts] | None = None) -> list[Any]:
        """Return a dict for each text, with an `Answer` under the name of each target.

        The arguments and errors are those of `Classifier.answer`. A target that is a number has no
        confidence, so it is left out.
        """
        by_target = {
            column: _answers(self._models[column], predictions)
            for column, predictions in self._predict_each(texts, fields).items()
            if predictions.target.space.has_classes
        }
        return _by_text(by_target)

    def _predict_each(
        self, texts: Given, fields: Mapping[str, Texts] | None
    ) -> dict[str, Predictions]:
        return self._predictor.predict_each(read_documents(self._predictor, texts, fields))

    def explain(self, *_: Any, **__: Any) -> NoReturn:
        """Raise a `UserError`, since an explanation is of one target: `classifier["team"]`."""
        raise choose_a_target_error(self.targets)

    def __repr__(self) -> str:
        return f"<MultiTargetClassifier of {', '.join(self.targets)}>"


def classifier_of(predictor: Predictor) -> Classifier:
    """Wrap a model with one target or several, for a user."""
    if isinstance(predictor, MultiTargetPredictor):
        return MultiTargetClassifier(predictor)
    return Classifier(predictor)


def _answers(model: Predictor, predictions: Predictions) -> list[Answer]:
    predicted, abstained = map(model.typed, predictions.predicted), ~predictions.answered
    return list(map(Answer, predicted, predictions.confidence.tolist(), abstained.tolist()))


def _by_text(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
