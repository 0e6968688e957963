"""Decides which labelled rows may support a score, a gate, a threshold or an interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Split
from textsweep.data.fingerprints import Fingerprints


@dataclass(frozen=True)
class SeenTexts:
    """What a saved model records of the texts of its run.

    Attributes:
        trained: The texts whose labels it learned.
        taught: The unlabelled texts that a teacher labelled for it.
        held_out: The dev and test texts that it did not learn from.
        is_complete: False for a model of format 3 or 4, which recorded only exact copies of
            `trained`.
    """

    trained: Fingerprints
    taught: Fingerprints = field(default_factory=Fingerprints)
    held_out: Fingerprints = field(default_factory=Fingerprints)
    is_complete: bool = True

    def learned_from(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Return whether the model learned from each text, or from a near-copy of it."""
        return self.trained.recognises(texts) | self.taught.recognises(texts)


class Evidence(NamedTuple):
    """Flags that say, for each row, whether it may support a claim about some models.

    Attributes:
        is_valid: The row may be used.
        is_seen: A model learned from its text, so the row would inflate that model's scores.
        is_selected: The row was chosen for its content, so it is no fair sample.
    """

    is_valid: NDArray[np.bool_]
    is_seen: NDArray[np.bool_]
    is_selected: NDArray[np.bool_]

    @property
    def rows(self) -> list[int]:
        """The positions of the valid rows."""
        return list(np.flatnonzero(self.is_valid).tolist())

    @property
    def rests_on_selected_rows(self) -> bool:
        """Whether selected rows are used, because there are no others."""
        return bool((self.is_valid & self.is_selected).any())


def valid_evidence(rows: Split, seen: Sequence[NDArray[np.bool_] | None] = ()) -> Evidence:
    """Find the rows that may support a claim about some models.

    A row is valid if no model learned from it, and it was sampled at random. If every unseen row
    was selected, those are valid after all, and the caller must say so.

    Args:
        rows: Labelled rows.
        seen: For each model, its `SeenTexts.learned_from` for these rows. None stands for a model
            that cannot tell, such as an export. That rules out no row, and the caller must not
            claim that the model never saw them.
    """
    is_seen = np.zeros(len(rows), bool)
    for flags in seen:
        if flags is not None:
            is_seen |= flags
    is_selected = np.array(rows.selected or [False] * len(rows), bool)
    is_valid = ~is_seen & ~is_selected
    return Evidence(is_valid if is_valid.any() else ~is_seen, is_seen, is_selected)


def random_rows(rows: Split) -> Split:
    """Return the rows that may be held out to score a model that is yet to be trained."""
    return rows.take(valid_evidence(rows).rows) if rows.selected else rows


ONLY_SELECTED_ROWS = (
    "The scores are from selected rows, because too few rows were sampled at random. `textsweep "
    "suggest` selects the hardest texts, so the scores are probably too low. For an unbiased "
    "score, label some rows from `textsweep suggest --random`."
)
