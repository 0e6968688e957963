"""Chooses an explainer of single texts, and scores their tokens with it."""

from collections.abc import Mapping, Sequence
from dataclasses import make_dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Label, names_in
from textsweep.data.feature_columns import with_features
from textsweep.plugin.compatibility import check_explainer, fits, preference
from textsweep.plugin.explanation import Explanation, FeatureScore, TextExplanation
from textsweep.plugin.options import Choice, default_explainer
from textsweep.plugin.protocols import Inputs
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.system.errors import UserError, listing
from textsweep.text.documents import Documents

if TYPE_CHECKING:
    from textsweep.classifier.classifier import Classifier

BLEND_NAME = "Ensemble"  # with a capital, which no plugin's name has
# An ensemble is no plugin, and fits the explainers that work on any model.
BLEND = Registration(
    "ensemble", "A blend of a sweep's models", make_dataclass("Options", []), object
)
_BATCH = 200  # texts


def token_explainer(name: str, classifier: "Classifier") -> Choice:
    """The named explainer with its default options, or for "auto" the best one that fits."""
    registry = Registry(quiet=True)
    model_name, embedder_name = classifier.model_name, classifier.embedder_name
    model = BLEND if model_name == BLEND_NAME else registry.get("model", model_name)
    if classifier._exported and model.exported:  # that form gives scores and nothing else
        model = replace(model, provides=())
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


def attribute(
    choice: Choice,
    classifier: "Classifier",
    documents: Documents,
    columns: Sequence[int] | None = None,
    *,
    first_row: int = 0,
) -> Explanation:
    """Score each document's tokens towards its predicted labels, or the one at its `columns`."""
    explainer, texts = choice.explainer(), []
    for start in range(0, len(documents), _BATCH):
        batch = documents.take(range(start, min(len(documents), start + _BATCH)))
        probabilities = classifier.probabilities(batch)
        answers = classifier.decide(probabilities)
        if columns is None:
            rows, targets = _subjects(classifier.labels, answers, probabilities)
        else:
            rows, targets = list(range(len(batch))), np.array(columns[start : start + _BATCH])
        subjects = batch.take(rows)
        attributions = explainer.explain_texts(classifier, subjects, targets)
        by_feature = _feature_scores(classifier, subjects, targets)
        for row, target, found, features in zip(
            rows, targets, attributions, by_feature, strict=True
        ):
            tokens, sentences, rest = found
            if rest is not None:
                rest -= sum(feature.score for feature in features)
            label, probability = classifier.labels[target], float(probabilities[row, target])
            texts.append(
                TextExplanation(
                    *(batch.texts[row], label, probability, None, tokens, sentences, rest),
                    row=first_row + start + row,
                    given=label in names_in(answers[row]),
                    features=features,
                )
            )
    return Explanation(texts=texts, shading=explainer.shading)


def with_labels(
    found: Explanation,
    truth: Sequence[Label | None],
    choice: Choice,
    classifier: "Classifier",
    documents: Documents,
) -> Explanation:
    """Give the texts their true labels. `truth` and `documents` go by each text's `row`.

    Among many classes, what speaks for the predicted one may speak as much for the true one. So a
    mistake's scores become those for the first less those for the second.
    """
    labels = classifier.labels
    texts = [replace(text, label=truth[text.row or 0]) for text in found]
    wrong = [at for at, t in enumerate(texts) if t.label != t.predicted and t.label in labels]
    if len(labels) > 2 and wrong and "signs" in choice.registration.provides:
        rows = documents.take([texts[at].row or 0 for at in wrong])
        columns = [labels.index(texts[at].label) for at in wrong]
        for at, other in zip(wrong, attribute(choice, classifier, rows, columns), strict=True):
            texts[at] = _less(texts[at], other, len(labels))
    return replace(found, texts=texts)


def _less(ours: TextExplanation, theirs: TextExplanation, classes: int) -> TextExplanation:
    factor = (classes - 1) / classes  # which makes a difference of leads one of log-probabilities

    def each(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
        pairs = zip(first, second, strict=True)
        return [a._replace(score=factor * (a.score - b.score)) for a, b in pairs]

    return replace(
        ours,
        tokens=each(ours.tokens, theirs.tokens),
        features=each(ours.features, theirs.features),
        rest=None if ours.rest is None else factor * (ours.rest - (theirs.rest or 0)),
        against=theirs.predicted,
    )


def _subjects(
    labels: Sequence[str], answers: Sequence[Label], probabilities: NDArray[np.float64]
) -> tuple[list[int], NDArray[np.intp]]:
    """Rows and columns: the labels that each text gets, likeliest first, or else its likeliest."""
    rows, columns = [], []
    for row, answer in enumerate(answers):
        given = [labels.index(name) for name in names_in(answer)] or [probabilities[row].argmax()]
        columns += sorted(given, key=probabilities[row].__getitem__, reverse=True)
        rows += [row] * len(given)
    return rows, np.array(columns, np.intp)


def _feature_scores(
    classifier: "Classifier", documents: Documents, targets: NDArray[np.intp]
) -> list[list[FeatureScore]]:
    """The lead that each label loses when a feature column is given its typical value."""
    found: list[list[FeatureScore]] = [[] for _ in range(len(documents))]
    columns = [column for column in classifier._features if column.name in documents.fields]
    if not columns:
        return found
    text_vectors = classifier.embedder.embed(documents) if classifier.embedder else None

    def leads(fields: Mapping[str, Sequence[str]]) -> NDArray[np.float64]:
        vectors = text_vectors
        if vectors is not None:  # an ensemble has none: its members make their own
            vectors = with_features(vectors, classifier._features, fields)
        scores = classifier.scores(Inputs(replace(documents, fields=fields), vectors))
        return np.asarray(classifier.leads(scores)[range(len(documents)), targets])

    whole = leads(documents.fields)
    for column in columns:
        lost = whole - leads({**documents.fields, column.name: [column.typical] * len(documents)})
        for own, value, score in zip(found, documents.fields[column.name], lost, strict=True):
            own.append(FeatureScore(column.name, value, float(score)))
    return found
