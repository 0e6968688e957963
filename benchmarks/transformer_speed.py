"""Times an epoch of `model=transformer` on SST against the transformers `Trainer`.

    pip install accelerate
    PYTHONPATH=framework:plugins python benchmarks/transformer_speed.py TREES [--device cuda]

TREES is trainDevTestTrees_PTB.zip. Both fine-tune the same encoder in batches of 32. The Trainer
pads each batch dynamically, and keeps its other defaults. Beside accelerate, which the Trainer
needs, this needs only torch and transformers.
"""

import argparse
import re
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import torch
import transformers

from textsweep.epochs import seeded
from textsweep_plugins.encoder.opening import open_encoder
from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.tokenizer import tokenizer_from
from textsweep_plugins.transformer.network import Network
from textsweep_plugins.transformer.trainer import Examples, Schedule, Trainer

BATCH, MAX_TOKENS = 32, 128
Split = tuple[list[str], np.ndarray]
Result = tuple[float, dict[str, float]]  # seconds an epoch, and the accuracy on dev and test


def read_sst(trees: Path) -> dict[str, Split]:
    """The sentences that are not neutral, and whether each is positive."""
    splits = {}
    with zipfile.ZipFile(trees) as archive:
        for name in ("train", "dev", "test"):
            lines = archive.read(f"trees/{name}.txt").decode().strip().split("\n")
            lines = [line for line in lines if line[1] != "2"]
            texts = [" ".join(re.findall(r"\(\d ([^()]+)\)", line)) for line in lines]
            texts = [text.replace("-LRB-", "(").replace("-RRB-", ")") for text in texts]
            splits[name] = texts, np.array([int(line[1] > "2") for line in lines])
    return splits


def ours(splits: dict[str, Split], args: argparse.Namespace) -> Result:
    """With the defaults of conf/model/transformer.yaml."""
    with seeded(args.seed, args.device):
        encoder, tokenizer = open_encoder(args.name)
        reader = Reader(tokenizer_from(tokenizer), MAX_TOKENS)
        network = Network(encoder, 2, tokenizer.pad_token_id).to(args.device)
        texts, targets = splits["train"]
        train = Examples(reader.encode(texts), targets, np.ones(len(targets)))
        trainer = Trainer(network, Schedule(args.epochs, BATCH, 1e-4, 0.1, 0.01, True, True), train)
        random, started = np.random.default_rng(args.seed), time.perf_counter()
        for _ in range(args.epochs):
            trainer.train_epoch(random, lambda _: None)
        seconds = (time.perf_counter() - started) / args.epochs
    return seconds, {
        name: (network.predict(reader.encode(splits[name][0])).argmax(1) == splits[name][1]).mean()
        for name in ("dev", "test")
    }


def theirs(splits: dict[str, Split], args: argparse.Namespace) -> Result:
    transformers.set_seed(args.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(args.name, num_labels=2)
    rows = {
        name: [
            {**tokenizer(text, truncation=True, max_length=MAX_TOKENS), "labels": int(target)}
            for text, target in zip(*split, strict=True)
        ]
        for name, split in splits.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=args.epochs,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=BATCH,
            use_cpu=args.device == "cpu",
            bf16=args.device == "cuda" and torch.cuda.is_bf16_supported(),
            seed=args.seed,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        padding = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(model, arguments, padding, rows["train"])
        seconds = trainer.train().metrics["train_runtime"] / args.epochs
        return seconds, {
            name: (trainer.predict(rows[name]).predictions.argmax(1) == splits[name][1]).mean()
            for name in ("dev", "test")
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trees", type=Path)
    parser.add_argument("--name", default="intfloat/e5-small-v2", help="a hub name or a folder")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    splits, times = read_sst(args.trees), []
    for title, way in (("textsweep", ours), ("Trainer", theirs)):
        seconds, scores = way(splits, args)
        times.append(seconds)
        accuracy = ", ".join(f"{name} {score:.4f}" for name, score in scores.items())
        print(f"{title}: {seconds:.1f} s an epoch; accuracy on {accuracy}", flush=True)
    print(f"textsweep is {times[1] / times[0]:.2f} times as fast")


if __name__ == "__main__":
    main()
