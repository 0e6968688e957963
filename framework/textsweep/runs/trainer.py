"""From train and dev to a Predictor. Nothing here chooses anything on test."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from textsweep.classifier.pipeline import Offset, Pipeline
from textsweep.classifier.predictor import Predictor
from textsweep.data.class_names import phrases_for
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Split, shuffled, unlabelled
from textsweep.evaluation.baselines import Baselines, baselines_of
from textsweep.evaluation.scoring import metric_in_training, scores_in_training
from textsweep.plugin.context import Context, seconds_by_stage, silent, stopping_in_time, timing
from textsweep.plugin.protocols import Inputs, Labelled, Training
from textsweep.runs.cache import Cache
from textsweep.runs.features import Features, Tokens
from textsweep.runs.fitting import check_model, fit_model, takes_names
from textsweep.runs.goal import Goal, define_goal
from textsweep.runs.identity import job_key
from textsweep.runs.loading import Data
from textsweep.runs.teaching import check_student, taught
from textsweep.settings import Settings
from textsweep.system.errors import UserError
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


@contextmanager
def stage(name: str, doing: str, context: Context) -> Iterator[None]:
    """Show that a stage is under way, and add its seconds to `time/<name>`."""
    with timing(name, context), context.progress(doing):
        yield
    context.metrics.update(seconds_by_stage(context))


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    features: Features
    rows: Split  # that it learnt from, in the order of `training.train`
    training: Training
    baselines: Baselines
    best_epoch: int | None  # of a model that makes passes
    fit_seconds: float  # of the model alone

    def predict(self, rows: Split, context: Context) -> Predictions:
        with stopping_in_time(context):
            with timing("embed", context):
                inputs = self.features.inputs(rows, context)
            scores = self.predictor.scorer.scores(inputs)
        target = self.predictor.target
        return self.baselines.beside(Predictions.of(target, target.probabilities(scores), rows))

    def calibrated(self, scale: float, offset: Offset) -> Self:
        scorer = replace(self.predictor.scorer, scale=scale, offset=offset)
        return replace(self, predictor=replace(self.predictor, scorer=scorer))


@dataclass(frozen=True)
class Trainer:
    """What every fit within one run shares."""

    settings: Settings
    data: Data
    goal: Goal
    tokens: Tokens
    cache: Cache

    @classmethod
    def for_data(cls, settings: Settings, data: Data, cache: Cache, context: Context) -> Self:
        """It refuses options and a model that do not suit the data."""
        goal = define_goal(data.corpus, settings.host)
        check_model(settings.model, goal.target)
        if settings.teacher:
            check_model(settings.teacher.model, goal.target)
            check_student(data.corpus)
        return cls(settings, data, goal, Tokens(settings, data, cache, context), cache)

    def prepare(self, context: Context) -> None:
        """A plugin that lacks a method, or its network, fails before anything is embedded."""
        with stage("open", "Opening the plugins", context):
            for plugin in self.settings.learners:
                plugin.prepare(context)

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
        given, corpus = corpus, self._taught(corpus, context)
        # A fold may lack a class that has one example, unless the class's name stands in.
        has_names = takes_names(self.settings.model)
        target = self.goal.target
        target = target if has_names else target.for_corpus(replace(corpus, classes={}))
        names = phrases_for(target.labels if has_names else (), corpus.classes)
        # An embedder that is fitted on the pool serves every fold.
        is_pool_larger = has_names and len(corpus.pool) > len(corpus.train)
        to_fit_on = unlabelled(corpus.pool) if is_pool_larger else corpus.train or names
        if len(target.labels) < 2 and "classes" in target.sections:
            raise UserError("A fold has one class to train on. Add examples, or leave out folds.")
        with stage("embed", "Embedding", context), stopping_in_time(context):
            features = Features(self.settings, to_fit_on, self.tokens, self.cache, context)
            train = shuffled(corpus.train, context.seed)
            data = self._training(train, corpus.dev, target, features, context)
            data = replace(data, checkpoint=checkpoint, epochs=epochs, final=final)
            if has_names:
                data = self._with_names(data, names, corpus.pool, target, features, context)
        embedder, model = self.settings.embedder, self.settings.model
        started = time.perf_counter()
        with stage("fit", f"Training {model.name}", context), stopping_in_time(context):
            fitted, best_epoch = fit_model(model, target, data, context)
        seconds = time.perf_counter() - started
        pipeline = Pipeline(
            tokenizer=self.tokens.tokenizer,
            features=features.columns,
            embedder_name=embedder.name if embedder and features.embedder else None,
            embedder=features.embedder,
            model_name=model.name,
            model=fitted,
            costly=model.is_costly or bool(embedder and embedder.is_costly),
        )
        predictor = Predictor(target, pipeline, corpus.source, sorted(corpus.train.fields))
        baselines = baselines_of(given.train or corpus.train or names, target)
        return Trained(predictor, features, train, data, baselines, best_epoch, seconds)

    def calibrate(self, trained: Trained, context: Context) -> Trained:
        """Fit the scale on dev."""
        predictor, dev, name = trained.predictor, trained.training.dev, self.settings.model.name
        with stage("calibrate", "Calibrating", context):
            if not np.isfinite(scores := predictor.scorer.scores(dev)).all():
                raise UserError(f"The model '{name}' gives scores that are NaN.")
            return trained.calibrated(*predictor.target.calibrate(scores, dev.targets))

    def labelled(self, split: Split, inputs: Inputs, target: Target) -> Labelled:
        targets, weights = target.encode(split.labels), self.goal.weights(split)
        return Labelled(inputs.documents, inputs.vectors, targets, weights)

    def _taught(self, corpus: Corpus, context: Context) -> Corpus:
        """Each fit has a teacher of its own, which never sees the rows that the fit holds out."""
        if (settings := self.settings.teacher) is None:
            return corpus
        teacher, corpus = replace(self, settings=settings), replace(corpus, test=NO_EXAMPLES)

        def teach(own: Context) -> Corpus:
            quiet = replace(silent(own), device=settings.device)
            trained = teacher.fit(corpus, quiet)
            if corpus.dev:
                trained = teacher.calibrate(trained, quiet)
                dev = trained.predict(corpus.dev, quiet)
                target = dev.target.while_training(dev.truth, dev.probabilities)
                trained = replace(trained, predictor=replace(trained.predictor, target=target))
            on_train, on_pool = (
                trained.predict(rows, quiet) for rows in (corpus.train, unlabelled(corpus.pool))
            )
            return taught(corpus, on_train, on_pool)

        key = job_key(settings, corpus)
        with stage("fit", "Asking the teacher", context):
            found: Corpus = self.cache.get("taught", key, teach, context)
        context.note(
            f"It also learns its teacher's answers for {len(corpus.pool):,} unlabelled texts."
        )
        return found

    def _with_names(
        self,
        data: Training,
        names: Split,
        pool: Sequence[str],
        target: Target,
        features: Features,
        context: Context,
    ) -> Training:
        def embedded_pool() -> Inputs:
            with timing("embed", context):
                return features.inputs(unlabelled(pool), context)

        phrases = self.labelled(names, features.inputs(names, context), target)
        phrases = replace(phrases, weights=np.array(names.weights, float))
        return replace(data, names=phrases, pool=embedded_pool if pool else None)

    def _training(
        self, train: Split, dev: Split, target: Target, features: Features, context: Context
    ) -> Training:
        # A dev label that train lacks counts in the scores, but nothing can be tuned on it.
        is_known = target.learnable(dev.labels, np.ones((len(dev), len(target.labels)), bool))
        if dev and not (dev := dev.take(np.flatnonzero(is_known).tolist())):
            raise UserError(
                "No row of a fold's dev has a class that its train has. Add examples, or leave out "
                "folds."
            )
        dev = shuffled(dev, context.seed)
        return Training(
            target.labels,
            self.labelled(train, features.inputs(train, context), target),
            self.labelled(dev, features.inputs(dev, context), target),
            features.word_vectors,
            judge=partial(scores_in_training, target, dev),
            metric=metric_in_training(target),
            ordered=target.is_ordered,
        )
