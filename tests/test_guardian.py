import json
import logging
import math
import os
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

import samples
from loopback import closed_address, serving
from textsweep import UserError
from textsweep_plugins.datasets import GuardianOptions, guardian
from textsweep_plugins.datasets.guardian import api

KEY = "very-secret-key"
ARTICLES = [
    {
        "id": f"{section}/{at}",
        "sectionId": section,
        "webTitle": f"{text} | A Writer",
        "webPublicationDate": str(date(2018, 3, 1) + timedelta(days=at % 60)),
    }
    for at, (text, label) in enumerate(samples.examples(each=480))
    for section in ["sport" if label == "sport" else "politics"]
]
TITLES = sorted(article["webTitle"].removesuffix(" | A Writer") for article in ARTICLES)
OPTIONS = GuardianOptions(None, ["sport", "politics"], "2018-03-01", "2018-05-30", False, True, "")


class ContentServer:
    """Pages, refuses and throttles as the Content API is documented to."""

    def __init__(self):
        self.calls, self.faults, self.deepest = 0, [], 38_000

    def __call__(self, path):
        self.calls += 1
        if self.faults:
            return self.faults.pop(0)
        query = dict(parse_qsl(urlsplit(path).query))
        if query["api-key"] != KEY:
            return 401, {}, b'{"message": "Unauthorized"}'
        matches = [
            article
            for article in ARTICLES
            if article["sectionId"] == query["section"]
            and query["from-date"] <= article["webPublicationDate"] <= query["to-date"]
        ]
        page, size = int(query["page"]), int(query["page-size"])
        pages = math.ceil(len(matches) / size)
        if size > 200 or page > max(1, pages) or (page - 1) * size >= self.deepest:
            return 400, {}, b'{"response": {"status": "error", "message": "too far"}}'
        results = matches[(page - 1) * size : page * size]
        reply = {"status": "ok", "total": len(matches), "pages": pages, "results": results}
        return 200, {}, json.dumps({"response": reply}).encode()


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    monkeypatch.setenv("GUARDIAN_API_KEY", KEY)
    return asked


@pytest.fixture
def server(waits, context):
    content = ContentServer()
    with serving(content) as content.url:
        content.load = lambda **more: (
            guardian.load(replace(OPTIONS, url=content.url, **more), context).train
        )
        yield content


def test_every_page_is_fetched_a_second_apart(server, waits, context):
    assert sorted(server.load().texts) == TITLES
    assert server.calls == 6
    assert waits[1:] == pytest.approx([1] * 5, abs=0.5)
    assert "terms" in context.notes[0]


def test_the_cache_lasts_a_day_and_no_longer(server, context):
    server.load()
    server.load()
    assert server.calls == 6
    for page in context.cache_dir.rglob("*.json"):
        os.utime(page, (0, time.time() - 25 * 3600))
    server.load()
    assert server.calls == 12


def test_dates_are_split_when_results_run_too_deep(server, monkeypatch):
    server.deepest = 400
    monkeypatch.setattr(api, "DEEPEST_RESULT", 400)
    assert sorted(server.load().texts) == TITLES


def test_throttling_and_server_errors_are_waited_out(server, waits):
    server.faults = [(429, {"ratelimit-reset": 30}, b""), (503, {}, b"")]
    assert len(server.load()) == len(ARTICLES)
    assert waits[1] == pytest.approx(30, abs=1)


def test_what_cannot_be_waited_out_is_named(server, monkeypatch, context):
    server.faults = [(429, {"ratelimit-reset": 7200}, b"")]
    with pytest.raises(UserError, match=r"used up for the next 2\.0 hours"):
        server.load()
    with pytest.raises(UserError, match="no article in the section sprot"):
        server.load(sections=["sprot", "politics"])
    with pytest.raises(UserError, match="Check the network") as refused:
        guardian.load(replace(OPTIONS, url=closed_address()), context)
    assert KEY not in str(refused.value)
    monkeypatch.setenv("GUARDIAN_API_KEY", "wrong")
    with pytest.raises(UserError, match="refused the key"):
        server.load()


def test_the_recipe_runs_and_the_key_is_written_nowhere(store, server, run, caplog):
    caplog.set_level(logging.DEBUG, "urllib3")
    result = run("experiment=guardian_glove", f"dataset.url={server.url}", samples.glove()[1])
    assert result.metrics["test/accuracy"] == 1
    assert KEY not in caplog.text
    assert not [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_exports_read_like_the_api(context):
    Path("a.json").write_text(json.dumps({"response": {"results": [*ARTICLES, ARTICLES[0]]}}))
    rows = [(article["sectionId"], article["webTitle"]) for article in ARTICLES]
    samples.write_csv("a.csv", [*rows, ("film", "Other")], ["sectionId", "webTitle"])
    for path in ("a.json", "a.csv"):
        assert sorted(guardian.load(replace(OPTIONS, path=path), context).train.texts) == TITLES
    assert "1 repeated" in "".join(context.notes)
    assert "1 in another section" in context.notes[-1]


def test_any_run_deletes_the_pages_that_are_a_day_old(run):
    pages = Path("kept/guardian")
    pages.mkdir(parents=True)
    for name in ("old", "new"):
        (pages / f"{name}.json").write_text("{}")
    os.utime(pages / "old.json", (0, 0))
    run("cache_dir=kept", "explainer=none")
    assert [page.name for page in pages.iterdir()] == ["new.json"]
