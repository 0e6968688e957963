"""The classes that a user names, and what their names say."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.data.class_files import read_class_file
from textsweep.data.corpus import Split
from textsweep.data.frames import Frame
from textsweep.data.limits import MAX_CLASSES
from textsweep.data.reading.table import Note
from textsweep.data.spelling import as_seen, identity
from textsweep.system.errors import UserError, listing

_KINDS = "class|label|category|cat|topic|cluster|group|type|code"
_CODE = re.compile(
    rf"(({_KINDS})\W*(?=\d)|({_KINDS})\W+)?([a-z]|[a-z]{{0,3}}\W?\d[\d\W]*|\d+[a-z]|[-+*?.]*)"
)


def read_classes(
    names: Sequence[str], path: Path | Frame | None, note: Note, encoding: str | None = None
) -> dict[str, str]:
    """Each class with its description, from `dataset.classes` or `dataset.classes_path`."""
    if names and path:
        raise UserError("Give dataset.classes or dataset.classes_path, and not both.")
    pairs = read_class_file(path, note, encoding) if path else [(name, "") for name in names]
    pairs = [(" ".join(as_seen(name).split()), " ".join(about.split())) for name, about in pairs]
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
