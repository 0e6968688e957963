"""The page of `textsweep label`, in Chromium and over HTTP."""

import csv
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
import uvicorn

import samples
from labelling import open_loop
from loopback import closed_address
from processes import started, wait_for
from samples import write_csv
from textsweep.annotation.page import LabellingPage, make_app
from textsweep.serving.listening import listen

pytestmark = pytest.mark.slow

TRAP = '<i title="x" onmouseover="document.title=\'ran\'">&lt;img src=x onerror=alert(1)&gt;'
IS_IDLE = "question && !isBusy"


@contextmanager
def serving(classes=("food", "sport"), port=0, seed=0, **options):
    rows = [(f"{text} {TRAP}",) for text, _ in samples.examples(seed=seed)]
    write_csv("texts.csv", rows, ("text",))
    page = LabellingPage(open_loop("texts.csv", classes=classes, **options))
    with listen("127.0.0.1", port) as listener:
        port = listener.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(make_app(page, port), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()
            page.close()


def saved(column="label"):
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row[column] for row in csv.DictReader(file)]


def wait_until_idle(page):
    while not page.evaluate(f"Boolean({IS_IDLE})"):
        page.wait_for_timeout(5)


def visit(page, address):
    page.goto(address)
    wait_until_idle(page)


def press(page, *keys):
    """Press each key, or type each lower-case word, and wait for the server after each."""
    for key in keys:
        if key.islower():
            page.keyboard.type(key)
        else:
            page.keyboard.press(key)
        wait_until_idle(page)


def test_the_keyboard_chooses_searches_skips_and_undoes(page):
    with serving([f"intent {number}" for number in range(148)] + ["food", "sport"]) as address:
        visit(page, address)
        second_class = page.locator("#classes bdi").nth(1).inner_text()
        press(page, "2", "spo", "Enter")
        third_text = page.inner_text("#text")
        press(page, "0")
        assert saved() == [second_class, "sport", ""]
        press(page, "Control+z")
        assert (saved(), page.inner_text("#text")) == ([second_class, "sport"], third_text)
        press(page, "intent 14", "ArrowDown", "Enter")
        assert saved()[-1].startswith("intent 1")
        assert "<img src=x" in page.inner_text("#text")
        assert page.locator("img, i").count() == 0


def test_classes_are_added_and_renamed_and_a_label_is_corrected(page):
    with serving(classes=()) as address:
        visit(page, address)
        press(page, "<b>meal", "Enter", "game", "Enter", "game", "Enter")
        assert saved() == ["<b>meal", "game", "game"]
        page.once("dialog", lambda dialog: dialog.accept("sport"))
        press(page, "gam", "F2")
        assert saved() == ["<b>meal", "sport", "sport"]
        press(page, "Alt+r", "<b>m", "Enter", "sport", "Enter")
        assert saved() == ["sport"] * 3
        assert page.locator("#answers > div").count() == 0  # none matches the search any more
        page.fill("#filter", "")
        press(page, "Control+z")
        assert saved() == ["<b>meal", "sport", "sport"]


def test_a_random_text_shows_no_suggestion_and_gives_the_estimate(page):
    with serving() as address:
        visit(page, address)
        press(page, *["Enter"] * 5)  # the fifth accepts nothing, because nothing is highlighted
        assert saved("sampling") == ["selected"] * 4
        assert page.locator("[aria-selected=true]").count() == 0
        press(page, "1")
        assert saved("sampling")[-1] == "random"
        page.locator("#estimate", has_text="95% interval").wait_for()


def test_several_labels_are_ticked_and_saved_together(page):
    with serving(is_multilabel=True) as address:
        visit(page, address)
        press(page, "food", "Enter", "music", "Enter", "Enter", "Enter", "0")
        assert saved() == ['["food", "music"]', "[]", ""]


def test_two_tabs_get_different_texts_and_never_overwrite_an_answer(page):
    with serving() as address:
        other = page.context.browser.new_page()
        visit(page, address)
        visit(other, address)
        assert page.inner_text("#text") != other.inner_text("#text")
        press(page, "food", "Enter")
        press(other, "sport", "Enter")
        for tab in (page, other):
            press(tab, "Alt+r", "food", "Enter")
        press(page, "0")
        press(other, "sport", "Enter")
        assert saved() == ["", "sport"]
        assert "changed in another tab" in other.inner_text("#message")


def test_an_open_page_continues_after_a_restart_and_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    with serving() as address:
        visit(page, address)
        page.locator("#classes > div", has_text="food").click()
        wait_until_idle(page)
    press(page, "0")
    assert "The server did not answer" in page.inner_text("#message")
    with serving(port=int(address.rpartition(":")[2])):
        press(page, "0")
        assert saved() == ["food", ""]
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_an_open_page_cannot_label_a_row_of_another_input(page):
    with serving() as address:
        visit(page, address)
    with serving(port=int(address.rpartition(":")[2]), seed=1):
        press(page, "1")
        assert "The input has changed" in page.inner_text("#message")
    assert not Path("labels.csv").exists()


def test_digits_search_when_a_class_starts_with_one(page):
    with serving(classes=("0", "1", "2fa")) as address:
        visit(page, address)
        press(page, "2fa", "Enter", "0", "Enter", "Alt+s")
        assert saved() == ["2fa", "0", ""]


def test_other_origins_and_hosts_are_refused():
    with serving() as address:
        question = requests.post(f"{address}/action", json={"name": "next", "tab": "a"}).json()
        action = question["question"] | {"name": "answer", "tab": "a", "labels": ["food"]}
        for headers in ({"Origin": "http://example.com"}, {"Origin": "null"}, {"Host": "a.test"}):
            assert (
                requests.post(f"{address}/action", json=action, headers=headers).status_code == 403
            )
            assert requests.get(address, headers=headers).status_code == 403
        assert requests.post(f"{address}/action", data=str(action)).status_code == 415
        assert not Path("labels.csv").exists()
        assert requests.post(f"{address}/action", json=action, headers={"Origin": address}).ok
    assert saved() == ["food"]


def test_the_command_has_an_answer_on_disk_before_it_confirms_it(sentence_model):
    write_csv("texts.csv", [(text,) for text, _ in samples.examples()], ("text",))
    Path("classes.txt").write_text("food\nsport\n")
    address = closed_address()
    arguments = "texts.csv", "--classes", "classes.txt", "--encoder", sentence_model
    command = (
        sys.executable,
        "-m",
        "textsweep",
        "label",
        *arguments,
        "--port",
        address.rpartition(":")[2],
    )

    def act(**action):
        try:
            return requests.post(f"{address}/action", json={"tab": "a", **action}).json()
        except requests.ConnectionError:
            return None

    with started(*command) as process:
        wait_for(lambda: act(name="next"), process)
        question = act(name="next")["question"]
        assert act(name="answer", **question, labels=["sport"])["progress"]["labelled"] == 1
        process.kill()
    assert (saved("row"), saved(), saved("labelled_by")) == (
        [str(question["row"])],
        ["sport"],
        ["person"],
    )
