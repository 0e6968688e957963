"""Builds the server's answers, with a warning for a text that is empty or has no known word."""

from typing import Any

from textsweep.classifier.answer_rows import Answered, Top, answer, served_rows
from textsweep.classifier.blind_spots import unknown_text_finder
from textsweep.classifier.predictor import Predictor
from textsweep.text.documents import Documents

WARNING = "warning"  # a key that only the answers with a warning have
EMPTY_TEXT, NO_KNOWN_WORD = "empty_text", "no_known_word"


class Answerer:
    """Answers requests for one model. Listing the vocabulary is slow, so it is done only once."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self._find_unknown = unknown_text_finder(predictor)

    def answers(self, documents: Documents, top: Top) -> list[dict[str, Any]]:
        """Return an object for each text, or for each word if the model labels words."""
        answered = answer(self.predictor, documents, top)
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
        unknown = self._find_unknown(items.documents, answered.predictions.outputs)
        with_known_word = {
            text_index
            for text_index, is_unknown in zip(items.owners, unknown, strict=True)
            if not is_unknown
        }
        warnings = {}
        for index, text in enumerate(documents.texts):
            if not text.strip():
                warnings[index] = EMPTY_TEXT
            elif index not in with_known_word:
                warnings[index] = NO_KNOWN_WORD
        return warnings
