"""What every kind of report has in common: its opening, its commands, and how it looks."""

import random
import re
import shlex
from pathlib import Path

import pytest

import samples
import textsweep
from samples import QUICK, write_csv

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 800}
# The cells and pictures that are visible, but reach beyond the right edge of the screen.
CUT_OFF = """() => [...document.querySelectorAll("img, td")]
    .filter(part => part.checkVisibility() && part.getBoundingClientRect().right > innerWidth + 1)
    .map(part => part.alt || part.innerText)"""
COLOURS = """() => [getComputedStyle(document.body).color,
    ...[document.body, document.documentElement].map(e => getComputedStyle(e).backgroundColor)]"""


def _trained(cli, *overrides):
    assert cli(*samples.table(3), *overrides, "hydra.run.dir='my model'")[0] == 0
    return "my model"


def _with_llm_column():
    draw = random.Random(0)
    rows = [
        (text, label, draw.choice([label, label, "food"]))
        for text, label in samples.examples(3, seed=1)
    ]
    return write_csv("new.csv", rows, ("text", "label", "llm"))


def a_run(cli, request):
    return _trained(cli)


def a_sweep(cli, request):
    assert cli("-m", *samples.table(), *QUICK, "model=svm,logreg", "hydra.sweep.dir=s")[0] == 0
    return "s"


def a_search(cli, request):
    request.getfixturevalue("no_sentence_extra")
    overrides = "experiment=auto", *samples.table(), *QUICK, "folds=2", "hydra.sweep.dir=s"
    assert cli(*overrides)[0] == 0
    return "s"


def a_run_from_class_names(cli, request):
    encoder = request.getfixturevalue("sentence_model")
    texts = write_csv("my texts.csv", [(text,) for text, _ in samples.examples()], ("text",))
    data = "dataset=table", f"dataset.path='{texts}'", "dataset.classes=[soup,goal]"
    model = "model=names", f"embedder.name={encoder}"
    assert cli(*data, *model, *QUICK, "hydra.run.dir=named")[0] == 0
    return "named"


def an_evaluation(cli, request):
    assert cli("evaluate", _trained(cli, *QUICK), _with_llm_column(), "-o", "out")[0] == 0
    return "out"


def a_comparison(cli, request):
    arguments = "--on", _with_llm_column(), "--column", "llm", "-o", "out"
    assert cli("compare", _trained(cli, *QUICK), *arguments)[0] == 0
    return "out"


def shares(cli, request):
    assert cli("shares", _trained(cli, *QUICK), _with_llm_column(), "-o", "out")[0] == 0
    return "out"


KINDS = [a_run, a_sweep, a_search, a_run_from_class_names, an_evaluation, a_comparison, shares]


def brightness(colour):
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


@pytest.mark.draws
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_a_report_fits_a_phone_has_a_dark_mode_and_shows_commands_that_work(
    kind, cli, page, request
):
    folder = kind(cli, request)
    page.set_viewport_size(PHONE)
    page.goto(Path(folder, "report.html").absolute().as_uri())
    assert page.locator(".verdict").bounding_box()["y"] < PHONE["height"] / 2
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.evaluate(CUT_OFF) == []

    page.emulate_media(color_scheme="dark")
    text, *backgrounds = page.evaluate(COLOURS)
    assert brightness(text) > 180
    assert max(map(brightness, backgrounds)) < 70

    assert page.locator("pre:visible").count() == page.locator(".command:visible").count()
    commands = []
    for block in page.locator(".command:visible").all():
        block.get_by_role("button", name="Copy").click()
        assert block.get_by_role("button").inner_text() == "Copied"
        commands.append(page.evaluate("getSelection().toString()").strip())
        assert commands[-1] == block.locator("pre").inner_text().strip()
    assert commands
    assert any("--save-cascade" in command for command in commands) == (kind is a_comparison)
    for command in commands:
        program, *arguments = shlex.split(command)
        status, _, errors = cli(*arguments)
        assert (program, status) == ("textsweep", 0), (command, errors)


def test_each_list_of_mistakes_with_several_labels_has_as_many_as_its_button_says(run, page):
    draw, labels = random.Random(0), [f"label{number}" for number in range(30)]
    train = [(f"{label} word{n}", label) for label in labels for n in range(6)]
    train += [(f"label1 label2 word{n}", "label1|label2") for n in range(6)]
    test = [
        (f"{draw.choice(labels)} text {n}", "|".join(draw.sample(labels, 2))) for n in range(600)
    ]
    data = (
        f"dataset.path={write_csv('a.csv', train)}",
        f"dataset.test_path={write_csv('b.csv', test)}",
    )
    result = run("dataset=table", *data, "dataset.label_separator='|'", *QUICK)
    page.goto((result.folder / "report.html").as_uri())
    page.locator(".group").evaluate_all("groups => groups.forEach(group => group.open = true)")
    buttons = page.locator(".list-these:visible").all()
    assert len(buttons) >= 15
    for button in buttons:
        button.click()
        promised = re.search(r"\d+", button.inner_text())[0]
        assert re.findall(r"\d+", page.inner_text("#count"))[-1] == promised


def test_the_explanation_page_says_when_the_model_abstains(cli):
    rows = write_csv("rows.csv", samples.examples(each=150))
    options = "dataset=table", f"dataset.path={rows}", "abstain.precision=0.8", *QUICK
    assert cli(*options, "hydra.run.dir=m")[0] == 0
    model = textsweep.load("m")
    texts = [text for text, _ in samples.examples(seed=1)] + ["today", "soup goal", "unheard"]
    abstained = [answer.abstained for answer in model.answer(texts)]
    assert 0 < sum(abstained) < len(texts)
    assert [text.abstained for text in model.explain(texts)] == abstained

    file = write_csv("texts.csv", [(text,) for text in texts], ("text",))
    assert cli("explain", "m", file, "-o", "page.html")[0] == 0
    assert Path("page.html").read_text().count("The model abstains") == sum(abstained)
