"""Finds the labels in a label column's cells: one each, or several in a list or joined."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, pairwise

from textsweep.data.answers import unwrap
from textsweep.data.label_objects import names_in_objects
from textsweep.data.reading.table import Note
from textsweep.data.spelling import as_seen, identity
from textsweep.system.errors import UserError

Names = tuple[str, ...]

_SEPARATORS = ",;|\n#/+"  # the usual ones first
_USUAL_SEPARATORS = ",;|\n"  # the others are often part of a name
_QUOTED = r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"'
_NUMBER = r"-?\d+(?:\.\d+)?"
_ITEM = re.compile(f"{_QUOTED}|{_NUMBER}", re.DOTALL)
# As JSON, Python and numpy write them. Numpy puts no comma between the items.
_LIST = re.compile(
    rf"\[\s*(?:(?:{_QUOTED}|{_NUMBER})(?:[\s,]+|(?=\])))*\]"
    rf"|c?\(\s*(?:(?:{_QUOTED})[\s,]*)*\)|\{{\s*(?:(?:{_QUOTED})[\s,]*)*\}}|set\(\)",
    re.DOTALL,
)
_COMMA = "\0"  # stands in for ", " within a name
_ONE_NAME = re.compile(r"-?\d+,[05]0?|(?i:n/a)")  # a rating of 4,5 is no pair of labels


def find_names(
    cells: Collection[str],
    separator: str | None,
    surely_several: bool,
    known: Collection[str],
    note: Note,
) -> dict[str, Names]:
    """The labels in each distinct cell. `surely_several` parts cells that show no sign of it.

    A cell that is one of the `known` labels stays whole.
    """
    whole = set(map(identity, known))
    lists = lists_among(cells, note) | {cell: (cell,) for cell in cells if identity(cell) in whole}
    plain = [cell for cell in set(cells) if cell not in lists]
    if separator is not None:
        return lists | {cell: _parts(cell, separator) for cell in plain}
    # A checkbox's option may hold a comma. That is kept out of sight while the cells are parted.
    sheltered = {cell: cell for cell in plain}
    for name in sorted(_names_with_a_comma(plain, known), key=len, reverse=True):
        shelter = name.replace(", ", _COMMA)
        sheltered = {cell: own.replace(name, shelter) for cell, own in sheltered.items()}
    found = _parted([*set(sheltered.values())], lists, surely_several, whole, note)
    return lists | {
        cell: tuple(name.replace(_COMMA, ", ") for name in found[own])
        for cell, own in sheltered.items()
    }


def _names_with_a_comma(cells: Sequence[str], known: Collection[str]) -> set[str]:
    """Pairs of pieces that only ever come together, in different company; and a model's own."""
    pieces = [[piece.strip() for piece in re.split(", |[;|]", cell)] for cell in cells]
    uses, pairs = Counter(chain(*pieces)), Counter(chain(*map(pairwise, pieces)))
    fixed = {
        ", ".join(pair) for pair, n in pairs.items() if uses[pair[0]] == uses[pair[1]] == n > 1
    }
    return fixed | {name for name in known if ", " in name}


def _parted(
    plain: Sequence[str], lists: dict[str, Names], surely_several: bool, whole: set[str], note: Note
) -> dict[str, Names]:
    found = lists | {cell: (cell,) if cell.strip() else () for cell in plain}
    if any(len(names) > 1 for names in lists.values()):
        # Beside lists, a plain cell is one label, unless it only joins labels that they have.
        listed = whole | {identity(name) for names in lists.values() for name in names}
        for cell in (cell for cell in plain if identity(cell) not in listed):
            parts = _distinct(part.strip() for part in re.split(f"[{_USUAL_SEPARATORS}]", cell))
            if len(parts) > 1 and listed.issuperset(identity(unwrap(part)) for part in parts):
                found[cell] = parts
        return found
    alone = {identity(names[0].strip(f" {_USUAL_SEPARATORS}")) for names in found.values() if names}
    alone |= whole
    # People may type several separators in one file. A cell goes by the commonest that it has.
    each = sorted((_joined(plain, mark, alone) for mark in _SEPARATORS), key=len)
    by_evidence = {cell: names for joined in each for cell, names in joined.items()}
    mark = max(_USUAL_SEPARATORS, key=lambda mark: sum(mark in cell for cell in plain))
    if not (by_evidence or any(mark in cell for cell in plain)):
        mark = next((other for other in _SEPARATORS if _parts_recur(plain, other)), mark)
    spaced = [cell for cell in plain if len(cell.split()) > 1 and not by_evidence]
    tags = [cell for cell in spaced if alone.issuperset(map(identity, cell.split()))]
    if len(tags) > max(1, len(spaced) / 4):
        if not surely_several:
            raise UserError(
                f"A label such as {min(tags)!r} is made of others. If spaces part several labels, "
                "set \"dataset.label_separator=' '\". If each is one class, set "
                "dataset.multilabel=false"
            )
        mark = " "
    if surely_several:
        return found | by_evidence | {cell: _parts(cell, mark) for cell in plain if mark in cell}
    if not by_evidence and _parts_recur(plain, mark):
        example = min(cell for cell in plain if mark in cell).replace(_COMMA, ", ")
        note(
            f"A cell such as {example!r} is taken as one "
            "class, since its parts never stand alone. If it joins several labels, set "
            "dataset.multilabel=true"
        )
    return found | by_evidence


def is_range(cell: str) -> bool:
    """Such as [0, 10], which is the name of a class as well as a list."""
    return bool(re.fullmatch(rf"[\[(]{_NUMBER}, ?{_NUMBER}[\])]|", cell.strip()))


def lists_among(cells: Collection[str], note: Note) -> dict[str, Names]:
    """The labels in each cell that is written as a list or an object."""
    filled = {cell for cell in cells if cell.strip()}
    lists = {cell: _items(cell) for cell in filled if _LIST.fullmatch(cell.strip())}
    lists |= names_in_objects(filled - lists.keys())
    # PostgreSQL, and people, leave out the quotes. A lone "[removed]" is a class.
    enclosed = all(re.fullmatch(r"\[[^\[\]]*\]|\{[^{}:]*\}", cell.strip()) for cell in filled)
    if enclosed and any("," in cell for cell in filled):
        lists |= {cell: _bare_items(cell) for cell in filled - lists.keys()}
    lengths = set(map(len, lists.values()))
    marks = {identity(item) for items in lists.values() for item in items}
    if len(lists) == len(filled) and len(lengths) == 1 and max(lengths) > 1 and marks <= {"0", "1"}:
        note("The labels are lists of 0 and 1, so each label is named by its position, from 0.")
        return {cell: _positions(items) for cell, items in lists.items()}
    return {cell: _distinct(items) for cell, items in lists.items()}


def _joined(cells: Sequence[str], separator: str, alone: Collection[str]) -> dict[str, Names]:
    """The cells that this separator joins, if any of them is made wholly of labels seen alone."""
    joined = {cell: parts for cell in cells if len(parts := _parts(cell, separator)) > 1}
    keys = {cell: set(map(identity, parts)) for cell, parts in joined.items()}
    sure = [c for c, own in keys.items() if own.issubset(alone) and not _ONE_NAME.fullmatch(c)]
    if not sure or (separator not in _USUAL_SEPARATORS and 2 * len(sure) < len(joined)):
        return {}
    # Where labels are joined with no space, "Food, Drink" is a name.
    if not any(f"{separator} " in cell for cell in sure):
        cells = [cell for cell in cells if f"{separator} " not in cell]
    # A cell that shares no part with those is a class with the separator in its name.
    known = {key for own in keys.values() if not own.isdisjoint(alone) for key in own}
    return {
        cell: parts
        for cell in cells
        if separator in cell and known.intersection(map(identity, parts := _parts(cell, separator)))
    }


def _parts_recur(cells: Sequence[str], separator: str) -> bool:
    joined = (cell for cell in cells if separator in cell and not _ONE_NAME.fullmatch(cell))
    uses = Counter(identity(part) for cell in joined for part in _parts(cell, separator))
    return 2 * sum(count > 1 for count in uses.values()) > len(uses)


def _parts(cell: str, separator: str) -> Names:
    return _distinct(part.strip() for part in cell.split(separator))


def _distinct(names: Iterable[str]) -> Names:
    return tuple({as_seen(name): name for name in names if as_seen(name)}.values())


def _items(cell: str) -> Names:
    return tuple(map(_unquoted, _ITEM.findall(cell)))


def _bare_items(cell: str) -> Names:
    items = re.findall(rf"\s*({_QUOTED}|[^,]+)", cell.strip()[1:-1])
    return tuple(_unquoted(item.strip()) for item in items)


def _unquoted(item: str) -> str:
    if not re.fullmatch(_QUOTED, item, re.DOTALL):
        return item
    with suppress(ValueError, SyntaxError):
        return str(json.loads(item) if item.startswith('"') else ast.literal_eval(item))
    return item[1:-1]


def _positions(marks: Names) -> Names:
    return tuple(str(at) for at, mark in enumerate(marks) if identity(mark) == "1")
