"""Asks the classifier about each text without each of its words."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from textsweep import Attribution, Classifier, Documents, Span, Token
from textsweep_plugins.explainers import OcclusionOptions
from textsweep_plugins.explainers.scales import COLOURS

_BATCH_CHARACTERS = 2_000_000  # of the copies that the classifier reads at one time


@dataclass
class Occlusion:
    options: OcclusionOptions
    shading = (
        "A word's shade is the log-odds that the predicted label loses when that word is taken "
        f"out of the text, wherever it occurs. {COLOURS}"
    )

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        groups = [self._groups(documents, row) for row in range(len(documents))]
        # The first copy of each text has nothing taken out.
        copies = ((row, gone) for row, own in enumerate(groups) for gone in [[], *own])
        odds = chain.from_iterable(_odds(classifier, documents, copies))
        for own, target in zip(groups, targets, strict=True):
            whole, *others = (float(found[target]) for found in islice(odds, 1 + len(own)))
            spans = (
                Span(token.start, token.end, (whole - left) / words)
                for group, left in zip(own, others, strict=True)
                for words in [len({token.word for token in group})]
                for token in group
            )
            yield Attribution(sorted(spans))

    def _groups(self, documents: Documents, row: int) -> list[list[Token]]:
        """The tokens that go out together. One of two copies of a word would not be missed."""
        by_word = defaultdict(list)
        for token in documents.tokens(row):
            by_word[token.word].append(token)
        words, size = list(by_word.values()), math.ceil(len(by_word) / self.options.max_passes) or 1
        return [list(chain(*words[at : at + size])) for at in range(0, len(words), size)]


def _odds(
    classifier: Classifier, documents: Documents, copies: Iterator[tuple[int, list[Token]]]
) -> Iterator[NDArray[np.float64]]:
    batch, size = [], 0
    for copy in copies:
        batch.append(copy)
        if (size := size + len(documents.texts[copy[0]]) + 100) > _BATCH_CHARACTERS:
            yield classifier.log_odds(classifier.inputs(documents.without(batch)))
            batch, size = [], 0
    if batch:
        yield classifier.log_odds(classifier.inputs(documents.without(batch)))
