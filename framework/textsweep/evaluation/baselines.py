"""Answers that take no model, to show what a score is worth."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from textsweep.data.corpus import Split


class Baselines:
    def __init__(self, train: Split) -> None:
        counts = Counter(train.labels)
        self.majority = max(sorted(counts), key=counts.__getitem__)
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for (text, label), count in Counter(zip(train.texts, train.labels, strict=True)).items():
            votes[_plain(text)][label] += count
        self._remembered = {
            text: max((count, counts[label], label) for label, count in found.items())[2]
            for text, found in votes.items()
        }

    def recall(self, texts: Sequence[str]) -> list[str | None]:
        """Each text's commonest label in train, or None if train lacks it."""
        return [self._remembered.get(_plain(text)) for text in texts]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
