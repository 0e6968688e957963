"""`predict` on files that take long: its pace, its processes, and going on after a kill."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from processes import running, wait_for
from samples import examples, read_csv, write_csv
from textsweep.serving.labelling import Output

MODEL = Path(__file__).parent / "saved_models/format2/tfidf_svm"
ROWS = [(f"{text}\né {at}",) for at, (text, _) in enumerate(examples(3, 30))]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("textsweep.classifier.new_texts._BATCH_ROWS", 10)
    write_csv("in.csv", ROWS, ["text"])


@pytest.fixture
def stopped(cli, monkeypatch):
    def stop(*arguments, source="in.csv"):
        real, calls = Output.lines, iter(range(4))

        def lines(*given):
            if next(calls) == 3:
                raise KeyboardInterrupt
            return real(*given)

        with monkeypatch.context() as patch:
            patch.setattr(Output, "lines", lines)
            assert cli("predict", MODEL, source, *arguments)[0] == 130

    return stop


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_it_goes_on_to_the_same_file(cli, stopped, name):
    cli("predict", MODEL, "in.csv", "-o", f"whole-{name}")
    stopped("-o", name)
    assert not Path(name).exists()
    for file in ("lines", "steps.jsonl"):  # as a kill in the middle of a write leaves them
        with Path(f".{name}.unfinished", file).open("a") as torn:
            torn.write('{"half')

    assert "Resuming after 30 texts" in cli("predict", MODEL, "in.csv", "-o", name, "--resume")[2]
    assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes()
    assert not list(Path().glob(".*unfinished"))


@pytest.mark.parametrize("change", ["input", "model", "options"])
def test_it_does_not_go_on_from_other_work(cli, stopped, change):
    stopped("-o", "out.csv")
    write_csv("in.csv", [*ROWS[:25], ("new",), *ROWS[25:]] if change == "input" else ROWS, ["text"])
    model = MODEL.with_name("han") if change == "model" else MODEL
    command = "predict", model, "in.csv", "-o", "out.csv", *(["--top=1"] * (change == "options"))

    assert "Leave out --resume" in cli(*command, "--resume")[2]
    assert cli(*command)[0] == 0
    assert len(read_csv("out.csv")) == len(ROWS) + (change == "input")


def test_it_does_not_go_on_with_another_text_column(cli, stopped):
    write_csv("in.csv", [(text, "a goal") for (text,) in ROWS], ["text", "title"])
    stopped("-o", "out.csv")
    command = "predict", MODEL, "in.csv", "-o", "out.csv", "--resume", "--text-column"

    status, _, err = cli(*command, "title")
    assert (status, "Leave out --resume" in err, Path("out.csv").exists()) == (1, True, False)
    assert "Resuming after 30 texts" in cli(*command, "text")[2]  # it was guessed before


def test_it_does_not_go_on_if_only_the_type_of_a_copied_value_has_changed(cli, stopped):
    def write(identifier):
        lines = (json.dumps({"id": identifier, "text": text}) for (text,) in ROWS)
        Path("in.jsonl").write_text("\n".join(lines))

    write(7)
    stopped("-o", "out.jsonl", source="in.jsonl")
    write("7")
    assert cli("predict", MODEL, "in.jsonl", "-o", "out.jsonl", "--resume")[0] == 1


def test_it_starts_again_if_lines_that_were_done_have_been_lost(cli, stopped):
    cli("predict", MODEL, "in.csv", "-o", "whole.csv")
    stopped("-o", "out.csv")
    os.truncate(".out.csv.unfinished/lines", 100)
    assert cli("predict", MODEL, "in.csv", "-o", "out.csv", "--resume")[0] == 0
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_finished_output_survives_a_kill_just_after_it_was_put_in_place(cli, stopped):
    cli("predict", MODEL, "in.csv", "-o", "out.csv")
    finished = Path("out.csv").read_bytes()
    Path(".out.csv.unfinished").mkdir()
    os.link("out.csv", ".out.csv.unfinished/lines")  # as such a kill leaves it
    stopped("-o", "out.csv")
    assert Path("out.csv").read_bytes() == finished


def test_it_goes_on_after_a_real_kill(cli):
    write_csv("long.csv", [(f"soup {at}",) for at in range(150_000)], ["text"])
    command = "predict", MODEL, "long.csv", "-o", "out.csv", "--no-probabilities"
    with running(*command) as process:
        wait_for(Path(".out.csv.unfinished/steps.jsonl").exists, process)
        os.kill(process.pid, signal.SIGKILL)
    with running(*command, "--resume") as process:
        assert process.wait() == 0
    assert [row["text"] for row in read_csv("out.csv")] == [f"soup {at}" for at in range(150_000)]


@pytest.mark.worker
def test_other_processes_write_the_same_lines(cli, monkeypatch):
    alone = cli("predict", MODEL, "in.csv")[1]
    monkeypatch.setattr("textsweep.serving.parallel_prediction._SECONDS_ALONE", -1)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.delattr(Output, "lines")  # here, and not in them
    assert cli("predict", MODEL, "in.csv")[1] == alone


def test_a_log_gets_the_rate_and_the_time_left(cli, monkeypatch):
    monkeypatch.setattr("textsweep.serving.progress._FIRST_AFTER", 0)
    err = cli("predict", MODEL, "in.csv", "-o", "out.csv")[2]
    assert re.search(r"Labelled 10 texts, [\d,]+ per second; about 0:\d\d:\d\d left\.\n", err)


def test_the_likeliest_labels_or_none_stand_for_the_probabilities(cli):
    for name, flags in (("all", []), ("top", ["--top=2"]), ("none", ["--no-probabilities"])):
        cli("predict", MODEL, "in.csv", "-o", f"{name}.csv", *flags)

    assert list(read_csv("none.csv")[0]) == ["text", "predicted"]
    for whole, top in zip(read_csv("all.csv"), read_csv("top.csv"), strict=True):
        ranked = sorted(
            ((float(p), n[2:]) for n, p in whole.items() if n[:2] == "p_"), reverse=True
        )
        assert [
            (float(top[f"top{n}_probability"]), top[f"top{n}_label"]) for n in (1, 2)
        ] == ranked[:2]
