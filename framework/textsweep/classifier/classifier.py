"""The public `Classifier`, which takes raw text and returns labels and probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.abstention import Answer
from textsweep.classifier.attribution import Attributor, token_explainer
from textsweep.classifier.input_columns import Texts, read_documents
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.data.frames import Given, plain_value
from textsweep.data.reading.records import as_cell
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Inputs
from textsweep.system.errors import UserError
from textsweep.system.randomness import preserving_random_state
from textsweep.targets.arrays import Flags, Values
from textsweep.targets.levels import answered_levels, level_answers, level_confidence
from textsweep.targets.target import Items
from textsweep.text.documents import Documents


class MarkedWord(NamedTuple):
    """A word with its predicted label, as `Classifier.predict_words` returns it."""

    word: str
    predicted: str
    probabilities: list[float]  # of each of the classifier's labels


class Classifier:
    """A trained model that takes raw text. `textsweep.load` returns a `Classifier`.

    Attributes:
        labels: The classes, in the order of the columns of `predict_proba`.
        thresholds: None unless a text may have several labels. In that case, the decision
            threshold of each label: the probability at or above which a text gets that label.
        positive: With two classes, the class that precision and recall refer to.
        threshold: The probability at or above which a text is `positive`, if it was tuned.
        text_columns: The columns that the model reads text from. Empty if the model was not
            trained on a table.
        feature_columns: The columns of numbers and categories that the model needs beside the text.
        embedder_name, model_name: The names of the model's plugins.
        window: For a word-level model, the number of context words on each side. Otherwise None.
        tokenizer, embedder, model: For explainers: the fitted parts of the classifier.
        scale: For explainers: the factor that calibrates the model's scores.
        ordered: For explainers: whether `labels` are grades, from the lowest to the highest.
        costly: For explainers: whether each text goes through a large network, which makes
            predictions slow.

    Example:
        >>> classifier = textsweep.load("best/model")
        >>> classifier.predict(["Arrived stale."])
        ['negative']
    """

    def __init__(self, _predictor: Predictor) -> None:
        self._predictor, target, scorer = _predictor, _predictor.target, _predictor.scorer
        typed = _predictor.typed_labels
        self.labels = list(typed.values())
        self.thresholds = target.rule.thresholds and {
            typed[name]: threshold for name, threshold in target.rule.thresholds.items()
        }
        self.positive, self.threshold = (
            target.rule.positive and typed[target.rule.positive],
            target.rule.threshold,
        )
        self.text_columns = list(_predictor.source.text_columns)
        self.feature_columns = _predictor.feature_columns
        self.tokenizer, self.embedder, self.model = scorer.tokenizer, scorer.embedder, scorer.model
        self.embedder_name, self.model_name = scorer.embedder_name, scorer.model_name
        self.window, self.scale, self.costly = target.window, scorer.scale, scorer.costly
        self.ordered = target.space.is_ordered

    def predict(self, texts: Given, *, fields: Mapping[str, Texts] | None = None) -> list[Any]:
        """Label each text.

        Args:
            texts: A list or a column of texts, in which a missing text counts as empty. Or a table
                with the model's `text_columns` and `feature_columns`: a DataFrame, a dict of
                columns, or a list of dicts. A model of pairs also takes (first, second) tuples.
            fields: For a model that was trained with context fields, a column for each of them.
                A field that is left out counts as empty.

        Returns:
            A label for each text, in order. A multi-label model returns a list of labels for each
            text, and a regression model returns a float.

        Raises:
            TypeError: If `texts` is a single string.
            UserError: If a column is absent or mostly unreadable, a text is too long, or a field is
                unknown or has the wrong length.

        Example:
            >>> classifier.predict(["Lovely tea.", "Arrived stale."])
            ['positive', 'negative']
        """
        answers = self._predictor.answers(read_documents(self._predictor, texts, fields))
        return list(map(self._predictor.typed, answers))

    def predict_proba(
        self, texts: Given, *, fields: Mapping[str, Texts] | None = None
    ) -> NDArray[np.float64]:
        """Return the probability of every label for each text.

        The arguments and errors are those of `predict`.

        Returns:
            An array with a row for each text, and a column for each of `labels`. With a
            multi-label model, a row need not sum to 1.

        Example:
            >>> dict(zip(classifier.labels, classifier.predict_proba(["Lovely tea."])[0]))
            {'negative': 0.08, 'positive': 0.92}
        """
        self._predictor.target.require_classes("predict_proba")
        return self.probabilities(read_documents(self._predictor, texts, fields))

    def predict_top(
        self, texts: Given, count: int = 3, *, fields: Mapping[str, Texts] | None = None
    ) -> list[list[tuple[Any, float]]]:
        """Return each text's likeliest labels.

        Args:
            count: How many labels to return for each text. The other arguments and the errors are
                those of `predict`.

        Returns:
            For each text, a list of `(label, probability)`, the likeliest first.

        Example:
            >>> classifier.predict_top(["My card was charged twice."], 2)
            [[('billing', 0.91), ('account', 0.06)]]
        """
        self._predictor.target.require_classes("predict_top")
        probabilities = self.predict_proba(texts, fields=fields)
        order = np.argsort(-probabilities, kind="stable")[
            :, : self._predictor.target.top_count(count)
        ]
        return [
            [(self.labels[index], float(row[index])) for index in label_indices]
            for row, label_indices in zip(probabilities, order, strict=True)
        ]

    def predict_range(
        self, texts: Given, *, fields: Mapping[str, Texts] | None = None
    ) -> NDArray[np.float64]:
        """Return a 90% prediction interval for each text. Only a regression model has one.

        The arguments and errors are those of `predict`.

        Returns:
            An array with a row for each text: `predicted_low` and `predicted_high`.

        Example:
            >>> classifier.predict_range(["Lovely tea."])
            array([[3.4, 4.2]])
        """
        if self._predictor.target.space.has_classes:
            raise UserError(
                "predict_range is for a model that predicts a number, but this model predicts "
                "classes. Try predict_top."
            )
        return self._predictor.target.rule.details(
            self.probabilities(read_documents(self._predictor, texts, fields))
        )

    def answer(self, texts: Given, *, fields: Mapping[str, Texts] | None = None) -> list[Answer]:
        """Label each text, and say whether the model is confident enough to answer.

        The arguments and errors are those of `predict`. Only a model that was trained with
        `abstain.precision` or `abstain.label` ever abstains.

        Returns:
            For each text, `(predicted, confidence, abstained)`. `predicted` is the best guess,
            even if the model abstains.

        Example:
            >>> classifier.answer(["Lovely tea.", "What time is it?"])[1]
            Answer(predicted='positive', confidence=0.21, abstained=True)
        """
        self._predictor.target.require_classes("answer")
        predictions = self._predictor.predict(read_documents(self._predictor, texts, fields))
        predicted = map(self._predictor.typed, predictions.predicted)
        return _answers(predicted, predictions.confidence, predictions.answered)

    def answer_levels(
        self, texts: Given, *, fields: Mapping[str, Texts] | None = None
    ) -> list[list[Answer]]:
        """Answer at each level, with a model whose labels are paths such as `Billing > Refund`.

        The arguments and errors are those of `predict`. A model that was trained with
        `abstain.precision` may answer at a coarse level, and abstain at a finer one.

        Returns:
            For each text, an `Answer` for each level, the coarsest first. The last is the one that
            `answer` gives, and is the only one if the labels are not paths.

        Example:
            >>> classifier.answer_levels(["About my money..."])[0]
            [Answer(predicted='Billing', confidence=0.98, abstained=False),
             Answer(predicted='Billing > Refund', confidence=0.55, abstained=True)]
        """
        self._predictor.target.require_classes("answer_levels")
        predictions = self._predictor.predict(read_documents(self._predictor, texts, fields))
        levels = [
            _answers(level_answers(predictions, level), level_confidence(predictions, level), flags)
            for level, flags in sorted(answered_levels(predictions).items())
        ]
        predicted = map(self._predictor.typed, predictions.predicted)
        levels.append(_answers(predicted, predictions.confidence, predictions.answered))
        return list(map(list, zip(*levels, strict=True)))

    def predict_words(self, sentences: Given) -> list[list[MarkedWord]]:
        """Label every word of each sentence in its context, with a word-level model.

        Args:
            sentences: A list or a column of sentences as people write them.

        Returns:
            For each sentence, a list of `(word, predicted, probabilities)`.

        Raises:
            UserError: If the model labels whole texts.

        Example:
            >>> [word.predicted for word in classifier.predict_words(["A superb film"])[0]]
            ['other', 'strong', 'other']
        """
        self._predictor.target.require("words", "Use predict.")
        documents = read_documents(self._predictor, sentences)
        words, sentence_indices, _ = self._predictor.target.items(documents)
        probabilities = self.probabilities(words)
        marked = map(MarkedWord, words.texts, self.decide(probabilities), probabilities.tolist())
        by_sentence: list[list[MarkedWord]] = [[] for _ in documents.texts]
        for sentence_index, word in zip(sentence_indices, marked, strict=True):
            by_sentence[sentence_index].append(word)
        return by_sentence

    def explain(
        self,
        texts: Given,
        explainer: str = "auto",
        *,
        fields: Mapping[str, Texts] | None = None,
        labels: Sequence[Any] | None = None,
    ) -> Explanation:
        """Score each text's tokens towards its predicted label.

        Args:
            texts: As for `predict`. A word-level model takes plain sentences, and explains each
                of their words.
            explainer: An explainer's name, or "auto" for the best one that fits the model.
            fields: As for `predict`.
            labels: The true label of each text, or None for a text without a label. With three or
                more classes, the scores of a misclassified text then explain why the predicted
                class was preferred to the true class.

        Returns:
            A sequence with a `TextExplanation` for each text. A notebook displays the texts with
            their tokens shaded by score. A multi-label model gives one `TextExplanation` for each
            predicted label of a text, or for the likeliest label if none is predicted. The
            attribute `row` is the index of the explained text.

        Raises:
            UserError: If the explainer is unknown or does not fit the model.

        Example:
            >>> classifier.explain(["Arrived stale."])[0].tokens
            [Span(start=0, end=7, score=0.1), Span(start=8, end=13, score=1.7)]
        """
        predictor = self._predictor
        choice = token_explainer(explainer, predictor)
        documents = read_documents(predictor, texts, fields)
        items = predictor.target.items(documents) if fields is None else Items.whole(documents)
        truth = None if labels is None else list(map(_label_as_strings, labels))
        if truth is not None and len(truth) != len(documents):
            raise UserError(
                "The argument `labels` needs one entry for every text. Use None for a text "
                "without a label."
            )
        with preserving_random_state():
            explanation = attributor(choice, predictor).explain(items, truth)
        return replace(
            explanation,
            texts=[_with_typed_labels(text, predictor.typed_labels) for text in explanation],
        )

    def decide(self, probabilities: NDArray[np.float64]) -> list[Any]:
        """Turn the result of `predict_proba` into the labels that `predict` gives."""
        return list(map(self._predictor.typed, self._predictor.target.rule.decide(probabilities)))

    def probabilities(self, documents: Documents) -> NDArray[np.float64]:
        """Return what `predict_proba` does, but for `Documents`. For explainers."""
        return self._predictor.probabilities(documents)

    def inputs(self, documents: Documents) -> Inputs:
        """Return the documents as the model receives them, embedded if needed. For explainers."""
        return self._predictor.scorer.inputs(documents)

    def feature_names(self) -> list[str]:
        """Return the names of the columns that `feature_columns` add to vectors. For explainers."""
        return [name for column in self._predictor.scorer.features for name in column.names()]

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the model's calibrated scores, (documents, labels). For explainers."""
        return self._predictor.scorer.scores(inputs)

    def log_odds(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return log(p / (1 - p)) of each label. For explainers.

        The result is exact even where p rounds to 0 or 1.
        """
        return self._predictor.target.link.log_odds(self.scores(inputs))

    def leads(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return how strongly each row of scores favours each label. For explainers.

        A label's lead is its score minus the mean of the other scores or, with a multi-label
        model, just its score. Leads are linear, so the leads of the parts of a score add up to the
        lead of the whole.
        """
        return self._predictor.target.link.leads(scores)

    def __repr__(self) -> str:
        parts = " + ".join(filter(None, (self.embedder_name, self.model_name)))
        return f"<Classifier {parts}, {len(self.labels)} labels>"


def predictor_of(classifier: Classifier) -> Predictor:
    """Return the `Predictor` that a classifier wraps."""
    return classifier._predictor


def for_explainers(predictor: Predictor) -> Classifier:
    """Wrap a predictor as a `Classifier` whose labels are strings, as they are in training."""
    return Classifier(replace(predictor, source=replace(predictor.source, typed_labels=False)))


def attributor(choice: Choice, predictor: Predictor) -> Attributor:
    """Return an `Attributor` that applies the chosen explainer to the predictor."""
    return Attributor(choice, predictor, for_explainers(predictor))


def _answers(predicted: Iterable[Any], confidence: Values, is_answered: Flags) -> list[Answer]:
    return list(map(Answer, predicted, confidence.tolist(), (~is_answered).tolist()))


def _label_as_strings(label: Any) -> Label | None:
    """Convert one text's label or labels from the caller's types to strings."""
    if isinstance(label := plain_value(label), list):
        return tuple(map(as_cell, label))
    return None if label is None else as_cell(label)


def _with_typed_labels(text: TextExplanation, typed_labels: Mapping[str, Any]) -> TextExplanation:
    """Convert the labels in an explanation from strings to the types that the user gets."""

    def convert(label: Any) -> Any:
        return (
            tuple(map(convert, label))
            if isinstance(label, tuple)
            else typed_labels.get(label, label)
        )

    return replace(
        text, **{n: convert(getattr(text, n)) for n in ("predicted", "label", "against")}
    )
