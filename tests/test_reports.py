"""The pages, in Chromium: alone, and inside MLflow's artifact view."""

import shutil
from pathlib import Path

import pytest

import samples
from processes import mlflow_server
from textsweep.report.figures import figure

TRAP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
ALL_DRAWN = "images => images.length && images.every(image => image.naturalWidth > 0)"


@pytest.fixture
def page():
    """It can reach loopback and files, and nothing else."""
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_api.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=browser, args=[closed]).new_page()
        tab.set_default_timeout(120_000)
        tab.route("**/assistant/**", lambda route: route.abort())
        yield tab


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
        ("s/best", 5, ["95% interval", "Leak:", "Top words", "its label is sport", TRAP, "C=1"]),
        ("s", 3, ["The winner on dev", "not distinguishable", "textsweep -m dataset=table"]),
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
