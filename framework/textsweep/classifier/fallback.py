"""A cascade: a model passes the texts on which it abstains to a second model, its fallback."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from textsweep.classifier.answering import paid_meter
from textsweep.classifier.asking import ask
from textsweep.classifier.multi_target import MultiTargetPredictor, choose_a_target_error
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Label
from textsweep.data.spelling import label_key
from textsweep.system.errors import UserError, listing
from textsweep.system.terminal import say
from textsweep.targets.arrays import Matrix
from textsweep.targets.kinds import kind_name, make_target
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target
from textsweep.text.documents import Documents

ANSWERED_BY, FALLBACK_FAILED = "answered_by", "fallback_failed"
FALLBACK_COLUMNS = {ANSWERED_BY: str, FALLBACK_FAILED: bool}
MODEL, FALLBACK = "model", "fallback"  # the values of `answered_by`


@dataclass(frozen=True, kw_only=True)
class WithFallback(Predictor):
    """A model that abstains, with its fallback. `predict` gives the first model's predictions."""

    first: Predictor
    fallback: Predictor
    _reported_causes: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, model: Predictor, fallback: Predictor) -> Self:
        """Join two models, or raise a `UserError` if the second cannot stand in for the first."""
        check_abstains(model)
        if fallback.target.space.is_multilabel != model.target.space.is_multilabel or not (
            fallback.target.space.has_classes and not fallback.target.labels_words
        ):
            raise UserError(
                f"The model predicts {kind_name(model.target)}, but the fallback predicts "
                f"{kind_name(fallback.target)}. Name another fallback."
            )
        if set(map(label_key, model.target.labels)).isdisjoint(
            map(label_key, fallback.target.labels)
        ):
            raise UserError(
                f"The model's labels ({listing(model.target.labels)}) match none of the fallback's "
                f"({listing(fallback.target.labels)}). Name another fallback."
            )
        _check_columns(model, fallback)
        values = {item.name: getattr(model, item.name) for item in fields(Predictor)}
        values["digest"] = model.digest + fallback.digest
        return cls(**values, first=model, fallback=fallback)

    def predict(self, documents: Documents) -> Predictions:
        return self.first.predict(documents)

    def probabilities(self, documents: Documents) -> Matrix:
        return self.first.probabilities(documents)

    def passed_on(self, documents: Documents, predictions: Predictions) -> dict[int, Any]:
        """Ask the fallback about each text on which the model abstains.

        Returns:
            For each of those rows, the answer as a user gets it, or None if the fallback gave none.
        """
        # The least confident come first, in case the limit on calls is reached.
        order = np.argsort(predictions.confidence, kind="stable")
        rows = order[~predictions.answered[order]].tolist()
        if not rows:
            return {}
        chosen, fallback = documents.take(rows), self.fallback
        values = fallback.bare_documents(chosen.texts).fields
        values = {name: chosen.fields.get(name, column) for name, column in values.items()}
        labels, error = ask(fallback, Documents(chosen.texts, fallback.scorer.tokenizer, values))
        if error and error.cause not in self._reported_causes:
            self._reported_causes.add(error.cause)
            meter = paid_meter(fallback.scorer)
            message = error.cause if meter and meter.is_in_a_service else error
            say(f"The fallback failed, so texts keep the model's own guess. {message}", "yellow")
        return {
            row: None if label is None else self._as_python(label)
            for row, label in zip(rows, labels, strict=True)
        }

    def _as_python(self, label: Label) -> Any:
        """Convert the fallback's label, in the model's own spelling if the model has that label."""
        if isinstance(label, tuple):
            return list(map(self._as_python, label))
        if label in self.typed_labels:
            return self.typed_labels[label]
        matches = (
            typed
            for name, typed in self.typed_labels.items()
            if label_key(name) == label_key(label)
        )
        return next(matches, self.fallback.typed(label))


def check_abstains(model: Predictor) -> None:
    """Raise a `UserError` if the model would never pass a text on."""
    if isinstance(model, MultiTargetPredictor):
        raise choose_a_target_error(list(model.members))
    if model.abstention is None:
        raise UserError(
            "This model never abstains, so it would send no text to a fallback. Save a copy that "
            "does, with textsweep compare MODEL --on FILE --column NAME --pass-on 0.3 "
            "--save-cascade FOLDER, or train it with abstain.precision=0.95"
        )


def fallback_task(model: Predictor) -> tuple[Target, Corpus]:
    """Return what an untrained fallback predicts: the model's classes, and any off-topic one."""
    labels = list(model.target.labels)
    if model.abstention and model.abstention.label and not model.target.space.is_ordered:
        labels.append(model.abstention.label)
    target = make_target(
        kind_name(model.target), labels, order=getattr(model.target.space, "order", ())
    )
    return target, Corpus(NO_EXAMPLES, source=model.source)


def _check_columns(model: Predictor, fallback: Predictor) -> None:
    """Refuse a fallback that reads a column which the input is not read for."""
    is_one_text = len(model.text_columns) == len(fallback.text_columns) == 1
    if not is_one_text and model.text_columns != fallback.text_columns:
        raise UserError(
            f"The model reads its text from {listing(model.text_columns)}, and the fallback from "
            f"{listing(fallback.text_columns)}. Train both on the same text columns."
        )
    if missing := [name for name in fallback.feature_columns if name not in model.feature_columns]:
        raise UserError(
            f"The fallback reads feature columns that the model does not: {listing(missing)}. "
            "Train the model with those columns too, or the fallback without them."
        )


def last_model(predictor: Predictor) -> Predictor:
    """Return a model's fallback or, if it has none, the model. Only that one can be paid."""
    return predictor.fallback if isinstance(predictor, WithFallback) else predictor
