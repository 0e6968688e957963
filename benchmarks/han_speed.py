"""Times the HAN against padded and packed `nn.GRU`, and against its matrix products alone.

    PYTHONPATH=plugins python benchmarks/han_speed.py [--device cuda] [--scaling]

It needs only torch and numpy. The documents are drawn at random, with the lengths and word
frequencies of food reviews, at the sizes of experiment=amazon_han.
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from textsweep_plugins.han.attention import Attention
from textsweep_plugins.han.batches import Batch, Encoded, Layout
from textsweep_plugins.han.network import Network, Output, Shape
from textsweep_plugins.han.trainer import Examples, Schedule, Trainer

SENTENCES, WORDS, BATCH = 15, 50, 50
SHAPE = Shape(6001, 0, dimensions=100, hidden_size=100, attention_size=100, classes=2)
SCHEDULE = Schedule(BATCH, True, "sgd", 0.8, 1e-10, None, 0, 0, False)


class Padded(Network):
    """The usual way: every document filled up to 15 sentences of 50 words, and masked."""

    def forward(self, batch: Batch) -> Output:
        words, sentences = _mask(batch.words, WORDS), _mask(batch.sentences, SENTENCES)
        real = torch.zeros(*sentences.shape, WORDS, dtype=torch.bool, device=self.device)
        real[sentences] = words
        ids = torch.zeros_like(real, dtype=torch.long)
        ids[real] = batch.vocabulary[batch.tokens[batch.words.rows]]
        vectors = nn.functional.embedding(ids.flatten(0, 1), self.embedding)
        vectors = _level(self.word_gru, self.word_attention, vectors, real.flatten(0, 1))
        vectors = vectors.unflatten(0, sentences.shape)
        scores = self.output(_level(self.sentence_gru, self.sentence_attention, vectors, sentences))
        return Output(scores, scores[:0], scores[:0])

    def predict(self, documents: Encoded) -> Output:
        runs = np.array_split(np.arange(len(documents)), max(1, len(documents) // BATCH))
        with torch.inference_mode():
            parts = [self(documents.take(run).batch(self.device)) for run in runs]
        return Output(*(torch.cat(column).cpu() for column in zip(*parts, strict=True)))


class Packed(Network):
    """The usual way to spare the GRU the padding: pack its inputs, and unpack its states."""

    def forward(self, batch: Batch) -> Output:
        vectors = self.look_up(batch.vocabulary)[batch.tokens[batch.words.rows]]
        for gru, attention, layout in (
            (self.word_gru, self.word_attention, batch.words),
            (self.sentence_gru, self.sentence_attention, batch.sentences),
        ):
            real = _mask(layout, len(layout.steps))
            padded = vectors.new_zeros(*real.shape, vectors.shape[1]).index_put((real,), vectors)
            packed = rnn.pack_padded_sequence(padded, real.sum(1).cpu(), True, False)
            vectors = _attend(attention, rnn.pad_packed_sequence(gru(packed)[0], True)[0], real)
        scores = self.output(vectors)
        return Output(scores, scores[:0], scores[:0])

    predict = Padded.predict


def _mask(layout: Layout, width: int) -> Tensor:
    return torch.arange(width, device=layout.owner.device) < torch.bincount(layout.owner)[:, None]


def _level(gru: nn.GRU, attention: Attention, inputs: Tensor, real: Tensor) -> Tensor:
    return _attend(attention, gru(inputs.transpose(0, 1))[0].transpose(0, 1), real)


def _attend(attention: Attention, states: Tensor, real: Tensor) -> Tensor:
    scores = attention.project(states).tanh() @ attention.context
    return (scores.masked_fill(~real, -1e4).softmax(1)[..., None] * states).sum(1)


def reviews(count: int) -> Examples:
    draw = np.random.default_rng(0)
    documents = draw.lognormal(1.35, 0.7, count).round().clip(1, SENTENCES).astype(np.int64)
    lengths = draw.gamma(2.6, 5.7, documents.sum()).round().clip(1, WORDS).astype(np.int64)
    zipf = 1 / (np.arange(SHAPE.trained_words) + 2.7) ** 1.05
    ids = draw.choice(SHAPE.trained_words, lengths.sum(), p=zipf / zipf.sum())
    return Examples(Encoded(ids, lengths, documents), draw.integers(2, size=count), np.ones(count))


def seconds(work: Callable[[], object], device: torch.device) -> float:
    started = time.perf_counter()
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def floor(documents: Encoded, device: torch.device) -> float:
    """Seconds for the products of one forward pass, at the best rate of a large product.

    Every real word and sentence counts, and no padding. Training takes three times as many.
    """
    size = SHAPE.hidden_size

    def products(inputs: int) -> int:
        return 2 * 3 * size * (inputs + size) + 2 * size * SHAPE.attention_size

    total = len(documents.ids) * products(SHAPE.dimensions)
    total += len(documents.sentence_lengths) * products(2 * size)
    square = torch.randn(2048, 2048, device=device)
    return total / 2048**3 * min(seconds(lambda: square @ square, device) for _ in range(10))


def timed(network: Network, schedule: Schedule, data: Examples) -> tuple[float, float]:
    """Seconds for an epoch and for predicting, after a warm-up."""
    network.set_word_vectors(0.3 * torch.randn(SHAPE.trained_words, SHAPE.dimensions))
    trainer, random = Trainer(network, schedule), np.random.default_rng(0)
    trainer.train_epoch(reviews(3 * BATCH), random, lambda _: None)
    return (
        seconds(partial(trainer.train_epoch, data, random, lambda _: None), network.device),
        seconds(partial(network.predict, data.documents), network.device),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--scaling", action="store_true", help="also ten times the documents")
    args = parser.parse_args()
    device, data = args.device, reviews(args.documents)
    print(f"{args.documents:,} documents, {len(data.documents.ids):,} words, on {device}")

    flat = Network(SHAPE)
    flat.reference = True
    others = {
        "nn.GRU on our flat rows": (flat, SCHEDULE, data),
        "packed nn.GRU": (Packed(SHAPE), SCHEDULE, data),
        "padded nn.GRU": (Padded(SHAPE), SCHEDULE, data),
    }
    if device.type == "cuda":
        others["mixed precision"] = Network(SHAPE), replace(SCHEDULE, mixed_precision=True), data
    if args.scaling:
        others["ten times the documents"] = Network(SHAPE), SCHEDULE, reviews(10 * args.documents)

    # Ours is short, and a machine's speed drifts, so it is timed before and after every other.
    ours = [timed(Network(SHAPE).to(device), SCHEDULE, data)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Peak memory, before the other ways run: {peak:.2f} GB")
    least = floor(data.documents, device)
    times = {"matmul floor": (3 * least, least)}
    for name, (network, schedule, examples) in others.items():
        times[name] = timed(network.to(device), schedule, examples)
        ours.append(timed(Network(SHAPE).to(device), SCHEDULE, data))
    print("Our epochs:", *(f"{epoch:.2f} s" for epoch, _ in ours))

    means = np.mean(ours, axis=0)
    print(f"{'':24} {'epoch':>18} {'prediction':>18}")
    for name, pair in {"textsweep": means, **times}.items():
        cells = (f"{t:8.2f} s {t / mean:6.2f}x" for t, mean in zip(pair, means, strict=True))
        print(f"{name:24}", *cells)


if __name__ == "__main__":
    main()
