"""Times fine-tuning and prediction against a plain padded loop, with no data and no hub.

    PYTHONPATH=framework:plugins python benchmarks/fine_tuning_speed.py [--device cuda]

The encoder has e5-small's shape and random weights, and the texts are random tokens with the
lengths of sentences. It needs only torch and transformers.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from transformers import BertConfig, BertModel

from textsweep_plugins.transformer.network import Network
from textsweep_plugins.transformer.trainer import Examples, Schedule, Trainer

BATCH = 32
CONFIG = BertConfig(hidden_size=384, num_attention_heads=12, intermediate_size=1536)


def plain_epoch(network: Network, optimizer: torch.optim.Optimizer, data: Examples) -> None:
    network.train()
    for start in range(0, len(data.texts), BATCH):
        rows = slice(start, start + BATCH)
        targets = torch.tensor(data.targets[rows], device=network.device)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(data.texts[rows]), targets).backward()
        optimizer.step()


def plain_prediction(network: Network, data: Examples) -> None:
    network.eval()
    with torch.no_grad():
        for start in range(0, len(data.texts), BATCH):
            network(data.texts[start : start + BATCH]).cpu()


def seconds_for(work: Callable[[], object], device: str) -> float:
    """The time of a second call, since the first one also loads the device's kernels."""
    for _ in range(2):
        started = time.perf_counter()
        work()
        torch.zeros(1, device=device).item()  # waits for the device
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--texts", type=int, default=5_000)
    args = parser.parse_args()
    random = np.random.default_rng(0)
    lengths = random.lognormal(3.2, 0.5, args.texts).clip(4, 128).astype(int)
    texts = [random.integers(1, CONFIG.vocab_size, length).tolist() for length in lengths]
    data = Examples(texts, np.arange(args.texts) % 2, np.ones(args.texts))
    ours, plain = (Network(BertModel(CONFIG), 2, 0).to(args.device) for _ in range(2))
    trainer = Trainer(ours, Schedule(2, BATCH, 1e-4, 0.1, 0.01, True, True), data)
    pairs = {
        "An epoch": (
            partial(trainer.train_epoch, random, lambda _: None),
            partial(plain_epoch, plain, torch.optim.AdamW(plain.parameters(), 1e-4), data),
        ),
        "Prediction": (partial(ours.predict, texts), partial(plain_prediction, plain, data)),
    }
    for title, pair in pairs.items():
        fast, slow = (seconds_for(work, args.device) for work in pair)
        print(
            f"{title}: {fast:.2f} s; the plain loop {slow:.2f} s; {slow / fast:.1f} times as long"
        )


if __name__ == "__main__":
    main()
