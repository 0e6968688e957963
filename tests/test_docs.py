"""The manual says what the product does."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import samples

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_config_reference_is_up_to_date():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/config_reference.py"])
    assert printed == (ROOT / "docs/config.md").read_bytes(), "Run: make docs"


@pytest.mark.usefixtures("no_sentence_extra")  # which would download its model
def test_the_readmes_commands_work(store, cli, monkeypatch):
    monkeypatch.setattr("os.execve", lambda *_: None)  # `ui` would become the server
    samples.table(path="my.csv")
    samples.table(path="june.csv")
    samples.write_csv("new.csv", [["soup"], ["goal"]], ["text"])
    demo = re.search(r"/(textsweep -m .*)", (ROOT / "Makefile").read_text())[1]
    shell = "".join(re.findall(r"```sh\n(.*?)```", README, re.DOTALL))
    commands, model = re.findall(r"^textsweep .*", shell, re.MULTILINE), ""
    assert commands[0].startswith(demo)
    for command in (line for line in commands if "dataset.classes" not in line):  # a guide has that
        arguments = shlex.split(command.replace("MODEL", model), comments=True)[1:]
        added = {"ui": ["--port=0"], "experiment=auto": ["folds=2"]}.get(arguments[0], [])
        status, out, err = cli(*arguments, *added)
        assert status == 0, err
        if command == commands[0]:
            assert re.search(r"^> (.*)", README, re.MULTILINE)[1] in samples.one_line(out)
        model = next(iter(re.findall(r"textsweep predict (\S+)", out)), model)
    assert [row["predicted"] for row in samples.read_csv("labelled.csv")] == ["food", "sport"]
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], {})


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
