"""The server answers concurrent requests together, and each as it would alone."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from textsweep.classifier.saved_model import load_predictor
from textsweep.serving import app
from textsweep.serving.answers import Answerer
from textsweep.serving.batching import Batcher

SAVED = Path(__file__).parent / "saved_models/format5"
REQUESTS = [
    {"texts": ["soup and bread", ""]},
    {"texts": ["goal " * 3_000]},
    {"texts": []},
    {"texts": ["a late goal"], "top": 1},
    {"text": "no such key"},
    {"rows": [{"text": "zzzz"}]},
]


def comparable(outcomes):
    return [getattr(outcome, "detail", outcome) for outcome in outcomes]


@pytest.mark.parametrize("name", ["union_svm", "sentence_layers_ridge", "static_svm", "vw_linear"])
def test_a_batch_changes_no_answer(name):
    answerer = Answerer(load_predictor(SAVED / name))
    bodies = [json.dumps(request).encode() for request in REQUESTS]
    alone = [app._respond(answerer, [body])[0] for body in bodies]
    assert answerer.can_batch()
    assert comparable(app._respond(answerer, bodies)) == comparable(alone)


def test_a_model_whose_scores_depend_on_the_batch_is_not_batched(monkeypatch):
    predictor = load_predictor(SAVED / "union_svm")
    scores = predictor.scorer.model.scores
    predictor.scorer.model.scores = lambda inputs: (
        scores(inputs) * (1 + len(inputs.documents) / 1e4)
    )
    assert not Answerer(predictor).can_batch()


def test_a_text_that_breaks_the_model_fails_its_own_request_alone():
    predictor = load_predictor(SAVED / "union_svm")
    scores = predictor.scorer.model.scores
    predictor.scorer.model.scores = lambda inputs: (
        scores(inputs) * (1 // ("poison" not in inputs.documents.texts))
    )
    bodies = [json.dumps({"texts": [text]}).encode() for text in ("soup", "poison", "goal")]
    outcomes = app._respond(Answerer(predictor), bodies)
    assert [getattr(outcome, "status_code", 200) for outcome in outcomes] == [200, 500, 200]


def test_a_lone_request_starts_at_once_and_a_stuck_one_holds_up_no_other():
    batches, released = [], threading.Event()

    def respond(bodies):
        batches.append(list(bodies))
        if b"stuck" in bodies:
            released.wait()
        return [body.decode() for body in bodies]

    async def send():
        batcher = Batcher(respond, ThreadPoolExecutor(2), is_enabled=True)
        stuck = asyncio.create_task(batcher.response(b"stuck"))
        others = await asyncio.gather(*map(batcher.response, (b"a", b"b", b"c")))
        released.set()
        return [await stuck, *others]

    assert asyncio.run(send()) == ["stuck", "a", "b", "c"]
    assert batches == [[b"stuck"], [b"a", b"b", b"c"]]
