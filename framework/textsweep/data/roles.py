"""Decides which columns of a table hold the text, the labels, and the other named roles."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from textsweep.data import columns
from textsweep.data.pairs import are_named_as_a_pair
from textsweep.data.reading.table import Note, Table
from textsweep.data.spelling import label_key, plain_name
from textsweep.system.errors import UserError, listing
from textsweep.system.quoting import command_line

YES, NO = ("1", "true", "yes", "y", "x", "t"), ("0", "false", "no", "n", "", "f")
NAME_THE_CLASSES = (
    "To start with no labels, name the classes: experiment=auto 'dataset.classes=[billing,login]'."
)
_LABEL_WORDS = "|".join((*columns.LABEL_NAMES, "tag"))  # within the name of a column
_MIN_INDICATOR_COLUMNS = 3  # to guess that they are labels; two may be a label and a feature


@dataclass(frozen=True)
class NamedColumns:
    """The columns that the user has named. Text and label columns are guessed if not named."""

    text: Sequence[str] = ()
    label: Sequence[str] = ()
    features: Sequence[str] = ()
    others: dict[str, str] = field(default_factory=dict)  # by role: weight, group, id and time
    slices: Sequence[str] = ()
    targets: Sequence[str] = ()  # with several targets, the columns of them all
    text_option: str = "text_column"  # the option that named the text columns, for messages

    @property
    def header_names(self) -> list[str]:
        """The column names by which the header row can be recognised."""
        others = [
            name
            for name in (*self.features, *self.others.values(), *self.slices, *self.targets)
            if not name.isdecimal()
        ]
        return [*self.text, *self.label, *others, *columns.USUAL_NAMES]


@dataclass(frozen=True)
class Roles:
    """The positions of a table's columns, by role."""

    text: list[int]
    label: list[int]  # one column; or several, which hold either 0 and 1 or label names
    features: list[int]
    others: dict[str, int]
    slices: Sequence[int] = ()
    targets: Sequence[int] = ()


def find_roles(table: Table, named: NamedColumns, note: Note) -> Roles:
    """Find the columns that the user named, and guess the text and label columns if needed.

    Raises:
        UserError: If a column is absent, cannot be guessed, or is given two roles.
    """

    def find(names: Sequence[str], key: str) -> list[int]:
        return [columns.find_column(table, name, f"dataset.{key}=") for name in names]

    if len(table.columns) == 1 and table.dialect.separator:
        raise UserError(
            f"Found no separator in {table.path}, so the file has only one column. "
            f"{NAME_THE_CLASSES} If an unusual character separates the texts from the labels, "
            "name that character, as in dataset.separator=@"
        )
    targets = _find_targets(table, named.targets)
    text = find(named.text, named.text_option)
    label = columns.find_columns(table, named.label, "dataset.label_column=")
    features = find(named.features, "feature_columns")
    others = {role: find([name], f"{role}_column")[0] for role, name in named.others.items()}
    slices = find(named.slices, "slice_columns")
    taken = [*features, *others.values(), *slices, *targets]
    if not text:
        known = label or [columns.guess_column(table, columns.LABEL_NAMES)]  # type: ignore[list-item]
        if (guess := columns.guess_text(table, [*taken, *known])) is None:
            raise _unclear_text_column(table, [*taken, *known])
        text = [guess]
    label = label or guess_labels(table, [*taken, *text], "dataset.label_column=")
    _check_targets_are_no_inputs(table, targets, [*text, *features, *others.values()])
    _check_roles_distinct(table, {"text": text, "label": label, "feature": features})
    if not (named.text and named.label):
        texts, labels = (
            listing(f"'{table.columns[position]}'" for position in positions)
            for positions in (text, label)
        )
        noun = "columns" if len(text) > 1 else "column"
        note(f"{table.path}: reading texts from the {noun} {texts}, labels from {labels}.")
    if not named.text:
        _note_unread_text_columns(table, text[0], [*taken, *label], note)
    return Roles(text, label, features, others, slices, targets)


def _find_targets(table: Table, names: Sequence[str]) -> list[int]:
    """Return the positions of `dataset.target_columns`."""
    for name in names:
        if columns.has_column(table, name):
            continue
        if name in ("classes", "multilabel", "ordered", "number"):
            raise UserError(
                f"dataset.target_columns names columns, and {table.path} has no column '{name}'. "
                "To state the kind of one label column, set dataset.target. With several targets, "
                f'put the kind after a name, as in "dataset.target_columns=[team,rating:{name}]"'
            )
        if ":" in name and columns.has_column(table, name.rpartition(":")[0]):
            raise UserError(
                f"In dataset.target_columns, '{name}' ends in no known kind. The kinds are "
                "classes, multilabel, ordered and number."
            )
    positions = [columns.find_column(table, name, "dataset.target_columns=") for name in names]
    if len(set(positions)) < len(positions):
        raise UserError("dataset.target_columns names one column twice. Remove one of the names.")
    return positions


def _check_targets_are_no_inputs(
    table: Table, targets: Sequence[int], inputs: Collection[int]
) -> None:
    for position in targets:
        if position in inputs:
            raise UserError(
                f"The column '{table.columns[position]}' is one of dataset.target_columns, so no "
                "other option can name it as a text, feature, weight, group, id or time. A new "
                "text would not have its value. Remove the column from one of the two options."
            )


def _unclear_text_column(table: Table, taken: Collection[int | None]) -> UserError:
    """Return the error for a table whose text column cannot be guessed."""
    others = [position for position in range(len(table.own_columns)) if position not in taken]
    error = columns.unclear_column(table, "text", "dataset.text_column=")
    if len(prose := columns.prose_columns(table, others)) != 2:
        return error
    return UserError(
        f"{error}. To read two columns as one text, set "
        f'"dataset.text_column={_as_list(table, prose)}". {_pair_advice(table, prose)}'
    )


def _pair_advice(table: Table, positions: Sequence[int]) -> str:
    return (
        "To predict how the two texts relate, set "
        f'"dataset.pair_columns={_as_list(table, positions)}"'
    )


def _note_unread_text_columns(table: Table, text: int, taken: Collection[int], note: Note) -> None:
    """Tell the user about other columns of prose, which are not read."""
    others = [
        position
        for position in table.shown or range(len(table.own_columns))
        if position not in (*taken, text)
    ]
    if prose := columns.prose_columns(table, others):
        positions = sorted([*prose, text])
        names = [table.columns[position] for position in positions]
        is_pair = len(names) == 2 and are_named_as_a_pair(*names)
        note(
            f"{table.path} also has text in "
            f"{listing(repr(table.columns[position]) for position in prose)}, "
            f"which is not read. To read all the text columns, set "
            f'"dataset.text_column={_as_list(table, positions)}"'
            + (f". {_pair_advice(table, positions)}" if is_pair else "")
        )


def guess_labels(table: Table, taken: Collection[int], option: str) -> list[int]:
    """Return the positions of the label columns, when the user has named none.

    Args:
        table: The table.
        taken: The positions of the columns that already have a role.
        option: The option with which the user names label columns, for messages.

    Raises:
        UserError: If it is unclear which columns hold the labels.
    """
    guesses = [position for position, name in enumerate(table.columns) if columns.is_guess(name)]
    taken = [*taken, *guesses, *columns.bookkeeping_columns(table)]
    candidates = list(columns.label_candidates(table, taken))
    available = [position for position in range(len(table.own_columns)) if position not in taken]
    indicators = [position for position in available if is_indicator_column(table, position)]
    if len({table.columns[position] for position in candidates}) == 1:
        _refuse_ambiguous_labels(
            table,
            candidates,
            [position for position in available if position not in (*candidates, *indicators)],
            option,
        )
        return candidates
    if len(indicators) >= _MIN_INDICATOR_COLUMNS and {
        *columns.recurring_columns(table, available)
    } <= {*indicators}:
        return indicators
    for position in set(candidates) - set(indicators):
        _refuse_ambiguous_labels(
            table,
            [position],
            [other for other in available if other not in (position, *indicators)],
            option,
        )
    error = columns.unclear_column(table, "label", option)
    if not candidates and option.startswith("dataset."):
        error = UserError(f"{NAME_THE_CLASSES} {error}")
    if len(indicators) < 2:
        raise error
    raise UserError(
        f"{error}. If each label has its own column of 0 and 1, set "
        f"{_option_for_columns(table, indicators, option)}"
    )


def _refuse_ambiguous_labels(
    table: Table, candidates: list[int], others: Sequence[int], option: str
) -> None:
    """Stop if another column may hold labels as well as the candidates, or instead of them."""
    name, values = (
        table.columns[candidates[0]],
        {*map(label_key, table.column(candidates[0]))} - {""},
    )
    stem = re.sub(r"[\W\d]+$", "", plain_name(name))
    # `Category 2` beside `Category` may hold more labels of each text, or another annotator's.
    numbered_columns = [
        position
        for position in others
        if re.fullmatch(rf"{re.escape(stem)}\W*\d+\W*", plain_name(table.columns[position]))
        and not values.isdisjoint(map(label_key, table.column(position)))
    ]
    if numbered_columns and stem:
        alternatives, fix = (
            numbered_columns,
            "To use all of these columns, set "
            f"{_option_for_columns(table, [*candidates, *numbered_columns], option)}",
        )
    elif values <= {"true", "false"}:  # may say whether the row is of the category beside it
        named = [
            position
            for position in others
            if re.search(_LABEL_WORDS, plain_name(table.columns[position]))
        ]
        # A column with two values may only hold the names of true and false.
        alternatives = [
            position
            for position in columns.recurring_columns(table, named)
            if len({*table.column(position)}) > 2
        ]
        fix = f"To use the other column, set {_option_for_columns(table, alternatives[:1], option)}"
    else:
        return
    if alternatives:
        raise UserError(
            f"{table.path} may have its labels in '{name}', or in "
            f"{listing(repr(table.columns[position]) for position in alternatives)}. {fix}. To "
            f"use only '{name}', set {_option_for_columns(table, candidates, option)}"
        )


def _option_for_columns(table: Table, positions: Sequence[int], option: str) -> str:
    """Return what a user types to name these columns with `option`."""
    if option.startswith("--"):
        return " ".join(option + command_line([table.columns[position]]) for position in positions)
    listed = _as_list(table, positions)
    return f"{option}{listed[1:-1]}" if re.fullmatch(r"\[\w+]", listed) else f'"{option}{listed}"'


def _as_list(table: Table, positions: Sequence[int]) -> str:
    """Return the names of these columns as a list in the syntax of an override."""
    names = (table.columns[position].replace("'", "\\'") for position in positions)
    return "[" + ",".join(f"'{name}'" if {*",'"} & {*name} else name for name in names) + "]"


def is_indicator_column(table: Table, position: int) -> bool:
    """Return whether a column holds only yes/no marks, such as 1 and 0, and is not all blank."""
    values = set(map(label_key, set(table.column(position))))
    return values <= {*YES, *NO} and values != {""}


def _check_roles_distinct(table: Table, by_role: dict[str, list[int]]) -> None:
    """Stop if a column has two roles, or is named twice in one role."""
    role_of: dict[int, str] = {}
    for role, positions in by_role.items():
        for position in positions:
            if position in role_of:
                fault = f"be both {role_of[position]} and {role}"
                raise UserError(
                    f"The column '{table.columns[position]}' of {table.path} cannot "
                    f"{'be named twice' if role_of[position] == role else fault}. Give "
                    "dataset.text_column, dataset.label_column and dataset.feature_columns "
                    "different columns."
                )
            role_of[position] = role
