"""No stage is worked out twice, and nothing stale or damaged is used."""

from pathlib import Path

import pytest

import samples
from textsweep_plugins.datasets import table
from textsweep_plugins.embedders.tfidf import Tfidf


@pytest.fixture
def work(run, monkeypatch):
    """Runs, and gives the stages that were worked out."""
    done, load, fit = [], table.load, Tfidf.fit.__func__
    monkeypatch.setattr(table, "load", lambda *given: done.append("read") or load(*given))
    monkeypatch.setattr(Tfidf, "fit", classmethod(lambda *given: done.append("fit") or fit(*given)))
    data = samples.table()

    def call(*overrides):
        done.clear()
        call.result = run(*data, *samples.QUICK, *overrides)
        return done

    return call


def test_a_stage_is_repeated_only_when_its_options_or_content_change(work):
    assert work() == ["read", "fit"]
    notes = work.result.notes
    assert work("model=svm", "seed=1") == []
    assert work.result.notes == notes
    assert work("embedder.ngrams=1") == ["fit"]
    samples.table(each=41)
    assert work() == ["read", "fit"]


def test_a_new_plugin_version_repeats_the_work(work, monkeypatch):
    work()
    monkeypatch.setattr("textsweep.runs.identity.versions", lambda: {"textsweep": "99"})
    assert work() == ["read", "fit"]


def test_damaged_entries_are_rebuilt(work):
    work()
    loss = work.result.metrics["test/log_loss"]
    for entry in Path("cache").rglob("*.entry"):
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 1
        entry.write_bytes(content)
    assert work() == ["read", "fit"]
    assert work.result.metrics["test/log_loss"] == loss


def test_the_cache_stays_within_its_limit(work):
    work("cache_gb=0.00001")
    assert 0 < sum(path.stat().st_size for path in Path("cache").rglob("*.entry")) <= 10_000


def test_resume_reuses_a_run_only_with_the_same_settings_and_data(work):
    work()
    first = work.result.run_id
    work("resume=true")
    assert work.result.run_id == first
    assert (work.result.folder / "model/classifier.json").exists()
    samples.table(each=41)
    work("resume=true")
    assert work.result.run_id != first
