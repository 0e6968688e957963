"""Makes a `model/` folder an MLflow pyfunc model that takes raw text.

Saved models name this module as their loader, so its path and `_load_pyfunc` are permanent.
"""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature

from textsweep.classifier.answer_rows import served_table
from textsweep.classifier.given import read_given
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import load_predictor
from textsweep.system.errors import UserError


class _BadRequestError(MlflowException, ValueError):
    """A server answers with its message, and no traceback."""


class _Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Takes a text, a list of texts, or a table with the model's columns."""
        predictor = self._predictor
        try:
            columns, rows = served_table(predictor, read_given(predictor, _as_given(model_input)))
        except (UserError, TypeError) as error:
            raise _BadRequestError.invalid_parameter_value(str(error)) from None
        table = pd.DataFrame(rows, columns=columns)
        is_table = isinstance(model_input, pd.DataFrame | pd.Series)
        if is_table and len(model_input) == len(rows) and not predictor.target.item_columns:
            table.index = model_input.index
        return table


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


def _load_pyfunc(path: str) -> _Pyfunc:
    _without_listed_inputs(inspect.stack(0)[1].frame.f_locals.values())
    return _Pyfunc(load_predictor(Path(path)))


def _without_listed_inputs(callers_values: Iterable[object]) -> None:
    """For an MLmodel of format 3 or for Databricks, whose inputs would narrow what it takes.

    MLflow has read that file already, and hands a loader only the folder. So its description of
    this one model is looked for among the values of the function that loads it.
    """
    for value in callers_values:
        if isinstance(value, Model) and value.get_input_schema():
            value.signature = ModelSignature(outputs=value.get_output_schema())
