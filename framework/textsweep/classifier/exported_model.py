"""Writes a saved model again, in a form that needs no torch, and compares the two."""

import random
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from textsweep.classifier.blend import Blend
from textsweep.classifier.classifier import Classifier, answers_of
from textsweep.classifier.once_per_label import OncePerLabel
from textsweep.classifier.saved_model import save_classifier
from textsweep.classifier.vocabulary import vocabularies_of
from textsweep.plugin.registry import export_plugin

# What the host imports to load a model and predict with it.
_ALWAYS = ("annotated-types", "chardet", "filelock", "numpy", "pluggy", "regex", "rich")
_PLAIN_WORDS = "The order came late, but it was good! Why? Café 42 :) 好".split()  # noqa: SIM905
_MADE_UP_TEXTS = 100

Columns = Mapping[str, Sequence[str]]


class Agreement(NamedTuple):
    """Of an exported model with its original."""

    texts: int
    same_answers: float  # their share; abstaining counts as an answer
    largest_difference: float  # in a probability


def export_classifier(classifier: Classifier, folder: Path, int8: bool) -> list[str]:
    """Returns the lines of its requirements.txt."""
    needed = {*_ALWAYS, *(["scipy"] if classifier._features else [])}

    def write(name: str, part: Any, place: Path) -> None:
        if isinstance(part, Blend):
            part.save_weights(place)
            for at, member in enumerate(part.members):
                save_classifier(member, place / str(at), write)
        elif isinstance(part, OncePerLabel):
            part.save(place, lambda model, own: write(name, model, own))
        else:
            needed.update(export_plugin(name, part, place, int8))

    save_classifier(classifier, folder, write)
    return [f"{name}=={version(name)}" for name in sorted(needed)]


def compare(original: Classifier, exported: Classifier, texts: Columns) -> Agreement:
    (ours, expected), (theirs, found) = (answers_of(one, texts, {}) for one in (original, exported))
    pairs = zip(ours, theirs, strict=True)
    same = sum((a.predicted, a.abstained) == (b.predicted, b.abstained) for a, b in pairs)
    return Agreement(len(ours), same / len(ours), float(abs(found - expected).max()))


def made_up_texts(classifier: Classifier) -> list[str]:
    """From empty to longer than any model reads, of words that the model knows."""
    known = {word for words in vocabularies_of(classifier) or () for word in words}
    draw, words = random.Random(0), [*sorted(known), *_PLAIN_WORDS]
    lengths = [0, 3_000, *(draw.randint(1, 60) for _ in range(_MADE_UP_TEXTS - 2))]
    return [" ".join(draw.choices(words, k=length)) for length in lengths]


def as_columns(classifier: Classifier, texts: Sequence[str]) -> Columns:
    """Whole texts as the model's columns, with each feature at its typical value."""
    names = classifier.text_columns or ["text"]
    rows = [classifier.tokenizer.parts(text) if len(names) > 1 else [text] for text in texts]
    columns = {
        name: [[*row, *[""] * len(names)][at] for row in rows] for at, name in enumerate(names)
    }
    return columns | {column.name: [column.typical] * len(texts) for column in classifier._features}
