"""Finds a model's columns in new rows, whether they come from a file, Python or a request."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from textsweep.classifier.predictor import Predictor
from textsweep.classifier.unreadable import UnreadableCounter
from textsweep.data import columns
from textsweep.data.frames import (
    Given,
    columns_of,
    is_one_value,
    plain_value,
    values_of,
    with_named_pairs,
)
from textsweep.data.limits import check_lengths
from textsweep.data.notation import NumberColumn, NumberOptions, read_number_columns
from textsweep.data.reading.records import as_cell
from textsweep.data.reading.table import Table
from textsweep.system.errors import UserError, listing
from textsweep.system.quoting import command_line
from textsweep.system.terminal import say
from textsweep.text.cleaning import joined_columns
from textsweep.text.documents import Documents

Texts = Iterable[str | None]
ColumnPositions = dict[
    str, int
]  # each column's position in a table, by the model's name for the column
NEW_NUMBERS = NumberOptions(is_training=False)  # for new rows, when the user gives no options
_TEXT_COLUMN_OPTION = "--text-column "
# Stands for the path of a table that was passed to `predict`. The text column of such a table is
# never guessed from its cells.
_IN_MEMORY_TABLE = Path("The table")


def read_documents(
    predictor: Predictor, data: Given, fields: Mapping[str, Texts] | None = None
) -> Documents:
    """Convert texts or a table in memory to the documents that the model reads.

    Args:
        predictor: The model.
        data: Texts or a table, as `Classifier.predict` takes them.
        fields: More columns by name, each a context field or a feature column of the model.

    Raises:
        UserError: If a field is unknown, or a column is missing or mostly unreadable.
    """
    model_fields = [*predictor.fields, *predictor.feature_columns]
    if unknown := (fields or {}).keys() - set(model_fields):
        known = listing(model_fields) or "none"
        raise UserError(f"The model has no field {listing(unknown)}. Its fields: {known}.")
    if predictor.source.is_pair:
        data = with_named_pairs(data, predictor.text_columns)
        if isinstance(data, list | tuple) and any(isinstance(item, str) for item in data):
            raise UserError(
                "This model compares two texts, but was given single texts. Give rows with the "
                f"columns {listing(predictor.text_columns)}, or in Python a list of pairs."
            )
    values_by_column = {**columns_of(data, predictor.text_columns[0]), **(fields or {})}
    if isinstance(data, list | tuple) and not data:
        return predictor.bare_documents([])
    cells, places = (
        list(values_by_column.values()),
        find_column_positions(Table(_IN_MEMORY_TABLE, list(values_by_column), ()), predictor),
    )
    documents = as_documents(predictor, places, lambda position: strings_of(cells[position]))
    UnreadableCounter(predictor.scorer.features).add(documents.fields).report(say)
    return documents


def as_documents(
    predictor: Predictor,
    places: ColumnPositions,
    read_column: Callable[[int], list[str]],
    numbers: NumberOptions = NEW_NUMBERS,
    describe_row: Callable[[int], str] = lambda row: f"Row {row + 1}",
) -> Documents:
    """Return new rows as documents, prepared in the same way as the model's training rows.

    Args:
        predictor: The model.
        places: The position of each of the model's columns. A missing context field is empty.
        read_column: Returns the cells of the column at a position.
        numbers: How numbers are written in the feature columns.
        describe_row: Names the row at an index, for a message about its numbers.
    """
    cells_by_column = {name: read_column(position) for name, position in places.items()}
    if len(set(map(len, cells_by_column.values()))) > 1:
        raise UserError(
            "The columns differ in length. Each field and column needs a value for every text."
        )
    source, parts = predictor.source, [cells_by_column[name] for name in predictor.text_columns]
    texts = joined_columns(parts, clean=bool(source.cleans_markup))
    check_lengths(texts)
    field_names = [*predictor.fields, *predictor.feature_columns]
    fields: dict[str, Sequence[str]] = {
        name: cells_by_column.get(name, [""] * len(texts)) for name in field_names
    }
    for name in filter(source.notations.__contains__, predictor.feature_columns):
        column = NumberColumn(name, fields[name], describe_row)
        (fields[name],), _ = read_number_columns([column], numbers, source.notations[name])
    return Documents(texts, predictor.scorer.tokenizer, fields)


def find_column_positions(
    table: Table, predictor: Predictor, named_columns: Sequence[str] = ()
) -> ColumnPositions:
    """Return the position in the table of each column that the model reads.

    Context fields that the table lacks are left out.

    Args:
        table: The new rows.
        predictor: The model.
        named_columns: The text columns, if the user has named them with `--text-column`.

    Raises:
        UserError: If a text column or a feature column cannot be found.
    """
    text_columns = predictor.text_columns
    field_positions = {name: columns.guess_column(table, [name]) for name in predictor.fields}
    places = {name: position for name, position in field_positions.items() if position is not None}
    required = [
        *(text_columns if len(text_columns) > 1 and not named_columns else ()),
        *predictor.feature_columns,
    ]
    places |= _find_required_columns(table, required, predictor)
    if named_columns and 1 < len(text_columns) != len(named_columns):
        raise UserError(
            f"Give --text-column once for each of {listing(text_columns)}, in that order."
        )
    if named_columns:
        text_positions = [
            columns.find_column(table, name, _TEXT_COLUMN_OPTION)
            for name in named_columns[-len(text_columns) :]
        ]
        return places | dict(zip(text_columns, text_positions, strict=True))
    if len(text_columns) == 1:
        places[text_columns[0]] = _find_single_text_column(table, predictor, list(places.values()))
    return places


def strings_of(column: Any) -> list[str]:
    """Return a column's values as strings. Raise a `UserError` if a value is not a scalar."""
    values = values_of(column)
    for value in (value for value in values if not isinstance(value, str)):
        if not is_one_value(value):
            raise UserError(
                f"Each text must be a string, but one of the values is {str(value)[:60]}."
            )
    return [value if isinstance(value, str) else as_cell(plain_value(value)) for value in values]


def _find_required_columns(
    table: Table, names: Sequence[str], predictor: Predictor
) -> ColumnPositions:
    """Return the position of each named column, or raise a `UserError` if any is missing."""
    if table.has_header and any(name.isdecimal() and name not in table.columns for name in names):
        raise UserError(
            f"{table.path} has a header, but the model was trained on a file without a header, "
            "and finds its columns by position. Remove the header, or give --text-column for each "
            "text column."
        )
    if absent := [name for name in names if not columns.has_column(table, name)]:
        raise _missing_columns_error(table, absent, predictor)
    return {name: columns.find_column(table, name, "") for name in names}


def _find_single_text_column(
    table: Table, predictor: Predictor, taken_positions: Sequence[int]
) -> int:
    """Return the position of the text column, for a model that reads only one.

    The column may have a different name than in training, unless the training file used that name
    for another column.
    """
    source, name = predictor.source, predictor.text_columns[0]
    as_trained = columns.guess_column(table, [name])
    if table.columns.count(name) == 1:  # an exact match beats a similar spelling
        as_trained = table.columns.index(name)
    guess = columns.guess_text(table, taken_positions)
    if table.path is _IN_MEMORY_TABLE and len(table.columns) > len(taken_positions) + 1:
        guess = columns.guess_column(table, ["text"])
    # Without a header, the name is only a column number, which is weaker evidence than content.
    choices = (as_trained, guess) if source.has_header else (guess, as_trained)
    position = next((choice for choice in choices if choice is not None), None)
    other_name = None if position in (None, as_trained) else table.columns[position or 0]
    is_other_column = other_name in source.unused_columns and table.columns != ["text"]
    if table.path is _IN_MEMORY_TABLE and (position is None or is_other_column):
        raise _missing_columns_error(table, [name], predictor)
    if position is None:
        raise columns.unclear_column(table, "text", _TEXT_COLUMN_OPTION)
    if is_other_column:
        raise UserError(
            f"{table.path} has no column '{name}', which the model reads. The column "
            f"'{other_name}' is not used instead, because it was a separate column in the "
            "training file. To read that column anyway, add "
            f"{_TEXT_COLUMN_OPTION}{command_line([str(other_name)])}"
        )
    return position


def _missing_columns_error(table: Table, absent: Sequence[str], predictor: Predictor) -> UserError:
    needed = listing([*predictor.text_columns, *predictor.feature_columns], 30)
    return UserError(
        f"{table.path} has no column {listing(map(repr, absent))}. The model reads the columns "
        f"{needed}. The input has these columns: {columns.listed(table)}."
    )
