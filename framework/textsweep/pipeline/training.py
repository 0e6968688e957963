"""The stages from a dataset to a trained Classifier. Nothing here sees test."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textsweep.config.settings import ImbalanceOptions, Settings, TextOptions
from textsweep.data import labels as label_checks
from textsweep.data.corpus import Corpus, Split
from textsweep.data.splitting import complete_splits
from textsweep.errors import UserError
from textsweep.evaluation.calibration import fit_scale, softmax
from textsweep.evaluation.scoring import judge_scores
from textsweep.evaluation.threshold import choose_threshold
from textsweep.pipeline.classifier import Classifier
from textsweep.pipeline.imbalance import Task, example_weights
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Labelled, Training
from textsweep.plugin.registration import implementation
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer, english_stop_words


@contextmanager
def stage(name: str, doing: str, context: Context) -> Iterator[None]:
    """Show that a stage is under way, and record its seconds as `time/<name>`."""
    start = time.perf_counter()
    with context.progress(doing):
        yield
    context.metrics[f"time/{name}"] = time.perf_counter() - start


def load_corpus(settings: Settings, context: Context) -> Corpus:
    dataset, split = settings.dataset, settings.host.split
    with stage("read", f"Reading {dataset.name}", context):
        corpus: Corpus = implementation(dataset.registration)(dataset.options, context)
        corpus = label_checks.merge_spellings(corpus, context.note)
        label_checks.check_classes(corpus)
        corpus = complete_splits(corpus, split.dev, split.test, split.seed)
        label_checks.report_gaps(corpus, context.note)
    context.metrics.update({f"data/{name}_rows": len(s) for name, s in corpus.splits.items()})
    return corpus


def train_classifier(
    settings: Settings, corpus: Corpus, task: Task, checkpoint: Path, context: Context
) -> Classifier:
    tokenizer = _tokenizer(settings.host.text, spaced=corpus.window is not None)
    with stage("embed", "Embedding", context):
        embedder, data = _prepare(settings, corpus, task, tokenizer, context)
    truth = [task.labels[at] for at in data.dev.targets]
    judge = partial(judge_scores, truth, task.labels, task.positive)
    data = replace(data, judge=judge, metric=task.metric, checkpoint=checkpoint)
    with stage("fit", f"Training {settings.model.name}", context):
        registration = settings.model.registration
        model = implementation(registration).fit(settings.model.options, data, context)
    classifier = Classifier(
        labels=task.labels,
        positive=task.positive,
        tokenizer=tokenizer,
        window=corpus.window,
        fields=sorted(corpus.train.fields),
        embedder_name=settings.embedder.name if settings.embedder and embedder else None,
        embedder=embedder,
        model_name=settings.model.name,
        model=model,
    )
    with stage("calibrate", "Calibrating", context):
        if "margins" in registration.provides:
            classifier = replace(
                classifier, scale=fit_scale(model.scores(data.dev), data.dev.targets)
            )
        return _with_threshold(classifier, data.dev, settings.host.imbalance, context)


def _with_threshold(
    classifier: Classifier, dev: Labelled, options: ImbalanceOptions, context: Context
) -> Classifier:
    if not options.tune_threshold and options.min_precision is None:
        return classifier
    column = list(classifier.labels).index(str(classifier.positive))
    if len(set(dev.targets)) < 2:
        raise UserError("Tuning the threshold needs both classes in dev. Add examples to dev.")
    probabilities = softmax(classifier.scores(dev))[:, column]
    cut = choose_threshold(dev.targets == column, probabilities, options.min_precision)
    if cut.precision < (options.min_precision or 0):
        context.note(f"No threshold reaches precision {options.min_precision}; the best is taken.")
    context.note(
        f"A text is '{classifier.positive}' from probability {cut.threshold:.4g}, which gives "
        f"precision {cut.precision:.3f} and recall {cut.recall:.3f} on dev."
    )
    context.metrics["model/threshold"] = cut.threshold
    return replace(classifier, threshold=cut.threshold)


def _prepare(
    settings: Settings, corpus: Corpus, task: Task, tokenizer: Tokenizer, context: Context
) -> tuple[Any, Training]:
    """The embedder that the Classifier keeps, if any, and the model's training data."""
    imbalance, needs = settings.host.imbalance, settings.model.registration.needs
    shuffled = (split.sample(len(split), context.seed) for split in (corpus.train, corpus.dev))
    train, dev = (_labelled(split, task, tokenizer, imbalance) for split in shuffled)
    if not any(train.documents.words):
        raise UserError("No training text holds a word. Check the text column and text.* options.")
    if settings.embedder is None:
        return None, Training(task.labels, train, dev)
    kind = implementation(settings.embedder.registration)
    embedder = kind.fit(settings.embedder.options, train.documents, context)
    word_vectors = embedder.word_vectors if "word_vectors" in needs else None
    if "document_vectors" not in needs:
        return None, Training(task.labels, train, dev, word_vectors)
    train, dev = (replace(part, vectors=embedder.embed(part.documents)) for part in (train, dev))
    return embedder, Training(task.labels, train, dev, word_vectors)


def _tokenizer(options: TextOptions, spaced: bool) -> Tokenizer:
    stop_words = english_stop_words() if options.remove_stop_words else frozenset()
    return Tokenizer(options.lowercase, options.punctuation, stop_words, spaced)


def _labelled(
    split: Split, task: Task, tokenizer: Tokenizer, imbalance: ImbalanceOptions
) -> Labelled:
    position = {label: at for at, label in enumerate(task.labels)}
    # A dev label that train lacks counts in the scores, but nothing can be tuned on it.
    split = split.take(row for row, label in enumerate(split.labels) if label in position)
    targets = np.array([position[label] for label in split.labels], dtype=np.intp)
    documents = Documents(split.texts, tokenizer, split.fields)
    return Labelled(documents, None, targets, example_weights(split, task, imbalance))
