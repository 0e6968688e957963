"""Texts as embedders and models see them."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from textsweep.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Documents:
    """Raw texts, their named context fields, and their words, worked out once when asked for."""

    texts: Sequence[str]
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def words(self) -> list[list[str]]:
        # Interned, a corpus costs a pointer a token instead of a string a token.
        return [list(map(sys.intern, self.tokenizer.words(text))) for text in self.texts]
