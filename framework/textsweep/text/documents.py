"""Holds texts in the form that embedders and models receive, with cached tokenisation."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from textsweep.text.sentences import sentence_spans
from textsweep.text.tokenizer import Token, Tokenizer, pair_of, without


class Sentence(NamedTuple):
    """A sentence's character span in its text, and its tokens."""

    start: int
    end: int
    tokens: list[Token]


@dataclass(frozen=True)
class Documents:
    """Texts as embedders and models receive them. They are tokenised once, on first use.

    Args:
        texts: The raw texts.
        tokenizer: The tokenizer that splits the texts into words.
        fields: Columns of context text, by name. Each column has a value for every text.

    Example:
        >>> Documents(["Lovely tea. Buy it!"]).sentences
        [[['lovely', 'tea'], ['buy', 'it', '!']]]
    """

    texts: Sequence[str]
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Iterable[int]) -> "Documents":
        """Return the documents at these positions, in this order."""
        positions = list(rows)
        fields = {name: [column[row] for row in positions] for name, column in self.fields.items()}
        return Documents([self.texts[row] for row in positions], self.tokenizer, fields)

    def unpaired(self) -> "Documents":
        """Return the texts of pairs as documents of their own: each first text, then its second.

        Use this only if `tokenizer.is_pair` is set.
        """
        texts = [part for text in self.texts for part in pair_of(text)]
        tokenizer = replace(self.tokenizer, columns=(), is_pair=False)
        return replace(self, texts=texts, tokenizer=tokenizer, fields={})

    def tokens(self, row: int) -> list[Token]:
        """Return one text's `words`, with their offsets in the original text."""
        return self.tokenizer.tokens(self.texts[row])

    def without(self, removals: Sequence[tuple[int, Iterable[Token]]]) -> "Documents":
        """Return a document for each (row, tokens) pair: that row's text without those tokens."""
        texts = [without(self.texts[row], tokens) for row, tokens in removals]
        return Documents(texts, self.tokenizer, self.take(row for row, _ in removals).fields)

    @cached_property
    def distinct(self) -> list[int]:
        """The positions of the documents that are not a copy of an earlier document.

        In training, near-copies count as copies too. A saved model should store a word or phrase
        verbatim only if at least two of these documents contain it.
        """
        seen, rows = set[object](), []
        for row, key in enumerate(zip(self._copy_keys(), *self.fields.values(), strict=True)):
            keys: set[object] = {key}
            if self.tokenizer.columns:  # one body may come under two subjects
                longest = max(self.tokenizer.parts(self.texts[row]), key=len)
                keys.add(" ".join(self.tokenizer.words(longest)))
            rows += [row] if seen.isdisjoint(keys) else []
            seen |= keys
        return rows

    def _copy_keys(self) -> Iterable[object]:
        """Return a key for each text, which is equal for texts that are copies."""
        return map(tuple, self.words)

    @cached_property
    def words(self) -> list[list[str]]:
        """Each text's words."""
        # With interning, each token costs a pointer and not a string of its own.
        return [list(map(sys.intern, self.tokenizer.words(text))) for text in self.texts]

    @cached_property
    def sentences(self) -> list[list[list[str]]]:
        """Each text's `words`, by sentence. A sentence without a word is left out."""

        def split(text: str) -> list[list[str]]:
            sentence_words = (
                self.tokenizer.words(text[start:end]) for start, end in self._spans(text)
            )
            return [list(map(sys.intern, words)) for words in sentence_words if words]

        return [split(text) for text in self.texts]

    def sentence_tokens(self, row: int) -> Iterator[Sentence]:
        """Yield one text's `sentences`, with their offsets in the original text."""
        text = self.texts[row]
        for start, end in self._spans(text):
            if local_tokens := self.tokenizer.tokens(text[start:end]):
                tokens = [Token(t.word, start + t.start, start + t.end) for t in local_tokens]
                yield Sentence(start, end, tokens)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))] if self.tokenizer.spaced else sentence_spans(text)
