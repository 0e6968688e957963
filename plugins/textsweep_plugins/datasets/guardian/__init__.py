"""Guardian headlines, labelled by section."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from textsweep import Context, Corpus, Split, UserError, decode, open_file, read_examples
from textsweep_plugins.datasets import GuardianOptions
from textsweep_plugins.datasets.guardian.api import ContentApi

TERMS = (
    "The Guardian's terms forbid machine learning and text mining without a licence, and keeping "
    "content for over 24 hours. Check that your key allows this use. textsweep's cache expires by "
    "itself, but you must delete the texts in the run's folder and in MLflow yourself."
)
_ORIGIN = "textsweep origin"  # the key that an exported article's file and line are kept under
# Bylines and live-blog tags give the section away without saying anything about the story.
_SECTION_CUE = re.compile(
    r"(\s+\|[^|]*|\s+[–—-]\s+(as it happened|(\w+ )?live( updates)?|video)!?)+\s*$"
)


def load(options: GuardianOptions, context: Context) -> Corpus:
    """Return articles labelled by section, from the API or from an export at `options.path`."""
    if options.path is None:
        articles = _fetch(options, context)
        return Corpus(_examples(articles, options, "The API's reply", context))
    if Path(options.path.lower().removesuffix(".gz")).suffix in (".json", ".jsonl"):
        articles = list(_exported_json(options.path))
    else:
        rows = read_examples(
            options.path, context, text_column="webTitle", label_column="sectionId"
        )
        articles = [
            {"webTitle": title, "sectionId": section, _ORIGIN: origin}
            for title, section, origin in zip(rows.texts, rows.labels, rows.origins, strict=True)
        ]
    if options.from_date or options.to_date:
        context.note(
            "dataset.from_date and dataset.to_date apply only to the API. An export is used with "
            "all its dates."
        )
    return Corpus(_examples(articles, options, options.path, context))


def _fetch(options: GuardianOptions, context: Context) -> list[dict[str, Any]]:
    key = os.environ.get("GUARDIAN_API_KEY", "").strip()
    if not key:
        raise UserError(
            "The guardian dataset needs your own key in GUARDIAN_API_KEY (see "
            "https://open-platform.theguardian.com), or a saved export in dataset.path."
        )
    if len(set(options.sections)) < 2:
        raise UserError("Name two sections or more, as in 'dataset.sections=[sport,politics]'")
    first, last = _date(options.from_date, "from_date"), _date(options.to_date, "to_date")
    if first > last:
        raise UserError(f"dataset.from_date ({first}) is after dataset.to_date ({last}).")
    context.note(TERMS)
    with ContentApi(options.url, key, options.body, context) as api:
        return [
            article
            for section in options.sections
            for article in api.articles(section, first, last)
        ]


def _date(value: str | None, option: str) -> date:
    try:
        return date.fromisoformat(value or "")
    except ValueError:
        raise UserError(f"Give dataset.{option} as a date like 2018-03-01, not {value}.") from None


def _exported_json(path: str) -> Iterator[dict[str, Any]]:
    """Yield the articles in a file of one or more JSON values: API replies, or lists of them."""
    with open_file(path) as file:
        text = decode(file.read())[0]
    decoder, line, end = json.JSONDecoder(), 1, 0
    while text := text[end:]:
        start = len(text) - len(text.lstrip())
        if start == len(text):
            return
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(f"{path} is not valid JSON ({error.msg}). Export it again.") from error
        origin = path, line + text.count("\n", 0, start)  # where the article's reply begins
        yield from (article | {_ORIGIN: origin} for article in _articles_in(value, path))
        line += text.count("\n", 0, end)


def _articles_in(value: Any, path: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _articles_in(item, path)
    elif isinstance(value, dict) and ("response" in value or "results" in value):
        yield from _articles_in(value.get("response", value.get("results")), path)
    elif isinstance(value, dict) and "webTitle" in value:
        yield value
    else:
        raise UserError(
            f"{path} holds a value that is neither an API reply nor an article with a webTitle."
        )


def _examples(
    articles: list[dict[str, Any]], options: GuardianOptions, source: str, context: Context
) -> Split:
    """Drop repeated articles and those of other sections, and return the rest as a split."""
    present = sorted({article.get("sectionId") or "" for article in articles} - {""})
    if absent := [section for section in options.sections if section not in present]:
        raise UserError(
            f"{source} has no article in the section {', '.join(absent)}. Its sections: "
            f"{', '.join(present) or 'none'}. Check dataset.sections and the dates."
        )
    unique = {article.get("id", row): article for row, article in enumerate(articles)}.values()
    kept = [a for a in unique if a.get("sectionId") in (options.sections or present)]
    if len(kept) < len(articles):
        context.note(
            f"Articles left out: {len(articles) - len(unique):,} repeated, "
            f"{len(unique) - len(kept):,} in another section or none."
        )
    if options.body and not any("bodyText" in article.get("fields", {}) for article in kept):
        raise UserError(f"{source} has no fields.bodyText. Set dataset.body=false.")
    split = Split([_text(a, options) for a in kept], [a["sectionId"] for a in kept])
    return split.with_origins(article.get(_ORIGIN) for article in kept)


def _text(article: dict[str, Any], options: GuardianOptions) -> str:
    title = str(article.get("webTitle") or "")
    title = _SECTION_CUE.sub("", title) if options.strip_cues else title
    return f"{title}\n{article.get('fields', {}).get('bodyText', '')}" if options.body else title
