"""Which of a table's columns hold the text, the labels, and the rest that the user has named."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from textsweep.data import columns
from textsweep.data.reading.table import Note, Table
from textsweep.data.selection import sampling_columns
from textsweep.data.spelling import identity, plain_name
from textsweep.system.errors import UserError, listing
from textsweep.system.quoting import command_line

YES, NO = ("1", "true", "yes", "y", "x", "t"), ("0", "false", "no", "n", "", "f")
NAME_THE_CLASSES = (
    "To start with no labels, name the classes: experiment=auto 'dataset.classes=[billing,login]'."
)
_OF_CLASSES = "|".join((*columns.LABEL_NAMES, "tag"))  # within the name of a column
_FEWEST_TICK_COLUMNS = 3  # to take them for labels unasked; two may be a label and a feature


@dataclass(frozen=True)
class Named:
    """The columns that the user has named. A text or label that is not named is looked for."""

    text: Sequence[str] = ()
    label: Sequence[str] = ()
    features: Sequence[str] = ()
    others: dict[str, str] = field(default_factory=dict)  # by role: weight, group, id and time
    slices: Sequence[str] = ()

    @property
    def header_names(self) -> list[str]:
        """Those that show which row is the header."""
        others = [
            name
            for name in (*self.features, *self.others.values(), *self.slices)
            if not name.isdecimal()
        ]
        return [*self.text, *self.label, *others, *columns.USUAL_NAMES]


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    text: list[int]
    label: list[int]  # one; or several, of 0 and 1 or of names
    features: list[int]
    others: dict[str, int]
    slices: Sequence[int] = ()


def find_roles(table: Table, named: Named, note: Note) -> Roles:
    def find(names: Sequence[str], key: str) -> list[int]:
        return [columns.find_column(table, name, f"dataset.{key}=") for name in names]

    if len(table.columns) == 1 and table.dialect.separator:
        raise UserError(
            f"Found no separator in {table.path}, so it has one column. {NAME_THE_CLASSES} If "
            "some character parts texts and labels, name it, as in dataset.separator=@"
        )
    text = find(named.text, "text_column")
    label = columns.find_columns(table, named.label, "dataset.label_column=")
    features = find(named.features, "feature_columns")
    others = {role: find([name], f"{role}_column")[0] for role, name in named.others.items()}
    slices = find(named.slices, "slice_columns")
    taken = [*features, *others.values(), *slices]
    if not text:
        known = label or [columns.guess_column(table, columns.LABEL_NAMES)]  # type: ignore[list-item]
        if (guess := columns.guess_text(table, [*taken, *known])) is None:
            raise columns.unclear_column(table, "text", "dataset.text_column=")
        text = [guess]
    label = label or guess_labels(table, [*taken, *text], "dataset.label_column=")
    _check_apart(table, {"text": text, "label": label, "feature": features})
    if not (named.text and named.label):
        texts, labels = (listing(f"'{table.columns[at]}'" for at in own) for own in (text, label))
        noun = "columns" if len(text) > 1 else "column"
        note(f"{table.path}: texts from the {noun} {texts}, labels from {labels}.")
    if not named.text:
        _tell_of_other_texts(table, text[0], [*taken, *label], note)
    return Roles(text, label, features, others, slices)


def _tell_of_other_texts(table: Table, text: int, taken: Collection[int], note: Note) -> None:
    others = [at for at in table.shown or range(len(table.own_columns)) if at not in (*taken, text)]
    if prose := columns.prose_columns(table, others):
        both = _as_list(table, sorted([*prose, text]))
        note(
            f"{table.path} also has text in {listing(repr(table.columns[at]) for at in prose)}, "
            f'which is not read. To read all of it: "dataset.text_column={both}"'
        )


def guess_labels(table: Table, taken: Collection[int], option: str) -> list[int]:
    guesses = [position for position, name in enumerate(table.columns) if columns.is_guess(name)]
    taken = [*taken, *guesses, *sampling_columns(table)]
    found = list(columns.label_candidates(table, taken))
    free = [at for at in range(len(table.own_columns)) if at not in taken]
    ticks = [at for at in free if is_ticks(table, at)]
    if len({table.columns[at] for at in found}) == 1:
        _refuse_rivals(table, found, [at for at in free if at not in (*found, *ticks)], option)
        return found
    if len(ticks) >= _FEWEST_TICK_COLUMNS and {*columns.recurring_columns(table, free)} <= {*ticks}:
        return ticks
    for at in set(found) - set(ticks):
        _refuse_rivals(table, [at], [other for other in free if other not in (at, *ticks)], option)
    error = columns.unclear_column(table, "label", option)
    if not found and option.startswith("dataset."):
        error = UserError(f"{NAME_THE_CLASSES} {error}")
    if len(ticks) < 2:
        raise error
    raise UserError(f"{error}. For a 0/1 column a label: {_naming(table, ticks, option)}")


def _refuse_rivals(table: Table, found: list[int], others: Sequence[int], option: str) -> None:
    """Stop where another column may hold the labels as well, or instead."""
    name, values = table.columns[found[0]], {*map(identity, table.column(found[0]))} - {""}
    stem = re.sub(r"[\W\d]+$", "", plain_name(name))
    # As `Category 2` beside `Category`: more labels of each text, or those of another annotator.
    slots = [
        at
        for at in others
        if re.fullmatch(rf"{re.escape(stem)}\W*\d+\W*", plain_name(table.columns[at]))
        and not values.isdisjoint(map(identity, table.column(at)))
    ]
    if slots and stem:
        rivals, instead = slots, f"For all of them, set {_naming(table, [*found, *slots], option)}"
    elif values <= {"true", "false"}:  # whether the row is of the category beside it?
        named = [at for at in others if re.search(_OF_CLASSES, plain_name(table.columns[at]))]
        # One with two values may be just the names of true and false.
        rivals = [
            at for at in columns.recurring_columns(table, named) if len({*table.column(at)}) > 2
        ]
        instead = f"For the other, set {_naming(table, rivals[:1], option)}"
    else:
        return
    if rivals:
        raise UserError(
            f"{table.path} may have its labels in '{name}', or in "
            f"{listing(repr(table.columns[at]) for at in rivals)}. {instead}. For '{name}' alone, "
            f"set {_naming(table, found, option)}"
        )


def _naming(table: Table, positions: Sequence[int], option: str) -> str:
    """What a user types to name these columns."""
    if option.startswith("--"):
        return " ".join(option + command_line([table.columns[at]]) for at in positions)
    listed = _as_list(table, positions)
    return f"{option}{listed[1:-1]}" if re.fullmatch(r"\[\w+]", listed) else f'"{option}{listed}"'


def _as_list(table: Table, positions: Sequence[int]) -> str:
    """As an override takes it."""
    names = (table.columns[at].replace("'", "\\'") for at in positions)
    return "[" + ",".join(f"'{name}'" if {*",'"} & {*name} else name for name in names) + "]"


def is_ticks(table: Table, position: int) -> bool:
    values = set(map(identity, set(table.column(position))))
    return values <= {*YES, *NO} and values != {""}


def _check_apart(table: Table, by_role: dict[str, list[int]]) -> None:
    role_of: dict[int, str] = {}
    for role, positions in by_role.items():
        for at in positions:
            if at in role_of:
                fault = f"be both {role_of[at]} and {role}"
                raise UserError(
                    f"The column '{table.columns[at]}' of {table.path} cannot "
                    f"{'be named twice' if role_of[at] == role else fault}. Give "
                    "dataset.text_column, dataset.label_column and dataset.feature_columns "
                    "different columns."
                )
            role_of[at] = role
