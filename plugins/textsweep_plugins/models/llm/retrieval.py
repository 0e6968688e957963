"""Chooses what each prompt holds by similarity to its text: some classes, and some examples."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Documents, load_plugin, plugin_class
from textsweep_plugins.embedders import Precision, SentenceOptions
from textsweep_plugins.models.llm.prompts import Example, Task

Vectors = NDArray[np.float32]
_ENCODER, _VECTORS, _EXAMPLES = "encoder", "vectors.npz", "examples.json"
_ENCODER_LOCK = threading.Lock()  # a server's threads share one encoder


@dataclass(frozen=True)
class Retriever:
    """Finds the classes and the training texts that are nearest to a text.

    Attributes:
        embedder: A fitted `embedder=sentence`.
        class_vectors: The embedding of each class's name and description, in the task's order.
        examples: The training texts, or none if prompts hold no examples.
        example_vectors: Their embeddings.
    """

    embedder: Any
    class_vectors: Vectors
    examples: Sequence[Example]
    example_vectors: Vectors

    @classmethod
    def fit(cls, encoder: str, task: Task, examples: Sequence[Example], context: Context) -> Self:
        """Open the encoder, and embed the classes and the examples."""
        phrases = [
            f"{name.replace('_', ' ')}. {text}".strip() for name, text in task.classes.items()
        ]
        options = SentenceOptions(encoder, 128, 32, precision=Precision.auto)
        embedder = plugin_class("embedder", "sentence").fit(options, Documents(phrases), context)
        vectors = embedder.embed(Documents([*phrases, *(example.text for example in examples)]))
        return cls(embedder, vectors[: len(phrases)], examples, vectors[len(phrases) :])

    def choose(
        self, texts: Sequence[str], task: Task, class_count: int, example_count: int
    ) -> list[tuple[list[str], list[Example]]]:
        """Return the classes and the examples for each text's prompt.

        The classes keep the task's order, so that their order gives the model no hint. They always
        include those of the examples.
        """
        with _ENCODER_LOCK:
            vectors = self.embedder.embed(Documents(texts))
        # Centring removes what all the names have in common, such as their being short.
        names, mean = list(task.classes), self.class_vectors.mean(axis=0)
        directions = self.class_vectors - mean
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-9)
        choices = []
        for text, vector in zip(texts, vectors, strict=True):
            examples = self._nearest_examples(text, vector, example_count)
            chosen = {label for example in examples for label in example.labels}
            for index in np.argsort(-directions @ (vector - mean), kind="stable"):
                if len(chosen) >= class_count:
                    break
                chosen.add(names[index])
            choices.append(([name for name in names if name in chosen], examples))
        return choices

    def _nearest_examples(self, text: str, vector: Vectors, count: int) -> list[Example]:
        """Return the nearest examples, apart from the text itself, which would give its label."""
        order = np.argsort(-self.example_vectors @ vector, kind="stable")
        others = (self.examples[index] for index in order if self.examples[index].text != text)
        return list(islice(others, count))

    def save(self, folder: Path) -> None:
        """Write the encoder, the vectors and any examples into an existing folder."""
        (folder / _ENCODER).mkdir()
        self.embedder.save(folder / _ENCODER)
        np.savez(folder / _VECTORS, classes=self.class_vectors, examples=self.example_vectors)
        (folder / _EXAMPLES).write_text(json.dumps(self.examples), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Read what `save` wrote, or return None if the model has no retriever."""
        if not (folder / _ENCODER).exists():
            return None
        embedder = load_plugin("embedder", "sentence", folder / _ENCODER, "cpu")
        examples = [Example(*pair) for pair in json.loads((folder / _EXAMPLES).read_bytes())]
        with np.load(folder / _VECTORS) as vectors:
            return cls(embedder, vectors["classes"], examples, vectors["examples"])
