"""Stand-ins and shortcuts for the tests of `discover` and `label`."""

import zlib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from textsweep.annotation.label_file import LabelFile
from textsweep.annotation.loop import LabellingLoop
from textsweep.data.unlabelled_table import read_unlabelled_table


def embed_words(texts):
    """Stands in for an encoder: the sum of a fixed random vector for each word."""
    vectors = np.zeros((len(texts), 64), np.float32)
    for row, text in enumerate(texts):
        for word in text.lower().split():
            vectors[row] += np.random.default_rng(zlib.crc32(word.encode())).normal(size=64)
    return normalize(vectors)


def use_word_encoder(monkeypatch):
    @contextmanager
    def embedding_with(encoders, device):
        yield embed_words

    monkeypatch.setattr("textsweep.api.embedding.embedding_with", embedding_with)
    monkeypatch.setattr("textsweep.api.embedding.encoders_for", lambda texts: ["words"])


def open_loop(texts, output="labels.csv", classes=(), *, is_multilabel=False):
    table = read_unlabelled_table(Path(texts), (), lambda _: None)
    file = LabelFile(Path(output), table, is_multilabel=is_multilabel)
    if classes:
        with file.locked():
            file.add_classes(dict.fromkeys(classes, ""))
    return LabellingLoop(file, table.texts, embed_words)


def replay(loop, answers, count, refit_every=10):
    """Answer `count` questions with the labels in `answers`, and return the questions."""
    questions = []
    for number in range(count):
        questions.append(loop.next_question())
        answer = answers[questions[-1].row]
        loop.record(questions[-1].row, (answer,) if isinstance(answer, str) else answer, "test")
        if (number + 1) % refit_every == 0:
            loop.refit()
    return questions
