"""Fine-tuning on each device. These need only torch and transformers, and no hub:

PYTHONPATH=framework:plugins python -m unittest discover tests/gpu
"""

import tempfile
import unittest
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import BertConfig, BertModel

import bare
from textsweep.epochs import seeded, train_epochs
from textsweep_plugins.transformer.network import Network
from textsweep_plugins.transformer.trainer import Examples, Schedule, Trainer

SCHEDULE = Schedule(6, 10, 0.005, 0.1, 0.01, freeze_embedding=False, mixed_precision=False)


def planted(count, seed):
    """Random texts in which the id 1 or 2 gives the class."""
    draw, targets = np.random.default_rng(seed), np.arange(count) % 2
    texts = [[*draw.integers(3, 25, draw.integers(1, 9)).tolist(), 1 + int(t)] for t in targets]
    return Examples(texts, targets, np.ones(count))


def tiny(width=16, layers=1):
    config = BertConfig(
        vocab_size=25,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=4 * width,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    with seeded(0):
        return Network(BertModel(config), 2, 0)


class OnDevice:
    device = "cpu"

    def trained(self, schedule=SCHEDULE, epochs=6, checkpoint=None, network=None):
        network, train = (network or tiny()).to(self.device), planted(100, 0)
        trainer = Trainer(network, schedule, train)
        steps = trainer.train_epoch, partial(trainer.validate, planted(20, 1))
        data, context = bare.training(train, checkpoint), bare.Context(self.device)
        train_epochs(network, *steps, data, context, epochs=epochs, state={"t": trainer})
        return network, [epoch["train_loss"] for epoch in context.epochs]

    def accuracy_on_a_cpu(self, network):
        test = planted(50, 2)
        return (network.cpu().predict(test.texts).argmax(1) == test.targets).mean()

    def test_what_it_learns_works_on_a_cpu(self):
        assert self.accuracy_on_a_cpu(self.trained()[0]) >= 0.95

    def test_it_learns_in_mixed_precision(self):
        network, _ = self.trained(replace(SCHEDULE, mixed_precision=True))
        assert self.accuracy_on_a_cpu(network) >= 0.95

    def test_it_goes_on_from_a_checkpoint(self):
        with tempfile.TemporaryDirectory() as folder:
            self.trained(epochs=2, checkpoint=Path(folder, "checkpoint"))
            _, resumed = self.trained(checkpoint=Path(folder, "checkpoint"))
        np.testing.assert_allclose(resumed, self.trained()[1], atol=1e-3)

    def test_smaller_passes_after_memory_runs_out_learn_the_same(self):
        def refuse_many(_, inputs):
            if len(inputs[0]) > 3:
                raise torch.OutOfMemoryError("CUDA out of memory")

        network = tiny()
        network.register_forward_pre_hook(refuse_many)
        np.testing.assert_allclose(self.trained(network=network)[1], self.trained()[1], atol=1e-3)


class TestCpu(OnDevice, unittest.TestCase):
    pass


@unittest.skipUnless(torch.cuda.is_available(), "there is no CUDA GPU")
class TestCuda(OnDevice, unittest.TestCase):
    device = "cuda"

    def test_it_goes_on_when_memory_really_runs_out(self):
        network = tiny(width=256, layers=8).cuda()
        long_texts = Examples([[3] * 500] * 64, np.arange(64) % 2, np.ones(64))
        trainer = Trainer(network, replace(SCHEDULE, batch_size=64), long_texts)
        before, total = network.tokens_a_pass, torch.cuda.mem_get_info()[1]
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(1e9 / total)
        try:
            loss = trainer.train_epoch(np.random.default_rng(0), lambda _: None)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        assert np.isfinite(loss)
        assert network.tokens_a_pass < before


@unittest.skipUnless(torch.backends.mps.is_available(), "there is no Apple GPU")
class TestMps(OnDevice, unittest.TestCase):
    device = "mps"
