"""What `model=llm` does when its server throttles, fails or misbehaves, and when it is killed."""

import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path

import pytest

import samples
from chat_server import Response, completion, error
from processes import TEXTSWEEP, started
from samples import LLM, one_line, topic_reply
from textsweep import AnswersError, Documents, Inputs, NoAnswer
from textsweep.plugin.meter import CallCount, Meter
from textsweep_plugins.models import LlmOptions
from textsweep_plugins.models.llm import PromptedModel
from textsweep_plugins.models.llm.client import _retry_after
from textsweep_plugins.models.llm.prompts import Example, Task
from textsweep_plugins.models.llm.replies import cache_key

OPTIONS = LlmOptions("chatty", None, 0, None, None, 1_000, 100, 4, 30)
TASK = Task({"food": "Things to eat", "sport": ""}, False, False, (), None)
TEXTS = [f"soup {number}" for number in range(20)]


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("textsweep_plugins.models.llm.client._FIRST_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def meter():
    return Meter(Path("cache"), max_calls=1_000)


def ask(meter, texts=TEXTS, **options):
    model = PromptedModel(replace(OPTIONS, **options), TASK, None)
    return model.answers(Inputs(Documents(texts), None), meter)


def test_the_key_of_a_reply_never_changes():
    """If this fails, an upgrade would make users pay again for replies that they have."""
    prompts = [
        TASK.prompt("Soup", ["food", "sport"], [Example("Goal", ["sport"])]),
        replace(TASK, is_multilabel=True, instructions="Be brief.").prompt("Soup", ["food"], []),
        replace(TASK, is_ordered=True, pair_columns=("a", "b")).prompt("Soup", ["food"], []),
    ]
    assert [cache_key("host/v1", "chatty", prompt)[:12] for prompt in prompts] == [
        "77ccbeb7ce02",
        "f051c01ae7ec",
        "0653bb929eca",
    ]


def test_calls_are_concurrent_up_to_the_option_and_equal_texts_share_one(llm, meter):
    together = threading.Barrier(4, timeout=30)

    def reply(text):
        if text != "goal":  # the first call is made alone
            together.wait()
        return text

    llm.reply = reply
    texts = ["goal", *TEXTS, *TEXTS]
    assert ask(meter, texts) == texts
    assert (llm.most_at_once, len(llm.requests)) == (4, 21)


def test_two_jobs_do_not_pay_for_the_same_reply(llm, meter):
    llm.reply = lambda text: time.sleep(0.01) or "food"
    with ThreadPoolExecutor(2) as jobs:
        assert list(jobs.map(ask, [meter, meter])) == [["food"] * 20] * 2
    assert len(llm.requests) == 20


def test_retry_after_holds_every_thread_back_and_a_throttled_call_is_not_counted(llm, meter):
    arrivals, together = [], threading.Barrier(4, timeout=30)

    def reply(text):
        arrivals.append(time.monotonic())
        if 2 <= len(arrivals) <= 5:
            together.wait()
            return error(429, "Slow down", Retry_After="0.3")
        return "food"

    llm.reply, meter.max_calls = reply, 20
    assert ask(meter) == ["food"] * 20
    assert min(arrivals[5:]) - max(arrivals[1:5]) >= 0.3
    assert meter.count.value() == 20


def test_retry_after_may_be_a_date_or_nonsense():
    assert 50 < _retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert _retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert [_retry_after({"retry-after": value}) for value in ("soon", "-1", "nan")] == [None] * 3


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, "No"), "Check OPENAI_API_KEY"),
        (error(429, "You exceeded your quota", "insufficient_quota"), "quota or credit is used up"),
        (error(404, "No such model"), "Check model.name"),
        (error(429, "Daily limit", Retry_After="86400"), "limiting your rate"),
    ],
)
def test_a_hopeless_error_costs_one_request(response, cause, llm, meter):
    llm.reply = lambda text: response
    with pytest.raises(AnswersError, match=cause):
        ask(meter)
    assert len(llm.requests) == 1


def test_a_quota_that_runs_out_keeps_the_answers_so_far_and_a_rerun_asks_for_the_rest(llm, meter):
    exhausted = error(429, "No credit", "insufficient_quota")
    llm.reply = lambda text: "food" if len(llm.requests) <= 7 else exhausted
    with pytest.raises(AnswersError) as raised:
        ask(meter, concurrency=1)
    assert raised.value.answers == ["food"] * 7 + [NoAnswer("not asked")] * 13
    assert len(llm.requests) == 8
    llm.reply = lambda text: "sport"
    assert ask(meter) == ["food"] * 7 + ["sport"] * 13


@pytest.mark.parametrize(
    "failure",
    [
        error(503, "Overloaded"),
        Response(200, b"<html>Sign in</html>"),
        Response(200, {"choices": []}),
        Response(200, {"choices": [{"message": None}]}),
        Response(200, {"choices": [{"message": {"content": 7}}]}),
        Response(200, ["food"]),
    ],
    ids=str,
)
def test_a_malformed_response_is_retried_and_never_cached(failure, llm, meter):
    llm.reply = lambda text: failure
    with pytest.raises(AnswersError, match=f"The server {llm.host}"):
        ask(meter)
    assert len(llm.requests) < 4 * 12  # so it gave up before it had tried every text
    llm.requests.clear()
    llm.reply = lambda text: failure if llm.texts.count(text) == 1 else "food"
    assert ask(meter) == ["food"] * 20


def test_a_timeout_is_retried_and_counts_towards_the_limit(llm, meter):
    released = threading.Event()
    llm.reply = lambda text: released.wait(30) and "food"
    meter.max_calls = 6
    with pytest.raises(AnswersError, match=r"did not reply within 0\.05 seconds"):
        ask(meter, ["soup"], timeout=0.05)
    with pytest.raises(AnswersError, match="limit of 6 calls"):
        ask(meter, ["soup"], timeout=0.05)
    released.set()
    assert meter.count.value() == 6


def test_one_text_that_always_fails_does_not_stop_the_others(llm, meter):
    failures = {
        TEXTS[0]: error(500, "Oops"),
        TEXTS[5]: error(400, "Too long", "context_length_exceeded"),
    }
    llm.reply = lambda text: failures.get(text, "food")
    answers = ask(meter)
    assert (answers[0], answers[5]) == (
        NoAnswer("the call failed"),
        NoAnswer("rejected by the server"),
    )
    assert answers.count("food") == 18


def test_a_server_that_is_not_running_is_named(meter, stopped_server):
    with pytest.raises(AnswersError, match=f"{stopped_server[7:]} could not be reached"):
        ask(meter)
    assert meter.count.value() == 0


def test_parameters_that_a_server_rejects_are_left_out(llm, meter):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        "response_format": "Unknown field",
    }

    def reply(text):
        rejected = [message for name, message in complaints.items() if name in llm.current.request]
        return error(400, rejected[0]) if rejected else "food"

    llm.reply = reply
    assert ask(meter) == ["food"] * 20
    assert len(llm.requests) == 23
    assert llm.requests[-1]["max_completion_tokens"] == 100


def test_a_reply_that_was_cut_off_is_asked_for_again_only_with_more_tokens(llm, meter):
    llm.reply = lambda text: completion("foo", "length")
    assert (
        ask(meter, ["soup"])
        == ask(meter, ["soup"])
        == [NoAnswer("cut off; raise model.max_tokens")]
    )
    llm.reply = lambda text: [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "text", "text": "food"},
    ]
    assert ask(meter, ["soup"], max_tokens=500) == ask(meter, ["soup"]) == ["food"]
    assert len(llm.requests) == 2


def test_processes_share_a_count_which_starts_again_each_hour(monkeypatch):
    counts = [CallCount(Path("calls"), is_hourly=True) for _ in range(2)]
    assert [counts[turn % 2].add(1, 3) for turn in range(4)] == [True, True, True, False]
    later = time.time() + 3_601
    monkeypatch.setattr(time, "time", lambda: later)
    assert (counts[1].add(1, 3), counts[0].value()) == (True, 1)


@pytest.mark.slow
def test_a_killed_run_pays_again_only_for_the_calls_that_were_under_way(llm, cli):
    stalled, released = threading.Event(), threading.Event()

    def reply(text):
        if len(llm.requests) > 10 and not released.is_set():
            stalled.set()
            released.wait(60)
        return topic_reply(text)

    llm.reply = reply
    arguments = *samples.table(), *LLM, "model.concurrency=1"
    Path("texts.txt").write_text("\n".join(TEXTS))
    released.set()
    assert cli(*arguments, "hydra.run.dir=prompt")[0] == 0
    llm.requests.clear()
    released.clear()
    command = "predict", "prompt", "texts.txt", "-o", "out.csv"
    with started(*TEXTSWEEP, *command) as process:
        assert stalled.wait(120)
        os.kill(process.pid, signal.SIGKILL)
    released.set()
    assert cli(*command)[0] == 0
    assert Counter(Counter(llm.texts).values()) == {1: 19, 2: 1}
    assert [row["predicted"] for row in samples.read_csv("out.csv")] == ["food"] * 20


@pytest.mark.slow
def test_no_output_holds_the_key_even_if_the_server_repeats_it(llm, cli, store, monkeypatch):
    printed = []
    for name, reply in {
        "echoes": lambda text: f"Your key is {llm.key}" if "soup" in text else topic_reply(text),
        "rejects": lambda text: error(400, f"Bad request from {llm.key}"),
        "fails": lambda text: error(500, f"Traceback: token={llm.key}"),
    }.items():
        llm.reply = reply
        status, *streams = cli(
            *samples.table(), "model=llm", f"model.name={name}", "hydra.verbose=true"
        )
        assert status == (name != "echoes")
        printed += streams
    monkeypatch.setenv("OPENAI_API_KEY", f"{llm.key}-wrong")
    status, *streams = cli(*samples.table(), *LLM)
    assert "did not accept the key" in one_line(streams[1])
    assert "Your key is ***" in one_line("".join(printed))
    assert llm.key not in "".join("".join([*printed, *streams]).split())
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert {"mlflow.db", "textsweep.log", "run.json"} <= {path.name for path in files}
    assert not [path for path in files if llm.key.encode() in path.read_bytes()]
