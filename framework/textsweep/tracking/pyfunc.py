"""Makes a `model/` folder an MLflow pyfunc model that takes raw text.

Saved models name this module as their loader, so its path and `_load_pyfunc` are permanent.
"""

import inspect
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature

from textsweep.classifier.answer_rows import served_table
from textsweep.classifier.asking import limit_calls_hourly
from textsweep.classifier.input_columns import read_documents
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_targets import load_any
from textsweep.system.errors import UserError


class _BadRequestError(MlflowException, ValueError):
    """An error that MLflow's server answers with the message alone, without a traceback."""


class _Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Return the predictions for a text, a list of texts, or a table."""
        predictor = self._predictor
        if predictor.target.item_columns and _is_in_spark_task():
            raise _BadRequestError.invalid_parameter_value(
                "This model labels words, so it gives several rows for each text, and spark_udf "
                "needs exactly one. Use textsweep.load(MODEL).predict in rdd.mapPartitions, or the "
                "command textsweep predict."
            )
        try:
            columns, rows = served_table(
                predictor, read_documents(predictor, _as_texts_or_table(model_input))
            )
        except (UserError, TypeError) as error:
            raise _BadRequestError.invalid_parameter_value(str(error)) from None
        table = pd.DataFrame(rows, columns=columns)
        is_table = isinstance(model_input, pd.DataFrame | pd.Series)
        if is_table and len(model_input) == len(rows) and not predictor.target.item_columns:
            table.index = model_input.index
        return table


def _is_in_spark_task() -> bool:
    pyspark = sys.modules.get("pyspark")
    return pyspark is not None and pyspark.TaskContext.get() is not None


def _as_texts_or_table(data: Any) -> Any:
    """Convert MLflow's input to a form that `read_documents` takes.

    MLflow's server passes numpy arrays, and a zero-dimensional array for a single value.
    """
    if isinstance(data, Mapping):
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in data.items()}
    data = data.tolist() if isinstance(data, np.ndarray) else data
    if not pd.api.types.is_list_like(data):
        return [data]
    if isinstance(data, list) and data and all(isinstance(row, list) for row in data):
        return pd.DataFrame(data)
    return data if len(data) else []


def _load_pyfunc(path: str) -> _Pyfunc:
    """Load a model folder. MLflow calls this function by name."""
    _remove_input_schema(inspect.stack(0)[1].frame.f_locals.values())
    return _Pyfunc(limit_calls_hourly(load_any(Path(path))))


def _remove_input_schema(caller_locals: Iterable[object]) -> None:
    """Remove the inputs from the signature of the model that MLflow is loading.

    An MLmodel file of format 3, or one written for Databricks, lists inputs, which would restrict
    what the model accepts. MLflow has already read that file and passes a loader only the folder.
    So its `Model` object is looked for among the local variables of the calling function.
    """
    for value in caller_locals:
        if isinstance(value, Model) and value.get_input_schema():
            value.signature = ModelSignature(outputs=value.get_output_schema())
