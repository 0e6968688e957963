"""How much of a text `model=han` reads, and as which ids. Its export reads in the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from textsweep import Documents
from textsweep_plugins.hiding import Ids

_UNKNOWN = 0


@dataclass
class Reader:
    """The word at position i has the id i + 1."""

    words: list[str]
    max_sentences: int
    max_words: int
    reads_whole: bool = False  # a text over those limits, which is then not cut

    def read(self, documents: Documents) -> list[list[list[int]]]:
        """Each text's sentences. A text without a word is read as one unknown word."""
        return [
            [list(map(self.ids.__getitem__, words)) for words in self.cut(text)] or [[_UNKNOWN]]
            for text in documents.sentences
        ]

    def cut(self, sentences: list[list[Any]]) -> list[list[Any]]:
        size = self.max_words
        if self.reads_whole:
            return [own[at : at + size] for own in sentences for at in range(0, len(own), size)]
        return [words[:size] for words in sentences[: self.max_sentences]]

    def too_long(self, documents: Documents) -> list[bool]:
        return [
            len(text) > self.max_sentences or any(len(words) > self.max_words for words in text)
            for text in documents.sentences
        ]

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.words)
