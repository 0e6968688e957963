"""The model is saved first, and a failed explainer, plot or page is only a note."""

from pathlib import Path

import pytest

import samples
import textsweep

pytestmark = pytest.mark.failing_extras

EXPLAINERS = "textsweep_plugins.explainers"


@pytest.mark.parametrize(
    ("broken", "note", "kept"),
    [
        (f"{EXPLAINERS}.vocabulary.Vocabulary.explain_model", "'vocabulary'", "weights.csv"),
        (f"{EXPLAINERS}.weights.Weights.explain_texts", "'weights'", "vocabulary.csv"),
        ("matplotlib.axes.Axes.draw_artist", "Plotting the scores", "weights.jsonl"),
        ("jinja2.Template.render", "Writing the report", "vocabulary.csv"),
    ],
)
def test_a_failed_extra_is_a_note(run, store, monkeypatch, broken, note, kept):
    monkeypatch.setattr(broken, lambda *_, **__: 1 / 0)
    result = run(*samples.table())
    assert (result.status, store.get_run(result.run_id).info.status) == ("FINISHED",) * 2
    assert f"{note} failed, and was skipped. ZeroDivisionError" in " ".join(result.notes)
    assert textsweep.load(result.folder).predict(["soup"]) == ["food"]
    assert (result.folder / "explanations" / kept).exists()
    assert run(*samples.table(), "resume=true").run_id == result.run_id


def test_an_interrupt_while_explaining_leaves_the_model(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"{EXPLAINERS}.vocabulary.Vocabulary.explain_model", interrupt)
    assert cli(*samples.table(), "hydra.run.dir=r")[0] == 130
    assert textsweep.load("r").predict(["soup"]) == ["food"]


def test_a_sweep_whose_plots_fail_has_its_leaderboard_report_and_best_model(cli, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    status, _, err = cli("-m", *samples.table(), *samples.QUICK, "hydra.sweep.dir=s")
    assert (status, "Plotting the sweep failed" in err) == (0, True)
    assert all(
        Path("s", name).exists() for name in ("leaderboard.csv", "report.html", "best/model")
    )
