"""Reads `dataset.vote_columns`, in which several annotators answer the same question.

Here each row gets its commonest vote as a provisional label, by which the splits are stratified.
The votes are weighed only after the test rows have been set aside, in `splits/combined_labels.py`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from textsweep.data import columns
from textsweep.data.answers import is_class_name, json_in, map_answer, unwrap, unwrap_column
from textsweep.data.corpus import Label, Votes
from textsweep.data.dawid_skene import commonest_vote
from textsweep.data.labelling import LabelColumns, LabelOptions, read_labels
from textsweep.data.notation import is_number
from textsweep.data.reading.table import Note, Table
from textsweep.data.spelling import as_seen, label_key
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, counted, listing

FileVotes = list[Votes] | None  # of the rows that have a label; None for a file of true labels

ONE_LABEL_ONLY = (
    "dataset.vote_columns combines one class or grade from each annotator, and cannot combine "
    "several labels per text. Merge the annotators' labels into one column, or train a model for "
    "each label on its own yes/no votes."
)
# What R, pandas, databases and people write for a missing value.
_NO_VOTE = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", "--", "–", "—", "?")
_MAX_SHARE_OF_LISTS = 0.1  # a few cells with two classes are undecided votes
_MIN_VOTES_FOR_A_DOUBTFUL_NAME = 5
_MOST_CLASSES_TO_SEARCH = 500  # with more, looking for a class in each sentence is too slow


def label_columns_beside_votes(
    table: Table, annotators: Sequence[str], true_label: Sequence[str], *, prefers_votes: bool
) -> Sequence[str]:
    """Return the names of a file's label columns: its true labels, or else its vote columns.

    Args:
        table: The file, which need not have every vote column.
        annotators: The names of the vote columns.
        true_label: The column of true labels, if the user has named it. Otherwise a column with a
            usual name counts, if it has values that the annotators use too.
        prefers_votes: Read the votes if the file has both.

    Returns:
        No names if the file has neither, so that the label column is detected as usual.
    """
    positions = [place for place in _positions(table, annotators) if place is not None]
    votes = {label_key(unwrap(cell)) for cell in {*LabelColumns(table, positions).cells}} - {""}
    if not votes:
        return true_label
    names = [name for name in annotators if columns.has_column(table, name)]
    if prefers_votes:
        return names
    if true_label:
        return true_label if all(columns.has_column(table, n) for n in true_label) else names
    usual = columns.guess_column(table, columns.LABEL_NAMES)
    if usual is None or usual in positions or votes.isdisjoint(map(label_key, table.column(usual))):
        return names
    return [table.columns[usual]]


def read_labels_or_votes(
    files: Sequence[tuple[str, LabelColumns]],
    annotators: Sequence[str],
    options: LabelOptions,
    note: Note,
) -> tuple[list[list[Label | None]], list[FileVotes]]:
    """Return each file's labels as `read_labels` does, and the votes that they came from, if any.

    Args:
        files: The name of each file's split, and its label columns. The test files come last.
        annotators: The names of the vote columns. Without any, this is just `read_labels`.
        options: How to read the cells.
        note: Receives messages for the user.
    """
    if not annotators:
        return read_labels([file for _, file in files], options, note), [None] * len(files)
    reader = _VoteReader(options)
    positions = [_positions(file.table, annotators) for _, file in files]
    cells = [
        _cells(file.table, places) if {*file.positions} == {*places} - {None} else None
        for (_, file), places in zip(files, positions, strict=True)
    ]
    for is_test in (False, True):  # so that the test rows have no say in what a class is called
        parts = zip(files, cells, strict=True)
        reader.learn(
            [r for (name, _), rows in parts if (name == "test") == is_test for r in rows or ()]
        )

    labels: list[list[Label | None]] = []
    votes: list[FileVotes] = []
    for (_, file), rows in zip(files, cells, strict=True):
        if rows is None:
            labels.append(_true_labels(file, reader, note))
            votes.append(None)
        else:
            file_votes = _votes(file.table, rows, reader, note)
            labels.append([commonest_vote(row) if any(row) else None for row in file_votes])
            votes.append(list(filter(any, file_votes)))
    return labels, votes


def _positions(table: Table, annotators: Sequence[str]) -> list[int | None]:
    return [
        columns.find_column(table, name, "") if columns.has_column(table, name) else None
        for name in annotators
    ]


def _cells(table: Table, positions: Sequence[int | None]) -> list[Votes]:
    return [
        tuple("" if position is None else row.cells[position] for position in positions)
        for row in table.rows
    ]


class _VoteReader:
    """Maps the annotators' answers to classes, and finds the classes unless they were named.

    Attributes:
        votes: The class of each cell that `learn` has seen. It is "" for a cell that holds no
            vote, and None for an answer that matches no class.
    """

    def __init__(self, options: LabelOptions) -> None:
        self.options = options
        self.votes: dict[str, str | None] = {}
        self.classes = {self.key(name): name for name in options.known}
        self._no_vote = {*_NO_VOTE} - {*map(label_key, options.known)} | {
            *map(label_key, options.unlabelled)
        }

    def key(self, name: str) -> str:
        """Return what the spellings of a class share. A space may be written as `_` or `-`."""
        if not self.options.unwraps:
            return as_seen(name)
        return re.sub(r"(?<=[^\W\d_])[_-](?=[^\W\d_])", " ", label_key(name))

    def learn(self, rows: Sequence[Votes]) -> None:
        """Add these rows' cells to `votes`."""
        cell_counts = Counter(cell for row in rows for cell in row)
        answers = self._answers(cell_counts.keys() - self.votes.keys())
        if self.options.multilabel is None:
            self._refuse_lists(answers, cell_counts)
        if not (self.options.is_training and self.options.known):
            self._add_classes(rows, answers)
        names = list(self.classes.values())
        can_search = self.options.unwraps and len(names) <= _MOST_CLASSES_TO_SEARCH
        for cell, answer in answers.items():
            vote = answer if answer in self.options.known else self.classes.get(self.key(answer))
            if vote is None and can_search:
                vote = map_answer(cell, names)
            self.votes[cell] = vote if answer else ""

    def _answers(self, cells: Collection[str]) -> dict[str, str]:
        """Return each cell without its wrapping, or "" if the cell holds no vote."""
        answers = {cell: without_formula_guard(cell).strip() for cell in cells}
        if self.options.unwraps:
            unwrapped = unwrap_column({*answers.values()} - {*self.classes.values()})
            answers = {cell: unwrapped.get(text, text) for cell, text in answers.items()}
            for cell, answer in answers.items():
                if answer.startswith("[") and len(names := json_in(answer) or [answer]) == 1:
                    answers[cell] = str(next(iter(names)))
        return {
            cell: "" if label_key(answer) in self._no_vote else answer
            for cell, answer in answers.items()
        }

    def _refuse_lists(self, answers: Mapping[str, str], cell_counts: Counter[str]) -> None:
        """Stop if many cells list several classes. Otherwise such a cell is an undecided vote."""
        keys = {*self.classes, *map(self.key, answers.values())} - {""}
        lists = [cell for cell, answer in answers.items() if self._is_list(answer, keys)]
        filled = sum(count for cell, count in cell_counts.items() if cell.strip())
        if sum(cell_counts[cell] for cell in lists) > _MAX_SHARE_OF_LISTS * filled:
            raise UserError(
                f"Many votes list several labels, such as {min(lists)[:60]!r}. {ONE_LABEL_ONLY} If "
                "each cell is one class, set dataset.multilabel=false"
            )

    def _is_list(self, answer: str, keys: Collection[str]) -> bool:
        parts = [self.key(part.strip("[]'\" ")) for part in re.split(r"[,;|]", answer)]
        is_known = self.key(answer) in self.classes
        return len(parts) > 1 and all(part in keys for part in parts) and not is_known

    def _add_classes(self, rows: Sequence[Votes], answers: Mapping[str, str]) -> None:
        """Add the answers that are class names, each in its commonest spelling.

        Once some classes are known, a new one needs two annotators to agree on it.
        """
        keys = {cell: self.key(answer) for cell, answer in answers.items() if answer}
        uses: defaultdict[str, _Uses] = defaultdict(_Uses)
        for row, count in Counter(rows).items():
            row_keys = [keys.get(cell) for cell in row]
            is_alone = sum(bool(answers.get(cell, self.votes.get(cell))) for cell in row) == 1
            for annotator, (cell, key) in enumerate(zip(row, row_keys, strict=True)):
                if key and key not in self.classes:
                    uses[key].spellings[answers[cell]] += count
                    uses[key].annotators.add(annotator)
                    uses[key].is_agreed |= row_keys.count(key) > 1
                    uses[key].rows_alone += count * is_alone
        may_list = self.options.multilabel is None
        candidates = {
            key: use
            for key, use in sorted(uses.items())
            if (use.is_agreed or not self.classes)
            and (use.looks_like_a_class or not self.options.unwraps)
            and not (may_list and self._is_list(use.name, uses.keys()))
        }
        supported = {key: use for key, use in candidates.items() if not use.is_stray}
        chosen = supported if len(supported) > 1 and self.options.unwraps else candidates
        self.classes |= {key: use.name for key, use in chosen.items()}


@dataclass
class _Uses:
    """How the annotators use one answer, which shows whether it is a class."""

    spellings: Counter[str] = field(default_factory=Counter)
    annotators: set[int] = field(default_factory=set)
    is_agreed: bool = False  # two annotators give it on the same row
    rows_alone: int = 0  # on which nobody else answered

    @property
    def name(self) -> str:
        """The commonest spelling."""
        return max(sorted(self.spellings), key=self.spellings.__getitem__)

    @property
    def looks_like_a_class(self) -> bool:
        """Whether it is no refusal or hedge. `not spam` is a class if annotators keep to it."""
        is_established = (
            len(self.annotators) > 1
            and self.spellings.total() >= _MIN_VOTES_FOR_A_DOUBTFUL_NAME
            and not re.search(r"(?i)^(?:i|sorry)\b|[.!]$|\n", self.name)
        )
        return is_established or is_class_name(self.name)

    @property
    def is_stray(self) -> bool:
        """Whether one annotator alone gives it where others answer, as with an invented label."""
        is_contested = 2 * self.rows_alone < self.spellings.total()
        return len(self.annotators) == 1 and is_contested and not is_number(self.name)


def _votes(table: Table, rows: Sequence[Votes], reader: _VoteReader, note: Note) -> list[Votes]:
    """Return each row's votes, and tell the user about the answers and rows that are not used."""
    cell_counts = Counter(cell for row in rows for cell in row if cell.strip())
    cells = sorted(cell_counts, key=lambda cell: (-cell_counts[cell], cell))

    def described(cells: Sequence[str]) -> tuple[str, str]:
        total = sum(cell_counts[cell] for cell in cells)
        return counted(total, "answer"), listing(map(repr, cells), 5, 60)

    if respelt := [cell for cell in cells if reader.votes[cell] not in (None, "", cell.strip())]:
        note(
            f"{table.path}: matched {described(respelt)[0]} to a class that is spelt differently. "
            f"For example, {respelt[0][:60]!r} is read as {reader.votes[respelt[0]]!r}."
        )
    if placeholders := [cell for cell in cells if reader.votes[cell] == ""]:
        note("{}: read {} as no vote: {}.".format(table.path, *described(placeholders)))
    if unmatched := [cell for cell in cells if reader.votes[cell] is None]:
        count, examples = described(unmatched)
        fix = "" if reader.options.known else " If any is a class, list them all in dataset.classes"
        note(
            f"{table.path}: left out {count} that cannot be matched to exactly one class: "
            f"{examples}. The other votes on those rows still count.{fix}"
        )
    votes = [tuple(reader.votes[cell] or "" for cell in row) for row in rows]
    lines = [
        row.line for row, row_votes in zip(table.rows, votes, strict=True) if not any(row_votes)
    ]
    if len(lines) == len(votes):
        raise UserError(f"{table.path} has no vote for any class. Check dataset.vote_columns")
    if lines:
        note(
            f"{table.path}: left out {counted(len(lines), 'row')} with no vote for a class (line "
            f"{listing(lines, 5)})."
        )
    return votes


def _true_labels(file: LabelColumns, reader: _VoteReader, note: Note) -> list[Label | None]:
    """Read a file that has true labels in place of votes, and spell them as the votes are."""
    names = listing(repr(file.table.columns[position]) for position in file.positions)
    note(f"{file.table.path}: the labels are those in {names}, and are not combined from votes.")
    (labels,) = read_labels([file], replace(reader.options, multilabel=False), note)
    return [
        label
        if label is None or label in reader.options.known
        else reader.classes.get(reader.key(str(label)), label)
        for label in labels
    ]
