"""Finds a table's columns: by the user's name for one, by a usual name, or by their content."""

import re
from collections.abc import Callable, Collection, Sequence

from textsweep.data.reading.table import Table
from textsweep.data.selection import sampling_columns
from textsweep.data.spelling import as_seen, plain_name
from textsweep.system.errors import UserError, closest_name, listing, near_miss

Taken = Collection[int | None]  # the positions of columns that already have a role

# In each list, the first name wins outright. A later name is used only if no other name of its list
# is in the header.
TEXT_NAMES = (
    *("text", "review", "review_text", "sentence", "content", "body", "comment", "message"),
    *("document", "tweet", "headline", "utterance"),
)
LABEL_NAMES = ("label", "class", "category", "target", "sentiment", "intent", "topic")
# These plural names are tried after `LABEL_NAMES`.
LABELS_NAMES = ("labels", "cats", "tags", "categories", "classes", "topics", "intents")
USUAL_NAMES = (*TEXT_NAMES, *LABEL_NAMES, *LABELS_NAMES)
LABELLED_BY = "labelled_by"  # this column marks a file that `textsweep label` wrote
# Label Studio adds these columns to its tables. Their values recur, but are not labels.
_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_OPTIONS_OF_SEVERAL_COLUMNS = (
    "dataset.pair_columns=",
    "dataset.target_columns=",
    "dataset.vote_columns=",
)


def has_formula_guards(table: Table) -> bool:
    """Return whether textsweep wrote the table, and so put a quote before texts like formulas."""
    return LABELLED_BY in table.columns or any(map(is_model_output, table.columns))


def bookkeeping_columns(table: Table) -> list[int]:
    """Return the positions of the columns in which textsweep records how rows were labelled."""
    names = ("row", LABELLED_BY) if LABELLED_BY in table.columns else ()
    positions = [position for position, name in enumerate(table.columns) if name in names]
    return [*positions, *sampling_columns(table)]


def is_guess(name: str) -> bool:
    """Return whether the name is that of a column that `suggest` adds, such as `guess_1`."""
    return bool(re.fullmatch(r"guess_\d(\.\d+)?", name))


def is_model_output(name: str) -> bool:
    """Return whether the name is that of a model's output, which `suggest` or `predict` adds."""
    return is_guess(name) or bool(re.fullmatch(r"predicted(\.\d+)?", name))


def find_column(table: Table, name: str, option: str) -> int:
    """Return the position of the column that the user named with `option`.

    Raises:
        UserError: If no column has that name, or several do.
    """
    first, *others = find_columns(table, [name], option)
    if others:
        raise UserError(
            f"{table.path} has {1 + len(others)} columns named '{name}'. Rename one of them."
        )
    return first


def find_columns(table: Table, names: Sequence[str], option: str) -> list[int]:
    """Return the positions of all the columns that the user named with `option`.

    Unlike `find_column`, this allows a name to repeat, as label columns do in a Jira export.
    """
    return list(
        dict.fromkeys(
            position for name in names for position in _positions_named(table, name, option)
        )
    )


def _positions_named(table: Table, name: str, option: str) -> list[int]:
    """Return the columns with this exact name, or else a similar spelling, or else this number."""
    matches = [
        position
        for position, column in enumerate(table.columns)
        if as_seen(column) == as_seen(name)
    ]
    if matches := matches or _positions_matching(table, [name]):
        return matches
    if name.isdecimal() and int(name) < len(table.columns):
        return [int(name)]
    advice = _advice_on_missing_column(table, name, option)
    raise UserError(f"{table.path} has no column '{name}'. Its columns: {listed(table)}.{advice}")


def _advice_on_missing_column(table: Table, name: str, option: str) -> str:
    known = _all_column_names(table)
    if option not in _OPTIONS_OF_SEVERAL_COLUMNS:
        return near_miss(name, known, option) or f" Name one with {option}NAME"
    # Suggesting `option=NAME` would make the user drop the list's other names.
    closest, key = closest_name(name, known), option.removesuffix("=")
    return f" Did you mean '{closest}' in {key}?" if closest else f" Correct {key}."


def has_column(table: Table, name: str) -> bool:
    """Return whether the table has a column with this name, or with this number from 0."""
    return bool(_positions_matching(table, [name])) or (
        name.isdecimal() and int(name) < len(table.columns)
    )


def guess_column(table: Table, usual_names: Sequence[str]) -> int | None:
    """Return the position of the only column with a usual name, or None. The first name wins."""
    return _only(
        _positions_matching(table, usual_names[:1]) or _positions_matching(table, usual_names)
    )


def known_column(table: Table, names: Sequence[str]) -> int:
    """Return the position of a column as `guess_column` does, or raise a `UserError`."""
    if (position := guess_column(table, names)) is None:
        raise UserError(
            f"{table.path} needs one column named {' or '.join(names)}. Its columns: "
            f"{listed(table)}. For a file of texts and labels, use dataset=table"
        )
    return position


def guess_text(table: Table, taken: Taken = ()) -> int | None:
    """Return the position of the text column, or None if that is unclear.

    The column is found by its name, or else as the only column of varied prose, or else as the only
    column left. Columns in `taken` are not considered.
    """
    taken = [*taken, *table.objects, *table.answers, *bookkeeping_columns(table)]
    available = [
        position
        for position in table.shown or range(len(table.own_columns))
        if position not in taken
    ]
    candidates = _candidates(table, available, taken, [TEXT_NAMES], prose_columns)
    return _only(candidates or available)


def label_candidates(table: Table, taken: Taken) -> Sequence[int]:
    """Return the columns outside `taken` that may hold labels, by name or by recurring values."""
    available = [
        position
        for position in table.answers or range(len(table.own_columns))
        if position not in taken
    ]
    if table.answers and len(available) == 1:
        return available
    return _candidates(table, available, taken, [LABEL_NAMES, LABELS_NAMES], recurring_columns)


def prose_columns(table: Table, positions: Sequence[int]) -> list[int]:
    """Return those of the given columns that hold varied prose."""
    return [
        position
        for position in positions
        if position not in table.objects and _is_prose(table.column(position))
    ]


def recurring_columns(table: Table, positions: Sequence[int]) -> list[int]:
    """Return those of the given columns whose values recur, as labels do."""
    ignored = ("id", *_BOOKKEEPING) if "annotation_id" in table.columns else ()
    return [
        position
        for position in positions
        if table.columns[position] not in ignored and _values_recur(table.column(position))
    ]


def listed(table: Table) -> str:
    """Return the names of the table's columns, formatted for a message."""
    return listing(_all_column_names(table), 30, 80)


def unclear_column(table: Table, role: str, option: str) -> UserError:
    """Return the error that asks the user to name the column for `role` with `option`."""
    return UserError(
        f"Cannot tell which column of {table.path} holds the {role}. Its columns: "
        f"{listed(table)}. Name one with {option}NAME. If the file has no header, give the "
        f"column's position, counted from 0, as in {option}0"
    )


def _candidates(
    table: Table,
    available: Sequence[int],
    taken: Taken,
    usual_names: Sequence[Sequence[str]],
    by_content: Callable[[Table, Sequence[int]], Sequence[int]],
) -> Sequence[int]:
    """Return candidate columns: by name, or else by content, or else by a nested field's name."""

    def by_name(names: dict[int, str]) -> list[int]:
        name_sets = (
            set(map(plain_name, group))
            for name_list in usual_names
            for group in (name_list[:1], name_list)
        )
        matches = (
            [position for position in names if plain_name(names[position]) in wanted]
            for wanted in name_sets
        )
        return next(filter(None, matches), [])

    nested = [
        position
        for position in range(len(table.own_columns), len(table.columns))
        if position not in taken
    ]
    return (
        by_name({position: table.columns[position] for position in available})
        or by_content(table, available)
        or by_name({position: table.columns[position].rpartition(".")[2] for position in nested})
    )


def _only(positions: Sequence[int]) -> int | None:
    return positions[0] if len(positions) == 1 else None


def _all_column_names(table: Table) -> list[str]:
    return [*table.columns, *table.inner_names]


def _is_prose(values: Sequence[str]) -> bool:
    filled = [value.strip() for value in values if value.strip()]
    # Scripts without spaces have no ASCII either.
    prose_count = sum(len(value.split(None, 2)) > 2 or not value.isascii() for value in filled)
    return 2 * prose_count > len(filled) and not _values_recur(filled)


def _values_recur(values: Sequence[str]) -> bool:
    """Return whether there are several distinct values, which occur twice or more on average."""
    filled = [value for value in values if value.strip()]
    return 1 < len(set(filled)) <= len(filled) / 2


def _positions_matching(table: Table, names: Sequence[str]) -> list[int]:
    wanted = set(map(plain_name, names))
    return [
        position for position, column in enumerate(table.columns) if plain_name(column) in wanted
    ]
