"""Models saved by each format version must keep loading. Never regenerate one: add another."""

import json
from pathlib import Path

import numpy as np
import pytest

import textsweep
from textsweep.classifier.saved_model import FORMAT
from textsweep.plugin.registry import Registry

FOLDER = Path(__file__).parent / "saved_models"


def numbers_of(classifier, given):
    is_number = classifier.labels == ["higher"]
    return classifier.predict_range(given) if is_number else classifier.predict_proba(given)


def tolerance_of(folder, usual):
    """On another processor, a last digit that differs may round to another value in int8."""
    options = folder / "embedder/options.json"
    is_int8 = options.exists() and json.loads(options.read_text()).get("precision") == "int8"
    return 0.01 if is_int8 else usual


@pytest.mark.parametrize(
    "folder", sorted(FOLDER.glob("format*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_saved_model_gives_the_probabilities_it_gave(folder):
    expected = json.loads((folder / "expected.json").read_text())
    classifier, given = textsweep.load(folder), list(expected)
    if (folder / "answers.json").exists():
        given, predicted, *more = json.loads((folder / "answers.json").read_text()).values()
        assert classifier.predict(given) == (
            pytest.approx(predicted) if "number" in folder.name else predicted
        )
        for confidence in more:
            loaded_confidence = [answer.confidence for answer in classifier.answer(given)]
            assert loaded_confidence == pytest.approx(confidence, abs=1e-4)
    probabilities = numbers_of(classifier, given)
    tolerance = tolerance_of(folder, 1e-5)
    assert probabilities == pytest.approx(np.array(list(expected.values())), abs=tolerance)


@pytest.mark.parametrize("kind", ["embedder", "model"])
def test_every_built_in_has_a_saved_model_in_the_current_format(kind):
    manifests = [
        *FOLDER.glob(f"format{FORMAT}/*/classifier.json"),
        *FOLDER.parent.glob(f"saved_prompts/format{FORMAT}/**/classifier.json"),
    ]
    built_in = {e.registration.name for e in Registry().entries(kind) if e.package == "textsweep"}
    built_in -= {"random"}  # its vectors are saved only as part of a model
    assert built_in <= {json.loads(path.read_text())[kind] for path in manifests}
