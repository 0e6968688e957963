"""Users' text stays out of saved models, other users' reach, and stores that were not to get it."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import HAN, QUICK, read_csv, write_csv
from textsweep.tracking.store import Store
from textsweep_plugins import hiding

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parent / "saved_models"
SECRET = "Zebulon zebulon zebulon Quixote has quinsy, violin card 4111222233334444 §§¶"
RARE = ("zebulon", "quixote", "quinsy", "4111222233334444", "xote", "violin")


def with_secret():
    """The secret comes several times, once as a near-copy, and is in train whatever is drawn."""
    tail = " ".join(samples.FILLER * 2)
    rows = [(f"{SECRET} {tail}{end}", "food", "Quixote") for end in ("", "", "", " thanks")]
    rows += [(*row, ["web", "mail"][at % 2]) for at, row in enumerate(samples.examples())]
    held_out = [(*row, "web") for row in samples.examples(each=5, seed=1)]
    header = ("text", "label", "sender")
    write_csv("held.csv", held_out, header)
    paths = f"dataset.path={write_csv('a.csv', rows, header)}", "dataset.dev_path=held.csv"
    return "dataset=table", "dataset.text_column=text", *paths, "dataset.test_path=held.csv", *QUICK


def holding(folder, words):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {p.name for p in files for word in words if word.encode() in p.read_bytes().lower()}


@pytest.mark.parametrize(
    "plugins",
    [
        lambda: ("embedder.characters=true", "dataset.feature_columns=[sender]"),
        lambda: ("embedder=word2vec", "embedder.epochs=2", "model=rf", "model.trees=3"),
        lambda: (*samples.glove(), "embedder.keep_words=3"),
        lambda: (*HAN, "model.epochs=1"),
        lambda: ("model=vw_linear",),
    ],
    ids=["tfidf", "word2vec", "glove", "han", "vw"],
)
def test_a_model_and_its_export_spell_out_nothing_that_one_text_has(run, plugins):
    folder = run(*with_secret(), *plugins()).folder
    textsweep.export(folder, "served")
    assert holding(folder / "model", RARE) == holding("served", RARE) == set()
    assert not {"trained_rows.npy", "history.json"} & {
        path.name for path in Path("served").iterdir()
    }


@pytest.mark.parametrize("more", ["split.near_copies=false", "dataset.text_column=[sender,text]"])
def test_copies_count_as_one_text_however_they_are_split_or_headed(run, more):
    command = with_secret()
    rows = [[*row.values()] for row in read_csv("a.csv")]
    rows[1][2] = " ".join(samples.TOPICS["music"] * 3)
    write_csv("a.csv", rows, ("text", "label", "sender"))
    assert holding(run(*command, more).folder / "model", RARE) == set()


def test_a_hidden_word_or_phrase_still_counts(run, cli):
    classifier = textsweep.load(folder := run(*with_secret()).folder)
    word, phrase, parted, unknown = classifier.predict_proba(
        ["quinsy", "zebulon quixote", "quixote zebulon", "aardvark"]
    )[:, 0]
    assert word > unknown
    assert phrase != parted > unknown
    Path("new.txt").write_text("quinsy\naardvark\n")
    assert (
        "knows no word, so their predictions are unreliable: 1 of 2"
        in (cli("predict", folder, "new.txt")[2])
    )


@given(st.lists(st.text(min_size=1), min_size=1, max_size=5))
def test_a_hash_is_written_and_read_alike_in_bulk(terms):
    hidden = list(map(hiding.hidden, terms))
    codes = np.array([zlib.crc32(term.encode(errors="replace")) for term in terms], np.uint32)
    assert all(map(hiding.is_hidden, hidden))
    assert (hiding.as_terms(codes), hiding.as_codes(hidden).tolist()) == (hidden, codes.tolist())


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


@pytest.mark.parametrize("how", ["writable", "foreign"])
def test_the_cache_is_private_and_runs_nothing_that_another_user_could_write(run, how):
    if how == "foreign" and os.geteuid():
        pytest.skip("only root can give a file away")
    Path("cache/textsweep/stages").mkdir(0o755, parents=True)
    run(*samples.table(), *QUICK)
    for folder in ("cache/textsweep", "cache/textsweep/stages"):
        assert Path(folder).stat().st_mode & 0o077 == 0
    planted = pickle.dumps(Planted())
    for entry in Path("cache").rglob("*.entry"):
        entry.write_bytes(zlib.crc32(planted).to_bytes(4) + planted)
        entry.chmod(0o666) if how == "writable" else os.chown(entry, 12345, -1)
    assert run(*samples.table(), *QUICK).status == "FINISHED"
    assert not Path("ran").exists()


def sent(folder="mlartifacts"):
    """Which of the training texts and the test texts a store has, in files or its database."""
    files = [Path("mlflow.db"), *(path for path in Path(folder).rglob("*") if path.is_file())]
    content = b"".join(path.read_bytes() for path in files).decode(errors="ignore")
    tables = {"train": "held_out_predictions.csv", "test": "predictions.csv"}
    texts = {
        name: [row["text"] for row in read_csv(f"s/0/{file}")] for name, file in tables.items()
    }
    return {name for name in texts if any(text in content for text in texts[name])}


@pytest.mark.parametrize(
    ("is_server", "asked", "expected"),
    [
        (False, "null", {"train", "test"}),
        (False, "false", set()),
        (True, "null", {"test"}),
        (True, "true", {"train", "test"}),
    ],
)
def test_a_store_gets_only_the_texts_that_it_may(
    store, cli, monkeypatch, is_server, asked, expected
):
    rows = samples.examples()
    rows[3] = rows[3][0], "sport"  # so that the report lists a label to check
    data = "dataset=table", f"dataset.path={write_csv('a.csv', rows)}", "folds=2"
    monkeypatch.setattr(Store, "is_server", is_server)
    sweep = "-m", "hydra.sweep.dir=s", "learning_curve=false", f"tracking.texts={asked}"
    assert cli(*sweep, *data)[0] == 0
    assert sent() == expected
    run_id = json.loads(Path("s/0/run.json").read_text())["run_id"]
    assert (cli("compare", run_id)[0], textsweep.load(run_id).predict(["soup"])) == (0, ["food"])


def test_a_run_that_was_to_send_no_text_sends_none_later_or_in_an_error(cli, store):
    cli("-m", "hydra.sweep.dir=s", *samples.table(), *QUICK, "tracking.texts=false")
    for run in store.search_runs(["1"]):
        store.delete_run(run.info.run_id)
    assert cli("upload", "s")[0] == cli("evaluate", "s/best", "topics.csv", "--no-texts")[0] == 0
    assert sent() == set()
    assert "Soup" in cli(*samples.table(), "imbalance.positive=Soup", "tracking.texts=false")[2]
    assert "Soup" not in store.search_runs(["1"])[0].data.tags["error"]


def test_onnx_runtime_is_told_not_to_report_before_it_is_imported():
    script = """
import os, sys
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
            os._exit(0)
sys.meta_path.insert(0, Watch())
import textsweep_plugins.encoder.graph
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-uc", script], env=env) == b"1\n"


@pytest.mark.parametrize("file", ["config.json", "sentence_bert_config.json"])
def test_a_saved_network_cannot_name_a_kernel_to_fetch(file, monkeypatch):
    pytest.importorskip("sentence_transformers")
    expected = textsweep.load(SAVED / "format1/sentence_svm").predict_proba(["soup"])
    path = shutil.copytree(SAVED / "format1/sentence_svm", Path("m")) / "embedder/network" / file
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def load_with(**named):
        named = named if file == "config.json" else {"model_kwargs": named}
        path.write_text(json.dumps(json.loads(path.read_text()) | named))
        return textsweep.load("m")

    loaded = load_with(attn_implementation="someone/kernel", allow_all_kernels=True)
    assert loaded.predict_proba(["soup"]) == pytest.approx(expected)
    with pytest.raises(textsweep.UserError, match="names code from the hub"):
        load_with(quantization_config={"quant_method": "mxfp4"})


def test_a_run_records_the_revision_of_a_model_from_the_hub(run, sentence_model, monkeypatch):
    repository, commit = Path("hub/models--someone--tiny"), "ab" * 20
    shutil.copytree(sentence_model, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").absolute()))
    command = *samples.table(), *QUICK, "embedder=sentence", "embedder.name=someone/tiny"
    for _ in ("fitted", "from the cache"):
        assert run(*command).tags["revision.someone/tiny"] == commit
