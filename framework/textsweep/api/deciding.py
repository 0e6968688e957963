"""`compare` on a labelled file, and `shares`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from textsweep.api.models import Model, open_model
from textsweep.api.reading_options import ReadingOptions, file_flags
from textsweep.api.tables import as_frame
from textsweep.system.randomness import preserving_random_state

Place = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Comparison:
    """What came of `textsweep.compare`.

    Attributes:
        verdict: In words.
        leaderboard: A DataFrame with a row for each model and column, the best first.
        passed: Whether `require` is met. None without it.
        threshold: Of the cascade, if there is a column: the model answers from this confidence.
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
    output: Place | None = None,
    save_cascade: Place | None = None,
    text_column: str | Sequence[str] = (),
    label_column: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    device: str = "auto",
    force: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Score saved models, and columns of other answers, on the same labelled rows.

    Rows that any of the models was trained on are left out, and so are selected rows.

    Args:
        models: What `load` takes, or Classifiers. Each other is tested against the first.
        on: A file or a table, as for `evaluate`.
        columns: Those of it that hold answers, such as an LLM's.
        metric: By default, the one that the first model was chosen by.
        require: "better" or "no-worse", of the last model against the first.
        margin: By which it must be better, or may be worse. By default 0, or 0.02.
        assume_new: State that the rows are new to a model with no record of its training rows,
            such as an export. Without this, such a model never passes `require`.
        output: A folder for the report and the tables.
        save_cascade: A folder for the last model, made to abstain where the first column is better.

    The other arguments are those of `evaluate`.

    Raises:
        UserError: If a model or the data cannot be read, or they do not fit together.

    Example:
        >>> textsweep.compare(["old/model", "new/model"], "fresh.csv", require="no-worse").passed
        True
    """
    import pandas as pd

    from textsweep.api.reporting import Judging, compare_on
    from textsweep.report.comparison_report import leaderboard, verdict

    flags = file_flags(text_column, label_column, columns, reading)
    every: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    asked = Judging(
        metric, require, margin, _path(output), "textsweep.compare(...)", force, assume_new
    )
    with preserving_random_state():
        comparison = compare_on(
            every, _given(on), flags, asked, _path(save_cascade), tracking_uri, device
        )
    header, rows = leaderboard(comparison)
    passed, threshold = (
        comparison.requirement and comparison.requirement.is_met,
        comparison.cascade and comparison.cascade.threshold,
    )
    return Comparison(verdict(comparison), pd.DataFrame(rows, columns=header), passed, threshold)


def shares(
    model: Model,
    data: Any,
    *,
    by: str | None = None,
    labelled: Any = None,
    time_column: str | None = None,
    day_first: bool | None = None,
    output: Place | None = None,
    text_column: str | Sequence[str] = (),
    label_column: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    device: str = "auto",
    force: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Any:
    """Estimate each class's share of unlabelled texts, or their mean number.

    Args:
        model: What `load` takes, or a Classifier.
        data: A file, which is streamed; or texts or a table, as for `Classifier.predict`.
        by: A column; or "day", "week", "month", "quarter" or "year".
        labelled: A random sample of those texts with their labels, as for `evaluate`.
        time_column: For a period. By default it is the one column of dates.
        day_first: Whether 01/02/2024 is in February, if no date tells.
        output: A folder for shares.csv and the report.

    The other arguments are those of `evaluate`.

    Returns:
        A DataFrame of `label`, `share`, `low`, `high`, the plain count `counted`, and `estimable`.
        By a period, it also has each label's `trend` and `trend_p_value`. Its `attrs["doubt"]` says
        why the correction may not hold, or is None; `attrs["blank_texts"]` counts those left out.

    Raises:
        UserError: If the model has no record of its mistakes, and there is no `labelled`.

    Example:
        >>> textsweep.shares("best/model", "july.csv", by="week")
    """
    import pandas as pd

    from textsweep.analyses.shares import ShareOptions
    from textsweep.api.reporting import shares_of

    asked = ShareOptions(by, time_column, day_first, None if labelled is None else _given(labelled))
    flags, command = file_flags(text_column, label_column, (), reading), "textsweep.shares(...)"
    with preserving_random_state():
        estimate = shares_of(
            open_model(model, tracking_uri, device),
            data,
            flags,
            asked,
            _path(output),
            command,
            force,
        )
    header, rows = estimate.table
    table = pd.DataFrame(rows, columns=header)
    table.attrs["doubt"] = estimate.doubt
    table.attrs["blank_texts"] = estimate.blank_texts
    return table


def _given(data: Any) -> Any:
    return data if isinstance(data, str | os.PathLike) else as_frame(data, "The table")


def _path(place: Place | None) -> Path | None:
    return Path(place).expanduser() if place else None
