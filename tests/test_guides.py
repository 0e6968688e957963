"""Each guide runs from top to bottom."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

from loopback import closed_address
from processes import started
from textsweep.annotation.page import Action
from textsweep.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("converted_once")]

ROOT = Path(__file__).parents[1]
SET_UP = ROOT / "docs/guides/README.md"
GUIDES = sorted({*ROOT.glob("docs/guides/*.md")} - {SET_UP})
# What each says that the reader will see, as patterns.
PROMISED = {
    "another-language": [r"multilingual-MiniLM-L12-v2\): \w+ [01]\.\d{3}", r"roto"],
    "better-labels": [
        r"On the same test rows, .* is not significantly different from",
        r"Wrote 20 rows",
    ],
    "compare-models": [r"\(3 seeds\)", r"look-?up", r"mean +std"],
    "discover-and-label": [r"texts form \d+ classes", r"has 120 labels", r"95% interval"],
    "fine-tune": [r"answers are the same", r"Wrote labelled.csv"],
    "model-plugin": [r"model +model.alpha +dev/accuracy +verdict", r"bayes +0.1"],
    "no-labels": [r"its accuracy is unknown", r"accuracy is (0\.[5-9]|1\.0)", r"Wrote 50 rows"],
    "pairs": [
        r"test pairs have a text that is also",
        r"\['duplicate', 'different'\]",
        r"Wrote served",
    ],
    "ratings-and-numbers": [r"mae is 0\.[0-4]", r"refund \[(2[5-9]|3[0-4])\."],
    "replace-a-prompt": [
        r"up to 200 calls to stand-in at 127.0.0.1",
        r"The replies were: \"I'm not sure\"",
        r"agreement with stand-in is",
        r"\(0 from new calls, [1-9]\d+ from the cache\)",
        r"In a cascade, student/best answers the 7\d\.\d%",
        r"Texts that the fallback answers: [1-9]",
    ],
    "shares": [r"2025-07-21: billing [67]\d\.", r"labelled rows together", r"Passed: new"],
    "several-annotators": [r"agreement\W+ann \d+ 0\.9", r"alpha\) is 0\.\d", r"labels from 'team'"],
    "several-labels": [r"several labels", r"f1_micro", r"\[\['billing', 'shipping'\]\]"],
    "several-targets": [
        r"Each class of issue belongs to one class of team",
        r"'predicted_issue': 'double charge', 'predicted_priority': 'high'",
        r"team billing issue unsure",
    ],
    "spreadsheet-to-service": [r"95% interval", r'"predicted": "account"', r"Wrote labelled.csv"],
    "sure-cases": [r"coverage", r"answered_accuracy", r"account a person", r"shares have drifted"],
}
DOWNLOADING = (
    "another-language",
    "discover-and-label",
    "fine-tune",
    "no-labels",
    "pairs",
    "replace-a-prompt",
)
LESS_WORK = {  # for the commands that take longest
    "fine-tune": ["sample=80"],
    "another-language": ["candidate=words,encoder", "model.C=1", "folds=2"],
    "discover-and-label": ["candidate=words"],
    "replace-a-prompt": ["candidate=words", "folds=2"],
    "no-labels": ["plan.encoders=[intfloat/e5-small-v2]"],
    "pairs": [
        "candidate=layers",
        "folds=2",
        "plan.encoders=[sentence-transformers/all-MiniLM-L6-v2]",
    ],
}


def label_the_first_choices(page, port):
    """Stands in for the reader at the labelling page."""
    question = page.respond(Action(name="next", tab="a"))["question"]
    for _ in range(120):
        answer = Action(name="answer", tab="a", labels=question["classes"][:1], **question)
        question = page.respond(answer)["question"]


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_runs_and_prints_what_it_promises(guide, store, request, monkeypatch, capfd):
    if guide.stem in DOWNLOADING:
        pytest.importorskip("sentence_transformers")
        pytest.importorskip("submitit")
    else:
        request.getfixturevalue("no_sentence_extra")
    monkeypatch.setattr("textsweep.plugin.registry._registered", {})
    monkeypatch.setattr("textsweep.api.embedding._MAX_WORK", 0)  # only the fastest encoder
    monkeypatch.setattr("textsweep.annotation.page.make_app", label_the_first_choices)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    Path("examples").symlink_to(ROOT / "examples")
    text = SET_UP.read_text("utf-8") + guide.read_text("utf-8")
    text, names = text.replace("5077", closed_address().split(":")[-1]), {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif "stand_in_llm.py" in block:  # on a free port, and for as long as the test runs
            monkeypatch.syspath_prepend(ROOT / "examples")
            request.getfixturevalue("llm").reply = importlib.import_module("stand_in_llm").reply
        elif not block.startswith("textsweep"):
            with started("bash", "-ec", block) as process:
                assert process.wait() == 0, block
            if "cd scratch" in block:
                shutil.copy("mlflow.db", "scratch")  # an empty one, which takes seconds to make
                monkeypatch.chdir("scratch")
        else:
            for command in block.replace("\\\n", "").splitlines():
                arguments = shlex.split(command)[1:]
                added = (
                    LESS_WORK.get(guide.stem, [])
                    if re.search("=auto|=transformer", command)
                    else []
                )
                assert main([*arguments, *added]) == 0, command
    printed = " ".join("".join(capfd.readouterr()).split())
    assert [one for one in PROMISED[guide.stem] if not re.search(one, printed)] == [], printed
    for path in re.findall(r"`(\w+/\w+\.\w+)`", text):
        assert Path(path).exists()
