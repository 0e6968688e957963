"""Reads a file of classes: a table, a JSON object, `name: description` lines, or a name a line."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from textsweep.data import columns
from textsweep.data.files import open_file
from textsweep.data.frames import Frame
from textsweep.data.reading import arrow_files, workbooks
from textsweep.data.reading.formats import open_table, read_file
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import Note, ReadOptions, Table
from textsweep.data.spelling import plain_name
from textsweep.system.errors import UserError, listing

Classes = list[tuple[str, str]]  # each name, with its description or ""

_WORDS_FOR_CLASS = (
    *("label", "labels", "class", "classes", "category", "categories", "intent", "intents"),
    *("topic", "topics", "theme", "themes", "tag", "tags", "sentiment", "kategorie", "kategorien"),
    *("klasse", "catégorie", "categoría", "categoria", "classe", "clase", "etiqueta", "категория"),
    *("类别", "标签"),
)
_NAME_HEADINGS = (
    *_WORDS_FOR_CLASS,
    *(f"{kind} name{s}" for kind in _WORDS_FOR_CLASS[:14] for s in ("", "s")),
)
# These headings are weak evidence, since each could also be the first class of a plain list.
_WEAK_NAME_HEADINGS = ("name", "names", "target", "team", "queue", "department", "type", "title")
_DESCRIPTION_HEADINGS = (
    *("description", "descriptions", "definition", "desc", "meaning", "explanation", "details"),
    *("beschreibung", "descripción", "descrição", "descrizione", "définition", "описание", "描述"),
)
# In a list of classes of personal data, "name" is a class too, and not a heading.
_PERSONAL_DATA = re.compile(r"(?i)^(phone|e-?mail|address|date|location|organi[sz]ation)\b")
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+")
_NAME_AND_DESCRIPTION = re.compile(r"((?:[^:,;|\t]|, ){1,80}?)\s*(?::[*_]*(?:\s+|$)|：)(.*)")
_MOST_TITLE_LINES = 4


def read_class_file(path: Path | Frame, note: Note, encoding: str | None = None) -> Classes:
    """Return each class's name and description, in the order of the file.

    Args:
        path: A file, a folder or a table in memory.
        note: Receives messages for the user.
        encoding: The encoding to use if the file is not UTF-8.
    """
    headings = [
        *_WORDS_FOR_CLASS[:6],
        *_DESCRIPTION_HEADINGS,
    ]  # lines above such a heading are a title
    reading = ReadOptions(headings, lambda _: None, may_be_lines=True, usual_encoding=encoding)
    if isinstance(path, Frame) or path.expanduser().is_dir():
        with open_table(path, reading) as table:
            return _from_table(replace(table, rows=list(table.rows)), note, is_file=False)
    with open_file(path) as file:
        opened = OpenedFile(path, file, reading)
        is_binary = arrow_files.recognises(opened) or workbooks.recognises(opened)
        classes = None if is_binary else _from_json(opened.head) or _from_colon_lines(opened.head)
        if classes is None:
            table = read_file(opened)
            classes = _from_table(replace(table, rows=list(table.rows)), note, is_file=True)
    note(f"{path}: the classes are {listing(name for name, _ in classes if name.strip())}.")
    return classes


def _from_json(lines: Sequence[str]) -> Classes | None:
    """Read `{"name": "description"}`, also inside an object of one key such as "classes"."""
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads("".join(lines), strict=False)
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    if not isinstance(value, dict) or not value:
        return None
    if all(_is_heading(name, (*_NAME_HEADINGS, *_DESCRIPTION_HEADINGS, "name")) for name in value):
        return None  # the columns of a table
    classes = []
    for name, description in value.items():
        if isinstance(description, dict):
            keys = [key for key in description if _is_heading(key, _DESCRIPTION_HEADINGS)]
            if not keys or any(_is_heading(key, (*_NAME_HEADINGS, "name")) for key in description):
                return None
            description = description[keys[0]]
        if isinstance(description, list):
            return None
        classes.append((name, description if isinstance(description, str) else ""))
    if all(name.isdecimal() and 0 < len(text.split()) < 3 for name, text in classes):
        return [(text, "") for _, text in classes]  # numbered names, as in id2label
    return classes


def _from_colon_lines(lines: Sequence[str]) -> Classes | None:
    """Read `name: description` lines. A list of names such as `type: bug` repeats its prefix."""
    lines = _below_title([line.strip() for line in lines])
    lines = [_BULLET.sub("", line, count=1) if _BULLET.match(line) else line for line in lines]
    matches = [_NAME_AND_DESCRIPTION.fullmatch(line) for line in lines]
    names = [match[1] for match in matches if match and match[2]]
    if not lines or 2 * len(names) < len(lines) or len(set(names)) < max(2, len(names)):
        return None
    if lines[0].startswith(("{", "[")) or (not matches[0] and re.search(r"[,;|\t]", lines[0])):
        return None
    classes = [
        (match[1].strip("*`\"' "), match[2].strip('" ')) if match else (line, "")
        for line, match in zip(lines, matches, strict=True)
    ]
    name, description = classes[0]
    is_header = _is_heading(description, _DESCRIPTION_HEADINGS) or (
        not description and _is_heading(name, _NAME_HEADINGS)
    )
    return classes[1:] if is_header else classes


def _below_title(lines: Sequence[str]) -> list[str]:
    """Return the filled lines below a title, which is marked or is set apart by an empty line."""
    filled_lines = [index for index, line in enumerate(lines) if line.strip()]
    if len(filled_lines) < 3:
        return [lines[index] for index in filled_lines]
    gaps = [n for n in range(1, len(filled_lines)) if filled_lines[n] - filled_lines[n - 1] > 1]
    start = 0
    if len(gaps) == 1 and gaps[0] <= 2 and len(filled_lines) - gaps[0] >= 2:
        title = lines[filled_lines[0]]
        # One word above an empty row is a class, and so is a name with its description.
        is_described = all(": " in lines[index] for index in filled_lines)
        longest = max(len(lines[index].split()) for index in filled_lines[gaps[0] :])
        has_colons = ": " in lines[filled_lines[-1]]
        if not is_described and len(title.split()) > (1 if has_colons else longest):
            start = gaps[0]
    kept = [lines[index] for index in filled_lines[start:]]
    kept = [line for line in kept if not re.match(r"#+ |---$|```", line)]
    return kept[1:] if kept and kept[0].rstrip().endswith(":") else kept


def _from_table(table: Table, note: Note, *, is_file: bool) -> Classes:
    """Return the classes of a table with a column of names, and perhaps one of descriptions."""
    filled_columns = [
        column
        for column, name in enumerate(table.own_columns)
        if (table.has_header and name) or any(map(str.strip, table.column(column)))
    ]
    if len(filled_columns) <= 1:
        names = table.column(filled_columns[0] if filled_columns else 0)
        return [(name, "") for name in (_listed_names(table, names) if is_file else names)]
    table = _with_header(table, filled_columns)
    name_column = columns.guess_column(table, ["label"])
    for headings in (_NAME_HEADINGS, _WEAK_NAME_HEADINGS):
        if name_column is None:
            name_column = columns.guess_column(table, headings)
    description_column = columns.guess_column(table, _DESCRIPTION_HEADINGS)
    # A column of ids or sizes describes nothing.
    columns_with_words = [
        c for c in filled_columns if any(re.search(r"[^\W\d]", cell) for cell in table.column(c))
    ]
    if name_column is None:
        candidates = [
            column
            for column in columns_with_words or filled_columns
            if column != description_column
        ]
        if len(filled_columns) == 2:
            candidates = [next(column for column in filled_columns if column != description_column)]
        if len(candidates) != 1:
            raise _needs_header(table)
        name_column = candidates[0]
    other_columns = [
        c for c in columns_with_words if c != name_column and len(set(table.column(c))) > 1
    ]
    if description_column is None and len(other_columns) == 1:
        description_column = other_columns[0]
    if description_column is None and other_columns:
        raise UserError(
            f"Cannot tell which column of {table.path} describes the classes: "
            f"{listing(table.columns[column] for column in other_columns)}. Rename the column of "
            "descriptions to 'description'."
        )
    if description_column is None:
        note(f"{table.path} has no column of descriptions, so only the class names are read.")
    return [
        (
            row.cells[name_column],
            "" if description_column is None else row.cells[description_column],
        )
        for row in table.rows
    ]


def _listed_names(table: Table, names: list[str]) -> list[str]:
    """Return a column of names without its title and header. Its first line may be a class."""
    if table.has_header and table.columns != ["text"]:
        names = [max(table.columns, key=len), *names]
    headings = _NAME_HEADINGS
    if not any(_PERSONAL_DATA.search(name) for name in names):
        headings += ("name", "names")
    first_filled = [index for index, name in enumerate(names) if name.strip()][:_MOST_TITLE_LINES]
    for index in first_filled:
        above = [name for name in names[:index] if name.strip()]
        if _is_heading(names[index], headings) and all(len(n.split()) > 1 for n in above[:1]):
            names = names[index + 1 :]
            break
    else:
        names = _below_title(names)
    if all(_BULLET.match(name) for name in names if name.strip()):
        names = [_BULLET.sub("", name, count=1) for name in names]
    return names


def _with_header(table: Table, filled_columns: Sequence[int]) -> Table:
    """Return the table with its first row as either the header or a class.

    A known heading makes the row a header. Otherwise the table must have two filled columns, and
    the length of the row's second cell is compared with that of the descriptions below it.
    """
    known_headings = (*_NAME_HEADINGS, *_WEAK_NAME_HEADINGS, *_DESCRIPTION_HEADINGS)
    rows = list(table.rows)
    first_row = table.columns if table.has_header else rows[0].cells
    below = rows if table.has_header else rows[1:]
    if any(_is_heading(cell, known_headings) for cell in first_row):
        return replace(table, columns=first_row, rows=below, has_header=True)
    if len(filled_columns) != 2 or not below:
        raise _needs_header(table)
    second_cell = first_row[filled_columns[1]]
    median_words = median(len(row.cells[filled_columns[1]].split()) for row in below)
    is_question = (
        re.match(r"(?i)(what|when|how)\b", second_cell)
        and len(second_cell.split()) < median_words + 2
    )
    if (
        len(second_cell.split()) <= 2 < median_words and len(second_cell.split()) < median_words - 1
    ) or is_question:
        return replace(table, columns=first_row, rows=below, has_header=True)
    if len(second_cell.split()) < 3:
        raise _needs_header(table)
    all_rows = [below[0]._replace(cells=first_row), *below]
    return replace(table, columns=[str(n) for n in range(len(first_row))], rows=all_rows)


def _needs_header(table: Table) -> UserError:
    """Return the error for a table whose column of class names cannot be identified."""
    return UserError(
        f"{table.path} needs a header with the column 'label' for the class names, and optionally "
        f"the column 'description'. Its columns: {columns.listed(table)}."
    )


def _is_heading(cell: str, headings: Sequence[str]) -> bool:
    return plain_name(cell.strip(" :#*")) in map(plain_name, headings)
