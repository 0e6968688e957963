"""scikit-learn estimators that wrap any model and embedder."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from textsweep.api.estimator_inputs import estimator_settings, examples_in
from textsweep.classifier.classifier import Classifier, predictor_of
from textsweep.classifier.saved_model import from_files, to_files
from textsweep.data.corpus import Corpus, names_in
from textsweep.data.table_options import listed_names, target_kind
from textsweep.runs.train import train
from textsweep.system.errors import UserError


class _FitError(UserError, ValueError):
    """A `UserError` that is also a `ValueError`, which is what scikit-learn's callers expect."""


class _TextEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters, fitting and pickling that the classifier and the regressor share."""

    def __init__(
        self,
        model: str = "logreg",
        embedder: str = "auto",
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.embedder = embedder
        self.options = options

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model as its saved files, which later releases can still read."""
        state = dict(super().__getstate__())
        if "classifier_" in state:
            state["classifier_"] = to_files(predictor_of(self.classifier_))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "classifier_" in state:
            self.classifier_ = Classifier(from_files(state["classifier_"], "auto"))

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        labels_as_strings: Callable[[Any], list[Any]],
        target: str | None = None,
    ) -> Self:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        try:
            settings = estimator_settings(self.model, self.embedder, self.options or {})
            options = settings.dataset.options
            split, source = examples_in(
                _flatten_single_column(X), labels_as_strings(y), sample_weight, options
            )
            kind = target or target_kind(options) or "classes"
            corpus = Corpus(split, source=source, target=kind, order=listed_names(options.order))
            self.classifier_ = Classifier(train(settings, corpus))
        except UserError as error:
            raise _FitError(str(error)) from None
        return self


class TextClassifier(ClassifierMixin, _TextEstimator):  # type: ignore[misc]
    """A scikit-learn classifier of raw texts. It writes no folder and starts no MLflow run.

    Fitting holds out a tenth of the rows for calibration and early stopping, and then refits on
    all the rows.

    Args:
        model: A model plugin's name.
        embedder: An embedder plugin's name, or "auto" for the model's default embedder.
        options: Any other config keys, such as `{"model.C": 0.5, "seed": 1}`. For a DataFrame of
            several columns, `dataset.text_column` and `dataset.feature_columns` name those to read,
            and `dataset.weight_column`, `group_column` and `time_column` apply as for a file.
            `dataset.pair_columns` names two texts whose relation is predicted.
            Keys that add other rows, such as `dataset.pool_path`, are refused.

    Attributes:
        classes_: The classes, in the order of the columns of `predict_proba`.
        classifier_: The fitted `Classifier`, which can also explain predictions. Its labels are
            strings.

    Example:
        >>> estimator = textsweep.TextClassifier("svm", options={"model.C": 0.5})
        >>> cross_val_score(estimator, texts, labels).mean()
        0.91
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on texts, and return the estimator.

        Args:
            X: A list or column of texts, or a DataFrame.
            y: A class for each text. For multi-label classification, a list of labels for each
                text, or a matrix of 0 and 1.
            sample_weight: A weight for each text. A text of weight 0 is left out.
        """
        return self._fit(X, y, sample_weight, self._learn_classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return probabilities, with a row for each text and a column for each of `classes_`."""
        check_is_fitted(self)
        model_probabilities, column_of = (
            self.classifier_.predict_proba(_flatten_single_column(X)),
            self._class_positions(),
        )
        # A class whose rows all had zero weight keeps probability 0.
        probabilities = np.zeros((len(model_probabilities), len(column_of)))
        probabilities[:, [column_of[name] for name in self.classifier_.labels]] = (
            model_probabilities
        )
        return probabilities

    def predict(self, X: Any) -> Any:
        """Return the predicted labels, in the form that `y` had in `fit`."""
        check_is_fitted(self)
        column_of = self._class_positions()
        answers = self.classifier_.predict(_flatten_single_column(X))
        columns = [sorted(column_of[name] for name in names_in(answer)) for answer in answers]
        if self._form == "lists":
            return [self.classes_[positions].tolist() for positions in columns]
        if self._form == "classes":
            return self.classes_[[position for (position,) in columns]]
        matrix = np.zeros((len(columns), len(column_of)), int)
        for row, positions in enumerate(columns):
            matrix[row, positions] = 1
        return matrix

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. For multi-label data, all of a text's labels must be correct."""
        if getattr(self, "_form", None) != "lists":
            return float(super().score(X, y, sample_weight))
        is_correct = [
            set(true) == set(answer) for true, answer in zip(y, self.predict(X), strict=True)
        ]
        return float(np.average(is_correct, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _learn_classes(self, y: Any) -> list[Any]:
        """Set `classes_`, and return each text's label or labels as strings."""
        y = y.toarray() if sparse.issparse(y) else y
        if hasattr(y, "shape") and len(y.shape) == 2 and y.shape[1] > 1:
            matrix = np.asarray(y)
            if not np.isin(matrix, (0, 1)).all():
                raise ValueError("A matrix y must hold 0 and 1, with a column for each label.")
            self._form, self.classes_ = "matrix", np.arange(matrix.shape[1])
            return [list(map(str, np.flatnonzero(row))) for row in matrix]
        if getattr(y, "ndim", 1) == 1 and isinstance(
            next(iter(y), None), list | tuple | set | np.ndarray
        ):
            self._form, self.classes_ = "lists", np.unique([name for names in y for name in names])
            return [list(map(str, names)) for names in y]
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self._form, self.classes_ = "classes", np.unique(y)
        return list(map(str, y))

    def _class_positions(self) -> dict[str, int]:
        return {str(name): position for position, name in enumerate(self.classes_)}


class TextRegressor(RegressorMixin, _TextEstimator):  # type: ignore[misc]
    """A scikit-learn regressor of raw texts. Its arguments are those of `TextClassifier`.

    Attributes:
        classifier_: The fitted `Classifier`, which can also explain predictions and give
            prediction intervals.

    Example:
        >>> cross_val_score(textsweep.TextRegressor(), texts, prices).mean()
        0.62
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on texts, with a number for each. See `TextClassifier.fit` for the arguments."""
        return self._fit(X, y, sample_weight, _numbers_as_strings, "number")

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted number for each text."""
        check_is_fitted(self)
        return np.array(self.classifier_.predict(_flatten_single_column(X)), float)


def _numbers_as_strings(y: Any) -> list[str]:
    numbers = column_or_1d(y, dtype=float, warn=True)
    assert_all_finite(numbers, input_name="y")
    return [f"{number:.15g}" for number in numbers]


def _flatten_single_column(X: Any) -> Any:
    """Flatten a matrix of one column, as an earlier step of a pipeline may give the texts."""
    return X[:, 0] if isinstance(X, np.ndarray) and X.shape[1:] == (1,) else X
