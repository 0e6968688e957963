"""The Python functions that take a saved model: `load`, `evaluate` and `suggest`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from textsweep.api.reading_options import ReadingOptions, file_flags
from textsweep.api.tables import as_frame
from textsweep.classifier.asking import limit_calls, limit_calls_hourly
from textsweep.classifier.classifier import Classifier, predictor_of
from textsweep.classifier.multi_classifier import classifier_of
from textsweep.classifier.multi_target import MultiTargetPredictor, choose_a_target_error
from textsweep.classifier.new_texts import FileFlags, open_texts
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_targets import load_any
from textsweep.records.job import Job
from textsweep.records.layout import new_output_folder
from textsweep.records.result import RunResult
from textsweep.settings import Tracking
from textsweep.system.errors import UserError, listing
from textsweep.system.randomness import preserving_random_state
from textsweep.system.redaction import redact
from textsweep.system.terminal import say

Model = str | os.PathLike[str] | Classifier


def load(
    model: str | os.PathLike[str],
    *,
    tracking_uri: str | None = None,
    device: str = "auto",
    max_calls: int | None = None,
) -> Classifier:
    """Open a saved model.

    Args:
        model: A `model/` folder, the run folder that holds one, an MLflow run id, or a model URI
            such as "models:/NAME/1".
        tracking_uri: The MLflow store of a run id or model URI. By default, it is the one in
            MLFLOW_TRACKING_URI, or else mlflow.db in the current folder.
        device: "auto", "cpu", "cuda" or "mps", for a model that can use a GPU.
        max_calls: For a paid model such as `model=llm`, the limit on its calls in each hour. The
            default is the `model.max_calls` that it was saved with.

    Returns:
        A classifier that takes raw text. With several targets, it is a `MultiTargetClassifier`.

    Raises:
        UserError: If the model is missing or damaged, or needs an unavailable plugin or device.

    Example:
        >>> textsweep.load(result.folder).predict(["Arrived stale."])
        ['negative']
    """
    predictor = open_any_model(model, tracking_uri, device)
    return classifier_of(limit_calls_hourly(limit_calls(predictor, max_calls)))


def evaluate(
    model: Model,
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    text_column: str | Sequence[str] = (),
    label_column: str | Sequence[str] = (),
    slice_columns: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    experiment: str = "textsweep",
    device: str = "auto",
    force: bool = False,
    no_texts: bool = False,
    **reading: Unpack[ReadingOptions],
) -> RunResult:
    """Score a saved model on new labelled rows, print the scores, and log them to MLflow.

    Args:
        model: Anything that `load` takes, or a Classifier.
        data: A file, or a table such as a DataFrame, which is read as the training file was.
            It can also be `(texts, labels)`, or a list of (text, label) pairs.
        output: The folder for the results. By default it is a new one in outputs/.
        text_column: The name of the text column, or several names. By default, as in training.
        label_column: The name of the label column, or the names of several 0/1 columns, one for
            each label. By default, as in training.
        slice_columns: Columns to break the scores down by. By default, as in training.
        tracking_uri: The MLflow store, as for `load`.
        experiment: The MLflow experiment to log to.
        device: As for `load`.
        force: Overwrite files in `output` that textsweep did not write, or that were edited since.
        no_texts: Do not send any texts to MLflow, like `tracking.texts=false` in training.
        reading: Any of the following keyword arguments, which match the command's flags.
            unlabelled: A label that marks a row as unlabelled, or a list of such labels. They are
                added to the ones given in training.
            keep_outliers: Treat an outlying label, such as 99 on a scale from 1 to 5, as a real
                value rather than a code for a missing answer.
            decimal_mark: "point" or "comma", for a column of numbers in which it is ambiguous.
            unit_rates: A conversion rate for each unit or currency, such as `{"$": 1, "€": 1.1}`.

    Returns:
        The evaluation's folder, notes and metrics. `test/*` are the scores on these rows, and
        `saved/*` those on the model's original test rows. `drift/texts` and `drift/labels` are 1
        if drift was detected, and otherwise 0. With several targets, each key starts with its
        target, as in `team/test/accuracy`.

    Raises:
        UserError: If the model or the data cannot be read, or they share no label.

    Example:
        >>> textsweep.evaluate("best/model", "june.csv").metrics["test/accuracy"]
        0.89
    """
    data = data if isinstance(data, str | os.PathLike) else as_frame(data, "The table")
    flags = file_flags(text_column, label_column, slice_columns, reading)
    tracking = Tracking(tracking_uri, experiment, Path.cwd(), False if no_texts else None)
    folder = Path(output) if output else None
    arguments = [
        os.fspath(argument) if isinstance(argument, str | os.PathLike) else "..."
        for argument in (model, data)
    ]
    with preserving_random_state():
        return evaluate_and_print(model, data, flags, folder, tracking, device, arguments, force)


def suggest(
    model: Model,
    pool: Any,
    n: int = 50,
    *,
    random: bool = False,
    text_column: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    device: str = "auto",
) -> Any:
    """Pick the rows of an unlabelled pool that are most worth labelling.

    The rows that are picked have uncertain predictions, differ from each other, and are not among
    the texts that the model was trained or tested on.

    Args:
        model: Anything that `load` takes, or a Classifier.
        pool: A file, which is streamed; or texts or a table, as for `Classifier.predict`.
        n: How many rows to pick.
        random: Draw the rows at random instead, so that they make an unbiased test set.
        text_column: As for `evaluate`.
        tracking_uri: As for `load`.
        device: As for `load`.

    Returns:
        A DataFrame with the pool's own columns, an empty column for the label, the model's three
        most probable labels, and `sampling`. Training reads `sampling`, and scores models only on
        the rows marked "random". The most useful row is first. The index is each row's position in
        the pool, from 0.

    Raises:
        UserError: If the model or the pool cannot be read.

    Example:
        >>> textsweep.suggest("best/model", "unlabelled.csv", 200).to_csv("to_label.csv")
    """
    import pandas as pd

    from textsweep.evaluation.suggesting import annotation_columns, output_names, suggest_rows

    predictor = open_model(model, tracking_uri, device)
    flags = file_flags(text_column, (), (), {})
    with open_texts(pool, predictor, flags, say) as (columns, batches):
        test_texts = unrecorded_test_texts(predictor, model)
        picked = suggest_rows(predictor, batches, n, say, at_random=random, test_texts=test_texts)
    rows = [
        [pick.row.record.get(name) for name in columns] if pick.row.record else pick.row.cells
        for pick in picked
    ]
    table = pd.DataFrame(rows, [pick.position for pick in picked], output_names(columns))
    return table.assign(**annotation_columns(predictor, columns, picked, at_random=random))


def evaluate_and_print(
    model: Model,
    data: Any,
    flags: FileFlags,
    folder: Path | None,
    tracking: Tracking,
    device: str,
    arguments: Sequence[str],
    force: bool,
    max_calls: int | None = None,
    target: str | None = None,
) -> RunResult:
    """Carry out an evaluation, for both `textsweep.evaluate` and the command.

    Args:
        model: Anything that `load` takes, or a Classifier.
        data: The labelled rows: a path or a `Frame`.
        flags: How to read `data`.
        folder: The folder for the results, or None for a new one in outputs/.
        tracking: The MLflow store and experiment to log to.
        device: As for `load`.
        arguments: The command's arguments, which are recorded with their secrets removed.
        force: Replace files in `folder` that textsweep did not write, or that have changed since.
        max_calls: The limit on the calls of a paid model, or None for its own.
        target: The one target to score, of a model with several. By default, all are scored.
    """
    from textsweep.report.run_report import print_evaluation
    from textsweep.report.tables import print_output_locations
    from textsweep.report.targets_report import print_targets
    from textsweep.runs.evaluating import evaluate_model
    from textsweep.runs.evaluating_targets import evaluate_targets
    from textsweep.tracking.store import Store

    predictor = limit_calls(open_any_model(model, tracking.uri, device, target), max_calls)
    folder = folder or new_output_folder()
    name = f"evaluate {Path(data).name if isinstance(data, str | os.PathLike) else 'a table'}"
    command = ["evaluate", *map(redact, arguments)]
    job = Job(folder.expanduser().absolute(), (), tracking, command, force, name=name)
    ui_command = Store.of(tracking).ui_command
    if isinstance(predictor, MultiTargetPredictor):
        result, targets = evaluate_targets(predictor, redact(str(model)), data, flags, job)
        print_targets(result, targets, ())
        print_output_locations(result.folder, None, f"run {result.run_id}: {ui_command}")
    else:
        result, outcome = evaluate_model(predictor, redact(str(model)), data, flags, job)
        print_evaluation(result, outcome, ui_command)
    return result


def open_model(
    model: Model, tracking_uri: str | None, device: str, target: str | None = None
) -> Predictor:
    """Return a model of one target. If the saved model has several, `target` must choose one."""
    predictor = open_any_model(model, tracking_uri, device, target)
    if isinstance(predictor, MultiTargetPredictor):
        raise choose_a_target_error(list(predictor.members))
    return predictor


def open_any_model(
    model: Model, tracking_uri: str | None, device: str, target: str | None = None
) -> Predictor:
    """Return a model with all its targets, or with only the target that `target` names."""
    predictor = _read_model(model, tracking_uri, device)
    if target is None:
        return predictor
    if isinstance(predictor, MultiTargetPredictor):
        return predictor.only(target)
    if (columns := predictor.source.label_columns) and target not in columns:
        raise UserError(
            f"--target chooses one of a model's targets, but this model predicts only "
            f"{listing(columns)}. Leave out --target."
        )
    return predictor


def _read_model(model: Model, tracking_uri: str | None, device: str) -> Predictor:
    """Return the `Predictor` of a Classifier, a folder, an MLflow run id or a model URI."""
    if isinstance(model, Classifier):
        return predictor_of(model)
    with preserving_random_state():
        if (folder := Path(model).expanduser()).exists():
            return load_any(folder, device)
        from textsweep.tracking.fetching import fetched_model

        with fetched_model(os.fspath(model), tracking_uri) as fetched:
            return load_any(fetched, device)


def texts_tested(model: Model) -> Sequence[str]:
    """Return the test texts of a model that is still in its run's folder, or else none."""
    from textsweep.records.layout import MODEL, PREDICTIONS
    from textsweep.records.prediction_tables import read_columns

    if isinstance(model, Classifier):
        return []
    folder = Path(model).expanduser()
    path = (folder.parent if folder.name == MODEL else folder) / PREDICTIONS
    return read_columns(path)["text"] if path.is_file() else []


def unrecorded_test_texts(predictor: Predictor, model: Model) -> Sequence[str]:
    """Return `texts_tested`, or none if the model has a complete record of the texts it saw."""
    return [] if predictor.history and predictor.history.seen.is_complete else texts_tested(model)
