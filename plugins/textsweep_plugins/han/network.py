"""The hierarchical attention network of Yang et al. (2016)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from textsweep_plugins.han.attention import Attention
from textsweep_plugins.han.batches import Batch, Encoded
from textsweep_plugins.han.recurrence import fast_gru, library_gru

UNKNOWN = 0  # the id of every word outside the vocabulary
_TOKENS_A_BATCH = {"cpu": 6_000, "gpu": 200_000}  # in prediction; a CPU's should fit its cache


@dataclass(frozen=True)
class Shape:
    trained_words: int  # the first ids
    frozen_words: int  # the others
    dimensions: int
    hidden_size: int  # each way
    attention_size: int
    classes: int


class Output(NamedTuple):
    scores: Tensor  # (documents, classes)
    sentence_weights: Tensor  # sentence after sentence; they sum to 1 in each document
    word_weights: Tensor  # word after word; they sum to 1 in each sentence


class Network(nn.Module):
    frozen: Tensor

    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, size = shape, shape.hidden_size
        self.reference = False  # torch's own GRU and autograd, as on a GPU, on a CPU too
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
        return self.embedding.device

    def set_word_vectors(self, vectors: Tensor) -> None:
        self.embedding.data.copy_(vectors[: self.shape.trained_words])
        self.frozen.copy_(vectors[self.shape.trained_words :])

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Output:
        """`vectors` stand in for the embeddings of the batch's vocabulary."""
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
        """For any number of documents, without dropout, and on the CPU when it returns."""
        self.eval()
        runs = documents.runs(_TOKENS_A_BATCH["cpu" if self.device.type == "cpu" else "gpu"])
        with torch.inference_mode():
            parts = [self(documents.take(run).batch(self.device)) for run in runs]
        return Output(*(torch.cat(column).cpu() for column in zip(*parts, strict=True)))

    def look_up(self, ids: Tensor) -> Tensor:
        """The embeddings of ascending ids."""
        trained = self.shape.trained_words
        cut = int(torch.searchsorted(ids, trained))
        frozen = self.frozen.index_select(0, ids[cut:] - trained)
        return torch.cat([self.embedding.index_select(0, ids[:cut]), frozen])
