"""Splits text into tokens, and keeps their offsets in the original text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import regex

# Saved models depend on these patterns: a change to them needs a new model format.
MARKUP = (
    r"</?(?:br|p|a|b|i|u|em|strong|div|span|ul|ol|li|img)(?:\s+[\w-]+=[^<>]{0,500})?\s*/?>"
    r"|&(?:amp|quot|lt|gt|nbsp);"
)
# In scripts without spaces, each character is a token, and n-grams recover the words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]*"
# Clitics are split off as in the Penn Treebank ("do", "n't"), which is how GloVe lists them.
_CLITIC = r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b|[a-z]{1,6}(?=n['’]t\b)"
_TOKEN = rf"{_CLITIC}|{_WORD}|[{UNSPACED}]\p{{M}}*|[\p{{So}}\p{{Sc}}]"
# A faster equivalent of `_TOKEN` for ASCII text, with the most common case first.
_ASCII_TOKEN = rf"[a-z0-9]++(?!')|{_CLITIC}|[a-z0-9]+|\$"
INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")  # such as a soft hyphen
_SYMBOLS = regex.compile(rf"{MARKUP}|((?:(?!{MARKUP})[^\w\s])+(?:\w\b)?)", regex.IGNORECASE)
_ORDINARY = re.compile(r"[.,;:\"()\-“”，。]?|['’]\w?")
_TAGS = regex.compile(MARKUP, regex.V1 | regex.IGNORECASE)
# A fast pre-check, which matches every invisible character and little else.
_MAYBE_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001d17a\U000e0000-\U000e0fff]"
)
# A run of common ideographs and kana, each of which is a token with no normalising needed.
# The run's ends are excluded where a neighbour could change them: after an apostrophe's letters,
# and before a combining mark.
_PLAIN = r"\u4e00-\u9fa5\u3041-\u3096\u30a1-\u30fa"
_IDEOGRAPHS = re.compile(rf"(?<![^\W{_PLAIN}])([{_PLAIN}]+)(?![^\x00-\x7f{_PLAIN}，。！？、；：])")
_MAX_CACHED_PIECES, _MAX_CACHED_LENGTH = 200_000, 40
_BETWEEN_COLUMNS = "\n\n"


class Token(NamedTuple):
    """A word in its normalised spelling, and its position: `text[start:end]`."""

    word: str
    start: int
    end: int


@dataclass(frozen=True)
class Tokenizer:
    """Finds words, numbers, emoji, currency signs and the chosen punctuation; skips HTML tags.

    Args:
        lowercase: Whether to lower-case the words.
        punctuation: The punctuation marks that count as words.
        stop_words: Lower-case words to leave out.
        spaced: Whether the texts are already tokenised, so that only white space separates words.
        columns: The names of the text columns, if each text is joined from several columns.
        is_pair: Whether the two `columns` are a pair of texts, whose relation is predicted.

    Example:
        >>> Tokenizer().words("Don't stop!")
        ['do', "n't", 'stop', '!']
    """

    lowercase: bool = True
    punctuation: str = "!?"
    stop_words: frozenset[str] = frozenset()
    spaced: bool = False
    columns: tuple[str, ...] = ()
    # False in older saved models, where an invisible character splits a word and İ is not
    # lower-cased to i.
    _as_seen: bool = True
    is_pair: bool = False

    def parts(self, text: str) -> list[str]:
        """Split a joined text into the text of each of `columns`.

        If the text was not joined from those columns, all parts are empty, except that such a text
        counts as the first of a pair.
        """
        if self.is_pair:
            return list(pair_of(text))
        parts = text.split(_BETWEEN_COLUMNS, len(self.columns) - 1)
        return parts if len(parts) == len(self.columns) else [""] * len(self.columns)

    def words(self, text: str) -> list[str]:
        """Return the words of `tokens(text)` without their offsets, which is faster."""
        if not text.isascii():
            return self._words_beyond_ascii(text)
        text = text.lower() if self.lowercase else text
        words = text.split() if self.spaced else filter(None, self._ascii_pattern.findall(text))
        return (
            [w for w in words if w.lower() not in self.stop_words] if self.stop_words else [*words]
        )

    def tokens(self, text: str) -> list[Token]:
        """Return the text's words in order, with their offsets in the original text."""
        if self._as_seen and not text.isascii() and INVISIBLE.search(text):
            offsets = [
                offset for offset, character in enumerate(text) if not INVISIBLE.match(character)
            ]
            visible = self.tokens(INVISIBLE.sub("", text))
            return [
                Token(word, offsets[start], offsets[end - 1] + 1) for word, start, end in visible
            ]
        tokens = (
            Token(self.normalise(match[1]), *match.span())
            for match in self._pattern.finditer(text)
            if match[1]
        )
        return [token for token in tokens if token.word.lower() not in self.stop_words]

    def symbols(self, text: str) -> list[str]:
        """Return the runs of symbols between the words, such as ":)", ":-P" and "<3".

        A single ordinary punctuation mark is left out.
        """
        runs = _SYMBOLS.findall(text if text.isascii() else INVISIBLE.sub("", text))
        return [self.normalise(run) for run in runs if not _ORDINARY.fullmatch(run)]

    def normalise(self, word: str) -> str:
        """Return the canonical spelling under which a word is counted and looked up."""
        if not word.isascii():
            word = unicodedata.normalize("NFKC", word).replace("’", "'")
            if self._as_seen:
                word = INVISIBLE.sub("", word.replace("İ", "I") if self.lowercase else word)
        return word.lower() if self.lowercase else word

    def _words_beyond_ascii(self, text: str) -> list[str]:
        """Return the words of a text that is not ASCII.

        No token contains a space, so the words of each space-separated piece can be cached.
        """
        if self.spaced or self.stop_words or re.search(r"\s", self.punctuation):
            return [token.word for token in self.tokens(text)]
        if self._as_seen and _MAYBE_INVISIBLE.search(text):
            text = INVISIBLE.sub("", text)
        if "<" in text:  # a tag may hold spaces
            text = _TAGS.sub(" ", text)
        cache, words = _piece_cache(self), list[str]()
        for i, part in enumerate(_IDEOGRAPHS.split(text)):
            words += part if i % 2 else chain.from_iterable(map(cache.__getitem__, part.split()))
        return words

    @cached_property
    def _pattern(self) -> Any:
        if self.spaced:
            return re.compile(r"(\S+)")
        marks = "".join(f"|{regex.escape(mark)}" for mark in self.punctuation)
        return regex.compile(f"{MARKUP}|({_TOKEN}{marks})", regex.V1 | regex.IGNORECASE)

    @cached_property
    def _ascii_pattern(self) -> re.Pattern[str]:
        marks = "".join(f"|{re.escape(mark)}" for mark in self.punctuation)
        return re.compile(f"{MARKUP}|({_ASCII_TOKEN}{marks})", re.ASCII | re.IGNORECASE)


class _PieceCache(dict[str, list[str]]):
    """A bounded cache of the words in each space-separated piece of text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._find, self._normalise = tokenizer._pattern.findall, tokenizer.normalise

    def __missing__(self, piece: str) -> list[str]:
        words = [self._normalise(word) for word in self._find(piece) if word]
        if len(self) > _MAX_CACHED_PIECES:
            self.clear()
        if len(piece) <= _MAX_CACHED_LENGTH:
            self[piece] = words
        return words


_piece_cache = lru_cache(maxsize=4)(_PieceCache)


def joined_text(parts: Sequence[str]) -> str:
    """Join columns into one text, a paragraph each, so that `Tokenizer.parts` can split them."""
    if len(parts) == 1:
        return parts[0]
    *leading, last = (part.strip() for part in parts)
    return _BETWEEN_COLUMNS.join([*(re.sub(r"\n{2,}", "\n", part) for part in leading), last])


def pair_of(text: str) -> tuple[str, str]:
    """Return the two texts that `joined_text` joined. A text that was not joined is the first."""
    first, _, second = text.partition(_BETWEEN_COLUMNS)
    return first, second


def without(text: str, tokens: Iterable[Token]) -> str:
    """Return the text with each of these tokens replaced by a space."""
    cuts = [0, *sorted(edge for token in tokens for edge in token[1:]), len(text)]
    return " ".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


def english_stop_words() -> frozenset[str]:
    """Return scikit-learn's stop words and the clitics. Dropping "not" harms sentiment tasks."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset({*ENGLISH_STOP_WORDS, "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"})
