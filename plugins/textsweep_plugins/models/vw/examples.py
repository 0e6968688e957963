"""Documents as lines in Vowpal Wabbit's format, in which no token can be read as syntax."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase, digits

from textsweep import Documents, UserError

TEXT, CASED = "text", "cased"
# VW escapes nothing. ":" and "|" are its syntax; "^", "*" and "[" are that of its feature names.
_SYNTAX = re.compile(r"[%:|^*\[\x00-\x20\x7f]")
_SYNTAX_EXCEPT_SEPARATORS = re.compile(r"[%:|^*\[\x00-\x08\x0b-\x20\x7f]")


def escape(token: str) -> str:
    """Percent-encode VW's special characters. `urllib.parse.unquote` reverses this."""
    return _SYNTAX.sub(_percent, token)


@dataclass(frozen=True)
class Format:
    """The namespaces of an example: the text, optionally its capitalised words, then `fields`."""

    cased: bool
    fields: Sequence[str]

    @cached_property
    def namespaces(self) -> dict[str, str]:
        """Each namespace's name in VW.

        The names start with different characters, since VW's options identify a namespace by its
        first character alone.
        """
        names: dict[str, str] = {}
        text_namespaces = (TEXT, CASED) if self.cased else (TEXT,)
        for field in (*text_namespaces, *self.fields):
            taken = {name[0] for name in names.values()}
            spare = [letter for letter in ascii_uppercase + digits if letter not in taken]
            if not spare or field in names:
                raise UserError(
                    f"vw_linear cannot use the context field '{field}', because its name is taken "
                    "or there are too many fields. Set model.fields to a list without it."
                )
            usable = field[:1] in set(ascii_lowercase) - taken
            names[field] = escape(field if usable else f"{spare[0]}_{field}")
        return names

    def lines(self, documents: Documents, labels: Iterable[str] | None = None) -> str:
        """Return a line for each document, starting with its label if `labels` is given.

        Every line names its namespaces, because a blank line would get no prediction.
        """
        blank = [""] * len(documents)
        words = documents.tokenizer.words
        columns = [
            _column(documents.words),
            *([_column(map(_capitalised, as_written(documents)))] if self.cased else []),
            *(_column(map(words, documents.fields.get(name, blank))) for name in self.fields),
        ]
        names = (name.replace("%", "%%") for name in self.namespaces.values())
        template = "%s" + " ".join(f"|{name} %s" for name in names) + "\n"
        rows = zip(blank if labels is None else labels, *columns, strict=False)
        return "".join(map(template.__mod__, rows))


def as_written(documents: Documents) -> Iterable[list[str]]:
    """Return each document's words in their original case."""
    return map(replace(documents.tokenizer, lowercase=False).words, documents.texts)


def _capitalised(words: list[str]) -> list[str]:
    return [word for word in words if word != word.lower()]


def _column(texts: Iterable[Sequence[str]]) -> list[str]:
    """Return each text's escaped tokens, joined by spaces.

    All texts are escaped in one pass, which is several times faster than token by token.
    """
    # A token holds no tab or line break. It can hold a space: NFKC makes one of a loose accent.
    joined = _SYNTAX_EXCEPT_SEPARATORS.sub(_percent, "\n".join(map("\t".join, texts)))
    return joined.replace("\t", " ").split("\n")


def _percent(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}"
