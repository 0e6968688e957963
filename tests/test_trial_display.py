"""How a search's trials appear in the terminal and in MLflow."""

import re
import time
from io import StringIO

import pytest
from rich.console import Console

import samples
from samples import QUICK, read_csv
from textsweep.records.job import Budget
from textsweep.records.result import RunResult, Tag
from textsweep.sweeps.search.display import TrialTable


def test_the_live_table_has_each_trial_the_best_so_far_and_the_time_left(tmp_path):
    def trial(number, title, score):
        return RunResult(
            folder=tmp_path / str(number),
            name=f"candidate={number}",
            metric="accuracy",
            metrics={"dev/accuracy": score},
            tags={Tag.TITLE: title},
        )

    table = TrialTable(lambda: Budget(1000, time.time() - 400))
    best = trial(0, "Linear SVM on TF-IDF", 0.9)
    table.add(best, 1.5, best)
    table.add(trial(1, "[red]Mine", 0.8), 2.5, best)
    console = Console(file=StringIO(), width=100)
    console.print(table)
    shown = samples.one_line(console.file.getvalue())
    assert "0 Linear SVM on TF-IDF 0.900 1.5 1 [red]Mine 0.800 2.5" in shown
    assert "Best so far: trial 0, 0.900. Time left: at most 600 s." in shown


@pytest.mark.slow
def test_each_trial_has_a_plain_line_and_a_tagged_run_with_its_own_duration(
    cli, store, no_sentence_extra
):
    search = "experiment=auto", "candidate=words,characters", "folds=2", "hydra.sweep.dir=s"
    overrides = *search, *samples.table(), *QUICK
    status, out, errors = cli(*overrides)
    assert status == 0
    assert "\x1b" not in out + errors
    trials = store.search_runs(["1"], "tags.candidate LIKE '%'")
    assert len(re.findall(r"^Trial \d+, ", out + errors, re.MULTILINE)) == len(trials) > 1
    for trial in trials:
        assert trial.info.run_name.endswith(f"candidate={trial.data.tags['candidate']}")
        assert "TF-IDF" in trial.data.tags["model.title"]
        seconds = (trial.info.end_time - trial.info.start_time) / 1000
        # A finalist waits for the other trials, which is not part of its own duration.
        assert Tag.FINALIST in trial.data.tags
        assert seconds == pytest.approx(trial.data.metrics["time/total"], abs=0.01)

    (winner,) = store.search_runs(["1"], "tags.winner = 'true'")
    assert winner.info.run_id == read_csv("s/leaderboard.csv")[0]["run_id"]
