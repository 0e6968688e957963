"""Makes a `model/` folder an MLflow pyfunc model that takes raw text.

Saved models name this module as their loader, so its path and `_load_pyfunc` are permanent.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST

from textsweep.classifier.answer_rows import answer_columns, answer_rows
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.given import read_given
from textsweep.classifier.label_types import typed
from textsweep.classifier.long_texts import LONG_TEXT, find_long_texts
from textsweep.classifier.saved_model import load_classifier
from textsweep.system.errors import UserError


class _BadRequestError(MlflowException, ValueError):
    """A server answers with its message, and no traceback."""


class _Pyfunc:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Takes a text, a list of texts, or a table with the model's columns."""
        try:
            given = _as_given(model_input)
            answers = answer_rows(self.classifier, given)
        except (UserError, TypeError) as error:
            raise _BadRequestError(str(error), BAD_REQUEST) from None
        columns = answer_columns(self.classifier)
        if self.classifier.window is None:
            index = model_input.index if isinstance(model_input, pd.DataFrame | pd.Series) else ()
            rows = [row for (row,) in answers]
            table = pd.DataFrame(rows, index if len(index) == len(rows) else None, columns)
            long = find_long_texts(self.classifier, read_given(self.classifier, given, {})[0])
            return table.assign(**{LONG_TEXT: long}) if long is not None and long.any() else table
        numbered = [[number, *row] for number, rows in enumerate(answers) for row in rows]
        return pd.DataFrame(numbered, columns=["row", *columns])


def _as_given(given: Any) -> Any:
    """A server gives arrays, and for a single value one of no dimensions."""
    if isinstance(given, Mapping):
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in given.items()}
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not pd.api.types.is_list_like(given):
        return [given]
    if isinstance(given, list) and given and all(isinstance(row, list) for row in given):
        return pd.DataFrame(given)
    return given if len(given) else []


def _let_input_through() -> None:
    """Stop MLflow from fitting the input to the signature, for our models alone.

    It would drop a column that is named otherwise, so that a table of many texts arrived as one of
    none, and refuse a column of categories or of nulls. MLflow has no setting for this.
    """
    module: Any = import_module("mlflow.pyfunc")  # the attribute of that name may be a stand-in
    validate: Any = getattr(module, "_validate_prediction_input", None)
    if validate is None or validate.__module__ == __name__:
        return

    def unless_ours(data: Any, params: Any, *others: Any, **named: Any) -> Any:
        is_ours = any(isinstance(value, str) and value == __name__ for value in others)
        return (data, params) if is_ours else validate(data, params, *others, **named)

    module._validate_prediction_input = unless_ours


def _load_pyfunc(path: str) -> _Pyfunc:
    _let_input_through()
    return _Pyfunc(typed(load_classifier(Path(path))))
