"""Replacing a file keeps what the user set up, and a failed write says where."""

import errno
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import samples
from textsweep import UserError, atomic_path

MODEL = Path(__file__).parent / "saved_models/format1/tfidf_svm"


@pytest.mark.parametrize(("command", "name"), [("predict", "o.csv"), ("explain", "o.html")])
def test_an_output_keeps_its_permissions_and_is_written_through_a_link(cli, command, name):
    Path("in.txt").write_text("soup\n")
    Path("private").mkdir()
    Path("private/real").write_text("old")
    Path("private/real").chmod(0o600)
    Path(name).symlink_to("private/real")
    assert cli(command, MODEL, "in.txt", "-o", name, "--force")[0] == 0
    assert (Path(name).is_symlink(), Path(name).stat().st_mode & 0o777) == (True, 0o600)
    assert "food" in Path("private/real").read_text()


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("out.csv")
    read = []
    reader = threading.Thread(target=lambda: read.append(Path("out.csv").read_text()), daemon=True)
    reader.start()
    with atomic_path(Path("out.csv")) as draft:
        draft.write_text("new")
    assert Path("out.csv").is_fifo()
    reader.join()
    assert read == ["new"]


def test_a_killed_writers_draft_goes_and_a_live_ones_stays():
    script = """
import os, pathlib, textsweep
with textsweep.atomic_path(pathlib.Path("killed.csv")) as draft:
    draft.touch()
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    (killed,) = Path().glob(".partial-*")
    Path(".partial-notes").mkdir()
    os.utime(".partial-notes", (0, 0))
    with atomic_path(Path("live.csv")) as live:
        live.touch()
        with atomic_path(Path("other.csv")) as other:
            other.touch()
    assert not killed.exists()
    assert {path.name for path in Path().iterdir()} == {".partial-notes", "live.csv", "other.csv"}


@pytest.mark.parametrize(
    "error",
    [OSError(errno.ENOSPC, "No space left on device"), RuntimeError("I/O error: No space left")],
    ids=["system", "library"],
)
def test_a_full_disk_is_named_by_its_folder(cli, monkeypatch, error):
    def full(*_):
        raise error

    monkeypatch.setattr("textsweep_plugins.models.linear.LinearModel.save", full)
    status, _, err = cli(*samples.table(), "hydra.run.dir=here")
    assert (status, f"No space is left on the disk of {Path('here').absolute()}." in err) == (
        1,
        True,
    )


def test_a_full_disk_is_both_a_users_error_and_the_systems():
    with pytest.raises(UserError) as raised, atomic_path(Path("a")):
        Path("/dev/full").write_text("x")
    assert (isinstance(raised.value, OSError), raised.value.errno) == (True, errno.ENOSPC)
