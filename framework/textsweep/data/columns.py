"""Finds a table's columns: by the user's name for one, by a usual name, or by their content."""

import re
from collections.abc import Callable, Collection, Sequence

from textsweep.data.reading.table import Table
from textsweep.data.selection import sampling_columns
from textsweep.data.spelling import as_seen, plain_name
from textsweep.system.errors import UserError, listing, near_miss

Taken = Collection[int | None]

# The first name wins outright. Any other must be the only one of its list in the header.
TEXT_NAMES = (
    *("text", "review", "review_text", "sentence", "content", "body", "comment", "message"),
    *("document", "tweet", "headline", "utterance"),
)
LABEL_NAMES = ("label", "class", "category", "target", "sentiment", "intent", "topic")
# These are tried after those.
LABELS_NAMES = ("labels", "cats", "tags", "categories", "classes", "topics", "intents")
USUAL_NAMES = (*TEXT_NAMES, *LABEL_NAMES, *LABELS_NAMES)
# Label Studio adds these to its tables. They recur, and are no labels.
_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")


def is_guess(name: str) -> bool:
    """Whether it is a column that `suggest` adds."""
    return bool(re.fullmatch(r"guess_\d(\.\d+)?", name))


def is_a_models(name: str) -> bool:
    """Or that `predict` does."""
    return is_guess(name) or bool(re.fullmatch(r"predicted(\.\d+)?", name))


def find_column(table: Table, name: str, option: str) -> int:
    """The position of the column that the user named with `option`."""
    first, *others = find_columns(table, [name], option)
    if others:
        raise UserError(f"{table.path} has {1 + len(others)} columns named '{name}'. Rename one.")
    return first


def find_columns(table: Table, names: Sequence[str], option: str) -> list[int]:
    """Likewise for labels, whose column's name may repeat, as in an export of Jira."""
    return list(dict.fromkeys(at for name in names for at in _named(table, name, option)))


def _named(table: Table, name: str, option: str) -> list[int]:
    matches = [at for at, column in enumerate(table.columns) if as_seen(column) == as_seen(name)]
    if matches := matches or _matching(table, [name]):
        return matches
    if name.isdecimal() and int(name) < len(table.columns):
        return [int(name)]
    raise UserError(
        f"{table.path} has no column '{name}'. Its columns: {listed(table)}."
        + (near_miss(name, _every_name(table), option) or f" Name one with {option}NAME")
    )


def has_column(table: Table, name: str) -> bool:
    return bool(_matching(table, [name])) or (name.isdecimal() and int(name) < len(table.columns))


def guess_column(table: Table, usual: Sequence[str]) -> int | None:
    """The position of the one column with a usual name, if there is just one."""
    return _only(_matching(table, usual[:1]) or _matching(table, usual))


def known_column(table: Table, names: Sequence[str]) -> int:
    if (position := guess_column(table, names)) is None:
        raise UserError(
            f"{table.path} needs one column named {' or '.join(names)}. Its columns: "
            f"{listed(table)}. For a file of texts and labels, use dataset=table"
        )
    return position


def guess_text(table: Table, taken: Taken = ()) -> int | None:
    """By its name; or else the one column of varied prose, or the only column left."""
    taken = [*taken, *table.objects, *table.answers, *sampling_columns(table)]
    free = [at for at in table.shown or range(len(table.own_columns)) if at not in taken]
    found = _guess(table, free, taken, [TEXT_NAMES], prose_columns)
    return _only(found or free)


def label_candidates(table: Table, taken: Taken) -> Sequence[int]:
    """By their names; or else the other columns whose values recur."""
    free = [at for at in table.answers or range(len(table.own_columns)) if at not in taken]
    if table.answers and len(free) == 1:
        return free
    return _guess(table, free, taken, [LABEL_NAMES, LABELS_NAMES], recurring_columns)


def prose_columns(table: Table, among: Sequence[int]) -> list[int]:
    return [at for at in among if at not in table.objects and _is_prose(table.column(at))]


def recurring_columns(table: Table, among: Sequence[int]) -> list[int]:
    ignored = ("id", *_BOOKKEEPING) if "annotation_id" in table.columns else ()
    return [at for at in among if table.columns[at] not in ignored and _recur(table.column(at))]


def listed(table: Table) -> str:
    """Its columns, for a message."""
    return listing(_every_name(table), 30, 80)


def unclear_column(table: Table, role: str, option: str) -> UserError:
    return UserError(
        f"Cannot tell which column of {table.path} holds the {role}. Its columns: "
        f"{listed(table)}. Name one with {option}NAME, or, if the file has no "
        f"header, number the columns from 0, as in {option}0"
    )


def _guess(
    table: Table,
    free: Sequence[int],
    taken: Taken,
    usual: Sequence[Sequence[str]],
    by_content: Callable[[Table, Sequence[int]], Sequence[int]],
) -> Sequence[int]:
    """The candidates: by name, by content, or else by a name within a nested value."""

    def by_name(names: dict[int, str]) -> list[int]:
        tried = (set(map(plain_name, some)) for own in usual for some in (own[:1], own))
        found = ([at for at in names if plain_name(names[at]) in wanted] for wanted in tried)
        return next(filter(None, found), [])

    nested = [at for at in range(len(table.own_columns), len(table.columns)) if at not in taken]
    return (
        by_name({at: table.columns[at] for at in free})
        or by_content(table, free)
        or by_name({at: table.columns[at].rpartition(".")[2] for at in nested})
    )


def _only(positions: Sequence[int]) -> int | None:
    return positions[0] if len(positions) == 1 else None


def _every_name(table: Table) -> list[str]:
    return [*table.columns, *table.inner_names]


def _is_prose(values: Sequence[str]) -> bool:
    filled = [value.strip() for value in values if value.strip()]
    # Scripts without spaces have no ASCII either.
    wordy = sum(len(value.split(None, 2)) > 2 or not value.isascii() for value in filled)
    return 2 * wordy > len(filled) and not _recur(filled)


def _recur(values: Sequence[str]) -> bool:
    filled = [value for value in values if value.strip()]
    return 1 < len(set(filled)) <= len(filled) / 2


def _matching(table: Table, names: Sequence[str]) -> list[int]:
    wanted = set(map(plain_name, names))
    return [at for at, column in enumerate(table.columns) if plain_name(column) in wanted]
