"""The pages, in Chromium: alone, and inside MLflow's artifact view."""

import json
import math
import re
import shlex
import shutil
from pathlib import Path

import pytest

import samples
import textsweep
from processes import mlflow_server
from samples import QUICK
from textsweep.report.axes import AxesSpec, framed
from textsweep.report.figures import figure, name_in_plots

pytestmark = pytest.mark.slow

TRAP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
ALL_DRAWN = "images => images.length && images.every(image => image.naturalWidth > 0)"


@pytest.mark.draws
def test_a_log_axis_shows_plain_numbers():
    with figure(Path("plot.png"), 8, 4) as drawing:
        axes = drawing.subplots()
        axes.semilogx([0.001, 1], [0, 1])
    assert {"0.001", "0.01", "0.1", "1"} <= {label.get_text() for label in axes.get_xticklabels()}


@pytest.mark.draws
def test_reports_show_everything_alone_and_inside_mlflow(cli, store, page):
    names = {"food": TRAP, "sport": "sport"}
    rows = [(f"{text} {TRAP}", names[label]) for text, label in samples.examples()]
    test = samples.write_csv("test.csv", [*rows[::8], (f"soup salad {TRAP}", "sport")])
    data = f"dataset.path={samples.write_csv('train.csv', rows)}", f"dataset.test_path={test}"
    assert cli("-m", "dataset=table", *data, "model.C=1,10", "hydra.sweep.dir=s")[0] == 0

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for report, plots, phrases in (
        ("s/best", 4, ["95% interval", "Leak:", "Top words", "true label is sport", TRAP, "C=1"]),
        (
            "s",
            4,
            ["The best model in validation", "not distinguishable", "textsweep -m dataset=table"],
        ),
    ):
        page.goto(address := Path(report, "report.html").absolute().as_uri())
        assert [phrase for phrase in phrases if phrase not in page.inner_text("body")] == []
        assert page.locator("img").count() == plots
        assert page.locator("img").evaluate_all(ALL_DRAWN)
        assert page.title() != "ran"
        assert [url for url in asked if not url.startswith("data:")] == [address]
        asked.clear()

    job = store.get_run(samples.read_csv("s/leaderboard.csv")[0]["run_id"])
    with mlflow_server("server", "--backend-store-uri", store.tracking_uri) as (address, _):
        for run_id in (job.info.run_id, job.data.tags["mlflow.parentRunId"]):
            page.goto("about:blank")
            page.goto(f"{address}/#/experiments/1/runs/{run_id}/artifacts/report.html")
            frame = page.frame_locator("iframe")
            assert "95% interval" in frame.locator(".verdict").inner_text()
            assert frame.locator("img").evaluate_all(ALL_DRAWN)
        # That was the sweep's, whose links and paths lead nowhere from here.
        assert frame.locator("a:visible").count() == 0
        assert (
            f"run\N{NO-BREAK SPACE}{job.info.run_id[:8]}"
            in frame.locator("table").first.inner_text()
        )
        assert f"predict {job.info.run_id}" in frame.locator(".command:visible").first.inner_text()


def test_the_sweeps_report_links_to_each_job_and_its_command_works(cli, page):
    swept = "model=svm,rf", "hydra.sweep.dir='my sweep'", "hydra.sweep.subdir='${hydra.job.num} #'"
    for _ in range(2):  # the second is written elsewhere and then moved into place
        assert cli("-m", *samples.table(), *QUICK, *swept)[0] == 0
    address = Path("my sweep/report.html").absolute().as_uri()
    best = "The report of this model"
    for name in ("Linear SVM on TF-IDF", "Random forest on TF-IDF", best):
        page.goto(address)
        page.get_by_role("link", name=name).click()
        assert "On 16 test rows" in page.inner_text(".verdict")
        assert name in (page.title(), best)
    page.goto(address)
    assert {"train s", "other s", "ms", "MB"} <= set(page.locator("th").all_inner_texts())
    command = shlex.split(page.locator(".command:visible pre").first.inner_text())
    assert cli(*command[1:])[0] == 0
    assert {row["predicted"] for row in samples.read_csv("labelled.csv")} == {"food", "sport"}


def test_mistakes_open_from_their_class_and_can_be_filtered(run, page):
    rows = [
        (f"{word}{at} text {n}", f"class {at}") for at in range(30) for n, word in enumerate("aaab")
    ]
    test = [
        (f"a{(at + 1) % 30} wrong {n} {TRAP}", f"class {at}") for at in range(30) for n in range(2)
    ]
    test += [("a4 needle", "class 3")] * 7
    data = f"dataset.path={samples.write_csv('a.csv', rows)}", "dataset=table"
    result = run(*data, f"dataset.test_path={samples.write_csv('b.csv', test)}", *QUICK)
    page.goto((result.folder / "report.html").as_uri())
    listed = page.locator("#mistakes tr[data-truth]:visible")
    assert (listed.count(), page.inner_text("#count")) == (15, "Showing 15 of 67.")
    page.click("#more")
    assert listed.count() == 67
    page.fill("#search", "NEEDLE")
    assert listed.count() == 7
    page.fill("#search", "")
    page.select_option("#truth", label="class 20")
    assert listed.count() == 2

    group = page.locator(".group", has_text="class 3 → class 4")
    assert "needle" not in group.inner_text()
    group.locator("summary").click()
    assert "9 times" in group.inner_text()
    assert "a4" in group.inner_text()
    group.get_by_role("button").click()
    assert listed.count() == 9

    classes = page.locator(".sheet", has_text="class (test rows)")
    assert classes.locator("tr:visible").count() == 1 + 15
    classes.get_by_text("Show all 30 rows").click()
    assert classes.locator("tr:visible").count() == 1 + 30
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.title() != "ran"


def test_a_page_stays_small_however_many_and_long_the_mistakes(run):
    test = [
        (f"soup {at} " + "bread " * (20_000 if at < 3 else 100), "sport") for at in range(5_000)
    ]
    path = samples.write_csv("test.csv", [*test, ("soup", "food")])
    page = run(*samples.table(), f"dataset.test_path={path}", *QUICK).folder / "report.html"
    assert page.stat().st_size < 2e6
    assert "These are 2,000 of 5,000 mistakes" in page.read_text()


def test_names_that_a_plot_cannot_show_go_by_number(monkeypatch):
    monkeypatch.setattr("textsweep.report.figures._fonts", lambda: ["DejaVu Sans"])
    long = "Customer service > billing and payments > "
    names = [name_in_plots(name, 7) for name in ("café", "物流", long + "refund", long + "twice")]
    assert names[:2] == ["café", "#7"]
    assert (names[2].endswith("refund"), names[3].endswith("twice")) == (True, True)


@pytest.mark.draws
def test_a_frame_that_is_used_again_keeps_nothing_of_the_last_plot():
    for name, values in (("a", [0, 1]), ("b", [1, 0]), ("c", [0, 1])):
        with framed(AxesSpec("A title", "x", "y"), Path(f"{name}.png")) as axes:
            axes.plot([0, 1], values, color="red", label=str(values))
            axes.legend(loc="lower right")
    assert Path("a.png").read_bytes() == Path("c.png").read_bytes() != Path("b.png").read_bytes()


def test_a_mistake_is_explained_against_its_label(run, cli):
    folder = run(*samples.table(3), *QUICK).folder
    texts = ["soup bread piano", "goal"]
    samples.write_csv("new.csv", zip(texts, ["MUSIC", "sport"], strict=True))
    assert cli("explain", folder, "new.csv", "-o", "out.jsonl")[0] == 0
    wrong, right = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (wrong["predicted"], wrong["label"], wrong["against"]) == ("food", "music", "music")
    assert (right["label"], right["against"]) == ("sport", None)
    food, music, _ = textsweep.load(folder).predict_proba(texts)[0]
    total = wrong["rest"] + sum(token["score"] for token in wrong["tokens"])
    assert total == pytest.approx(math.log(food / music))


def test_runs_and_models_are_named_by_data_and_what_varies(cli, run, store, monkeypatch):
    import mlflow

    _, _, err = cli("-m", *samples.table(), *QUICK, "model.C=0.5,2", "hydra.sweep.dir=s")
    assert re.findall(r"^Job \d model.C=(\S+): accuracy", err, re.MULTILINE) == ["0.5", "2"]
    assert "HYDRA" not in err
    lone = run(*samples.table(), "model=svm", "model.C=3", "explainer=none")
    assert {one.info.run_name for one in store.search_runs(["1"])} == {
        *("0.5 · topics: model.C=0.5", "2 · topics: model.C=2", "topics: sweep model.C=0.5,2"),
        "topics: tfidf svm model.C=3",
    }
    assert "topics model_C=0_5" in [model.name for model in store.search_logged_models(["1"])]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    assert mlflow.pyfunc.load_model(f"runs:/{lone.run_id}/model").predict(["soup"]).shape == (1, 3)


def test_each_button_lists_as_many_rows_as_it_says_with_their_faults_marked(run, page):
    tagged = samples.tagged_examples(80, seed=1)
    test = [
        (text, ",".join(other)) for (text, _), (_, other) in zip(tagged, tagged[::-1], strict=True)
    ]
    path = samples.write_csv("test.csv", test, ("text", "labels"))
    result = run(*samples.tagged_table(), f"dataset.test_path={path}", *QUICK)
    page.goto((result.folder / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    listed = page.locator("#mistakes tr[data-truth]:visible")
    for button in page.locator(".list-these").all():
        button.click()
        assert listed.count() == int(re.search(r"\d+", button.inner_text())[0])

    rows = samples.read_csv(result.folder / "predictions.csv")
    missed = sum("food" in row["label"] and "food" not in row["predicted"] for row in rows)
    group = page.locator(".group", has=page.locator("summary", has_text=re.compile("^food F1")))
    assert f"missed {missed} of" in group.inner_text()
    group.get_by_role("button", name="missed").click()
    assert listed.filter(has_text="food (missed)").count() == listed.count() == missed

    page.goto("about:blank")
    page.go_back()
    page.wait_for_function(
        f"!truth.value || count.textContent.endsWith(' of {missed}.')", timeout=5000
    )


@pytest.mark.draws
def test_a_phone_shows_every_column_and_a_lone_copy_has_no_dead_links(cli, store, page):
    data = "dataset=table", f"dataset.path={samples.write_csv('a.csv', samples.noisy(200))}"
    assert cli("-m", *data, *QUICK, "model=svm,logreg", "hydra.sweep.dir=s")[0] == 0
    page.set_viewport_size({"width": 375, "height": 700})
    for report in ("s", "s/best"):
        page.goto(Path(report, "report.html").absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        plot = page.locator("img").first
        assert plot.bounding_box()["width"] < 375
        plot.click()
        assert plot.bounding_box()["width"] > 375
    cells = page.locator("#mistakes tr[data-truth]").first.locator("td").all()
    assert [(box := c.bounding_box())["x"] + box["width"] <= 375 for c in cells] == [True] * 5
    assert page.locator("a:visible[href$='../report.html']").count() == 1

    Path("mail").mkdir()
    page.goto(Path(shutil.copy("s/report.html", "mail")).absolute().as_uri())
    page.locator("table").first.get_by_text(
        samples.read_csv("s/leaderboard.csv")[0]["run_id"][:8]
    ).wait_for(timeout=5000)
    assert page.locator("a:visible").count() == 0


def test_the_table_of_precisions_foretells_a_run_that_asks(run, page):
    data = (
        "dataset=table",
        f"dataset.path={samples.write_csv('a.csv', samples.noisy(2000))}",
        *QUICK,
    )
    page.goto((run(*data).folder / "report.html").as_uri())
    table = page.locator("table", has_text="abstain.precision")
    shown = dict(row.split()[:2] for row in table.locator("tr").all_inner_texts()[1:])
    answered = run(*data, "abstain.precision=0.9").metrics["test/coverage"]
    assert 0 < answered < 1
    assert shown["0.9"] == f"{answered:.1%}"
