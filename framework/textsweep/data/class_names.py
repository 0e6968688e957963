"""Reads the classes that a user names, and turns their names into example texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.data.class_files import read_class_file
from textsweep.data.corpus import Split
from textsweep.data.frames import Frame
from textsweep.data.limits import MAX_CLASSES
from textsweep.data.reading.table import Note
from textsweep.data.spelling import as_seen, label_key
from textsweep.system.errors import UserError, listing

_CODE_PREFIXES = "class|label|category|cat|topic|cluster|group|type|code"
_CODE = re.compile(
    rf"(({_CODE_PREFIXES})\W*(?=\d)|({_CODE_PREFIXES})\W+)?([a-z]|[a-z]{{0,3}}\W?\d[\d\W]*|\d+[a-z]|[-+*?.]*)"
)


def read_classes(
    names: Sequence[str], path: Path | Frame | None, note: Note, encoding: str | None = None
) -> dict[str, str]:
    """Return each class with its description, which may be empty.

    Args:
        names: The value of `dataset.classes`.
        path: The value of `dataset.classes_path`.
        note: Receives messages for the user.
        encoding: The encoding to use if the file is not UTF-8.

    Raises:
        UserError: If both options are set, a name is missing, `names` has a repeat, or there are
            too few or too many classes.
    """
    if names and path:
        raise UserError("Set either dataset.classes or dataset.classes_path, not both.")
    pairs = read_class_file(path, note, encoding) if path else [(name, "") for name in names]
    pairs = [
        (" ".join(as_seen(name).split()), " ".join(description.split()))
        for name, description in pairs
    ]
    if nameless := [description for name, description in pairs if description and not name]:
        raise UserError(
            f"The class with the description '{listing(nameless, 1)}' has no name. Give every "
            "class a name."
        )
    if path:
        pairs = _merged(pairs)
    classes, counts = {n: d for n, d in pairs if n}, Counter(label_key(n) for n, _ in pairs if n)
    if repeated := [name for name in classes if counts[label_key(name)] > 1]:
        raise UserError(
            f"These classes are named more than once: {listing(repeated)}. List each class once."
        )
    if (names or path) and not 1 < len(classes) <= MAX_CLASSES:
        raise UserError(
            f"The list of classes must have from 2 to {MAX_CLASSES:,} names, but it has "
            f"{len(classes):,}. Try 'dataset.classes=[billing,shipping]', or set "
            "dataset.classes_path to a file with one name per line."
        )
    return classes


def _merged(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Make one class of the rows of a file that have the same name, with all their descriptions."""
    names: dict[str, str] = {}
    descriptions: dict[str, list[str]] = defaultdict(list)
    for name, description in pairs:
        first_spelling = names.setdefault(label_key(name), name)
        if description and description not in descriptions[first_spelling]:
            descriptions[first_spelling].append(description)
    return [(name, " ".join(descriptions[name])) for name in names.values()]


def label_as_words(label: str) -> str:
    """Return a label as lower-case words: `cardArrival` and `card_arrival` give "card arrival"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower().split())


def meaningless_labels(labels: Sequence[str]) -> list[str]:
    """Return the labels that are codes with no meaning as words, such as 0, Q7 or LABEL_1.

    The list is empty if at most a tenth of the labels look like codes. A few such labels among many
    words are probably real terms, as "w2" is.
    """

    codes = [label for label in labels if _CODE.fullmatch(label_as_words(label))]
    return codes if len(codes) > len(labels) / 10 else []


def phrases_for(labels: Sequence[str], descriptions: Mapping[str, str]) -> Split:
    """Return weighted example texts for each class, made from its name and its description.

    A name gives three texts, unless it is only a code. A description weighs as much as those three
    together.
    """
    rows, codes = [], set(meaningless_labels(labels))
    for label in labels:
        if name := "" if label in codes else label_as_words(label):
            forms = {name: 1, f"This is about {name}.": 0.5, f"This text is {name}.": 0.5}
            rows += [(text, label, weight) for text, weight in forms.items()]
        if description := descriptions.get(label):
            rows.append((f"{name}: {description}" if name else description, label, 2))
    return Split([row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows])
