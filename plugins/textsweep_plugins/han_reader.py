"""Truncates texts and converts them to word ids, for both `model=han` and its export."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from textsweep import Documents
from textsweep_plugins.hiding import Ids

_UNKNOWN = 0


@dataclass
class Reader:
    """Converts documents to the word ids that the network reads.

    Attributes:
        words: The vocabulary. The word at position i has id i + 1, and id 0 is the unknown word.
        max_sentences: The most sentences that are read of a text.
        max_words: The most words that are read of a sentence.
    """

    words: list[str]
    max_sentences: int
    max_words: int
    reads_whole: bool = False  # do not truncate; split long sentences into pieces instead

    def read(self, documents: Documents) -> list[list[list[int]]]:
        """Return the word ids of each text, by sentence. An empty text is one unknown word."""
        return [
            [list(map(self.ids.__getitem__, words)) for words in self.cut(text)] or [[_UNKNOWN]]
            for text in documents.sentences
        ]

    def cut(self, sentences: list[list[Any]]) -> list[list[Any]]:
        """Apply the length limits to the sentences of one text."""
        size = self.max_words
        if self.reads_whole:
            return [words[i : i + size] for words in sentences for i in range(0, len(words), size)]
        return [words[:size] for words in sentences[: self.max_sentences]]

    def too_long(self, documents: Documents) -> list[bool]:
        """Return whether each text exceeds `max_sentences` or `max_words`."""
        return [
            len(text) > self.max_sentences or any(len(words) > self.max_words for words in text)
            for text in documents.sentences
        ]

    @cached_property
    def ids(self) -> Ids:
        """The id of each word."""
        return Ids(self.words)
