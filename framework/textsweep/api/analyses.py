"""`textsweep.compare` and `textsweep.shares`: comparing models, and estimating class shares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from textsweep.api.models import Model, open_model
from textsweep.api.reading_options import ReadingOptions, file_flags
from textsweep.api.tables import as_frame
from textsweep.system.randomness import preserving_random_state

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `textsweep.compare`.

    Attributes:
        verdict: The conclusion of the comparison, in words.
        leaderboard: A DataFrame with a row for each model and each compared column, best first.
        passed: Whether `require` is met, or None if nothing was required.
        threshold: The cascade's confidence threshold, if a column of predictions was compared. The
            model answers when its confidence is at least this, and passes the other texts on to the
            system that produced the column.
    """

    verdict: str
    leaderboard: Any
    passed: bool | None
    threshold: float | None

    def __repr__(self) -> str:
        return f"<Comparison. {self.verdict}>"


def compare(
    models: Model | Sequence[Model],
    on: Any,
    *,
    columns: str | Sequence[str] = (),
    metric: str | None = None,
    require: str | None = None,
    margin: float | None = None,
    assume_new: bool = False,
    output: FilePath | None = None,
    save_cascade: FilePath | None = None,
    pass_on: float | None = None,
    text_column: str | Sequence[str] = (),
    label_column: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    device: str = "auto",
    force: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Score saved models, and columns of other systems' predictions, on the same labelled rows.

    Rows that any of the models was trained on are left out. So are rows that were selected for
    labelling, as by `suggest`, because they are not a random sample.

    Args:
        models: Anything that `load` takes, or Classifiers. Each model after the first is tested
            against the first.
        on: The labelled rows: a file or a table, as for `evaluate`.
        columns: The columns of `on` that hold other systems' predictions, such as an LLM's.
        metric: The metric to compare by. The default is the metric that the first model was
            selected by.
        require: "better" or "no-worse": how the last model must compare with the first.
        margin: By how much the last model must be better (default 0), or may be worse
            (default 0.02).
        assume_new: Confirm that the models were not trained on these rows. Without this, a model
            with no record of its training rows, such as an export, never passes `require`.
        output: A folder for the report and the tables.
        save_cascade: A folder in which to save a copy of the last model that abstains on
            low-confidence texts, where the first of `columns` does better.
        pass_on: The share of texts that the cascade passes on. By default, it is the share that
            scores best.

    The other arguments are those of `evaluate`.

    Returns:
        The verdict, the leaderboard, and whether `require` is met.

    Raises:
        UserError: If a model or the data cannot be read, or they do not fit together.

    Example:
        >>> textsweep.compare(["old/model", "new/model"], "fresh.csv", require="no-worse").passed
        True
    """
    import pandas as pd

    from textsweep.api.reporting import ComparisonOptions, compare_on
    from textsweep.report.comparison_report import comparison_conclusion, leaderboard

    flags = file_flags(text_column, label_column, columns, reading)
    model_list: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    options = ComparisonOptions(
        metric,
        require,
        margin,
        _optional_path(output),
        "textsweep.compare(...)",
        force,
        assume_new,
        pass_on,
    )
    with preserving_random_state():
        comparison = compare_on(
            model_list,
            _path_or_frame(on),
            flags,
            options,
            _optional_path(save_cascade),
            tracking_uri,
            device,
        )
    header, rows = leaderboard(comparison)
    passed, threshold = (
        comparison.requirement and comparison.requirement.is_met,
        comparison.cascade and comparison.cascade.threshold,
    )
    verdict = comparison_conclusion(comparison).text
    return Comparison(verdict, pd.DataFrame(rows, columns=header), passed, threshold)


def shares(
    model: Model,
    data: Any,
    *,
    by: str | None = None,
    labelled: Any = None,
    time_column: str | None = None,
    day_first: bool | None = None,
    output: FilePath | None = None,
    text_column: str | Sequence[str] = (),
    label_column: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    device: str = "auto",
    force: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Any:
    """Estimate each class's share of unlabelled texts, or their mean for a regression model.

    The estimates are corrected for the model's known error rates.

    Args:
        model: Anything that `load` takes, or a Classifier.
        data: A file, which is streamed; or texts or a table, as for `Classifier.predict`.
        by: What to group the texts by: a column, or "day", "week", "month", "quarter" or "year".
        labelled: A random sample of `data` with its labels, in a form that `evaluate` takes.
        time_column: The column of dates, when grouping by a period. By default it is the only
            column that holds dates.
        day_first: Whether 01/02/2024 means 1 February. This is needed if every date is ambiguous.
        output: A folder for shares.csv and the report.

    The other arguments are those of `evaluate`.

    Returns:
        A DataFrame with the columns `label`, `share`, `low` and `high` (the ends of the share's
        interval), `counted` (the uncorrected share) and `estimable`. When grouped by a period, it
        also has each label's `trend` and `trend_p_value`. `attrs["doubt"]` says why the correction
        may be unreliable, or is None. `attrs["blank_texts"]` is the number of blank texts, which
        are left out.

    Raises:
        UserError: If the model has no record of its error rates, and `labelled` is not given.

    Example:
        >>> textsweep.shares("best/model", "july.csv", by="week")
    """
    import pandas as pd

    from textsweep.analyses.shares import ShareOptions
    from textsweep.api.reporting import estimate_and_report_shares

    options = ShareOptions(
        by, time_column, day_first, None if labelled is None else _path_or_frame(labelled)
    )
    flags, command = file_flags(text_column, label_column, (), reading), "textsweep.shares(...)"
    with preserving_random_state():
        estimate = estimate_and_report_shares(
            open_model(model, tracking_uri, device),
            data,
            flags,
            options,
            _optional_path(output),
            command,
            force,
        )
    header, rows = estimate.table
    table = pd.DataFrame(rows, columns=header)
    table.attrs["doubt"] = estimate.doubt
    table.attrs["blank_texts"] = estimate.blank_texts
    return table


def _path_or_frame(data: Any) -> Any:
    return data if isinstance(data, str | os.PathLike) else as_frame(data, "The table")


def _optional_path(path: FilePath | None) -> Path | None:
    return Path(path).expanduser() if path else None
