"""The labelling loop: select a text, ask about it, record the answer, and refit.

Nothing here knows who answers, so a page and a program can both drive the loop.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from textsweep.annotation.label_file import LabelFile, Labels
from textsweep.annotation.learner import Fit, Learner, Matrix
from textsweep.data.class_names import phrases_for
from textsweep.data.fingerprints import text_hashes
from textsweep.data.selection import RANDOM_EVERY, is_set_aside

_MIN_CENTRES, _MAX_CENTRES = 20, 150
_TEXTS_TO_CLUSTER = 5_000


class Question(NamedTuple):
    """A text to label.

    Attributes:
        row: The text's row in the table.
        is_random: Whether the text was drawn at random.
        classes: The classes, with the most likely first. For a random text they are in alphabetical
            order, because a suggestion would bias the answers that estimate accuracy.
    """

    row: int
    is_random: bool
    classes: list[str]


class LabellingLoop:
    """Chooses which texts to ask about, and learns from the answers.

    A fixed share of the texts, chosen by their hashes, is set aside for random questions. The
    learner never selects those, so they stay a uniform sample of the distinct texts, and a restart
    sets aside the same ones. Copies of a text are asked about once.

    Attributes:
        file: The answers.
        texts: The text of each row.
        fit: The latest fit, or None while there are fewer than two classes.
    """

    def __init__(
        self, file: LabelFile, texts: Sequence[str], embed: Callable[[Sequence[str]], Matrix]
    ) -> None:
        self.file, self.texts = file, texts
        self.fit: Fit | None = None
        self._embed = embed
        self._hashes = text_hashes(texts)
        with file.locked():  # a file that does not match should fail before the slow steps
            class_count = len(file.classes)

        vectors = embed(texts)
        self._mean = vectors.mean(axis=0)
        self._vectors = normalize(vectors - self._mean)
        self._class_vectors: dict[tuple[str, str], Matrix] = {}

        _, first_rows = np.unique(self._hashes, return_index=True)  # in the order of their hashes
        rows = np.array([row for row in first_rows if texts[row].strip()])
        is_random = is_set_aside(self._hashes[rows])
        self._random_rows, self._selectable_rows = rows[is_random], rows[~is_random]
        self._centres = self._rows_at_cluster_centres(class_count)
        self.refit()

    def next_question(self, busy: Collection[int] = ()) -> Question | None:
        """Return the next text to ask about, or None if all are done.

        Args:
            busy: Rows that are being asked about elsewhere.
        """
        with self.file.locked():
            done = [*self.file.annotations, *busy]
            samplings = [annotation.is_random for annotation in self.file.annotations.values()]
        row = self._next_row(~np.isin(self._hashes, self._hashes[done]), samplings)
        return None if row is None else self.question_about(row)

    def next_rows(self, count: int) -> list[int]:
        """Return the rows to ask about next, if their answers are to come all at once."""
        with self.file.locked():
            is_open = ~np.isin(self._hashes, self._hashes[list(self.file.annotations)])
            samplings = [annotation.is_random for annotation in self.file.annotations.values()]
        rows: list[int] = []
        while len(rows) < count and (row := self._next_row(is_open, samplings)) is not None:
            rows.append(row)
            is_open[row] = False
            samplings.append(self._is_set_aside(row))
        return rows

    def _next_row(self, is_open: np.ndarray, samplings: list[bool]) -> int | None:
        """Return an open row: a random one if that is due, given how each so far was sampled."""
        candidates = [self._selected_rows(samplings.count(False)), iter([self._random_rows])]
        if samplings.count(True) < (len(samplings) + 1) // RANDOM_EVERY:
            candidates.reverse()
        for rows in (rows for kind in candidates for rows in kind):
            if len(open_rows := rows[is_open[rows]]):
                return int(open_rows[0])
        return None

    def question_about(self, row: int) -> Question:
        """Return the question for a row, which may have been answered before."""
        answer = self.file.annotations.get(row)
        is_random = answer.is_random if answer else self._is_set_aside(row)
        ordered = sorted(self.file.classes, key=str.casefold)
        if (fit := self.fit) and not is_random:
            score_of = dict(zip(fit.classes, fit.scores[row].tolist(), strict=True))
            ordered.sort(key=lambda name: -score_of.get(name, 0))
        return Question(row, is_random, ordered)

    def record(self, row: int, labels: Labels, labelled_by: str) -> None:
        """Save an answer to disk. None skips the text."""
        with self.file.locked():
            self.file.record(row, labels, labelled_by, is_random=self._is_set_aside(row))

    def add_answers(self, answers: Mapping[int, Labels], labelled_by: str) -> None:
        """Save a model's answers by row. They never replace an answer that a row already has."""
        with self.file.locked():
            self.file.add(answers, labelled_by, self._is_set_aside)

    def refit(self, *, with_curve: bool = True) -> None:
        """Fit the learner to the answers so far. One other thread may call this at a time.

        Args:
            with_curve: Also score the learner on the random rows, which takes several more fits.
        """
        with self.file.locked():
            annotations, classes = self.file.annotations, self.file.classes
        if len(classes) < 2:
            self.fit = None
            return
        self._embed_new_classes(classes)
        class_vectors = {name: self._class_vectors[name, text] for name, text in classes.items()}
        learner = Learner(self._vectors, self.file.is_multilabel)
        self.fit = learner.fit(annotations, class_vectors, with_curve=with_curve)

    def text_id(self, row: int) -> str:
        """Return a string that identifies a row's text, whatever its position in the input."""
        return str(self._hashes[row])

    def _is_set_aside(self, row: int) -> bool:
        return bool(is_set_aside(self._hashes[row]))

    def _selected_rows(self, selected_count: int) -> Iterator[np.ndarray]:
        """Yield rows in the order to ask them: cluster centres first, then the smallest margins."""
        if selected_count < len(self._centres):
            yield self._centres
        if fit := self.fit:
            yield self._selectable_rows[np.argsort(fit.margins[self._selectable_rows])]
        yield self._selectable_rows

    def _rows_at_cluster_centres(self, class_count: int) -> np.ndarray:
        """Return the row nearest to each k-means centre, with the largest clusters first."""
        rows = self._selectable_rows[:_TEXTS_TO_CLUSTER]
        count = min(max(_MIN_CENTRES, 2 * class_count), _MAX_CENTRES)
        if len(rows) <= count:
            return np.asarray(rows)
        clusters = MiniBatchKMeans(count, n_init=1, random_state=0).fit(self._vectors[rows])
        nearest = (self._vectors[rows] @ clusters.cluster_centers_.T).argmax(axis=0)
        sizes = np.bincount(clusters.labels_, minlength=count)
        return np.asarray(rows[nearest[np.argsort(-sizes, kind="stable")]])

    def _embed_new_classes(self, classes: dict[str, str]) -> None:
        """Give each new class one vector: the mean embedding of its name and its description."""
        new = {
            name: text for name, text in classes.items() if (name, text) not in self._class_vectors
        }
        if not new:
            return
        phrases = phrases_for(list(new), new)
        vectors = self._embed(phrases.texts) - self._mean if phrases.texts else self._vectors[:0]
        for name, description in new.items():
            phrase_vectors = vectors[[label == name for label in phrases.labels]]
            mean = phrase_vectors  # empty for a code such as Q7, which has no phrases
            if len(phrase_vectors):
                mean = normalize(phrase_vectors.mean(axis=0, keepdims=True))
            self._class_vectors[name, description] = mean
