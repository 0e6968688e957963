"""Answers that take no model, to show what a score is worth."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from textsweep.data.corpus import Split


class Baselines:
    def __init__(self, train: Split) -> None:
        counts = Counter(train.labels)
        self.majority = max(sorted(counts), key=counts.__getitem__)
        votes: dict[tuple[bool, str], Counter[str]] = defaultdict(Counter)
        for (text, label), count in Counter(zip(train.texts, train.labels, strict=True)).items():
            votes[True, text][label] += count
            votes[False, _plain(text)][label] += count
        self._remembered = {
            text: max((count, counts[label], label) for label, count in found.items())[2]
            for text, found in votes.items()
        }

    def recall(self, texts: Sequence[str]) -> list[str | None]:
        """Each text's commonest label in train, as written or else in any case; or None."""
        known = self._remembered.get
        return [known((True, text)) or known((False, _plain(text))) for text in texts]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
