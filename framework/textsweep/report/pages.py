"""Renders the templates. Every value is escaped, and a page needs no other file."""

import base64
from functools import cache
from pathlib import Path

import jinja2

from textsweep.report.shaded_texts import lines_of


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


def write_page(path: Path, template: str, **values: object) -> None:
    path.write_text(render(template, **values), encoding="utf-8", errors="replace")


@cache
def _templates() -> jinja2.Environment:
    loader, strict = jinja2.PackageLoader(__package__), jinja2.StrictUndefined
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=strict)
    templates.filters |= {"lines": lines_of, "embedded": _embedded}
    return templates


def _embedded(image: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(image.read_bytes()).decode()
