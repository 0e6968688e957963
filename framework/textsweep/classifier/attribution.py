"""Chooses an explainer of single texts, and scores their tokens with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.default_explainer import default_explainer
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.data.feature_columns import with_features
from textsweep.plugin.compatibility import check_explainer, explainer_sort_key, fits
from textsweep.plugin.explanation import Explanation, FeatureScore, TextExplanation
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Inputs
from textsweep.plugin.registry import Registry
from textsweep.system.errors import UserError, listing
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.number_space import Numbers
from textsweep.targets.target import Items, Target
from textsweep.text.documents import Documents

_TEXTS_PER_BATCH = 200
_NUMBER_SHADING = (
    "A word's shade shows how far the word moves the predicted number{}: up if blue, and down if "
    "orange."
)


def token_explainer(name: str, predictor: Predictor) -> Choice:
    """Return the named token explainer with its default options.

    Args:
        name: An explainer's name, or "auto" for the preferred one among those that fit the model.
        predictor: The model to explain.

    Raises:
        UserError: If the explainer does not explain single texts, or does not fit the model.
    """
    predictor.target.require_scores("Explaining")
    registry = Registry(quiet=True)
    model, embedder = predictor.scorer.plugins(registry)
    usable = {e.name: e for e in registry.of_kind("explainer").values() if "tokens" in e.provides}
    if name == "auto":
        name = min(
            (e for e in usable.values() if fits(e, model, embedder)), key=explainer_sort_key
        ).name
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
    """Applies one explainer to the predictions of one model."""

    choice: Choice
    predictor: Predictor
    classifier: object  # `predictor` wrapped as a `Classifier`, which is what explainers take

    def explain(self, items: Items, truth: Sequence[Label | None] | None) -> Explanation:
        """Explain the items for a user, with each `row` set to the index of the item's text.

        Args:
            items: The texts, or their words with a word-level model.
            truth: The true label of each text, if known. It is ignored if the items are words,
                because a text's label is not a label of its words.
        """
        explanation = self.attribute(items.documents)
        if truth is not None and not any(items.cells):
            explanation = self.with_labels(explanation, truth, items.documents)
        return replace(
            explanation, texts=[replace(t, row=items.owners[t.row or 0]) for t in explanation]
        )

    def attribute(
        self, documents: Documents, columns: Sequence[int] | None = None, *, first_row: int = 0
    ) -> Explanation:
        """Score each document's tokens towards each of its predicted labels.

        Args:
            documents: The documents to explain.
            columns: For each document, the index of a label to explain instead of the predicted
                ones.
            first_row: The `row` that the first document gets in the result.
        """
        explainer, target, texts = self.choice.explainer(), self.predictor.target, []
        for start in range(0, len(documents), _TEXTS_PER_BATCH):
            batch = documents.take(range(start, min(len(documents), start + _TEXTS_PER_BATCH)))
            predictions = self.predictor.predict(batch)
            probabilities, answered = predictions.outputs, predictions.answered
            decisions = predictions.predicted
            if columns is None:
                rows, label_indices = _labels_to_explain(target, decisions, probabilities)
            else:
                rows, label_indices = (
                    list(range(len(batch))),
                    np.array(columns[start : start + _TEXTS_PER_BATCH]),
                )
            explained_documents = batch.take(rows)
            attributions = explainer.explain_texts(
                self.classifier, explained_documents, label_indices
            )
            by_feature = _feature_scores(self.predictor, explained_documents, label_indices)
            for row, column, (tokens, sentences, rest), features in zip(
                rows, label_indices, attributions, by_feature, strict=True
            ):
                if rest is not None:
                    rest -= sum(feature.score for feature in features)
                label, probability = target.labels[column], float(probabilities[row, column])
                texts.append(
                    TextExplanation(
                        *(batch.texts[row], label, probability, None, tokens, sentences, rest),
                        row=first_row + start + row,
                        given=label in target.explained_labels(decisions[row]),
                        value=probability if not target.space.has_classes else None,
                        features=features,
                        abstained=not answered[row],
                    )
                )
        if isinstance(target.space, Numbers) and _has_signs(self.choice):
            scale = ", on the log scale" if target.space.logarithm else ""
            return Explanation(texts=texts, shading=_NUMBER_SHADING.format(scale))
        return Explanation(texts=texts, shading=explainer.shading)

    def with_labels(
        self, explanation: Explanation, truth: Sequence[Label | None], documents: Documents
    ) -> Explanation:
        """Add the true labels to an explanation, and explain mistakes by contrast.

        With more than two classes, a token that supports the predicted class may support the true
        class just as much. So, if the explainer's scores have signs, a mistake's scores become
        those for the predicted class minus those for the true class.

        Args:
            explanation: A result of `attribute`.
            truth: The true labels, indexed by each explained text's `row`.
            documents: The documents, indexed in the same way.
        """
        labels = self.predictor.target.labels
        texts = [replace(text, label=truth[text.row or 0]) for text in explanation]
        mistakes = [i for i, t in enumerate(texts) if t.label != t.predicted and t.label in labels]
        if len(labels) > 2 and mistakes and "signs" in self.choice.registration.provides:
            rows = documents.take([texts[i].row or 0 for i in mistakes])
            columns = [labels.index(texts[i].label) for i in mistakes]
            for i, for_true_label in zip(mistakes, self.attribute(rows, columns), strict=True):
                texts[i] = _contrast(texts[i], for_true_label, len(labels))
        return replace(explanation, texts=texts)


def _contrast(
    for_predicted: TextExplanation, for_true: TextExplanation, class_count: int
) -> TextExplanation:
    """Return the scores for the predicted class minus the scores for the true class."""
    # This factor turns a difference of leads (`Link.leads`) into one of log-probabilities.
    factor = (class_count - 1) / class_count

    def subtract(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
        pairs = zip(first, second, strict=True)
        return [a._replace(score=factor * (a.score - b.score)) for a, b in pairs]

    return replace(
        for_predicted,
        tokens=subtract(for_predicted.tokens, for_true.tokens),
        features=subtract(for_predicted.features, for_true.features),
        rest=None
        if for_predicted.rest is None
        else factor * (for_predicted.rest - (for_true.rest or 0)),
        against=for_true.predicted,
    )


def _labels_to_explain(
    target: Target, decisions: Sequence[Prediction], probabilities: NDArray[np.float64]
) -> tuple[list[int], NDArray[np.intp]]:
    """Return the row and the label index of every (text, label) pair to explain.

    These are the labels that each text gets, likeliest first. For a text that gets no label, its
    likeliest label is explained.
    """
    rows, columns = [], []
    for row, decision in enumerate(decisions):
        label_indices = list(map(target.labels.index, target.explained_labels(decision))) or [
            probabilities[row].argmax()
        ]
        columns += sorted(label_indices, key=probabilities[row].__getitem__, reverse=True)
        rows += [row] * len(label_indices)
    return rows, np.array(columns, np.intp)


def _feature_scores(
    predictor: Predictor, documents: Documents, label_indices: NDArray[np.intp]
) -> list[list[FeatureScore]]:
    """Return each document's score for each feature column.

    The score is how much the lead (`Link.leads`) of the explained label falls when the column's
    value is replaced by its typical value.
    """
    scores_by_document: list[list[FeatureScore]] = [[] for _ in range(len(documents))]
    scorer = predictor.scorer
    columns = [column for column in scorer.features if column.name in documents.fields]
    if not columns:
        return scores_by_document
    text_vectors = scorer.embedder.embed(documents) if scorer.embedder else None

    def leads(fields: Mapping[str, Sequence[str]]) -> NDArray[np.float64]:
        vectors = text_vectors
        if vectors is not None:  # None for an ensemble, whose members embed the texts
            vectors = with_features(vectors, scorer.features, fields)
        scores = scorer.scores(Inputs(replace(documents, fields=fields), vectors))
        return np.asarray(predictor.target.link.leads(scores)[range(len(documents)), label_indices])

    original_leads = leads(documents.fields)
    for column in columns:
        lead_lost = original_leads - leads(
            {**documents.fields, column.name: [column.typical] * len(documents)}
        )
        for document_scores, value, score in zip(
            scores_by_document, documents.fields[column.name], lead_lost, strict=True
        ):
            document_scores.append(FeatureScore(column.name, value, float(score)))
    return scores_by_document
