"""One interface to an encoder's tokenizer, whether or not transformers is installed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import tokenizers

from textsweep_plugins.encoder import NO_LIMIT

Ids = list[int]
Offsets = list[tuple[int, int]]  # the start and end of each token in its text


class PairTemplate(NamedTuple):
    """The special tokens around a pair of texts, as in [CLS] first [SEP] second [SEP]."""

    before: Ids
    between: Ids
    after: Ids
    has_segments: bool  # whether the second text has a token type of its own, as in BERT


class Tokenizer(ABC):
    """Splits whole texts into tokens. Cutting them to a length is the job of `Reader`.

    Attributes:
        has_offsets: Whether it can say where each token is in the text.
        keeps_end: Whether a text that is too long loses its start instead of its end.
    """

    has_offsets = False
    keeps_end = False

    @abstractmethod
    def ids(self, texts: Sequence[str], *, special_tokens: bool = False) -> list[Ids]:
        """Return the ids of all of each text's tokens."""

    @abstractmethod
    def _pair_ids(self, first: str, second: str) -> tuple[Ids, Ids]:
        """Return the ids of a pair of texts with their special tokens, and each token's type."""

    def offsets(self, text: str) -> Offsets:
        """Return the position of each token. Without `has_offsets`, only the count is correct."""
        return [(0, 0)] * len(self.ids([text])[0])

    @cached_property
    def special_ids(self) -> tuple[Ids, Ids]:
        """The special tokens that go before a text and after it, such as [CLS] and [SEP]."""
        sample = ["a 1 ."]
        (plain,), (marked,) = self.ids(sample), self.ids(sample, special_tokens=True)
        return _around(plain, marked)

    @cached_property
    def pair_template(self) -> PairTemplate:
        """How the encoder expects a pair. Without a separator of its own, it gets a blank line."""
        sample = "a 1 ."
        (plain,), (marked, types) = self.ids([sample]), self._pair_ids(sample, sample)
        before, rest = _around(plain, marked)
        between, after = _around(plain, rest)
        has_segments = bool(between) and set(types) == {0, 1}
        return PairTemplate(before, between or self.ids(["\n\n"])[0], after, has_segments)


class FastTokenizer(Tokenizer):
    """A tokenizer of the package tokenizers, which nearly every encoder has.

    Attributes:
        saved_limit: The number of tokens that its file says to cut a text to.
    """

    has_offsets = True

    def __init__(self, description: str) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str(description)
        truncation = self._tokenizer.truncation or {}
        self.saved_limit = int(truncation.get("max_length", NO_LIMIT))
        self.keeps_end = truncation.get("direction") == "left"
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a `tokenizer.json`."""
        return cls(path.read_text(encoding="utf-8"))

    def ids(self, texts: Sequence[str], *, special_tokens: bool = False) -> list[Ids]:
        encodings = self._tokenizer.encode_batch_fast(
            [encodable(text) for text in texts], add_special_tokens=special_tokens
        )
        return [encoding.ids for encoding in encodings]

    def offsets(self, text: str) -> Offsets:
        return list(self._tokenizer.encode(encodable(text), add_special_tokens=False).offsets)

    def _pair_ids(self, first: str, second: str) -> tuple[Ids, Ids]:
        encoding = self._tokenizer.encode(first, second)
        return encoding.ids, encoding.type_ids


class SlowTokenizer(Tokenizer):
    """A tokenizer that transformers implements in Python."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def ids(self, texts: Sequence[str], *, special_tokens: bool = False) -> list[Ids]:
        options = {"add_special_tokens": special_tokens, "verbose": False}
        return [self._tokenizer(encodable(text), **options)["input_ids"] for text in texts]

    def _pair_ids(self, first: str, second: str) -> tuple[Ids, Ids]:
        encoding = self._tokenizer(first, second)
        return encoding["input_ids"], encoding.get("token_type_ids", [])


def _around(part: Ids, whole: Ids) -> tuple[Ids, Ids]:
    """Return the ids of `whole` that come before the first occurrence of `part`, and after it."""
    start = next(i for i in range(len(whole) + 1) if whole[i : i + len(part)] == part)
    return whole[:start], whole[start + len(part) :]


def tokenizer_from(library_tokenizer: Any) -> Tokenizer:
    """Wrap a tokenizer of transformers."""
    if hasattr(library_tokenizer, "backend_tokenizer"):
        return FastTokenizer(description_of(library_tokenizer, NO_LIMIT))
    return SlowTokenizer(library_tokenizer)


def description_of(library_tokenizer: Any, max_tokens: int) -> str:
    """Return a fast tokenizer of transformers as JSON, which also records `max_tokens`."""
    tokenizer = library_tokenizer.backend_tokenizer  # transformers sets these two for each call
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens, direction=library_tokenizer.truncation_side)
    description = str(tokenizer.to_str())
    tokenizer.no_truncation()
    return description


def encodable(text: str) -> str:
    """Replace half of an emoji, which would stop a tokenizer, without moving any character."""
    return text.encode(errors="replace").decode()
