"""Reduces HTML to the text that a browser would show."""

import html
import re
from html.entities import html5
from html.parser import HTMLParser

_HIDDEN = {"script", "style", "template", "xml"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd"),
    *("details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1"),
    *("h2", "h3", "h4", "h5", "h6", "head", "header", "hr", "html", "legend", "li", "main", "nav"),
    *("ol", "option", "p", "pre", "section", "summary", "table", "tbody", "tfoot", "thead"),
    *("title", "tr", "ul"),
}
# These elements separate words, but do not start a new line.
_WORD_SEPARATING = {"a", "button", "img", "input", "label", "select", "td", "textarea", "th"}
_INLINE = {
    *("abbr", "area", "audio", "b", "base", "big", "cite", "code", "col", "colgroup", "del"),
    *("em", "embed", "font", "i", "iframe", "ins", "kbd", "link", "mark", "meta", "noscript"),
    *("object", "picture", "q", "s", "small", "source", "span", "strike", "strong", "sub", "sup"),
    *("svg", "time", "tt", "u", "video", "wbr"),
}
_ELEMENTS = _HIDDEN | _BLOCKS | _WORD_SEPARATING | _INLINE
_ELEMENT = "|".join(sorted(_ELEMENTS))
# An opening tag alone, as in "How do I centre a <div>?", does not make a text HTML.
_SIGN_OF_HTML = re.compile(
    rf"<(?:/(?:{_ELEMENT})\s*>|(?:br|hr)\s*/?>|!doctype html"
    rf"|(?:{_ELEMENT})\s+[\w:-]+=[^<>]+>)|\A\s*<(?:html|body|p|div|li|ul)>\s*[\w<]",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&(#\d{1,7};|#[xX][\da-fA-F]{1,6};|\w{2,32};)?")
# The parser's handling of incomplete tags differs between versions of Python, and may lose text.
_STRAY_BRACKET = re.compile(
    r"<(?!!--|!\[CDATA\[|(?:/?[a-z]|!doctype|!\[(?:if|else|endif)\b|\?xml)[^<>]*>)", re.IGNORECASE
)
_CLOSING_TAG = re.compile(r"</([\w:-]+)\s*>")


def without_html(text: str) -> str:
    """Return the visible text of HTML. Any other text only has its entities decoded."""
    if _is_html(text):
        return html_to_text(text)
    if "&" not in text:
        return text
    decoded = _ENTITY.sub(_decode_entity, text)
    return html_to_text(decoded) if _is_html(decoded) else decoded  # news feeds escape their HTML


def html_to_text(source: str) -> str:
    """Return the visible text, with a paragraph for each block and without styles or scripts."""
    escaped = _ENTITY.sub(lambda entity: html.escape(_decode_entity(entity)), source)
    escaped = _STRAY_BRACKET.sub("&lt;", escaped)
    up_to_last_comment, end_of_comments, rest = escaped.rpartition("-->")
    parser = _TextExtractor({name.lower() for name in _CLOSING_TAG.findall(escaped)})
    parser.feed(up_to_last_comment + end_of_comments + rest.replace("<!--", "&lt;!--"))
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.pieces).split("\n"))
    return "\n\n".join(filter(None, lines))


def _is_html(text: str) -> bool:
    return "<" in text and _SIGN_OF_HTML.search(text) is not None


def _decode_entity(entity: re.Match[str]) -> str:
    """Decode only a complete entity. `html.unescape` alone reads "salt&nothing" as "salt¬hing"."""
    name = entity[1] or ""
    return html.unescape(entity[0]) if name.startswith("#") or name in html5 else entity[0]


class _TextExtractor(HTMLParser):
    """Collects the visible text in `pieces`, given the names of the tags that are ever closed."""

    def __init__(self, closed_tags: set[str]) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._closed_tags = closed_tags
        self._hidden_by: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._is_prose(tag, attrs):
            self.handle_data(self.get_starttag_text() or "")
        elif tag in _HIDDEN:
            self._hidden_by = self._hidden_by or tag
        else:
            self._add_break(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = None
        self._add_break(tag)

    def handle_data(self, data: str) -> None:
        if self._hidden_by is None:
            self.pieces.append(data.replace("\n", " "))

    def _is_prose(self, tag: str, attrs: list[tuple[str, str | None]]) -> bool:
        """Return whether a tag is prose in angle brackets, like `<sigh>` or `<a bit stale>`."""
        has_values = any(value is not None for _, value in attrs)
        if tag in self._closed_tags or has_values:
            return False
        if tag not in _ELEMENTS:
            return not (self.get_starttag_text() or "").endswith("/>")
        return bool(attrs) and (tag in _INLINE or tag == "a")

    def _add_break(self, tag: str) -> None:
        self.pieces.append("\n" if tag in _BLOCKS else " " if tag in _WORD_SEPARATING else "")
