"""Chooses an explainer of single texts, and scores their tokens with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.data.feature_columns import with_features
from textsweep.plugin.compatibility import check_explainer, fits, preference
from textsweep.plugin.explanation import Explanation, FeatureScore, TextExplanation
from textsweep.plugin.options import Choice, default_explainer
from textsweep.plugin.protocols import Inputs
from textsweep.plugin.registry import Registry
from textsweep.system.errors import UserError, listing
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.number_space import Numbers
from textsweep.targets.target import Items, Target
from textsweep.text.documents import Documents

_BATCH = 200  # texts
_OF_A_NUMBER = "A word's shade is how far it moves the number{}: up if blue, and down if orange."


def token_explainer(name: str, predictor: Predictor) -> Choice:
    """The named explainer with its default options, or for "auto" the best one that fits."""
    registry = Registry(quiet=True)
    model, embedder = predictor.scorer.plugins(registry)
    usable = {e.name: e for e in registry.of_kind("explainer").values() if "tokens" in e.provides}
    if name == "auto":
        name = min((e for e in usable.values() if fits(e, model, embedder)), key=preference).name
    if name not in usable:
        raise UserError(
            f"'{name}' does not explain single texts. The explainers that do: {listing(usable)}."
        )
    check_explainer(usable[name], model, embedder, registry)
    return default_explainer(usable[name])


def _has_signs(explainer: Choice) -> bool:
    return "signs" in Registry(quiet=True).of_kind("explainer")[explainer.name].provides


@dataclass(frozen=True)
class Attributor:
    choice: Choice
    predictor: Predictor
    classifier: object  # the same model, as an explainer gets it

    def explain(self, items: Items, truth: Sequence[Label | None] | None) -> Explanation:
        """For a user. `truth` has a label for each text, which is no label of one of its parts."""
        found = self.attribute(items.documents)
        if truth is not None and not any(items.cells):
            found = self.with_labels(found, truth, items.documents)
        return replace(found, texts=[replace(t, row=items.owners[t.row or 0]) for t in found])

    def attribute(
        self, documents: Documents, columns: Sequence[int] | None = None, *, first_row: int = 0
    ) -> Explanation:
        """Score each document's tokens towards its predicted labels, or the one at `columns`."""
        explainer, target, texts = self.choice.explainer(), self.predictor.target, []
        for start in range(0, len(documents), _BATCH):
            batch = documents.take(range(start, min(len(documents), start + _BATCH)))
            probabilities = self.predictor.probabilities(batch)
            answers = target.rule.decide(probabilities)
            if columns is None:
                rows, towards = _subjects(target, answers, probabilities)
            else:
                rows, towards = list(range(len(batch))), np.array(columns[start : start + _BATCH])
            subjects = batch.take(rows)
            attributions = explainer.explain_texts(self.classifier, subjects, towards)
            by_feature = _feature_scores(self.predictor, subjects, towards)
            for row, column, (tokens, sentences, rest), features in zip(
                rows, towards, attributions, by_feature, strict=True
            ):
                if rest is not None:
                    rest -= sum(feature.score for feature in features)
                label, probability = target.labels[column], float(probabilities[row, column])
                texts.append(
                    TextExplanation(
                        *(batch.texts[row], label, probability, None, tokens, sentences, rest),
                        row=first_row + start + row,
                        given=label in target.explained_labels(answers[row]),
                        value=probability if not target.space.has_classes else None,
                        features=features,
                    )
                )
        if isinstance(target.space, Numbers) and _has_signs(self.choice):
            scale = ", on the log scale" if target.space.logarithm else ""
            return Explanation(texts=texts, shading=_OF_A_NUMBER.format(scale))
        return Explanation(texts=texts, shading=explainer.shading)

    def with_labels(
        self, found: Explanation, truth: Sequence[Label | None], documents: Documents
    ) -> Explanation:
        """Give the texts their true labels. `truth` and `documents` go by each text's `row`.

        Among many classes, what speaks for the predicted one may speak as much for the true one.
        So a mistake's scores become those for the first less those for the second.
        """
        labels = self.predictor.target.labels
        texts = [replace(text, label=truth[text.row or 0]) for text in found]
        wrong = [at for at, t in enumerate(texts) if t.label != t.predicted and t.label in labels]
        if len(labels) > 2 and wrong and "signs" in self.choice.registration.provides:
            rows = documents.take([texts[at].row or 0 for at in wrong])
            columns = [labels.index(texts[at].label) for at in wrong]
            for at, other in zip(wrong, self.attribute(rows, columns), strict=True):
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
    target: Target, answers: Sequence[Prediction], probabilities: NDArray[np.float64]
) -> tuple[list[int], NDArray[np.intp]]:
    """Rows and columns: the labels that each text gets, likeliest first, or else its likeliest."""
    rows, columns = [], []
    for row, answer in enumerate(answers):
        given = list(map(target.labels.index, target.explained_labels(answer))) or [
            probabilities[row].argmax()
        ]
        columns += sorted(given, key=probabilities[row].__getitem__, reverse=True)
        rows += [row] * len(given)
    return rows, np.array(columns, np.intp)


def _feature_scores(
    predictor: Predictor, documents: Documents, targets: NDArray[np.intp]
) -> list[list[FeatureScore]]:
    """The lead that each label loses when a feature column is given its typical value."""
    found: list[list[FeatureScore]] = [[] for _ in range(len(documents))]
    scorer = predictor.scorer
    columns = [column for column in scorer.features if column.name in documents.fields]
    if not columns:
        return found
    text_vectors = scorer.embedder.embed(documents) if scorer.embedder else None

    def leads(fields: Mapping[str, Sequence[str]]) -> NDArray[np.float64]:
        vectors = text_vectors
        if vectors is not None:  # an ensemble has none: its members make their own
            vectors = with_features(vectors, scorer.features, fields)
        scores = scorer.scores(Inputs(replace(documents, fields=fields), vectors))
        return np.asarray(predictor.target.link.leads(scores)[range(len(documents)), targets])

    whole = leads(documents.fields)
    for column in columns:
        lost = whole - leads({**documents.fields, column.name: [column.typical] * len(documents)})
        for own, value, score in zip(found, documents.fields[column.name], lost, strict=True):
            own.append(FeatureScore(column.name, value, float(score)))
    return found
