"""Chooses an explainer of single texts, and scores their tokens with it."""

from dataclasses import make_dataclass
from typing import TYPE_CHECKING

import numpy as np

from textsweep.errors import UserError, listing
from textsweep.plugin.compatibility import check_explainer, fits, preference
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.options import Choice, default_explainer
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.text.documents import Documents

if TYPE_CHECKING:
    from textsweep.classifier.classifier import Classifier

BLEND_NAME = "Ensemble"  # with a capital, which no plugin's name has
# An ensemble is no plugin, and fits the explainers that work on any model.
BLEND = Registration(
    "ensemble", "A blend of a sweep's models", make_dataclass("Options", []), object
)
_BATCH = 200  # texts


def token_explainer(name: str, model_name: str, embedder_name: str | None) -> Choice:
    """The named explainer with its default options, or for "auto" the best one that fits."""
    registry = Registry(quiet=True)
    model = BLEND if model_name == BLEND_NAME else registry.get("model", model_name)
    embedder = registry.get("embedder", embedder_name) if embedder_name else None
    usable = {e.name: e for e in registry.of_kind("explainer").values() if "tokens" in e.provides}
    if name == "auto":
        name = min((e for e in usable.values() if fits(e, model, embedder)), key=preference).name
    if name not in usable:
        raise UserError(
            f"'{name}' does not explain single texts. The explainers that do: {listing(usable)}."
        )
    check_explainer(usable[name], model, embedder, registry)
    return default_explainer(usable[name])


def attribute(choice: Choice, classifier: "Classifier", documents: Documents) -> Explanation:
    """Score each document's tokens towards its predicted label."""
    explainer = choice.explainer()
    texts = []
    for start in range(0, len(documents), _BATCH):
        batch = documents.take(range(start, min(len(documents), start + _BATCH)))
        probabilities = classifier.probabilities(batch)
        predicted = classifier.decide(probabilities)
        targets = np.array([classifier.labels.index(label) for label in predicted])
        confidences = probabilities[range(len(batch)), targets].tolist()
        attributions = explainer.explain_texts(classifier, batch, targets)
        texts += [
            TextExplanation(text, label, confidence, None, *attribution)
            for text, label, confidence, attribution in zip(
                batch.texts, predicted, confidences, attributions, strict=True
            )
        ]
    return Explanation(texts=texts, shading=explainer.shading)
