"""`model=llm` against a real chat server. docs/development.md says how to run this."""

import os
import time
from contextlib import suppress

import pytest
import requests

import samples
import textsweep
from loopback import closed_address
from processes import started

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.skipif(
    not os.environ.get("TEXTSWEEP_TEST_LLM"), reason="TEXTSWEEP_TEST_LLM is not set"
)


@pytest.fixture
def real_server(monkeypatch):
    address = closed_address()
    command = (
        "transformers",
        "serve",
        MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        address.split(":")[-1],
    )
    with started(*command, "--dtype", "float32", HF_HUB_DISABLE_TELEMETRY="1") as server:
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                requests.get(f"{address}/health", timeout=60)
                break
            time.sleep(0.5)
        assert server.poll() is None, "transformers serve did not start"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
        yield


def test_a_real_server_answers_and_a_rerun_is_cached(real_server, run):
    model = "model=llm", f"model.name={MODEL}", "model.max_tokens=30", "model.examples=4"
    arguments = *samples.table(2, 20), *model, "model.concurrency=2", "model.timeout=300"
    result = run(*arguments)
    print({name: value for name, value in result.metrics.items() if name.startswith("calls/")})
    assert result.metrics["calls/new"] == result.metrics["calls/total"] == 12
    assert result.metrics["calls/input_tokens"] > 12 * 50
    assert result.metrics["calls/unmapped"] < 12
    predicted = {row["predicted"] for row in samples.read_csv(result.folder / "predictions.csv")}
    assert predicted <= {"food", "sport", ""}
    assert run(*arguments).metrics["calls/new"] == 0
    assert textsweep.load(result.folder).predict(["Soup with bread."])[0] in ("food", "sport", None)
