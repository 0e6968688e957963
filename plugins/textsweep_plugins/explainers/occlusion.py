"""Occlusion: explains a prediction by removing each word in turn and predicting again."""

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

_BATCH_CHARACTERS = 2_000_000  # the total size of the occluded copies in one batch


@dataclass
class Occlusion:
    """Explains any model by the log-odds that a label loses when a word is removed."""

    options: OcclusionOptions
    shading = (
        "A word's shade shows how much the log-odds of the predicted label fall when every "
        f"occurrence of that word is removed from the text. {COLOURS}"
    )

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        """Yield, for each text, the log-odds that its target label loses without each word."""
        groups = [self._groups(documents, row) for row in range(len(documents))]
        # The first copy of each text has nothing taken out.
        copies = (
            (row, removed)
            for row, text_groups in enumerate(groups)
            for removed in [[], *text_groups]
        )
        log_odds = chain.from_iterable(_occluded_log_odds(classifier, documents, copies))
        for text_groups, target in zip(groups, targets, strict=True):
            original, *occluded = (
                float(row_odds[target]) for row_odds in islice(log_odds, 1 + len(text_groups))
            )
            spans = (
                Span(token.start, token.end, (original - remaining) / word_count)
                for group, remaining in zip(text_groups, occluded, strict=True)
                for word_count in [len({token.word for token in group})]
                for token in group
            )
            yield Attribution(sorted(spans))

    def _groups(self, documents: Documents, row: int) -> list[list[Token]]:
        """Return the groups of tokens that are removed together.

        All occurrences of a word are in one group, since removing one of two would change little. A
        text with more than `max_passes` distinct words has several words in each group. The
        texts of a pair have separate groups, since what matters may be whether they share a word.
        """
        tokenizer, text = documents.tokenizer, documents.texts[row]
        first_length = len(tokenizer.parts(text)[0] if tokenizer.is_pair else text)
        by_word = defaultdict(list)
        for token in documents.tokens(row):
            by_word[token.word, token.start < first_length].append(token)
        words, size = list(by_word.values()), math.ceil(len(by_word) / self.options.max_passes) or 1
        return [list(chain(*words[i : i + size])) for i in range(0, len(words), size)]


def _occluded_log_odds(
    classifier: Classifier, documents: Documents, copies: Iterator[tuple[int, list[Token]]]
) -> Iterator[NDArray[np.float64]]:
    """Yield the log-odds of the occluded copies in batches. A copy is (row, removed tokens)."""
    batch, size = [], 0
    for copy in copies:
        batch.append(copy)
        if (size := size + len(documents.texts[copy[0]]) + 100) > _BATCH_CHARACTERS:
            yield classifier.log_odds(classifier.inputs(documents.without(batch)))
            batch, size = [], 0
    if batch:
        yield classifier.log_odds(classifier.inputs(documents.without(batch)))
