"""What a classifier is given in Python or in a request: texts, or a table of its columns."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from textsweep.data.files import decode
from textsweep.data.limits import check_lengths
from textsweep.data.spelling import distinct_names, plain_name
from textsweep.system.errors import UserError, listing
from textsweep.text.tokenizer import joined_text

if TYPE_CHECKING:
    from textsweep.classifier.classifier import Classifier

Texts = Iterable[str | None]
Given = Any  # texts; or a DataFrame, a dict of columns, or a list of dicts
Columns = dict[str, Any]


def read_given(
    classifier: "Classifier", given: Given, fields: Mapping[str, Texts]
) -> tuple[list[str], dict[str, list[str]]]:
    """The texts, and a column for each of the classifier's fields and feature columns."""
    wanted = [*classifier.fields, *classifier.feature_columns]
    if unknown := fields.keys() - set(wanted):
        known = listing(wanted) or "none"
        raise UserError(f"The model has no field {listing(unknown)}. Its fields: {known}.")
    given = _as_table_or_list(given, classifier.text_columns or ["text"])
    table = {**given, **fields} if isinstance(given, dict) else dict(fields)
    if isinstance(given, dict):
        parts = [_strings(table[name]) for name in _text_columns(classifier, table)]
    elif len(classifier.text_columns) > 1 and given:
        raise _lacking(classifier, classifier.text_columns, table)
    else:
        parts = [_strings(given)]
    names = {name: found for name in wanted if (found := _find(table, name)) is not None}
    if parts[0] and (absent := [n for n in classifier.feature_columns if n not in names]):
        raise _lacking(classifier, absent, table)
    blank = [""] * len(parts[0])
    columns = {name: _strings(table[names[name]]) if name in names else blank for name in wanted}
    if any(len(column) != len(blank) for column in (*parts, *columns.values())):
        raise UserError("Each field and column needs a value for every text.")
    texts = [joined_text(row) for row in zip(*parts, strict=True)]
    check_lengths(texts)
    return texts, columns


def columns_of(given: Given) -> dict[str, list[str]]:
    """Every column as strings. Texts alone are the column "text"."""
    table = _as_table_or_list(given, ["text"])
    columns = table if isinstance(table, dict) else {"text": table}
    return {name: _strings(column) for name, column in columns.items()}


def as_records(given: Given) -> list[dict[str, Any]]:
    """Its rows, with plain values, as a file of JSON would give them."""

    def plain_value(value: Any) -> Any:
        if not _is_one_value(value):
            return dict(value) if isinstance(value, Mapping) else list(map(plain_value, value))
        return None if _is_missing(value) else getattr(value, "item", lambda: value)()

    table = _as_table_or_list(given, ["text"])
    columns = table if isinstance(table, dict) else {"text": table}
    values = [list(map(plain_value, _values(column))) for column in columns.values()]
    if len(set(map(len, values))) > 1:
        raise UserError("Each column needs a value for every text.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def with_index_as_columns(frame: Any) -> Any:
    """A DataFrame whose columns are all named apart, among them an index of ids or dates."""
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    named = {
        level.name or ("index" if level.dtype.kind == "M" else None): level for level in levels
    }
    frame = frame.set_axis(distinct_names(map(str, frame.columns)), axis=1)
    return frame.assign(**{str(n): v for n, v in named.items() if n and str(n) not in frame})


def _as_table_or_list(given: Given, text_columns: Sequence[str]) -> Columns | list[Any]:
    # A DataFrame's row is a Series, with the columns as its keys.
    if getattr(given, "ndim", 0) == 1 and text_columns[0] in getattr(given, "index", ()):
        given = dict(given)
    if isinstance(given, Mapping):
        is_one_row = isinstance(given.get(text_columns[0]), str)
        if is_one_row or all(map(_is_one_value, given.values())):
            return {str(name): [value] for name, value in given.items()}
        return {str(name): column for name, column in given.items()}
    if hasattr(given, "reset_index") and given.ndim == 2:
        given = with_index_as_columns(given)
    # Arrow's tables and Hugging Face's datasets have the first, and DataFrames the second.
    names = getattr(given, "column_names", getattr(given, "columns", None))
    if names is not None and getattr(given, "ndim", 2) == 2:
        return {str(name): given[name] for name in names}
    rows = _values(given)
    if not (rows and all(isinstance(row, Mapping) for row in rows)):
        return rows
    keys = dict.fromkeys(key for row in rows for key in row)
    return {str(key): [row.get(key) for row in rows] for key in keys}


def _text_columns(classifier: "Classifier", table: Columns) -> list[str]:
    trained = classifier.text_columns or ["text"]
    found = [_find(table, name) for name in trained]
    if found == [None]:  # a lone text may also come under the usual name, or in the only column
        others = {_find(table, name) for name in (*classifier.fields, *classifier.feature_columns)}
        others.update(classifier._source.unused_columns)
        only = next(iter(table)) if len(table) == 1 and not others & table.keys() else None
        found = [_find(table, "text") or only]
    if absent := [name for name, own in zip(trained, found, strict=True) if own is None]:
        raise _lacking(classifier, absent, table)
    return [name for name in found if name is not None]


def _find(table: Columns, name: str) -> str | None:
    alike = [own for own in table if plain_name(own) == plain_name(name)]
    return name if name in table else alike[0] if len(alike) == 1 else None


def _lacking(classifier: "Classifier", absent: Sequence[str], table: Columns) -> UserError:
    needed = [*(classifier.text_columns or ["text"]), *classifier.feature_columns]
    got = f"It was given: {listing(table, 30)}." if table else "Pass a table that has them."
    return UserError(
        f"There is no column {listing(map(repr, absent))}. The model reads the columns "
        f"{listing(needed, 30)}. {got}"
    )


def _is_one_value(value: object) -> bool:
    is_column = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return isinstance(value, str | bytes) or not is_column


def _values(column: Any) -> list[Any]:
    if _is_one_value(column) or getattr(column, "ndim", 1) != 1:
        raise TypeError("Pass a list or a column of texts, as in predict([text]), or a table.")
    if isinstance(column, Mapping):  # by row, as from a DataFrame's `to_dict`
        return list(column.values())
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column)


def _strings(column: Any) -> list[str]:
    return [value if isinstance(value, str) else _as_text(value) for value in _values(column)]


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return decode(value)[0]
    if not _is_one_value(value):
        raise UserError(f"Each text must be a string, and one is {str(value)[:60]}.")
    return "" if _is_missing(value) else str(value)


def _is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")  # an exported model may be served without it
    return bool(pandas.isna(value)) if pandas else value is None or value != value
