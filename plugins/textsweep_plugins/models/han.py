"""`model=han`: the plugin that trains, saves and explains the hierarchical attention network."""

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
from textsweep_plugins.encoder.windows import ALMOST_NONE
from textsweep_plugins.han.batches import Encoded
from textsweep_plugins.han.network import UNKNOWN, Network, Shape
from textsweep_plugins.han.trainer import Examples, Schedule, Trainer
from textsweep_plugins.han_reader import Reader
from textsweep_plugins.hiding import Vocabulary, hide_unshared
from textsweep_plugins.losses import init_bias_from_label_rates
from textsweep_plugins.models import HanOptions

Weights = NDArray[np.float32]


@dataclass
class Han:
    """A trained network, with the reader that converts texts to its word ids."""

    reader: Reader
    network: Network

    @classmethod
    def fit(cls, options: HanOptions, data: Training, context: Context) -> Self:
        """Build the vocabulary, initialise the embeddings from the embedder, and train."""
        assert data.word_vectors is not None
        words, learnable = _vocabulary(
            data.train.documents, data.word_vectors, options.vocabulary_size
        )
        reader = Reader(
            hide_unshared(words, data.train.documents), options.max_sentences, options.max_words
        )
        truncated_share = _report_truncation(reader, data.train.documents, context)
        trained = 1 + (0 if options.freeze_embedding else learnable)
        sizes = (data.word_vectors.vectors.shape[1], options.hidden_size, options.attention_size)
        shape = Shape(trained, 1 + len(words) - trained, *sizes, len(data.labels))
        with seeded(context.seed):
            network = Network(shape, options.dropout)
            network.set_word_vectors(_initial_vectors(words, data.word_vectors))
        init_bias_from_label_rates(network.output, data.train.targets)
        network = _train(network.to(context.device), reader, options, data, context)
        context.metrics["model/parameters"] = sum(p.numel() for p in network.parameters())
        return cls(replace(reader, reads_whole=truncated_share <= ALMOST_NONE), network)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the raw scores, (texts, classes)."""
        return (
            self.network.predict(Encoded.of(self.reader.read(inputs.documents)))
            .scores.double()
            .numpy()
        )

    def attention(self, documents: Documents) -> list[list[tuple[float, Weights]]]:
        """Return, for each document, the weight and the word weights of each sentence read."""
        encoded = Encoded.of(self.reader.read(documents))
        output = self.network.predict(encoded)
        by_sentence = np.split(output.word_weights.numpy(), encoded.sentence_lengths.cumsum()[:-1])
        pairs = zip(output.sentence_weights.tolist(), by_sentence, strict=True)
        by_document = [list(islice(pairs, count)) for count in encoded.document_lengths]
        return [
            sentences if text else []
            for sentences, text in zip(by_document, documents.sentences, strict=True)
        ]

    def differentiable(
        self, documents: Documents, row: int
    ) -> tuple[list[Token], torch.Tensor, torch.Tensor, Callable[[torch.Tensor], torch.Tensor]]:
        """Expose one document's scores as a function of its embeddings, for gradient explainers.

        Returns:
            The tokens that are read; their embeddings; the unknown word's embedding, as a baseline;
            and a function from embeddings (copies, tokens, dimensions) to scores (copies, classes).
        """
        sentences = self.reader.cut(
            [sentence.tokens for sentence in documents.sentence_tokens(row)]
        )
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
        """Return whether each text exceeds the reader's length limits."""
        return self.reader.too_long(documents)

    def vocabulary(self) -> Vocabulary:
        """Return the words that have an embedding."""
        return self.reader.ids.vocabulary()

    def save(self, folder: Path) -> None:
        """Write the network's shape, its reader and its weights to `folder`."""
        description = {"shape": asdict(self.network.shape), "reader": asdict(self.reader)}
        (folder / "network.json").write_text(json.dumps(description), encoding="utf-8")
        # Copy the weights: cuDNN keeps a GRU's in one buffer, and safetensors refuses views.
        weights = {name: w.to("cpu", copy=True) for name, w in self.network.state_dict().items()}
        (folder / "weights.safetensors").write_bytes(save(weights))

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Write the files that `ExportedHan` reads, and return the packages that it requires."""
        (folder / "reader.json").write_text(json.dumps(asdict(self.reader)), encoding="utf-8")
        weights = {name: w.cpu().numpy() for name, w in self.network.state_dict().items()}
        np.savez(folder / "weights.npz", **weights)
        return ["nltk"]  # for sentence splitting

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        """Read what `save` wrote, and move the network to `device`."""
        description = json.loads((folder / "network.json").read_text(encoding="utf-8"))
        with torch.random.fork_rng(devices=[]):
            network = Network(Shape(**description["shape"]))
        network.load_state_dict(load_file(folder / "weights.safetensors"))
        return cls(Reader(**description["reader"]), network.to(device))


def _vocabulary(train: Documents, vectors: WordVectors, size: int) -> tuple[list[str], int]:
    """Return the vocabulary, and how many of its first words occur often enough to be trained."""
    counts = Counter(chain.from_iterable(train.words))
    # Break ties alphabetically, and leave out words that occur once. With order of appearance, a
    # file that is sorted by label would leak its labels through the unknown word.
    common = sorted((w for w, n in counts.items() if n > 1), key=lambda w: (-counts[w], w))[:size]
    others = (word for word in vectors.words if counts[word] < 2)
    return [*common, *islice(others, size - len(common))], len(common)


def _initial_vectors(words: Sequence[str], pretrained: WordVectors) -> torch.Tensor:
    """Return initial embeddings: the embedder's vectors, or small random ones where it has none."""
    row_of = {word: row for row, word in enumerate(pretrained.words)}
    rows = np.array([-1, *(row_of.get(word, -1) for word in words)])
    vectors = 0.05 * torch.randn(len(rows), pretrained.vectors.shape[1])
    vectors.numpy()[rows >= 0] = pretrained.vectors[rows[rows >= 0]]
    return vectors


def _report_truncation(reader: Reader, train: Documents, context: Context) -> float:
    """Log how much of train the length limits cut, and return the share of truncated texts."""
    lengths = np.array([sum(map(len, text)) for text in train.sentences])
    kept = np.array([sum(map(len, reader.cut(text))) for text in train.sentences])
    context.metrics["model/truncated_documents"] = text_share = float((kept < lengths).mean())
    context.metrics["model/truncated_words"] = word_share = float(1 - kept.sum() / lengths.sum())
    if text_share:
        context.note(
            f"model.max_sentences and model.max_words truncate {text_share:.1%} of the training "
            f"texts, which removes {word_share:.1%} of all words."
        )
    return text_share


def _train(
    network: Network, reader: Reader, options: HanOptions, data: Training, context: Context
) -> Network:
    """Train the network, and return it with the weights of its best epoch."""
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
