"""Exports a model in a form that needs no torch, and compares the export with the original."""

import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textsweep.classifier.blind_spots import vocabularies_of
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_targets import save_any
from textsweep.plugin.registry import export_plugin
from textsweep.targets.levels import confident_labels
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import joined_text

_PLAIN_WORDS = "The order came late, but it was good! Why? Café 42 :) 好".split()  # noqa: SIM905
_SYNTHETIC_TEXT_COUNT = 100
TOLERANCE = 1e-4  # in a probability, or in standard deviations of a number


class Agreement(NamedTuple):
    """How closely an exported model agrees with the original."""

    texts: int  # how many were compared
    same_answers: float  # the share of texts with the same answer; abstaining counts as an answer
    largest_difference: float  # in a probability; or for a number, in the label's units


def export_predictor(predictor: Predictor, folder: Path, int8: bool) -> set[str]:
    """Save the model in exported form, and return the names of the packages that it needs.

    Args:
        predictor: The model to export.
        folder: The model folder to write.
        int8: Whether plugins should quantise their weights to 8-bit integers.
    """
    packages = {"scipy"} if predictor.feature_columns else set()

    def write(name: str, part: Any, destination: Path) -> None:
        packages.update(export_plugin(name, part, destination, int8))

    save_any(predictor, folder, write)
    return packages


def compare(
    original: Predictor, exported: Predictor, documents: Documents
) -> tuple[Agreement, float]:
    """Return how well two models agree, and the mean difference in their outputs."""
    expected, actual = (model.predict(documents) for model in (original, exported))
    differences = abs(expected.outputs - actual.outputs)
    if not original.target.space.has_classes:
        is_same = differences[:, 0] <= TOLERANCE * original.target.space.output_scale
    else:
        is_same = original.target.rule.are_correct(expected.predicted, actual.predicted)
    if original.abstention and original.abstention.level_thresholds:
        is_same &= np.array(confident_labels(expected)) == confident_labels(actual)
    share = np.mean(is_same & (expected.answered == actual.answered))
    return Agreement(len(expected), float(share), float(differences.max())), float(
        differences.mean()
    )


def synthetic_texts(predictor: Predictor) -> list[str]:
    """Return synthetic texts for checking an export, mostly of words that the model knows.

    Their lengths range from empty to longer than any model's length limit.
    """
    known_words = {word for words in vocabularies_of(predictor) or () for word in words}
    generator, words = random.Random(0), [*sorted(known_words), *_PLAIN_WORDS]
    lengths = [0, 3_000, *(generator.randint(1, 60) for _ in range(_SYNTHETIC_TEXT_COUNT - 2))]
    texts = (" ".join(generator.choices(words, k=length)) for length in lengths)
    return [joined_text([text] * len(predictor.text_columns)) for text in texts]
