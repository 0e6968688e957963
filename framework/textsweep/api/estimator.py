"""Any model and embedder as a scikit-learn estimator."""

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
    """scikit-learn's callers expect the second."""


class _TextEstimator(BaseEstimator):  # type: ignore[misc]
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
        """The model goes as its saved files, which later releases can read."""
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
        spelt: Callable[[Any], list[Any]],
        target: str | None = None,
    ) -> Self:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        try:
            settings = estimator_settings(self.model, self.embedder, self.options or {})
            options = settings.dataset.options
            split, source = examples_in(_flat(X), spelt(y), sample_weight, options)
            kind = target or target_kind(options) or "classes"
            corpus = Corpus(split, source=source, target=kind, order=listed_names(options.order))
            self.classifier_ = Classifier(train(settings, corpus))
        except UserError as error:
            raise _FitError(str(error)) from None
        return self


class TextClassifier(ClassifierMixin, _TextEstimator):  # type: ignore[misc]
    """A scikit-learn classifier of raw texts. It writes no folder and starts no MLflow run.

    It holds out a tenth of the rows to calibrate and stop on, and then fits on all of them.

    Args:
        model: A model plugin's name.
        embedder: An embedder plugin's name, or "auto" for the model's own.
        options: Any other config keys, such as `{"model.C": 0.5, "seed": 1}`. For a DataFrame of
            several columns, `dataset.text_column` and `dataset.feature_columns` name those to read,
            and `dataset.weight_column`, `group_column` and `time_column` apply as for a file.
            Keys that name other rows, such as `dataset.pool_path`, are refused.

    Attributes:
        classes_: The classes, in the order of the columns of `predict_proba`.
        classifier_: The fitted `Classifier`, which can also explain. Its labels are strings.

    Example:
        >>> estimator = textsweep.TextClassifier("svm", options={"model.C": 0.5})
        >>> cross_val_score(estimator, texts, labels).mean()
        0.91
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on texts.

        Args:
            X: A list or column of texts, or a DataFrame.
            y: A class for each. Or several: a list for each, or a matrix of 0 and 1.
            sample_weight: How much each counts. A text of weight 0 is left out.
        """
        return self._fit(X, y, sample_weight, self._learn_classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each text, and a column for each of `classes_`."""
        check_is_fitted(self)
        predicted, place = self.classifier_.predict_proba(_flat(X)), self._places()
        probabilities = np.zeros((len(predicted), len(place)))  # a class may have had no weight
        probabilities[:, [place[name] for name in self.classifier_.labels]] = predicted
        return probabilities

    def predict(self, X: Any) -> Any:
        """The answers, in the form that `y` had."""
        check_is_fitted(self)
        place = self._places()
        answers = self.classifier_.predict(_flat(X))
        columns = [sorted(place[name] for name in names_in(answer)) for answer in answers]
        if self._form == "lists":
            return [self.classes_[positions].tolist() for positions in columns]
        if self._form == "classes":
            return self.classes_[[position for (position,) in columns]]
        matrix = np.zeros((len(columns), len(place)), int)
        for row, positions in enumerate(columns):
            matrix[row, positions] = 1
        return matrix

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose answer is wholly right."""
        if getattr(self, "_form", None) != "lists":
            return float(super().score(X, y, sample_weight))
        right = [set(true) == set(answer) for true, answer in zip(y, self.predict(X), strict=True)]
        return float(np.average(right, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _learn_classes(self, y: Any) -> list[Any]:
        """Sets `classes_`, and gives each text's label or labels as strings."""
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

    def _places(self) -> dict[str, int]:
        return {str(name): position for position, name in enumerate(self.classes_)}


class TextRegressor(RegressorMixin, _TextEstimator):  # type: ignore[misc]
    """A scikit-learn regressor of raw texts. Its arguments are those of `TextClassifier`.

    Attributes:
        classifier_: The fitted `Classifier`, which can also explain, and give ranges.

    Example:
        >>> cross_val_score(textsweep.TextRegressor(), texts, prices).mean()
        0.62
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on texts, with a number for each. The other arguments are as for classes."""
        return self._fit(X, y, sample_weight, _spelt_numbers, "number")

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A number for each text."""
        check_is_fitted(self)
        return np.array(self.classifier_.predict(_flat(X)), float)


def _spelt_numbers(y: Any) -> list[str]:
    numbers = column_or_1d(y, dtype=float, warn=True)
    assert_all_finite(numbers, input_name="y")
    return [f"{number:.15g}" for number in numbers]


def _flat(X: Any) -> Any:
    """An earlier step of a pipeline may give the texts as a matrix of one column."""
    return X[:, 0] if isinstance(X, np.ndarray) and X.shape[1:] == (1,) else X
