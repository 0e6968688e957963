"""Finds a table's text and label columns."""

from collections.abc import Sequence

from textsweep.data.tables import Table, plain_name
from textsweep.errors import UserError, listing, near_miss

# The first name wins outright. Any other must be the only one of its list in the header.
TEXT_NAMES = (
    *("text", "review", "review_text", "sentence", "content", "body", "comment", "message"),
    *("document", "tweet", "headline", "utterance"),
)
LABEL_NAMES = ("label", "class", "category", "target", "sentiment", "intent", "topic")


def find_column(table: Table, name: str, option: str) -> int:
    """The position of the column that the user named with `option`."""
    matches = [at for at, column in enumerate(table.columns) if column == name]
    matches = matches or _matching(table, [name])
    if len(matches) > 1:
        raise UserError(f"{table.path} has {len(matches)} columns named '{name}'. Rename one.")
    if matches:
        return matches[0]
    if name.isdecimal() and int(name) < len(table.columns):
        return int(name)
    raise UserError(
        f"{table.path} has no column '{name}'. Its columns: {listing(table.columns, 30)}."
        + (near_miss(name, table.columns, option) or f" Name one with {option}NAME")
    )


def guess_column(table: Table, usual: Sequence[str]) -> int | None:
    """The position of the one column with a usual name, if there is just one."""
    matches = _matching(table, usual[:1]) or _matching(table, usual)
    return matches[0] if len(matches) == 1 else None


def unclear_column(table: Table, role: str, option: str) -> UserError:
    return UserError(
        f"Cannot tell which column of {table.path} holds the {role}. Its columns: "
        f"{listing(table.columns, 30)}. Name one with {option}NAME, or, if the file has no "
        f"header, number the columns from 0, as in {option}0"
    )


def _matching(table: Table, names: Sequence[str]) -> list[int]:
    wanted = set(map(plain_name, names))
    return [at for at, column in enumerate(table.columns) if plain_name(column) in wanted]
