"""Removes HTML and Amazon's own markup from a review."""

import html
import html.entities
import re

_ATTRIBUTES = r"(?:\s+[\w-]+\s*=[^<>]*)?\s*/?>"  # so that "<a bit stale>" is no tag
_BLOCK_TAG = re.compile(rf"</?(?:br|p|div|li|ul|ol|hr|h\d|blockquote){_ATTRIBUTES}", re.IGNORECASE)
_OTHER_TAG = re.compile(
    rf"</?(?:a|b|i|u|em|strong|span|font|img|input|sub|sup){_ATTRIBUTES}", re.IGNORECASE
)
_PRODUCT_LINK = re.compile(r"\[\[(?:ASIN|VIDEOID):\w+ ?(.{0,500}?)\]\]")
# An entity must end in a semicolon: html.unescape alone reads "salt&nothing" as "salt¬hing".
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,10};)")


def clean(text: str) -> str:
    """Return a review as plain text, with a blank line between paragraphs."""
    if "<" in text:
        text = _OTHER_TAG.sub("", _BLOCK_TAG.sub("\n\n", text))
    text = _ENTITY.sub(_unescape_entity, _PRODUCT_LINK.sub(r"\1", text))
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return "\n\n".join(filter(None, paragraphs))


def _unescape_entity(entity: re.Match[str]) -> str:
    known = entity[1].startswith("#") or entity[1] in html.entities.html5
    return html.unescape(f"&{entity[1]}") if known else f"&{entity[1]}"
