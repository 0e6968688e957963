"""The classes that a user names, and what their names say."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.data import columns
from textsweep.data.corpus import Split
from textsweep.data.frames import Frame
from textsweep.data.limits import MAX_CLASSES
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Note, Reading
from textsweep.data.spelling import as_seen, identity, plain_name
from textsweep.system.errors import UserError, listing

_HEADERS = ("label", "labels", "class", "classes", "category", "categories")
_OF_NAMES = (*_HEADERS, *columns.LABEL_NAMES, "name")
_KINDS = "class|label|category|cat|topic|cluster|group|type|code"
_CODE = re.compile(
    rf"(({_KINDS})\W*(?=\d)|({_KINDS})\W+)?([a-z]|[a-z]{{0,3}}\W?\d[\d\W]*|\d+[a-z]|[-+*?.]*)"
)


def read_classes(names: Sequence[str], path: Path | Frame | None, note: Note) -> dict[str, str]:
    """Each class with its description, from `dataset.classes` or `dataset.classes_path`."""
    if names and path:
        raise UserError("Give dataset.classes or dataset.classes_path, and not both.")
    pairs = _in_file(path, note) if path else [(name, "") for name in names]
    pairs = [(as_seen(name), " ".join(description.split())) for name, description in pairs]
    if nameless := [description for name, description in pairs if description and not name]:
        raise UserError(f"A class has no name, and the description '{listing(nameless, 1)}'.")
    classes, counts = {n: d for n, d in pairs if n}, Counter(identity(n) for n, _ in pairs if n)
    if repeated := [name for name in classes if counts[identity(name)] > 1]:
        raise UserError(f"These classes are named more than once: {listing(repeated)}.")
    if (names or path) and not 1 < len(classes) <= MAX_CLASSES:
        raise UserError(
            f"Name from 2 to {MAX_CLASSES:,} classes, and not {len(classes):,}. Try "
            "'dataset.classes=[billing,shipping]', or a file with a name a line."
        )
    return classes


def _in_file(path: Path | Frame, note: Note) -> list[tuple[str, str]]:
    """A table of `label` and perhaps `description`, or a name a line."""
    how = Reading([*_HEADERS, "description"], lambda _: None, may_be_lines=True)
    with open_table(path, how) as table:
        table = replace(table, rows=list(table.rows))
    if len(table.columns) == 1:
        names = table.column(0)
        if isinstance(path, Path):
            is_a_name = table.has_header and table.columns != ["text"]
            names = [*table.columns, *names] if is_a_name else names
            names = names[1:] if plain_name("".join(names[:1])) in _HEADERS else names
            note(f"{path}: the classes are {listing(filter(None, names))}.")
        return [(name, "") for name in names]
    if (at := columns.guess_column(table, _OF_NAMES)) is None:
        raise UserError(
            f"{table.path} needs a header with the column 'label', and perhaps 'description'. Its "
            f"columns: {columns.listed(table)}."
        )
    if (described := columns.guess_column(table, ["description"])) is None:
        note(f"{table.path} has no column 'description', so only its names are read.")
    return [(r.cells[at], "" if described is None else r.cells[described]) for r in table.rows]


def spoken(label: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower().split())


def saying_nothing(labels: Sequence[str]) -> list[str]:
    """Such as 0, Q7 or LABEL_1. A few among many words are likely terms, as "w2" is."""

    mute = [label for label in labels if _CODE.fullmatch(spoken(label))]
    return mute if len(mute) > len(labels) / 10 else []


def phrases_for(labels: Sequence[str], descriptions: Mapping[str, str]) -> Split:
    """Texts that stand for each class. A description counts as much as its name's three forms."""
    rows, mute = [], set(saying_nothing(labels))
    for label in labels:
        if name := "" if label in mute else spoken(label):
            forms = {name: 1, f"This is about {name}.": 0.5, f"This text is {name}.": 0.5}
            rows += [(text, label, weight) for text, weight in forms.items()]
        if description := descriptions.get(label):
            rows.append((f"{name}: {description}" if name else description, label, 2))
    return Split([row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows])
