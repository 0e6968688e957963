"""Reduces mail and HTML to their text, in training and in prediction alike."""

import re
from collections.abc import Iterable, Sequence
from email import message_from_string
from email.headerregistry import HeaderRegistry
from email.message import Message

from textsweep.text.markup import html_to_text, without_html
from textsweep.text.tokenizer import joined_text

# The header of a message, after the "From " line that an mbox file puts before it.
_HEADER = re.compile(r"(?:From [^\n]*\n)?(?:[\w-]+:[^\n]*(?:\n|\Z)(?:[ \t]+\S[^\n]*\n)*+)++")
_MIME_FIELD = re.compile(
    r"^(?:mime-version: *1|content-type: *(?:text|multipart)/"
    r"|content-transfer-encoding: *(?:base64|quoted-printable|[78]bit))",
    re.IGNORECASE | re.MULTILINE,
)
_SENDER = re.compile(r"^from:.*\w@\w", re.IGNORECASE | re.MULTILINE)
_MAX_MIME_DEPTH = 20
_decode_field = HeaderRegistry()


def joined_columns(columns: Sequence[Sequence[str]], *, clean: bool) -> list[str]:
    """Return each row's text as a model reads it. Each column is cleaned before they are joined."""
    parts = [clean_texts(column) if clean else list(column) for column in columns]
    return parts[0] if len(parts) == 1 else list(map(joined_text, zip(*parts, strict=True)))


def clean_texts(texts: Iterable[str]) -> list[str]:
    """Apply `clean_text` to each text. Most plain texts are passed over without a call."""
    return [
        clean_text(text) if "<" in text or "&" in text or "\n" in text else text for text in texts
    ]


def clean_text(text: str) -> str:
    """Return the subject and decoded body of a mail, or the visible text of HTML.

    Plain text is returned as it is, apart from entities such as `&amp;`. Saved models depend on
    these rules, so a change to them needs a new model format.
    """
    if not _is_mail(text):
        return without_html(text)
    try:
        return _mail_text(message_from_string(text.lstrip()), 0)
    except RecursionError:  # parts nested hundreds deep
        return text


def _is_mail(text: str) -> bool:
    """Return whether the text is a raw mail. A form with "From: Leeds" above "To: York" is not."""
    text = text.lstrip()
    header = _HEADER.match(text)
    if header is None:
        return False
    if _MIME_FIELD.search(header[0]):
        return True
    body = text[header.end() :]
    return bool(_SENDER.search(header[0]) and body.startswith(("\n", "\r\n")) and body.strip())


def _mail_text(message: Message, depth: int) -> str:
    """Return a message's decoded subject and body, as separate paragraphs."""
    raw_subject = next(
        (value for name, value in message.raw_items() if name.lower() == "subject"), ""
    )
    subject = str(_decode_field("subject", " ".join(raw_subject.split())))
    subject = subject.encode(errors="replace").decode()  # undecodable bytes become surrogates
    return "\n\n".join(filter(None, [subject, _body(message, depth)]))


def _body(part: Message, depth: int) -> str:
    """Return the text of a part and of the parts inside it, without attachments."""
    content_type = part.get_content_type()
    if depth > _MAX_MIME_DEPTH:
        return ""
    if part.is_multipart():
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        extract_text = _mail_text if content_type == "message/rfc822" else _body
        texts = list(filter(None, (extract_text(child, depth + 1) for child in children)))
        # Alternatives say the same thing, and the plainest comes first.
        return "\n\n".join(texts[:1] if content_type == "multipart/alternative" else texts)
    # A multipart message whose boundary is missing has its text as one piece.
    is_text = content_type in ("text/plain", "text/html") or content_type.startswith("multipart/")
    if not is_text or part.get_content_disposition() == "attachment":
        return ""
    content = _content(part).replace("\r\n", "\n")
    return html_to_text(content) if content_type == "text/html" else without_html(content).strip()


def _content(part: Message) -> str:
    """Return a part's payload as text, undoing base64 or quoted-printable encoding."""
    encoding = str(part.get("content-transfer-encoding", "")).strip().lower()
    if encoding not in ("base64", "quoted-printable"):
        return str(part.get_payload())  # the payload was decoded when its file was read
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    try:
        return content.decode(part.get_content_charset("utf-8"), "replace")
    except (LookupError, ValueError):  # such as charset=unknown-8bit
        return content.decode("utf-8", "replace")
