"""Checks that a model plugin suits the data, and calls its `fit`.

On multilabel data, a model that learns only one label a text is fitted once for each label.
"""

import warnings
from dataclasses import replace
from functools import partial
from statistics import median_high
from typing import Any

import numpy as np

from textsweep.data.corpus import Corpus, Split
from textsweep.data.source import Source
from textsweep.evaluation.scoring import scores_in_training
from textsweep.plugin.context import Context, silent, with_kept_epochs
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Labelled, Training
from textsweep.splits.unlabelled import classes_without_examples, supports_class_names
from textsweep.system.errors import MisfitError, listing
from textsweep.targets.kinds import make_target, target_of
from textsweep.targets.once_per_label import OncePerLabel, fit_each_label
from textsweep.targets.target import Target

_NETWORK_CAPABILITIES = {"costly", "attention", "gradients"}


def check_model(model: Choice, target: Target, source: Source) -> None:
    """Raise a `MisfitError` if the model cannot read these texts or learn this kind of target."""
    provides = set(model.registration.provides)
    if cause := _why_pairs_unsupported(model, source) or _why_target_unsupported(model, target):
        raise MisfitError(cause)
    if provides & _NETWORK_CAPABILITIES and _needs_a_fit_per_label(model, target):
        raise MisfitError(
            f"The model '{model.name}' predicts one label for each text, but the data has several "
            "labels for a text. The model is a neural network, which is too slow to train once for "
            "each label. Choose another model, or make the plugin provide 'several_labels'."
        )


def _why_pairs_unsupported(model: Choice, source: Source) -> str | None:
    """A model on document vectors gets a `PairEmbedder`. Any other must read pairs itself."""
    takes_vectors = "document_vectors" in model.registration.needs and not takes_names(model)
    if not source.is_pair or takes_vectors or "pairs" in model.registration.provides:
        return None
    return (
        f"The model '{model.name}' cannot compare two texts, which dataset.pair_columns asks for. "
        "Choose a model that can, such as model=logreg or model=transformer"
    )


def _why_target_unsupported(model: Choice, target: Target) -> str | None:
    if gives_answers(model) and (target.labels_words or _needs_a_fit_per_label(model, target)):
        kind = "a label for each word" if target.labels_words else "several labels for a text"
        return f"The model '{model.name}' cannot give {kind}. Choose another model."
    if target.space.has_classes or "numbers" in model.registration.provides:
        return None
    return (
        f"The model '{model.name}' does not learn numbers. Choose a model that supports "
        "regression, such as model=logreg"
    )


def _needs_a_fit_per_label(model: Choice, target: Target) -> bool:
    return target.space.is_multilabel and "several_labels" not in model.registration.provides


def takes_names(model: Choice) -> bool:
    """Return whether the model can learn from class names and unlabelled texts."""
    return "names_and_pool" in model.registration.provides


def gives_answers(model: Choice) -> bool:
    """Return whether the model gives answers in place of scores."""
    return "answers" in model.registration.provides


def is_untrained(model: Choice) -> bool:
    """Return whether the model needs only the classes, and no labelled rows."""
    return "untrained" in model.registration.provides


def is_paid(model: Choice) -> bool:
    """Return whether each of the model's predictions costs money."""
    return "paid" in model.registration.provides


def why_model_does_not_fit(model: Choice, corpus: Corpus) -> str | None:
    """Return why the model does not suit the corpus, or None if it does.

    This checks the kind of target, and whether the model can do with as few labels as there are.
    """
    if cannot_read := _why_pairs_unsupported(model, corpus.source):
        return cannot_read
    if target_mismatch := _why_target_unsupported(model, target_of(corpus)):
        return target_mismatch
    if is_untrained(model):
        return None
    if takes_names(model):
        cause = (
            "needs data with one class for each text and no feature columns. Choose another model."
        )
        return None if supports_class_names(corpus) else f"The model '{model.name}' {cause}"
    if (lacking := classes_without_examples(corpus)) or not corpus.dev:
        cause = (
            f"these classes have no labelled rows: {listing(lacking)}"
            if lacking
            else "there are too few labelled rows"
        )
        fix = "Label more pairs." if corpus.source.is_pair else "Try experiment=auto"
        return f"The model '{model.name}' learns only from labelled rows, and {cause}. {fix}"
    return None


def fit_model(
    model: Choice, target: Target, data: Training, context: Context
) -> tuple[Any, int | None]:
    """Fit a model, once for each label if the target needs that.

    Returns:
        The fitted model, and the epoch that it kept, or None if it reported none. With a fit for
            each label, the epoch is the median over the labels.
    """
    if not _needs_a_fit_per_label(model, target):
        context, kept_epochs = with_kept_epochs(context)
        with warnings.catch_warnings():
            # With few rows a class, scikit-learn suspects that the labels are numbers.
            warnings.filterwarnings("ignore", "The number of unique classes")
            return model.fit(data, context), kept_epochs[-1] if kept_epochs else None
    models, (quiet_context, kept_epochs) = {}, with_kept_epochs(silent(context))

    def fit(column: int) -> None:
        models[column] = model.fit(_for_one_label(data, column), quiet_context)

    constants = fit_each_label(data.train, fit, context)
    context.note(f"The model '{model.name}' is trained once for each of {len(data.labels)} labels.")
    for note in list(dict.fromkeys(quiet_context.notes))[:3]:
        context.note(f"For some labels: {note}")
    return OncePerLabel(models, constants), median_high(kept_epochs) if kept_epochs else None


def _for_one_label(data: Training, column: int) -> Training:
    """Return the training data as a binary problem: whether a text has the label in `column`."""
    labels = [f"not {data.labels[column]}", data.labels[column]]

    def two_classes(part: Labelled) -> Labelled:
        return replace(part, targets=part.targets[:, column].astype(np.intp))

    train, dev = two_classes(data.train), two_classes(data.dev)
    rows = Split(dev.documents.texts, [labels[index] for index in dev.targets])
    judge = partial(scores_in_training, make_target("one label", labels, positive=labels[1]), rows)
    return replace(
        data, labels=labels, train=train, dev=dev, judge=judge, metric="f1", checkpoint=None
    )
