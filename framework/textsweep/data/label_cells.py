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
from textsweep.data.spelling import as_seen, label_key
from textsweep.system.errors import UserError

Names = tuple[str, ...]

_SEPARATORS = ",;|\n#/+"  # the usual ones first
_USUAL_SEPARATORS = ",;|\n"  # the others are often part of a name
_QUOTED = r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"'
_NUMBER = r"-?\d+(?:\.\d+)?"
_ITEM = re.compile(f"{_QUOTED}|{_NUMBER}", re.DOTALL)
# Lists as JSON, Python and NumPy write them. NumPy puts no comma between the items.
_LIST = re.compile(
    rf"\[\s*(?:(?:{_QUOTED}|{_NUMBER})(?:[\s,]+|(?=\])))*\]"
    rf"|c?\(\s*(?:(?:{_QUOTED})[\s,]*)*\)|\{{\s*(?:(?:{_QUOTED})[\s,]*)*\}}|set\(\)",
    re.DOTALL,
)
_MASKED_COMMA = "\0"  # stands in for ", " within a name
_SINGLE_LABEL = re.compile(r"-?\d+,[05]0?|(?i:n/a)")  # a rating of 4,5 is no pair of labels


def find_names(
    cells: Collection[str],
    separator: str | None,
    is_multilabel: bool,
    known: Collection[str],
    note: Note,
) -> dict[str, Names]:
    """Return the labels in each distinct cell.

    Args:
        cells: The cells of the label columns.
        separator: The separator that the user named, or None to detect one.
        is_multilabel: Whether the data is known to have several labels a text. Cells are then split
            even without evidence that their parts are labels.
        known: Labels that are already known. A cell that is one of them stays whole.
        note: Receives messages for the user.
    """
    known_keys = set(map(label_key, known))
    lists = lists_among(cells, note) | {
        cell: (cell,) for cell in cells if label_key(cell) in known_keys
    }
    plain_cells = [cell for cell in set(cells) if cell not in lists]
    if separator is not None:
        return lists | {cell: _parts(cell, separator) for cell in plain_cells}
    # A label, such as a checkbox's option, may hold a comma. Mask it while the cells are split.
    masked = {cell: cell for cell in plain_cells}
    for name in sorted(_names_with_a_comma(plain_cells, known), key=len, reverse=True):
        masked_name = name.replace(", ", _MASKED_COMMA)
        masked = {
            cell: masked_cell.replace(name, masked_name) for cell, masked_cell in masked.items()
        }
    names_by_cell = _split_cells([*set(masked.values())], lists, is_multilabel, known_keys, note)
    return lists | {
        cell: tuple(name.replace(_MASKED_COMMA, ", ") for name in names_by_cell[masked_cell])
        for cell, masked_cell in masked.items()
    }


def _names_with_a_comma(cells: Sequence[str], known: Collection[str]) -> set[str]:
    """Return the labels that contain ", ", and so must not be split there.

    These are the known labels with a comma, and the pairs of pieces that occur more than once and
    only ever together.
    """
    pieces = [[piece.strip() for piece in re.split(", |[;|]", cell)] for cell in cells]
    uses, pairs = Counter(chain(*pieces)), Counter(chain(*map(pairwise, pieces)))
    fixed_pairs = {
        ", ".join(pair) for pair, n in pairs.items() if uses[pair[0]] == uses[pair[1]] == n > 1
    }
    return fixed_pairs | {name for name in known if ", " in name}


def _split_cells(
    plain_cells: Sequence[str],
    lists: dict[str, Names],
    is_multilabel: bool,
    known_keys: set[str],
    note: Note,
) -> dict[str, Names]:
    """Detect the separators, and return the labels in each of the plain cells and the lists."""
    names_by_cell = lists | {cell: (cell,) if cell.strip() else () for cell in plain_cells}
    if any(len(names) > 1 for names in lists.values()):
        # Beside lists, a plain cell is one label, unless all its parts are listed or known labels.
        listed = known_keys | {label_key(name) for names in lists.values() for name in names}
        for cell in (cell for cell in plain_cells if label_key(cell) not in listed):
            parts = _distinct(part.strip() for part in re.split(f"[{_USUAL_SEPARATORS}]", cell))
            if len(parts) > 1 and listed.issuperset(label_key(unwrap(part)) for part in parts):
                names_by_cell[cell] = parts
        return names_by_cell
    standalone = {
        label_key(names[0].strip(f" {_USUAL_SEPARATORS}"))
        for names in names_by_cell.values()
        if names
    }
    standalone |= known_keys
    # People may type several separators in one file. Each cell is split by the commonest separator
    # that it contains.
    splits_by_separator = sorted(
        (_cells_joined_by(plain_cells, separator, standalone) for separator in _SEPARATORS), key=len
    )
    by_evidence = {cell: names for joined in splits_by_separator for cell, names in joined.items()}
    separator = max(
        _USUAL_SEPARATORS, key=lambda separator: sum(separator in cell for cell in plain_cells)
    )
    if not (by_evidence or any(separator in cell for cell in plain_cells)):
        separator = next(
            (other for other in _SEPARATORS if _parts_recur(plain_cells, other)), separator
        )
    spaced = [cell for cell in plain_cells if len(cell.split()) > 1 and not by_evidence]
    tags = [cell for cell in spaced if standalone.issuperset(map(label_key, cell.split()))]
    if len(tags) > max(1, len(spaced) / 4):
        if not is_multilabel:
            raise UserError(
                f"The label {min(tags)!r} looks like several other labels joined by spaces. If "
                "spaces separate labels, set \"dataset.label_separator=' '\". If each cell is one "
                "class, set dataset.multilabel=false"
            )
        separator = " "
    if is_multilabel:
        return (
            names_by_cell
            | by_evidence
            | {cell: _parts(cell, separator) for cell in plain_cells if separator in cell}
        )
    if not by_evidence and _parts_recur(plain_cells, separator):
        example = min(cell for cell in plain_cells if separator in cell).replace(
            _MASKED_COMMA, ", "
        )
        note(
            f"A label such as {example!r} is treated as one class, because none of its parts is "
            "ever a label on its own. If such a cell holds several labels, set "
            "dataset.multilabel=true"
        )
    return names_by_cell | by_evidence


def is_range(cell: str) -> bool:
    """Return whether the cell is blank or an interval, such as [0, 10].

    An interval could be the name of a class as well as a list.
    """
    return bool(re.fullmatch(rf"[\[(]{_NUMBER}, ?{_NUMBER}[\])]|", cell.strip()))


def lists_among(cells: Collection[str], note: Note) -> dict[str, Names]:
    """Return the labels in each cell that is written as a list or an object."""
    filled = {cell for cell in cells if cell.strip()}
    lists = {cell: _items(cell) for cell in filled if _LIST.fullmatch(cell.strip())}
    lists |= names_in_objects(filled - lists.keys())
    # PostgreSQL, and people, leave out the quotes. A lone "[removed]" is a class.
    enclosed = all(re.fullmatch(r"\[[^\[\]]*\]|\{[^{}:]*\}", cell.strip()) for cell in filled)
    if enclosed and any("," in cell for cell in filled):
        lists |= {cell: _bare_items(cell) for cell in filled - lists.keys()}
    lengths = set(map(len, lists.values()))
    item_keys = {label_key(item) for items in lists.values() for item in items}
    if (
        len(lists) == len(filled)
        and len(lengths) == 1
        and max(lengths) > 1
        and item_keys <= {"0", "1"}
    ):
        note(
            "The labels are lists of 0 and 1, so each label is named by its position in the list, "
            "counted from 0."
        )
        return {cell: _positions(items) for cell, items in lists.items()}
    return {cell: _distinct(items) for cell, items in lists.items()}


def _cells_joined_by(
    cells: Sequence[str], separator: str, standalone: Collection[str]
) -> dict[str, Names]:
    """Return the parts of the cells in which this separator joins labels.

    The result is empty unless some cell is made wholly of labels that also stand alone.
    """
    joined = {cell: parts for cell in cells if len(parts := _parts(cell, separator)) > 1}
    keys = {cell: set(map(label_key, parts)) for cell, parts in joined.items()}
    certain = [
        c
        for c, part_keys in keys.items()
        if part_keys.issubset(standalone) and not _SINGLE_LABEL.fullmatch(c)
    ]
    if not certain or (separator not in _USUAL_SEPARATORS and 2 * len(certain) < len(joined)):
        return {}
    # Where labels are joined with no space, "Food, Drink" is a name.
    if not any(f"{separator} " in cell for cell in certain):
        cells = [cell for cell in cells if f"{separator} " not in cell]
    # A cell that shares no part with the cells that hold a standalone label is one class, with the
    # separator in its name.
    known = {
        key
        for part_keys in keys.values()
        if not part_keys.isdisjoint(standalone)
        for key in part_keys
    }
    return {
        cell: parts
        for cell in cells
        if separator in cell
        and known.intersection(map(label_key, parts := _parts(cell, separator)))
    }


def _parts_recur(cells: Sequence[str], separator: str) -> bool:
    """Return whether most of the parts that this separator gives occur in several cells."""
    joined = (cell for cell in cells if separator in cell and not _SINGLE_LABEL.fullmatch(cell))
    uses = Counter(label_key(part) for cell in joined for part in _parts(cell, separator))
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


def _positions(flags: Names) -> Names:
    """Return the position of each 1 in a list of 0s and 1s, as label names."""
    return tuple(str(position) for position, flag in enumerate(flags) if label_key(flag) == "1")
