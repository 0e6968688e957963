"""Reads an .eml file as one text. The mail stays raw here, and a model's cleaning decodes it."""

from contextlib import suppress
from dataclasses import replace
from email import message_from_bytes

from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import Row, Table

_HEAD_BYTES = 8_192


def recognises(opened: OpenedFile) -> bool:
    """Return whether the file has the suffix .eml."""
    return opened.suffix == ".eml"


def read(opened: OpenedFile) -> Table:
    """Read the whole mail as a table with a single text."""
    return Table(opened.path, ["text"], [Row(1, [with_declared_charset(opened).whole_text()])])


def with_declared_charset(opened: OpenedFile) -> OpenedFile:
    """Return the file set to be read in the mail's own charset, unless it is UTF-8."""
    charsets = message_from_bytes(opened.file.peek(_HEAD_BYTES)).get_charsets()
    for charset in filter(None, charsets):
        with suppress(LookupError, ValueError):
            if "é".encode(charset, "ignore") != "é".encode() and charset != "us-ascii":
                return replace(opened, options=replace(opened.options, usual_encoding=charset))
    return opened
