"""Plugins that are registered without a package, among them a network on the shared epoch loop."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import samples
import textsweep
from samples import QUICK
from textsweep import Corpus, Registration, Split, UserError
from textsweep.epochs import seeded, train_epochs
from textsweep.testing import check_model

SAVED = Path(__file__).parent / "saved_models/format1"


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr("textsweep.plugin.registry._registered", {})


@dataclass
class Options:
    epochs: int = 12


def bags(documents):
    counts = torch.zeros(len(documents), 256)
    for row, words in enumerate(documents.words):
        for word in words:
            counts[row, zlib.crc32(word.encode()) % 256] = 1
    return counts


@dataclass
class Bag:
    layer: torch.nn.Linear
    device: str = "cpu"

    @classmethod
    def fit(cls, options, data, context):
        with seeded(context.seed):
            layer = torch.nn.Linear(256, len(data.labels))
        optimizer = torch.optim.Adam(layer.parameters(), 0.1)

        def scored(part):
            scores, targets = layer(bags(part.documents)), torch.tensor(part.targets)
            losses = torch.nn.functional.cross_entropy(scores, targets, reduction="none")
            return scores, (losses * torch.tensor(part.weights)).mean()

        def train_epoch(random, advance):
            for rows in np.array_split(random.permutation(len(data.train.targets)), 4):
                optimizer.zero_grad()
                loss = scored(data.train.take(rows))[1]
                loss.backward()
                optimizer.step()
                advance(len(rows))
            return loss.item()

        def validate():
            scores, loss = scored(data.dev)
            return scores.double().numpy(), loss.item()

        state = {"optimizer": optimizer}
        train_epochs(
            layer, train_epoch, validate, data, context, epochs=options.epochs, state=state
        )
        return cls(layer)

    def scores(self, inputs):
        return self.layer(bags(inputs.documents)).detach().double().numpy()

    def save(self, folder):
        save_file(self.layer.state_dict(), folder / "weights")

    @classmethod
    def load(cls, folder, device="cpu"):
        weights = load_file(folder / "weights")
        layer = torch.nn.Linear(256, len(weights["bias"]))
        layer.load_state_dict(weights)
        return cls(layer, device)


def register_bag(**more):
    textsweep.register("model", Registration("bag", "A bag of words", Options, Bag, **more))


def test_a_second_network_trains_on_the_shared_loop_and_conforms(run):
    register_bag()
    check_model("bag")
    result = run(*samples.table(), "model=bag", "model.epochs=3", "refit=true")
    assert len(result.epochs) == result.metrics["model/best_epoch"] <= 3
    classifier = textsweep.load(result.folder)
    assert classifier.explain(["the soup"])[0].predicted == "food"


def test_a_model_is_loaded_onto_a_device_if_it_can_use_one(run, monkeypatch):
    register_bag(provides=["gpu"])
    folder = run(*samples.table(), *QUICK, "model=bag", "device=cpu").folder
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert textsweep.load(folder).model.device == "cuda"
    assert textsweep.load(folder, device="cpu").model.device == "cpu"
    register_bag()
    assert textsweep.load(folder, device="cuda").model.device == "cpu"


def test_an_absent_device_is_an_error_for_any_saved_model(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, _, err = cli("explain", SAVED / "tfidf_svm", "--text", "soup", "--device", "cuda")
    assert (status, "device=cuda is not available" in err) == (1, True)
    with pytest.raises(UserError, match="no device 'gpu'"):
        textsweep.load(SAVED / "han", device="gpu")


def test_a_notebooks_changed_code_is_never_served_from_the_cache(run):
    rows = samples.examples()

    def load(options, context):
        return Corpus(Split(*zip(*rows, strict=True)))

    textsweep.register(
        "dataset", Registration("mine", "", Options, load, provides=["deterministic"])
    )
    assert run("dataset=mine", *QUICK).metrics["data/classes"] == 2
    rows = samples.examples(classes=3)
    assert run("dataset=mine", *QUICK, "resume=true").metrics["data/classes"] == 3


@pytest.mark.parametrize(
    ("kind", "name", "more", "message"),
    [
        ("modle", "bag", {}, "The kinds: dataset"),
        ("model", "svm", {}, "is installed"),
        ("model", "bag", {"provides": ["gradient"]}, "Try 'gradients'"),
        ("model", "bag", {"provides": ["gradients"]}, "has no `differentiable`"),
    ],
)
def test_a_mistake_is_refused_as_it_registers(kind, name, more, message):
    with pytest.raises(UserError, match=message):
        textsweep.register(kind, Registration(name, "", Options, Bag, **more))
