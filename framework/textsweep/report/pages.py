"""Renders the HTML templates. Every value is escaped, and each page is a self-contained file."""

import base64
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from textsweep.plugin.explanation import Explanation
from textsweep.system.atomic import atomic_path
from textsweep.text.shading import shaded_html


def write_page(path: Path, template: str, **values: object) -> None:
    """Render a template with these values, and write the page atomically."""
    page = rendered(template, **values)
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def rendered(template: str, **values: object) -> str:
    """Return the HTML of a file in `templates/`, rendered with these values."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    loader, strict = jinja2.PackageLoader(__package__), jinja2.StrictUndefined
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=strict)
    environment.filters |= {"shaded": _shaded, "embedded": _data_uri}
    return environment


def _data_uri(image: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(image.read_bytes()).decode()


def _shaded(explanation: Explanation) -> Markup:
    return Markup(shaded_html(explanation.texts, explanation.shading))
