"""Writes a saved model again, in a form that needs no torch, and compares the two."""

import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textsweep.classifier.blind_spots import vocabularies_of
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import save_predictor
from textsweep.plugin.registry import export_plugin
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import joined_text

_PLAIN_WORDS = "The order came late, but it was good! Why? Café 42 :) 好".split()  # noqa: SIM905
_MADE_UP_TEXTS = 100
TOLERANCE = 1e-4  # in a probability, or in standard deviations of a number


class Agreement(NamedTuple):
    """Of an exported model with its original."""

    texts: int
    same_answers: float  # their share; abstaining counts as an answer
    largest_difference: float  # in a probability; or for a number, in the label's units


def export_predictor(predictor: Predictor, folder: Path, int8: bool) -> set[str]:
    """Returns the packages that its parts need."""
    needed = {"scipy"} if predictor.feature_columns else set()

    def write(name: str, part: Any, place: Path) -> None:
        needed.update(export_plugin(name, part, place, int8))

    save_predictor(predictor, folder, write)
    return needed


def compare(
    original: Predictor, exported: Predictor, documents: Documents
) -> tuple[Agreement, float]:
    """Return how well two models agree, and the mean difference in their outputs."""
    ours, theirs = (model.predict(documents) for model in (original, exported))
    differences = abs(ours.outputs - theirs.outputs)
    if not original.target.space.has_classes:
        is_same = differences[:, 0] <= TOLERANCE * original.target.space.output_scale
    else:
        is_same = original.target.rule.are_correct(ours.predicted, theirs.predicted)
    share = np.mean(is_same & (ours.answered == theirs.answered))
    return Agreement(len(ours), float(share), float(differences.max())), float(differences.mean())


def made_up_texts(predictor: Predictor) -> list[str]:
    """From empty to longer than any model reads, of words that the model knows."""
    known = {word for words in vocabularies_of(predictor) or () for word in words}
    draw, words = random.Random(0), [*sorted(known), *_PLAIN_WORDS]
    lengths = [0, 3_000, *(draw.randint(1, 60) for _ in range(_MADE_UP_TEXTS - 2))]
    texts = (" ".join(draw.choices(words, k=length)) for length in lengths)
    return [joined_text([text] * len(predictor.text_columns)) for text in texts]
