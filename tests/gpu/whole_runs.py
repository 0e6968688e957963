"""Whole runs on the device in TEXTSWEEP_TEST_DEVICE, which is "simulated" unless it is set.

test_second_device.py and benchmarks/gpu.sh run this file, in a process of its own.
"""

import os

import numpy as np
import pytest
import torch

import samples
import textsweep
from textsweep.system import devices
from textsweep_plugins.transformer.network import Network

DEVICE = os.environ.get("TEXTSWEEP_TEST_DEVICE", "simulated")
if DEVICE == "simulated":
    import simulated  # noqa: F401 - it defines the device

TEXTS = ["soup and bread", "a goal in the match", ""]


@pytest.fixture
def second_device(monkeypatch):
    """Makes `device=auto` choose the device under test wherever it would choose a GPU."""
    monkeypatch.setattr(devices, "_available_gpus", lambda: [DEVICE])
    monkeypatch.setattr(devices, "_CUDA", DEVICE)


@pytest.fixture
def models(sentence_model):
    return {
        "han": [*samples.HAN, "model.epochs=1"],
        "transformer": ["model=transformer", f"model.name={sentence_model}", "model.epochs=1"],
        "sentence": ["embedder=sentence", f"embedder.name={sentence_model}"],
        "layers": ["embedder=sentence", f"embedder.name={sentence_model}", "embedder.layers=auto"],
    }


@pytest.mark.parametrize("name", ["han", "transformer", "sentence", "layers"])
def test_a_model_trains_explains_saves_and_exports(run, second_device, models, name):
    lean = "explain.texts=2", "learning_curve=false", "explainer.vocabulary.sample=5"
    chosen = [line for line in models[name] if line != "device=cpu"]
    result = run(*samples.table(), *chosen, *lean)
    assert result.tags["device"] == DEVICE
    on_device, on_cpu = (textsweep.load(result.folder, device=d) for d in ("auto", "cpu"))
    expected = on_cpu.predict_proba(TEXTS)
    np.testing.assert_allclose(on_device.predict_proba(TEXTS), expected, atol=2e-3)
    assert len(on_device.explain(TEXTS[:2]).texts) == 2
    textsweep.export(on_device, "served")
    np.testing.assert_allclose(textsweep.load("served").predict_proba(TEXTS), expected, atol=2e-3)


def test_a_tensor_that_is_left_on_the_cpu_fails_a_run(run, second_device, models, monkeypatch):
    def forgetting_to_move(network, texts):
        ids = torch.tensor([ids[:1] for ids in texts])
        return network._scores(torch.ones_like(ids), input_ids=ids)

    monkeypatch.setattr(Network, "forward", forgetting_to_move)
    with pytest.raises(RuntimeError, match="same device"):
        run(*samples.table(), *models["transformer"], *samples.QUICK)


def test_a_result_that_is_left_on_the_device_is_no_array():
    with pytest.raises((RuntimeError, TypeError)):
        torch.ones(2, device=DEVICE).numpy()
