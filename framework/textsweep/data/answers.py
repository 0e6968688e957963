"""Maps a raw answer, such as an LLM's, to a class."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from textsweep.data.spelling import label_key, plain_name

_FLAGS = re.IGNORECASE | re.DOTALL
_LONGEST_ANSWER = 4_000  # characters, apart from the reasoning
_MOST_CLASSES_TO_SEARCH = 500  # a column with more classes, and sentences, probably holds texts
_REASONING_TAG = "think|thinking|thought|reasoning"
_REASONING_END = re.compile(rf"</(?:{_REASONING_TAG})>", _FLAGS)
_REASONING = re.compile(rf"<({_REASONING_TAG})>.*?(?:</\1>|\Z)", _FLAGS)
_FENCE = re.compile(r"```(?:[\w-]*[ \t]*\r?\n|json\b)?(.+?)```", _FLAGS)
_TAGGED = re.compile(r"<(label|answer|class|category|output|result)>(.*?)</\1>", _FLAGS)
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?([^{}]*)\}")
# Words that introduce an answer. `_OTHER_WORDS` may also begin a class name, as in "Class: A".
_ANSWER_WORDS = "label|labels|answer|classification|prediction|output"
_OTHER_WORDS = "class|category|categories|intent|topic|sentiment|result|response|rating|score|grade"
_QUALIFIER = r"(?:(?:the|my|final|predicted|correct|best|right|most likely)[ _])*"
_ANSWER_KEYS = [
    re.compile(rf"{_QUALIFIER}{word}(?:[ _]name)?", _FLAGS)
    for word in f"{_ANSWER_WORDS}|{_OTHER_WORDS}".split("|")
]
_ANSWER_FIELD, _ANY_FIELD = (
    re.compile(
        rf"^[ \t#>*_-]*{_QUALIFIER}(?:{words})[*_]* ?[:：=](?:[*_]+\s)?\s*(\S.*)$",
        re.IGNORECASE | re.MULTILINE,
    )
    for words in (_ANSWER_WORDS, f"{_ANSWER_WORDS}|{_OTHER_WORDS}")
)
_EXPLANATION_KEY = re.compile(r"reason|expla|rationale|justif|thought|why|confidence", _FLAGS)
_QUOTE_PAIRS = ["**", "__", "``", '""', "''", "“”", "‘’", "„“", "«»", "「」"]
_QUOTES = "\"'`*“”‘’«»"
_MAY_BE_WRAPPED = re.compile(r"[\"'`*“‘„«「:：=<{\\\n]|^\s*_|!\s*$")

# `_CUE` matches the text before a class that a sentence gives as its answer, and `_END` the text
# after the class.
_CUE = re.compile(
    r"(?:^|[:：→]|->|\s[-–—]|\b(?:is|it['’]s|be|as|under|about|to|into|so|therefore|thus|hence"
    r"|choose|pick|say|with),?)"
    rf"\s*(?:(?:clearly|definitely|probably|most likely|likely|an?|the|{_OTHER_WORDS}|label)\s+)*$",
    _FLAGS,
)
_END = re.compile(
    r"[ \t]*(?:$|[.!,;:(\r\n]|[-–—]\s|[–—]"
    rf"|(?:because|since|as|issue|question|request|problem|label|{_OTHER_WORDS})\b"
    r"|is the (?:best|right|correct|most)\b)",
    _FLAGS,
)
# Matches words that continue a name, as in "billing issue" and "billing (dispute)", but not in
# "billing (high confidence)".
_REST_OF_A_NAME = re.compile(r"(?!.*confiden)[ :(–—-]+[^\W\d]+(?: [^\W\d]+)?[).\s]*", _FLAGS)
_DENIAL = re.compile(r"\s*[-–—:,.(]\s*(?:no|false|not|unlikely)\s*(?:$|[.!,)\n])", _FLAGS)
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not|no|non|never|neither|nor|nothing|cannot|unable|unrelated|unlikely|unsure"
    r"|unclear|except|without|than|instead|opposed|anything but|whether|if|wrong|incorrect)\b",
    _FLAGS,
)
# After a possessive or an article, the name of a class is an ordinary word, as in "charged to their
# account".
_DETERMINER = re.compile(r"(?:\b(?:my|your|his|her|their|our|its)|\w['’]s)\s+$", _FLAGS)
_ARTICLE = re.compile(r"(?<!\bor )(?<!\band )\b(?:an?|the|this|that)\s+$", _FLAGS)


def map_answer(answer: str, classes: Collection[str] | None = None) -> str | None:
    """Return the class that a raw answer gives, or None if it gives none or several.

    Quotes, Markdown emphasis, a `Label:` prefix, a code fence, a JSON object and a `<think>` block
    are removed. Without `classes`, what remains is the class. With them, the result is one of
    them, and it may stand in an explanation. A class that is negated, or is only a part of a
    longer name, is not an answer.

    Example:
        >>> map_answer("**Billing**, because of the refund.", ["billing", "shipping"])
        'billing'
        >>> map_answer("not billing", ["billing", "shipping"]) is None
        True
    """
    if classes is None:
        return unwrap(answer) or None
    if answer in classes:
        return answer
    names = _cached_class_names(tuple(classes))
    field = unwrap(answer, any_prefix=True)
    if name := names.lookup(answer) or names.lookup(unwrap(answer)) or names.lookup(field):
        return name
    if field.lstrip().startswith("{"):  # an object whose keys are not the usual ones
        values = set(map(names.lookup, _string_values(json_in(field)))) - {None}
        return values.pop() if len(values) == 1 else None
    return names.in_sentence(field) if len(field) <= _LONGEST_ANSWER else None


def unwrap(answer: str, *, any_prefix: bool = False) -> str:
    """Return an answer without its wrapping. Several labels come back as a JSON list.

    With `any_prefix`, a prefix such as `Category:` is removed too, though a class may have one.
    """
    if not _MAY_BE_WRAPPED.search(answer):
        return answer
    text = _without_reasoning(answer).strip()
    while len(text) <= _LONGEST_ANSWER:
        inner = _strip_outer_wrapping(text, _ANY_FIELD if any_prefix else _ANSWER_FIELD).strip()
        if len(inner) >= len(text):
            break
        text = inner
    return answer if text == answer.strip() else text


def unwrap_column(answers: Collection[str]) -> dict[str, str]:
    """Return the new spelling of each answer that is wrapped, when no classes are known.

    What may be part of a real name (`Category:`, an exclamation mark, a sentence around it) is
    removed only if what remains is another answer of the column.
    """
    wrapped = [a for a in answers if _MAY_BE_WRAPPED.search(a) or _is_sentence(a)]
    changed = {answer: unwrapped for answer in wrapped if (unwrapped := unwrap(answer)) != answer}
    remaining = {answer: changed.get(answer, answer) for answer in wrapped}
    ambiguous = {
        answer: text
        for answer, text in remaining.items()
        if _has_prefix_or_exclamation(text) or _is_explained(answer, text)
    }
    if not ambiguous:
        return changed
    classes = sorted({changed.get(a, a) for a in answers if a not in ambiguous} - {""})
    names = _ClassNames(tuple(classes))
    for answer, text in ambiguous.items():
        if _is_explained(answer, text):
            name = map_answer(text, classes) if len(classes) <= _MOST_CLASSES_TO_SEARCH else None
        else:
            name = names.lookup(unwrap(text, any_prefix=True))
        if name is not None:
            changed[answer] = name
    return changed


def is_class_name(text: str) -> bool:
    """Return whether an unwrapped answer could be a class name, and is no sentence or refusal."""
    hedges = re.search(r"(?i)^(?:not|i|sorry)\b|\bor\b|n['’]t\b|\?", text)
    return not (hedges or _is_sentence(text))


def json_in(answer: str) -> Any:
    """Return the JSON object or list in an answer, or None. Python's notation is read too."""
    text = _without_reasoning(answer).strip()
    if not text.startswith(("{", "[")):
        fence = _FENCE.search(text)
        text = fence[1].strip() if fence else text[max(0, text.find("{")) : text.rfind("}") + 1]
    if not text.startswith(("{", "[")):
        return None
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
        return None if "{" in text[end:] else value
    errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(text)
        return value if isinstance(value, dict | list) else None
    return None


def _without_reasoning(answer: str) -> str:
    """Return the answer without its reasoning blocks, such as `<think>...</think>`."""
    if "<" not in answer:
        return answer
    # Some servers leave out the opening tag.
    return _REASONING_END.split(_REASONING.sub("", answer))[-1]


def _strip_outer_wrapping(text: str, field: re.Pattern[str]) -> str:
    """Return the text without its outermost wrapping. `field` matches a line like `Label: x`."""
    if text.startswith("["):  # a list of labels, which may hold objects
        return text
    if "{" in text and (value := _answer_in_object(json_in(text))) is not None:
        return value
    if text.startswith("{"):
        return text
    if (unquoted := _without_quotes(text)) != text and not text.startswith("```"):
        return unquoted
    for pattern in (_FENCE, _TAGGED, _BOXED, field):
        values = [match[match.lastindex or 0] for match in pattern.finditer(text)]
        if pattern is field and len(values) > 1:  # as "Score: 0.9" below "Category: billing"
            values = [value for value in values if re.search(r"[^\W\d]", value)] or values
        if len({label_key(value.strip(_QUOTES + " ")) for value in values}) == 1:
            inner: str = values[0].strip()
            # Drop the unmatched stars of a line such as "**Label: billing**" below an explanation.
            return inner.rstrip("*") if pattern is field and inner.count("**") == 1 else inner
    return text


def _answer_in_object(value: Any) -> str | None:
    """Return the answer that a parsed JSON object holds under a usual key, or None.

    Two kinds of object hold no single answer: an object of 1s and 0s has labels as its keys, and an
    object with a `start` key marks a span.
    """
    if not isinstance(value, dict) or "start" in value or "start_offset" in value:
        return None
    for key_pattern in _ANSWER_KEYS:
        for key, answer in value.items():
            if not key_pattern.fullmatch(str(key)):
                continue
            if isinstance(answer, dict):
                return _answer_in_object(answer)
            if isinstance(answer, str):
                return answer
            # In {"name": "billing", "score": 0.5}, the score is not the answer.
            are_indicators = all(member in (0, 1, None) for member in value.values())
            if (are_indicators or _string_values(value)) and not re.fullmatch(
                _ANSWER_WORDS, str(key)
            ):
                return None
            return "" if answer is None else json.dumps(answer, ensure_ascii=False, default=str)
    return None


def _string_values(value: Any) -> list[str]:
    """Return the strings of an object, apart from its explanation."""
    items = value.items() if isinstance(value, dict) else ()
    return [v for key, v in items if isinstance(v, str) and not _EXPLANATION_KEY.search(str(key))]


def _without_quotes(text: str) -> str:
    """Return the text without one enclosing pair of quotes or Markdown emphasis marks.

    Stars with nothing between them are a rating, and `"a", "b"` is two labels, so both are kept.
    """
    body = text.rstrip(".!")
    for opening, closing in map(tuple, _QUOTE_PAIRS):
        if len(body) > 2 and body[0] == opening and body[-1] == closing:
            inner = body.lstrip(opening).rstrip(closing)
            possible_quotes = (
                inner if closing in '*`"”»」' else re.sub(r"(?<=\w).(?=\w)", "", inner)
            )
            if re.search(r"[^\W_]", inner) and closing not in possible_quotes:
                return inner
    return text


def _is_sentence(text: str) -> bool:
    """Return whether the text is prose. A class name may be a long phrase, but has no full stop."""
    if " " not in text:
        return False
    lines = text.strip().splitlines()
    if len(lines) > 1:
        return any(len(line.split()) > 3 for line in lines)
    return len(text.split()) > 2 and bool(re.search(r"[.!]\s*$|\bbecause\b", text))


def _has_prefix_or_exclamation(text: str) -> bool:
    """Return whether the text still has a prefix such as `Category:`, or ends in `!`."""
    return text.endswith("!") or bool(_ANY_FIELD.match(text))


def _is_explained(answer: str, unwrapped: str) -> bool:
    """Return whether the unwrapped answer holds an explanation, and not only a class name.

    An example is "Label: billing (the card was charged twice)".
    """
    has_remark = answer != unwrapped and re.search(r"[,(]|\s[-–—]\s", unwrapped) is not None
    return _is_sentence(unwrapped) or (has_remark and bool(_ANY_FIELD.search(answer)))


class _ClassNames:
    """An index of class names that ignores case, and treats spaces, `_` and `-` alike."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self._classes = dict.fromkeys(classes)
        self._by_identity = {label_key(name): name for name in reversed(classes)}
        keys = {name: _loose_key(name) for name in self._by_identity.values()}
        counts = Counter(keys.values())
        self._by_words = {key: name for name, key in keys.items() if counts[key] == 1}

    def lookup(self, text: str) -> str | None:
        """Return the class that the whole text names, or None."""
        if text in self._classes:
            return text
        for form in (text, text.strip().rstrip("!. ").strip(_QUOTES + " \t\r\n")):
            if name := self._by_identity.get(label_key(form)) or self._by_words.get(
                _loose_key(form)
            ):
                return name
        return None

    def in_sentence(self, text: str) -> str | None:
        """Return the class that the text gives as its answer, if it names no other."""
        text = re.sub(r"[*`\"“”«»\[\]]|(?<!\w)['‘_]+|['’_]+(?!\w)|(?m:^\s*[#>•-]+\s)", "", text)
        answers, mentioned = set(), set()
        for mention in self._mention.finditer(text):
            name, before = self.lookup(mention[0]), text[: mention.start()][-200:]
            after = text[mention.end() :]
            if _DETERMINER.search(before) and not _CUE.search(before):
                continue
            clause = re.split(r"[.;!?\n]|,\s+(?=(?:so|but|it|this|therefore)\b)", before)[-1]
            is_longer_name = not before.strip() and _REST_OF_A_NAME.fullmatch(after)
            is_answer = _CUE.search(clause) and _END.match(after) and not is_longer_name
            is_negated = _NEGATION.search(clause) or _DENIAL.match(after)
            if _ARTICLE.search(before) and not is_answer:
                continue
            mentioned.add(name)
            if is_negated:
                return None
            if is_answer:
                answers.add(name)
        return answers.pop() if len(answers) == len(mentioned) == 1 else None

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """A pattern that matches any class name as whole words, trying the longest name first."""
        names = sorted(filter(str.strip, self._classes), key=len, reverse=True)
        spellings = "|".join(map(_spelling_pattern, names)) or "(?!)"
        return re.compile(rf"(?<![\w-])(?<!\d[.,])(?:{spellings})(?!\w|-\w|[.,]\d)", re.IGNORECASE)


_cached_class_names = lru_cache(maxsize=8)(_ClassNames)


def _loose_key(name: str) -> str:
    """Return a lookup key that ignores case and, unless the name has a digit, separators.

    A hyphen beside a digit may be a minus sign or part of a range, and so is kept.
    """
    return label_key(name) if re.search(r"\d", name) else plain_name(label_key(name))


def _spelling_pattern(name: str) -> str:
    """Return a regular expression for the name, with a space, `_` or `-` between its words."""
    if len(name) == 1:  # the class A is not the article
        return f"(?-i:{re.escape(name)})"
    return r"[ _-]".join(map(re.escape, re.split(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])", name)))
