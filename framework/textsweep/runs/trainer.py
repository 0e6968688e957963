"""From train and dev to a Classifier. Nothing here chooses anything on test."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from textsweep.classifier.classifier import Classifier, task_of
from textsweep.classifier.task import Task
from textsweep.data.corpus import Corpus, Split, labels_to_learn, shuffled
from textsweep.evaluation.baselines import Baselines, baselines_of
from textsweep.evaluation.scoring import Evaluation, evaluate_scores
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Inputs, Labelled, Training
from textsweep.runs.cache import Cache
from textsweep.runs.features import Features, Tokens
from textsweep.runs.fitting import fit_model
from textsweep.runs.goal import Goal
from textsweep.settings import Settings
from textsweep.system.deadline import stopping_at
from textsweep.system.errors import UserError


@contextmanager
def stage(name: str, doing: str, context: Context) -> Iterator[None]:
    """Show that a stage is under way, and add its seconds to `time/<name>`."""
    start = time.perf_counter()
    with context.progress(doing):
        yield
    key = f"time/{name}"
    context.metrics[key] = context.metrics.get(key, 0) + time.perf_counter() - start


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    features: Features
    training: Training
    baselines: Baselines
    best_epoch: int | None  # of a model that makes passes
    fit_seconds: float  # of the model alone

    def evaluate(self, split: Split, context: Context) -> Evaluation:
        task = task_of(self.classifier)
        with stopping_at(context._deadline):
            scores = self.classifier.scores(self.features.inputs(split, context))
        probabilities = task.probabilities(scores)
        majority, looked_up = self.baselines.majority, self.baselines.look_up(split.texts)
        return Evaluation(
            split, task, task.decide(probabilities), probabilities, majority, looked_up
        )


@dataclass(frozen=True)
class Trainer:
    """What every fit within one run shares."""

    settings: Settings
    goal: Goal
    tokens: Tokens
    cache: Cache

    def fit(
        self,
        corpus: Corpus,
        context: Context,
        *,
        checkpoint: Path | None = None,
        epochs: int | None = None,
        final: bool = False,
    ) -> Trained:
        """The embedder and the model, before calibration."""
        # A fold may lack a class that has one example.
        task = replace(self.goal.task, labels=labels_to_learn(corpus))
        if len(task.labels) < 2:
            raise UserError("A fold has one class to train on. Add examples, or leave out folds.")
        with stage("embed", "Embedding", context), stopping_at(context._deadline):
            features = Features(self.settings, corpus.train, self.tokens, self.cache, context)
            data = self._training(corpus, task, features, context)
            data = replace(data, checkpoint=checkpoint, epochs=epochs, final=final)
        embedder, model = self.settings.embedder, self.settings.model
        started = time.perf_counter()
        with stage("fit", f"Training {model.name}", context), stopping_at(context._deadline):
            fitted, best_epoch = fit_model(model, data, context)
        seconds = time.perf_counter() - started
        classifier = Classifier(
            labels=task.labels,
            positive=task.positive,
            tokenizer=self.tokens.tokenizer,
            window=corpus.window,
            fields=sorted(corpus.train.fields),
            embedder_name=embedder.name if embedder and features.embedder else None,
            embedder=features.embedder,
            model_name=model.name,
            model=fitted,
            costly=model.is_costly or bool(embedder and embedder.is_costly),
            thresholds=task.thresholds,
            _source=corpus._source,
            _features=features.columns,
        )
        return Trained(classifier, features, data, baselines_of(corpus.train), best_epoch, seconds)

    def calibrate(self, trained: Trained, context: Context) -> Trained:
        """Fit the scale on dev."""
        classifier, dev = trained.classifier, trained.training.dev
        with stage("calibrate", "Calibrating", context):
            scores = classifier.scores(dev)
            if not np.isfinite(scores).all():
                raise UserError(f"The model '{classifier.model_name}' gives scores that are NaN.")
            scale, offset = task_of(classifier).calibrate(scores, dev.targets)
        return replace(trained, classifier=replace(classifier, scale=scale, offset=offset))

    def labelled(self, split: Split, inputs: Inputs, task: Task) -> Labelled:
        targets, weights = task.targets(split.labels), self.goal.weights(split)
        return Labelled(inputs.documents, inputs.vectors, targets, weights)

    def _training(
        self, corpus: Corpus, task: Task, features: Features, context: Context
    ) -> Training:
        # A dev label that train lacks counts in the scores, but nothing can be tuned on it.
        every_label = np.ones((len(corpus.dev), len(task.labels)), bool)
        dev = corpus.dev.take(
            np.flatnonzero(task.learnable(corpus.dev.labels, every_label)).tolist()
        )
        if not dev:
            raise UserError(
                "No row of a fold's dev has a class that its train has. Add examples, or leave out "
                "folds."
            )
        train, dev = shuffled(corpus.train, context.seed), shuffled(dev, context.seed)
        return Training(
            task.labels,
            self.labelled(train, features.inputs(train, context), task),
            self.labelled(dev, features.inputs(dev, context), task),
            features.word_vectors,
            judge=partial(evaluate_scores, task, dev.labels),
            metric=self.goal.metric,
        )
