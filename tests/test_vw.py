"""vw_linear, held to Vowpal Wabbit itself."""

import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vowpalwabbit import Workspace

import samples
import textsweep
from textsweep import Documents, UserError
from textsweep.text.tokenizer import Tokenizer
from textsweep_plugins.models.vw.examples import Format, escape

VW = ("model=vw_linear", "model.bits=14", *samples.QUICK)
NASTY = st.text(st.sampled_from("a7 0:|%^*[]'\t\n\r\x00\x0b\x1c\x85\xa0é´"), max_size=12)


@given(st.lists(NASTY, min_size=1, max_size=4))
def test_no_token_is_read_as_syntax(texts):
    documents = Documents(texts, Tokenizer(spaced=True), {"left": texts})
    lines = Format(False, ["left"]).lines(documents).split("\n")[:-1]
    workspace = Workspace(arg_list=["--quiet", "--hash", "all", "-b", "10", "--noconstant"])
    for line, words in zip(lines, documents.words, strict=True):
        example = workspace.example(line)
        assert [value for _, value in example.iter_features()] == [1] * 2 * len(words)
        assert [unquote(escape(word)) for word in words] == words
        example.learn()
    workspace.finish()


@pytest.mark.parametrize("classes", [2, 3])
def test_vw_itself_trains_the_same_model_from_the_export_and_opens_ours(run, classes):
    result = run(*samples.table(classes), *VW, "model.export_dir=out")
    command = [sys.executable, "-m", "vowpalwabbit"]
    arguments = Path("out/arguments.txt").read_text().split()
    subprocess.run([*command, *arguments], cwd="out", check=True, capture_output=True)
    saved = result.folder / "model/model/model.vw"
    assert Path("out/model.vw").read_bytes() == saved.read_bytes()
    Path("new.vw").write_text("|text soup bread\n")
    subprocess.run([*command, "-t", "-i", saved, "-d", "new.vw", "-r", "raw"], check=True)
    raw = [float(part.rpartition(":")[2]) for part in Path("raw").read_text().split()]
    ours = textsweep.load(result.folder).model.scores(
        textsweep.Inputs(Documents(["soup bread"]), None)
    )
    assert (np.diff(ours[0]) if classes == 2 else ours[0]) == pytest.approx(raw)


def test_its_options_work_together_and_leave_no_scratch_file(run, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("scratch").absolute()))
    options = ("model.loss=hinge", "model.affixes=[3,-2]", "model.interactions=[text*text]")
    result = run(*samples.table(), *VW, *options, "model.l2=1e-7", "model.l1=1e-7")
    assert textsweep.load(result.folder).predict(["cheese", "tennis"]) == ["food", "sport"]
    assert not list(Path("scratch").iterdir())


def test_an_unknown_namespace_is_named(run):
    with pytest.raises(UserError, match="The namespaces are: text, cased"):
        run(*samples.table(), *VW, "model.interactions=[text*left]")


def test_a_cut_or_altered_model_file_is_refused(run):
    folder = run(*samples.table(), *VW).folder
    file = folder / "model/model/model.vw"
    whole = file.read_bytes()
    for content in (whole[:-8], whole.replace(b"--affix", b"--cache")):
        file.write_bytes(content)
        with pytest.raises(UserError, match="damaged"):
            textsweep.load(folder)
