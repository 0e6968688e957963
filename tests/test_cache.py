"""No stage is worked out twice, and nothing stale or damaged is used."""

import errno
import os
from pathlib import Path

import pytest

import samples
from textsweep import UserError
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


def size(folder="cache"):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def test_an_entry_that_is_larger_than_the_limit_evicts_nothing(work, run):
    work()
    rows = [(f"{text} {at} " * 20, label) for at, (text, label) in enumerate(samples.examples())]
    large = "dataset=table", f"dataset.path={samples.write_csv('large.csv', rows * 3)}"
    limit = f"cache_gb={(size() + 1_000) / 1e9}"
    entries = set(Path("cache").rglob("*.entry"))
    with pytest.raises(UserError, match="positive=absent"):
        run(*large, limit, "imbalance.positive=absent")  # it stops once the data is read
    assert set(Path("cache").rglob("*.entry")) == entries


@pytest.mark.parametrize("limit", [0, 5_000])
def test_sentence_vectors_count_towards_the_limit(work, sentence_model, limit):
    work("embedder=sentence", f"embedder.name={sentence_model}", f"cache_gb={limit / 1e9}")
    assert size() - sum(size(f"cache/textsweep/{name}") for name in ("jobs", "encoders")) <= limit


def test_a_limit_of_zero_leaves_what_is_cached_alone(work):
    work()
    work("cache_gb=0")
    assert work() == []


def test_old_drafts_are_cleared_from_the_cache(work):
    drafts = [Path("cache/textsweep", name, ".partial-a1b2c3d4") for name in ("stages", "vectors")]
    for draft in drafts:
        draft.mkdir(parents=True)
        (draft / "half").touch()
        os.utime(draft, (0, 0))
    work()
    assert [draft.exists() for draft in drafts] == [False, False]


@pytest.mark.parametrize("plugins", [samples.glove, lambda: samples.HAN], ids=["glove", "han"])
def test_a_cache_that_cannot_be_made_costs_only_time(work, plugins):
    Path("file").touch()  # nothing can be made below it, even by root
    work("cache_dir=file/cache", *plugins())
    assert "The cache cannot be written" in work.result.notes[0]


def test_a_read_only_cache_is_still_read(work, monkeypatch):
    work()
    before, os_open = size(), os.open

    def read_only(path, flags, *more, **others):
        if flags & (os.O_WRONLY | os.O_RDWR) and Path(path).is_relative_to(
            Path("cache").absolute()
        ):
            raise OSError(errno.EROFS, "Read-only file system")
        return os_open(path, flags, *more, **others)

    monkeypatch.setattr(os, "open", read_only)
    assert work("embedder.ngrams=1") == ["fit"]
    assert size() == before


def test_only_the_caches_own_files_count_towards_its_limit(work):
    users_file, old = Path("data/sentences/corpus.txt"), Path("data/bounded/vectors.db")
    for path in (users_file, old):
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(200_000))
    work("cache_dir=data", "cache_gb=0.0001")
    assert (users_file.exists(), old.exists()) == (True, False)
