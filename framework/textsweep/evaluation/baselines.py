"""Answers that take no model, to show what a score is worth."""

from collections import Counter
from collections.abc import Iterable, Sequence

from textsweep.data.corpus import Split
from textsweep.data.duplicates import plain


class Baselines:
    def __init__(self, train: Split) -> None:
        self._counts = Counter(train.labels)
        self.majority = max(sorted(self._counts), key=self._counts.__getitem__)
        self._as_written = self._commonest(train.texts, train.labels)
        self._in_any_case = self._commonest(map(plain, train.texts), train.labels)

    def look_up(self, texts: Sequence[str]) -> list[str | None]:
        """Each text's commonest label in train, as written or else in any case; or None."""
        return [self._as_written.get(t) or self._in_any_case.get(plain(t)) for t in texts]

    def _commonest(self, texts: Iterable[str], labels: Sequence[str]) -> dict[str, str]:
        votes = Counter(zip(texts, labels, strict=True))
        return dict(sorted(votes, key=lambda pair: (votes[pair], self._counts[pair[1]], pair[1])))
