"""Finds a model's columns among new rows, be they in a file, in Python or in a request."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from textsweep.classifier.predictor import Predictor
from textsweep.classifier.unreadable import Unreadable
from textsweep.data import columns
from textsweep.data.frames import Given, columns_of, is_one_value, plain_value, values_of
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
Places = dict[str, int]  # where in a table each column is, by the model's name for it
NEW_NUMBERS = NumberOptions(is_training=False)  # for new rows, when the user gives no options
_OPTION = "--text-column "
_GIVEN = Path("The table")  # that `predict` was given. Its cells are not looked at for a guess


def read_given(
    predictor: Predictor, given: Given, fields: Mapping[str, Texts] | None = None
) -> Documents:
    wanted = [*predictor.fields, *predictor.feature_columns]
    if unknown := (fields or {}).keys() - set(wanted):
        known = listing(wanted) or "none"
        raise UserError(f"The model has no field {listing(unknown)}. Its fields: {known}.")
    found = {**columns_of(given, predictor.text_columns[0]), **(fields or {})}
    if isinstance(given, list | tuple) and not given:
        return predictor.bare_documents([])
    cells, places = list(found.values()), find_places(Table(_GIVEN, list(found), ()), predictor)
    documents = as_documents(predictor, places, lambda at: strings_of(cells[at]))
    Unreadable(predictor.scorer.features).add(documents.fields).report(say)
    return documents


def as_documents(
    predictor: Predictor,
    places: Places,
    cells: Callable[[int], list[str]],
    numbers: NumberOptions = NEW_NUMBERS,
    place: Callable[[int], str] = lambda row: f"Row {row + 1}",
) -> Documents:
    """Return the rows as the model read its training rows. An absent context field is empty.

    `place` names a row in a message about its numbers.
    """
    read = {name: cells(at) for name, at in places.items()}
    if len(set(map(len, read.values()))) > 1:
        raise UserError("Each field and column needs a value for every text.")
    source, parts = predictor.source, [read[name] for name in predictor.text_columns]
    texts = joined_columns(parts, clean=bool(source.cleans_markup))
    check_lengths(texts)
    beside = [*predictor.fields, *predictor.feature_columns]
    fields: dict[str, Sequence[str]] = {name: read.get(name, [""] * len(texts)) for name in beside}
    for name in filter(source.notations.__contains__, predictor.feature_columns):
        column = NumberColumn(name, fields[name], place)
        (fields[name],), _ = read_number_columns([column], numbers, source.notations[name])
    return Documents(texts, predictor.scorer.tokenizer, fields)


def find_places(table: Table, predictor: Predictor, named: Sequence[str] = ()) -> Places:
    """`named` are the text columns, if the user has named them."""
    trained = predictor.text_columns
    places = {name: columns.guess_column(table, [name]) for name in predictor.fields}
    found = {name: at for name, at in places.items() if at is not None}
    by_name = [*(trained if len(trained) > 1 and not named else ()), *predictor.feature_columns]
    found |= _needed(table, by_name, predictor)
    if named and 1 < len(trained) != len(named):
        raise UserError(f"Give --text-column once for each of {listing(trained)}, in that order.")
    if named:
        texts = [columns.find_column(table, name, _OPTION) for name in named[-len(trained) :]]
        return found | dict(zip(trained, texts, strict=True))
    if len(trained) == 1:
        found[trained[0]] = _lone_text(table, predictor, list(found.values()))
    return found


def strings_of(column: Any) -> list[str]:
    values = values_of(column)
    for value in (value for value in values if not isinstance(value, str)):
        if not is_one_value(value):
            raise UserError(f"Each text must be a string, and one is {str(value)[:60]}.")
    return [value if isinstance(value, str) else as_cell(plain_value(value)) for value in values]


def _needed(table: Table, names: Sequence[str], predictor: Predictor) -> Places:
    if table.has_header and any(name.isdecimal() and name not in table.columns for name in names):
        raise UserError(
            f"{table.path} has a header, and the model knows its columns by number. Leave the "
            "header out, or give --text-column for each text column."
        )
    if absent := [name for name in names if not columns.has_column(table, name)]:
        raise _lacking(table, absent, predictor)
    return {name: columns.find_column(table, name, "") for name in names}


def _lone_text(table: Table, predictor: Predictor, taken: Sequence[int]) -> int:
    """It may also come under another name, unless training knew that as another column."""
    source, name = predictor.source, predictor.text_columns[0]
    as_trained = columns.guess_column(table, [name])
    if table.columns.count(name) == 1:  # beside one that is spelt nearly alike
        as_trained = table.columns.index(name)
    guess = columns.guess_text(table, taken)
    if table.path is _GIVEN and len(table.columns) > len(taken) + 1:
        guess = columns.guess_column(table, ["text"])
    # A column's number says less than its content does.
    choices = (as_trained, guess) if source.has_header else (guess, as_trained)
    position = next((at for at in choices if at is not None), None)
    found = None if position in (None, as_trained) else table.columns[position or 0]
    is_another = found in source.unused_columns and table.columns != ["text"]
    if table.path is _GIVEN and (position is None or is_another):
        raise _lacking(table, [name], predictor)
    if position is None:
        raise columns.unclear_column(table, "text", _OPTION)
    if is_another:
        raise UserError(
            f"{table.path} has no column '{name}', which the model reads. Its training file had "
            f"'{found}' too, as another column. To read that all the same, add "
            f"{_OPTION}{command_line([str(found)])}"
        )
    return position


def _lacking(table: Table, absent: Sequence[str], predictor: Predictor) -> UserError:
    needed = listing([*predictor.text_columns, *predictor.feature_columns], 30)
    return UserError(
        f"{table.path} has no column {listing(map(repr, absent))}. The model reads the columns "
        f"{needed}. It was given: {columns.listed(table)}."
    )
