"""Builds the server's answers, with a warning for a text that is empty or has no known word."""

import threading
import timeit
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import islice
from typing import Any

from textsweep.classifier.answer_rows import (
    Answered,
    Top,
    answer,
    served_rows,
    with_fallback_answers,
)
from textsweep.classifier.blind_spots import (
    LONG_TEXT,
    is_empty,
    unknown_text_finder,
    vocabularies_of,
)
from textsweep.classifier.fallback import WithFallback, last_model
from textsweep.classifier.predictor import Predictor
from textsweep.plugin.capabilities import HasWeights
from textsweep.text.documents import Documents

WARNING = "warning"  # a key that only the answers with a warning have
EMPTY_TEXT, NO_KNOWN_WORD = "empty_text", "no_known_word"

_QUICK_SECONDS = 0.002
_TRIAL_WORDS = 3 * ("the", "service", "was", "not", "good", "and", "I", "want", "my", "money")

Answer = dict[str, Any]


class Answerer:
    """Answers requests for one model. Listing the vocabulary is slow, so it is done only once."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self._find_unknown = unknown_text_finder(predictor)
        # The tokenizers of transformers fail when two threads use one.
        scorers = predictor.scorer, last_model(predictor).scorer
        self.is_shareable = all(scorer.exported or not scorer.costly for scorer in scorers)
        self._model_lock = nullcontext() if self.is_shareable else threading.Lock()

    def can_batch(self) -> bool:
        """Return whether some trial texts get exactly the same answers together as alone.

        A network on torch does not, since its rounding errors depend on the batch. A paid model
        is never tried, and a request that waits for its reply must hold up no other.
        """
        if last_model(self.predictor).scorer.is_paid:
            return False
        vocabularies = vocabularies_of(self.predictor)
        words = list(islice(vocabularies[0] if vocabularies else _TRIAL_WORDS, 30))
        texts = [" ".join(words[start : 4 * start + 1]) for start in range(8)]
        requests = [self.predictor.bare_documents([text]) for text in (*texts, *texts[::-1])]
        try:
            alone = [self.answers(documents, None) for documents in requests[: len(texts)]]
            return self.answers_together(requests, None) == [*alone, *alone[::-1]]
        except Exception:  # a real request will report it
            return False

    def is_quick(self) -> bool:
        """Return whether the model is linear, runs no network, and answers a short text in 2 ms.

        One timing tells the time for other texts only if the model is linear.
        """
        scorer = self.predictor.scorer
        if isinstance(self.predictor, WithFallback):
            return False
        if scorer.costly or not all(isinstance(p.model, HasWeights) for p in scorer.pipelines()):
            return False
        documents = self.predictor.bare_documents([" ".join(_TRIAL_WORDS)])
        seconds = timeit.repeat(lambda: self.answers(documents, None), number=1, repeat=3)
        return min(seconds) < _QUICK_SECONDS

    def answers_together(self, requests: Sequence[Documents], top: Top) -> list[list[Answer]]:
        """Return what `answers` gives for each request, with one call of the model."""
        if len(requests) == 1 or self.predictor.target.item_columns:
            return [self.answers(documents, top) for documents in requests]
        texts = [text for documents in requests for text in documents.texts]
        fields = {
            name: [value for documents in requests for value in documents.fields[name]]
            for name in requests[0].fields
        }
        answers = iter(self.answers(Documents(texts, requests[0].tokenizer, fields), top))
        by_request = [list(islice(answers, len(documents))) for documents in requests]
        for own_answers in by_request:  # only a request with a long text has this key
            if not any(item.get(LONG_TEXT) for item in own_answers):
                for item in own_answers:
                    item.pop(LONG_TEXT, None)
        return by_request

    def answers(self, documents: Documents, top: Top) -> list[Answer]:
        """Return an object for each text, or for each word if the model labels words."""
        with self._model_lock:
            answered = answer(self.predictor, documents, top)
        answered = with_fallback_answers(self.predictor, answered)
        with self._model_lock:
            columns, rows = served_rows(self.predictor, answered, top)
        answers = [dict(zip(columns, row, strict=True)) for row in rows]
        warnings = self._warnings(documents, answered)
        for item, text_index in zip(answers, answered.items.owners, strict=True):
            if text_index in warnings:
                item[WARNING] = warnings[text_index]
        return answers

    def _warnings(self, documents: Documents, answered: Answered) -> dict[int, str]:
        """Map the index of each text that needs a warning to that warning."""
        items = answered.items
        unknown = self._find_unknown(items.documents, answered.outputs)
        with_known_word = {
            text_index
            for text_index, is_unknown in zip(items.owners, unknown, strict=True)
            if not is_unknown
        }
        warnings = {}
        for index, text in enumerate(documents.texts):
            if is_empty(self.predictor, text):
                warnings[index] = EMPTY_TEXT
            elif index not in with_known_word:
                warnings[index] = NO_KNOWN_WORD
        return warnings
