"""The hierarchical attention network as a model plugin: words in, and a folder out."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save

from textsweep import Context, Documents, Inputs, Token, Training, WordVectors
from textsweep.epochs import seeded, train_epochs
from textsweep_plugins.han.batches import Encoded
from textsweep_plugins.han.network import UNKNOWN, Network, Shape
from textsweep_plugins.han.trainer import Examples, Schedule, Trainer
from textsweep_plugins.han_reader import Reader
from textsweep_plugins.hiding import Vocabulary, hide_unshared
from textsweep_plugins.losses import start_at_label_shares
from textsweep_plugins.models import HanOptions
from textsweep_plugins.windows import ALMOST_NONE

Weights = NDArray[np.float32]


@dataclass
class Han:
    reader: Reader
    network: Network

    @classmethod
    def fit(cls, options: HanOptions, data: Training, context: Context) -> Self:
        assert data.word_vectors is not None
        words, learnt = _vocabulary(
            data.train.documents, data.word_vectors, options.vocabulary_size
        )
        reader = Reader(
            hide_unshared(words, data.train.documents), options.max_sentences, options.max_words
        )
        share_cut = _report_truncation(reader, data.train.documents, context)
        trained = 1 + (0 if options.freeze_embedding else learnt)
        sizes = (data.word_vectors.vectors.shape[1], options.hidden_size, options.attention_size)
        shape = Shape(trained, 1 + len(words) - trained, *sizes, len(data.labels))
        with seeded(context.seed):
            network = Network(shape, options.dropout)
            network.set_word_vectors(_first_vectors(words, data.word_vectors))
        start_at_label_shares(network.output, data.train.targets)
        network = _train(network.to(context.device), reader, options, data, context)
        context.metrics["model/parameters"] = sum(p.numel() for p in network.parameters())
        return cls(replace(reader, reads_whole=share_cut <= ALMOST_NONE), network)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        return (
            self.network.predict(Encoded.of(self.reader.read(inputs.documents)))
            .scores.double()
            .numpy()
        )

    def attention(self, documents: Documents) -> list[list[tuple[float, Weights]]]:
        """For each sentence that is read of each document: its weight, and its words' weights."""
        encoded = Encoded.of(self.reader.read(documents))
        output = self.network.predict(encoded)
        by_sentence = np.split(output.word_weights.numpy(), encoded.sentence_lengths.cumsum()[:-1])
        pairs = zip(output.sentence_weights.tolist(), by_sentence, strict=True)
        read = [list(islice(pairs, count)) for count in encoded.document_lengths]
        return [
            found if text else [] for found, text in zip(read, documents.sentences, strict=True)
        ]

    def differentiable(
        self, documents: Documents, row: int
    ) -> tuple[list[Token], torch.Tensor, torch.Tensor, Callable[[torch.Tensor], torch.Tensor]]:
        sentences = self.reader.cut([found.tokens for found in documents.sentence_tokens(row)])
        encoded, network = Encoded.of(self.reader.read(documents.take([row]))), self.network.eval()
        ids, inverse = torch.tensor([UNKNOWN, *encoded.ids]).unique(return_inverse=True)
        vectors = network.look_up(ids.to(network.device)).detach().cpu()[inverse]

        def scores(inputs: torch.Tensor) -> Any:
            copies = encoded.take(np.zeros(len(inputs), np.int64))
            batch = replace(copies, ids=np.arange(len(copies.ids))).batch(network.device)
            # cuDNN has no backward pass for a GRU that is not training.
            with torch.backends.cudnn.flags(enabled=False):
                return network(batch, inputs.flatten(0, 1).to(network.device)).scores.cpu()

        return list(chain.from_iterable(sentences)), vectors[1:], vectors[0], scores

    def too_long(self, documents: Documents) -> list[bool]:
        return self.reader.too_long(documents)

    def vocabulary(self) -> Vocabulary:
        return self.reader.ids.vocabulary()

    def save(self, folder: Path) -> None:
        description = {"shape": asdict(self.network.shape), "reader": asdict(self.reader)}
        (folder / "network.json").write_text(json.dumps(description), encoding="utf-8")
        # Copies: cuDNN keeps a GRU's weights in one buffer, and safetensors refuses views.
        weights = {name: w.to("cpu", copy=True) for name, w in self.network.state_dict().items()}
        (folder / "weights.safetensors").write_bytes(save(weights))

    def export(self, folder: Path, int8: bool) -> list[str]:
        (folder / "reader.json").write_text(json.dumps(asdict(self.reader)), encoding="utf-8")
        weights = {name: w.cpu().numpy() for name, w in self.network.state_dict().items()}
        np.savez(folder / "weights.npz", **weights)
        return ["nltk"]  # for its sentences

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        description = json.loads((folder / "network.json").read_text(encoding="utf-8"))
        with torch.random.fork_rng(devices=[]):
            network = Network(Shape(**description["shape"]))
        network.load_state_dict(load_file(folder / "weights.safetensors"))
        return cls(Reader(**description["reader"]), network.to(device))


def _vocabulary(train: Documents, vectors: WordVectors, size: int) -> tuple[list[str], int]:
    """The words, and how many of the first occur often enough in train to be learnt."""
    counts = Counter(chain.from_iterable(train.words))
    # Ties go by spelling, and words seen once stay out: by first appearance, a file sorted by
    # label would leak its labels through the unknown word.
    common = sorted((w for w, n in counts.items() if n > 1), key=lambda w: (-counts[w], w))[:size]
    others = (word for word in vectors.words if counts[word] < 2)
    return [*common, *islice(others, size - len(common))], len(common)


def _first_vectors(words: Sequence[str], given: WordVectors) -> torch.Tensor:
    """The embedder's vectors, and small random ones where it has none."""
    row_of = {word: row for row, word in enumerate(given.words)}
    rows = np.array([-1, *(row_of.get(word, -1) for word in words)])
    vectors = 0.05 * torch.randn(len(rows), given.vectors.shape[1])
    vectors.numpy()[rows >= 0] = given.vectors[rows[rows >= 0]]
    return vectors


def _report_truncation(reader: Reader, train: Documents, context: Context) -> float:
    whole = np.array([sum(map(len, text)) for text in train.sentences])
    kept = np.array([sum(map(len, reader.cut(text))) for text in train.sentences])
    context.metrics["model/truncated_documents"] = documents = float((kept < whole).mean())
    context.metrics["model/truncated_words"] = words = float(1 - kept.sum() / whole.sum())
    if documents:
        context.note(
            f"model.max_sentences and model.max_words truncate {documents:.1%} of the training "
            f"texts, by {words:.1%} of all words."
        )
    return documents


def _train(
    network: Network, reader: Reader, options: HanOptions, data: Training, context: Context
) -> Network:
    """The network with the weights of its best epoch."""
    schedule = Schedule(**{field.name: getattr(options, field.name) for field in fields(Schedule)})
    trainer = Trainer(network, schedule)
    train, dev = (
        Examples(Encoded.of(reader.read(part.documents)), part.targets, part.weights)
        for part in (data.train, data.dev)
    )
    train_epochs(
        trainer.average,
        partial(trainer.train_epoch, train),
        partial(trainer.validate, dev),
        data,
        context,
        epochs=options.epochs,
        patience=options.patience,
        state={"trainer": trainer},
    )
    return trainer.average
