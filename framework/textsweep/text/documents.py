"""Texts as embedders and models see them."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from textsweep.text.sentences import sentence_spans
from textsweep.text.tokenizer import Token, Tokenizer, without


class Sentence(NamedTuple):
    start: int
    end: int
    tokens: list[Token]


@dataclass(frozen=True)
class Documents:
    """Texts as embedders and models receive them. They are tokenised once, when first asked.

    Args:
        texts: The raw texts.
        tokenizer: What finds their words.
        fields: Named context texts, each with a value for every text.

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
        """The documents at these positions, in this order."""
        positions = list(rows)
        fields = {name: [column[at] for at in positions] for name, column in self.fields.items()}
        return Documents([self.texts[at] for at in positions], self.tokenizer, fields)

    def tokens(self, row: int) -> list[Token]:
        """One text's `words`, with offsets in the text as given."""
        return self.tokenizer.tokens(self.texts[row])

    def without(self, removals: Sequence[tuple[int, Iterable[Token]]]) -> "Documents":
        """A document for each pair of a row and some of its tokens: that row without them."""
        texts = [without(self.texts[row], tokens) for row, tokens in removals]
        return Documents(texts, self.tokenizer, self.take(row for row, _ in removals).fields)

    @cached_property
    def distinct(self) -> list[int]:
        """The positions of those that are no copy of an earlier one.

        In training, near-copies count as copies too. A saved model should spell out only what
        two of these have.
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
        return map(tuple, self.words)

    @cached_property
    def words(self) -> list[list[str]]:
        """Each text's words."""
        # Interned, a corpus costs a pointer a token instead of a string a token.
        return [list(map(sys.intern, self.tokenizer.words(text))) for text in self.texts]

    @cached_property
    def sentences(self) -> list[list[list[str]]]:
        """Each text's `words`, by sentence. A sentence without a word is left out."""

        def split(text: str) -> list[list[str]]:
            found = (self.tokenizer.words(text[start:end]) for start, end in self._spans(text))
            return [list(map(sys.intern, words)) for words in found if words]

        return [split(text) for text in self.texts]

    def sentence_tokens(self, row: int) -> Iterator[Sentence]:
        """One text's `sentences`, with offsets in the text as given."""
        text = self.texts[row]
        for start, end in self._spans(text):
            if found := self.tokenizer.tokens(text[start:end]):
                tokens = [Token(t.word, start + t.start, start + t.end) for t in found]
                yield Sentence(start, end, tokens)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))] if self.tokenizer.spaced else sentence_spans(text)
