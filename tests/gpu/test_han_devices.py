"""The network on each device. These need only torch and numpy, so they run on a bare machine:

PYTHONPATH=framework:plugins python -m unittest discover tests/gpu
"""

import copy
import importlib.util
import tempfile
import unittest
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import bare
from textsweep.epochs import seeded, train_epochs
from textsweep_plugins.han.batches import Encoded
from textsweep_plugins.han.network import Network, Shape
from textsweep_plugins.han.trainer import Examples, Schedule, Trainer

SHAPE = Shape(20, 5, dimensions=8, hidden_size=8, attention_size=8, classes=2)
SCHEDULE = Schedule(10, False, "adam", 0.02, 1e-10, 5.0, 0.05, 0.9, False)


def planted(count, seed):
    """Random documents in which the word 1 or 2 gives the class."""
    draw = np.random.default_rng(seed)
    targets, documents = np.arange(count) % 2, []
    for target in targets:
        lengths = draw.integers(1, 7, draw.integers(1, 4))
        documents.append([draw.integers(3, 25, length).tolist() for length in lengths])
        documents[-1][0][-1] = 1 + int(target)
    return Examples(Encoded.of(documents), targets, np.ones(count))


class OnDevice:
    device = "cpu"

    def network(self):
        torch.manual_seed(0)
        network = Network(SHAPE)
        network.set_word_vectors(torch.randn(25, 8))
        network.reference = True  # on a CPU too, the code that a GPU runs
        return network.to(self.device)

    def trained(self, schedule=SCHEDULE, epochs=6, checkpoint=None):
        """The trained network, and each epoch's metrics."""
        trainer, train = Trainer(self.network(), schedule), planted(100, 0)
        steps = partial(trainer.train_epoch, train), partial(trainer.validate, planted(20, 1))
        data, context = bare.training(train, checkpoint), bare.Context(self.device)
        train_epochs(trainer.average, *steps, data, context, epochs=epochs, state={"t": trainer})
        return trainer.average, context.epochs

    def accuracy_on_a_cpu(self, trained):
        network, test = Network(SHAPE), planted(50, 2)
        network.load_state_dict(trained[0].state_dict())
        return (network.predict(test.documents).scores.argmax(1).numpy() == test.targets).mean()

    def test_scores_and_gradients_are_those_of_the_fast_cpu_path(self):
        there = self.network()
        here = copy.deepcopy(there).cpu()
        here.reference, tensors_by_device = False, []
        for network in (here, there):
            output = network(planted(30, 0).documents.batch(network.device))
            output.scores.square().mean().backward()
            tensors_by_device.append([*output, *(weights.grad for weights in network.parameters())])
        for ours, theirs in zip(*tensors_by_device, strict=True):
            torch.testing.assert_close(ours, theirs.cpu(), atol=2e-3, rtol=1e-2)  # cuDNN uses TF32

    def test_what_it_learns_works_on_a_cpu(self):
        assert self.accuracy_on_a_cpu(self.trained()) >= 0.95

    def test_it_learns_in_mixed_precision(self):
        assert self.accuracy_on_a_cpu(self.trained(replace(SCHEDULE, mixed_precision=True))) >= 0.95

    def test_it_learns_several_labels_in_mixed_precision(self):
        single, random = planted(100, 0), np.random.default_rng(0)
        train = replace(single, targets=np.stack([single.targets == 1, np.ones(100, bool)], 1))
        trainer = Trainer(self.network(), replace(SCHEDULE, mixed_precision=True))
        for _ in range(8):
            trainer.train_epoch(train, random, lambda _: None)
        assert ((trainer.validate(train)[0] > 0) == train.targets).mean() >= 0.95

    def test_it_goes_on_from_a_checkpoint(self):
        with tempfile.TemporaryDirectory() as folder:
            self.trained(epochs=2, checkpoint=Path(folder, "checkpoint"))
            resumed = self.trained(checkpoint=Path(folder, "checkpoint"))
        losses = [[m["train_loss"] for m in epochs] for _, epochs in (resumed, self.trained())]
        np.testing.assert_allclose(*losses, atol=1e-2)

    def test_seeding_repeats_and_leaves_the_callers_generator_alone(self):
        draws = []
        for caller in (1, 2):
            torch.manual_seed(caller)
            expected = torch.rand(3, device=self.device)
            torch.manual_seed(caller)
            with seeded(0, self.device):
                draws.append(torch.rand(3, device=self.device))
            assert torch.equal(torch.rand(3, device=self.device), expected)
        assert torch.equal(*draws)


class TestCpu(OnDevice, unittest.TestCase):
    pass


@unittest.skipUnless(torch.cuda.is_available(), "there is no CUDA GPU")
class TestCuda(OnDevice, unittest.TestCase):
    device = "cuda"

    def test_an_epoch_reports_its_use_of_the_gpu(self):
        metrics = self.trained()[1][-1]
        assert metrics["gpu_peak_memory_mb"] > 0
        if importlib.util.find_spec("pynvml"):
            assert 0 <= metrics["gpu_utilisation_percent"] <= 100
