"""The hierarchical attention network of Yang et al. (2016)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from textsweep_plugins.han.attention import Attention
from textsweep_plugins.han.batches import Batch, Encoded
from textsweep_plugins.han.recurrence import fast_gru, library_gru

UNKNOWN = 0  # the id of every word outside the vocabulary
# for prediction; a CPU's batch should fit its cache
_TOKENS_PER_BATCH = {"cpu": 6_000, "gpu": 200_000}


@dataclass(frozen=True)
class Shape:
    """The sizes of the network's layers."""

    trained_words: int  # words with trainable embeddings, which have the lowest ids
    frozen_words: int  # words with fixed embeddings, which have the remaining ids
    dimensions: int
    hidden_size: int  # for each direction of a GRU
    attention_size: int
    classes: int


class Output(NamedTuple):
    """The scores and attention weights of a batch, in the order of its documents."""

    scores: Tensor  # (documents, classes)
    sentence_weights: Tensor  # one for each sentence; they sum to 1 in each document
    word_weights: Tensor  # one for each word; they sum to 1 in each sentence


class Network(nn.Module):
    """A bidirectional GRU with attention over words, another over sentences, and a linear head."""

    frozen: Tensor

    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, size = shape, shape.hidden_size
        # if true, use torch's GRU and autograd on a CPU too, as on a GPU
        self.reference = False
        self.embedding = nn.Parameter(torch.zeros(shape.trained_words, shape.dimensions))
        self.register_buffer("frozen", torch.zeros(shape.frozen_words, shape.dimensions))
        self.word_gru = nn.GRU(shape.dimensions, size, bidirectional=True)
        self.word_attention = Attention(2 * size, shape.attention_size)
        self.sentence_gru = nn.GRU(2 * size, size, bidirectional=True)
        self.sentence_attention = Attention(2 * size, shape.attention_size)
        self.output = nn.Linear(2 * size, shape.classes)
        self.dropout = nn.Dropout(dropout)

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.embedding.device

    def set_word_vectors(self, vectors: Tensor) -> None:
        """Initialise the trainable and the frozen embeddings from a vector for each id."""
        self.embedding.data.copy_(vectors[: self.shape.trained_words])
        self.frozen.copy_(vectors[self.shape.trained_words :])

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Output:
        """Score a batch. If given, `vectors` replace the embeddings of `batch.vocabulary`."""
        fast = self.device.type == "cpu" and not self.reference
        gru = fast_gru if fast else library_gru
        words, sentences = batch.words, batch.sentences
        # One dropout mask for each distinct word, so that each is still projected only once.
        vectors = self.look_up(batch.vocabulary) if vectors is None else vectors
        table = self.dropout(vectors)  # (distinct words, dimensions)
        states = gru(self.word_gru, table, batch.tokens, words)  # (words, 2H)
        table, word_weights = self.word_attention(states, words, fast)  # (sentences, 2H)
        states = gru(self.sentence_gru, self.dropout(table), sentences.source, sentences)
        table, sentence_weights = self.sentence_attention(states, sentences, fast)
        scores = self.output(self.dropout(table))  # from (documents, 2H)
        return Output(scores, sentence_weights[sentences.rows], word_weights[words.rows])

    def predict(self, documents: Encoded) -> Output:
        """Score any number of documents in batches, without dropout, and return CPU tensors."""
        self.eval()
        batches = documents.batch_rows(
            _TOKENS_PER_BATCH["cpu" if self.device.type == "cpu" else "gpu"]
        )
        with torch.inference_mode():
            outputs = [self(documents.take(rows).batch(self.device)) for rows in batches]
        return Output(*(torch.cat(column).cpu() for column in zip(*outputs, strict=True)))

    def look_up(self, ids: Tensor) -> Tensor:
        """Return the embeddings of `ids`, which must be ascending."""
        trained = self.shape.trained_words
        first_frozen = int(torch.searchsorted(ids, trained))
        frozen = self.frozen.index_select(0, ids[first_frozen:] - trained)
        return torch.cat([self.embedding.index_select(0, ids[:first_frozen]), frozen])
