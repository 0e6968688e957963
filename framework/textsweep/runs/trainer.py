"""Fits a `Predictor` on train, and calibrates it on dev. Nothing here is chosen on test."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.answering import AnsweringPipeline
from textsweep.classifier.pipeline import Offset, Pipeline
from textsweep.classifier.predictor import Predictor
from textsweep.data.class_names import phrases_for
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Split, joined, shuffled, unlabelled
from textsweep.data.units import numbered, unit_keys
from textsweep.evaluation.baselines import Baselines, baselines_of
from textsweep.evaluation.scoring import metric_in_training, scores_in_training
from textsweep.plugin.context import (
    Context,
    new_meter,
    seconds_by_stage,
    silent,
    stopping_in_time,
    timing,
)
from textsweep.plugin.meter import Meter
from textsweep.plugin.protocols import Inputs, Labelled, Training
from textsweep.runs.cache import Cache
from textsweep.runs.features import Features, Tokens
from textsweep.runs.fitting import (
    check_model,
    fit_model,
    gives_answers,
    is_paid,
    is_untrained,
    takes_names,
)
from textsweep.runs.goal import Goal, define_goal, for_answers
from textsweep.runs.identity import job_key
from textsweep.runs.loading import Data
from textsweep.runs.pair_explainers import with_pair_explainers
from textsweep.runs.teaching import (
    answered_rows,
    check_student,
    with_answered_pool,
    with_teacher_answers,
)
from textsweep.settings import Settings
from textsweep.system.errors import UserError
from textsweep.targets.answer_rule import AnswerRule
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


@contextmanager
def stage(name: str, description: str, context: Context) -> Iterator[None]:
    """Show that a stage is under way, and add its seconds to `time/<name>`."""
    with timing(name, context), context.progress(description):
        yield
    context.metrics.update(seconds_by_stage(context))


@dataclass(frozen=True)
class TrainedModel:
    """A fitted model, with the data that it was fitted on.

    Attributes:
        predictor: The model.
        features: Its fitted embedder and feature columns.
        rows: The rows that it learned from, in the order of `training.train`.
        training: What the model plugin's `fit` received.
        baselines: The simple answers that the model is compared with.
        best_epoch: The epoch that was kept, if the model trains in epochs.
        fit_seconds: The time to fit the model, without the embedder.
    """

    predictor: Predictor
    features: Features
    rows: Split
    training: Training
    baselines: Baselines
    best_epoch: int | None
    fit_seconds: float

    def predict(self, rows: Split, context: Context) -> Predictions:
        """Predict the rows, with the baselines' answers beside the model's."""
        with stopping_in_time(context):
            with timing("embed", context):
                inputs = self.features.inputs(rows, context)
            scores = self.predictor.scorer.scores(inputs)
        target = self.predictor.target
        return self.baselines.beside(Predictions.of(target, target.link.outputs(scores), rows))

    def calibrated(self, scale: float, offset: Offset) -> Self:
        """Return the model with this scale and offset applied to its raw scores."""
        scorer = replace(self.predictor.scorer, scale=scale, offset=offset)
        return replace(self, predictor=replace(self.predictor, scorer=scorer))

    def with_rule_of(self, tuned: Target) -> Self:
        """Return the model with a decision rule that was tuned for another fit of it."""
        target = tuned.with_labels(self.predictor.target.labels)
        return replace(self, predictor=replace(self.predictor, target=target))


@dataclass(frozen=True)
class Trainer:
    """Fits models, and holds what all the fits of one run share."""

    settings: Settings
    data: Data
    goal: Goal
    tokens: Tokens
    cache: Cache
    meter: Meter  # of the model or the teacher, if its predictions cost money

    @classmethod
    def for_data(cls, settings: Settings, data: Data, cache: Cache, context: Context) -> Self:
        """Make a trainer. Raise a `UserError` if the options or model do not suit the data."""
        goal = define_goal(data.corpus, settings.host)
        check_model(settings.model, goal.target, data.corpus.source)
        if settings.teacher:
            check_model(settings.teacher.model, goal.target, data.corpus.source)
            check_student(data.corpus)
        if gives_answers(settings.model):
            goal = for_answers(goal, settings)
        elif data.corpus.source.is_pair:
            settings = with_pair_explainers(settings)
        tokens = Tokens(settings, data, cache, context)
        return cls(settings, data, goal, tokens, cache, new_meter(context))

    def prepare(self, context: Context) -> None:
        """Open the plugins, so that a missing method or network fails before any embedding."""
        with stage("open", "Loading the plugins", context):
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
        with_dev: bool = False,
    ) -> TrainedModel:
        """Fit the embedder and the model. The result is not calibrated yet.

        Args:
            corpus: The model learns from train, and may stop early on dev.
            context: Receives the notes and the times.
            checkpoint: Where a network may save its epochs.
            epochs: How many to train for, if an earlier fit has chosen that.
            final: Whether this is the model that the run saves.
            with_dev: Learn from dev too. Nothing may then be chosen on dev.
        """
        labelled_corpus = _with_dev_in_train(corpus) if with_dev else corpus
        corpus = (
            self._with_teacher_labels(corpus, with_dev, context)
            if self.settings.teacher
            else labelled_corpus
        )
        # A fold may lack a class that has one example, unless the model learns from class names.
        has_names, needs_no_rows = (
            takes_names(self.settings.model),
            is_untrained(self.settings.model),
        )
        target = self.goal.target
        if not (has_names or needs_no_rows):
            target = target.fitted_to(replace(corpus, classes={}))
        names = phrases_for(target.labels if has_names else (), corpus.classes)
        if needs_no_rows:
            names = Split(target.labels, target.labels)
            corpus = replace(corpus, dev=NO_EXAMPLES)
        # An embedder that is fitted on the pool serves every fold.
        is_pool_larger = has_names and len(corpus.pool) > len(corpus.train)
        embedder_rows = unlabelled(corpus.pool) if is_pool_larger else corpus.train or names
        if len(target.labels) < 2 and target.space.has_classes:
            raise UserError(
                "A cross-validation fold has only one class to train on. Add examples, or set "
                "folds=null."
            )
        with stage("embed", "Embedding", context), stopping_in_time(context):
            features = Features(self.settings, embedder_rows, self.tokens, self.cache, context)
            train = shuffled(corpus.train, context.seed)
            data = self._training_data(train, corpus.dev, target, features, context)
            data = replace(data, checkpoint=checkpoint, epochs=epochs, final=final)
            data = replace(data, descriptions=corpus.classes, pool_texts=corpus.pool)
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
            is_paid=is_paid(model),
        )
        if gives_answers(model):
            pipeline = AnsweringPipeline.of(pipeline, target.space, self.meter)
        predictor = Predictor(target, pipeline, corpus.source, sorted(corpus.train.fields))
        baselines = baselines_of(labelled_corpus.train or corpus.train or names, target)
        return TrainedModel(predictor, features, train, data, baselines, best_epoch, seconds)

    def calibrate(self, trained: TrainedModel, context: Context) -> TrainedModel:
        """Return the model with the scale and offset of its scores fitted on dev."""
        predictor, dev, name = trained.predictor, trained.training.dev, self.settings.model.name
        if predictor.target.rule.gives_answers:
            return trained
        with stage("calibrate", "Calibrating", context):
            if not np.isfinite(scores := predictor.scorer.scores(dev)).all():
                raise UserError(f"The model '{name}' gives scores that are NaN or infinite.")
            return trained.calibrated(*predictor.target.link.calibrate(scores, dev.targets))

    def labelled(self, split: Split, inputs: Inputs, target: Target) -> Labelled:
        """Combine a split's inputs with its encoded labels and training weights."""
        targets, weights = target.space.encode(split.labels), self.goal.weights(split)
        return Labelled(inputs.documents, inputs.vectors, targets, weights)

    def answers_of_teacher(self, context: Context) -> Predictions:
        """Return the pool's texts that a teacher without scores has answered, with its answers.

        Every fit of a run gets the same answers, so that the pool is paid for once. The teacher
        must therefore see no row that any fit holds out, which under cross-validation is every row.
        """
        assert self.settings.teacher
        corpus = replace(self.data.corpus, test=NO_EXAMPLES)
        if self.settings.host.folds:
            corpus = replace(corpus, train=NO_EXAMPLES)
        target = replace(self.goal.target, rule=AnswerRule.replacing(self.goal.target.rule))
        teacher = replace(
            self, settings=self.settings.teacher, goal=replace(self.goal, target=target)
        )
        quiet_context = silent(context)
        predictor = teacher.fit(corpus, quiet_context).predictor
        for note in quiet_context.notes:
            if (teachers_note := f"The teacher: {note}") not in context.notes:
                context.note(teachers_note)
        return answered_rows(predictor, unlabelled(corpus.pool))

    def _with_teacher_labels(self, corpus: Corpus, with_dev: bool, context: Context) -> Corpus:
        """Fit the teacher, and return the corpus with its answers added to train.

        Each fit has a teacher of its own, which never sees the rows that the fit holds out.
        """
        assert self.settings.teacher
        teacher = replace(self, settings=self.settings.teacher)
        corpus = replace(corpus, test=NO_EXAMPLES)
        rows = _with_dev_in_train(corpus) if with_dev else corpus

        def teach(stage_context: Context) -> Corpus:
            quiet_context = replace(silent(stage_context), device=teacher.settings.device)
            trained = teacher._fit_as_teacher(corpus, with_dev, quiet_context)
            for note in dict.fromkeys(quiet_context.notes):
                stage_context.note(f"The teacher: {note}")
            on_train = trained.predict(rows.train, quiet_context)
            on_pool = trained.predict(unlabelled(rows.pool), quiet_context)
            return with_teacher_answers(rows, on_train, on_pool, is_balanced=self.goal.balanced)

        key = [job_key(teacher.settings, corpus), with_dev]
        with stage("fit", "Labelling with the teacher", context):
            if gives_answers(teacher.settings.model):
                answers = self.answers_of_teacher(context)
                student_corpus = with_answered_pool(rows, answers, is_balanced=self.goal.balanced)
            else:
                student_corpus = self.cache.get("taught", key, teach, context)
        context.note(
            f"The model is also trained on its teacher's predictions for {len(corpus.pool):,} "
            "unlabelled texts."
        )
        return student_corpus

    def _fit_as_teacher(self, corpus: Corpus, with_dev: bool, context: Context) -> TrainedModel:
        """Fit, calibrate and tune a teacher like any model. A refit keeps the choices from dev."""
        trained = self.fit(corpus, context)
        if not corpus.dev:
            return trained
        trained = self.calibrate(trained, context)
        dev, scorer = trained.predict(corpus.dev, context), trained.predictor.scorer
        # Only the student must guarantee a precision. Under that demand, a teacher might never
        # predict the class at all.
        options = replace(self.settings.host.imbalance, min_precision=None)
        target = dev.target
        if len(set(dev.truth)) > 1:
            target = target.tuned(dev.rows, dev.outputs, options, silent(context))
        if with_dev:
            trained = self.fit(corpus, context, epochs=trained.best_epoch, with_dev=True)
            trained = trained.calibrated(scorer.scale, scorer.offset)
        return trained.with_rule_of(target)

    def _with_names(
        self,
        data: Training,
        names: Split,
        pool: Sequence[str],
        target: Target,
        features: Features,
        context: Context,
    ) -> Training:
        """Add the class names to the training data, and a function that embeds the pool."""

        def embedded_pool() -> Inputs:
            with timing("embed", context):
                return features.inputs(unlabelled(pool), context)

        phrases = self.labelled(names, features.inputs(names, context), target)
        phrases = replace(phrases, weights=np.array(names.weights, float))
        return replace(data, names=phrases, pool=embedded_pool if pool else None)

    def _training_data(
        self, train: Split, dev: Split, target: Target, features: Features, context: Context
    ) -> Training:
        """Embed and encode train and dev, as a model plugin's `fit` takes them."""
        # A dev label that train lacks counts in the scores, but nothing can be tuned on it.
        is_known = target.space.learnable(dev.labels, np.ones((len(dev), len(target.labels)), bool))
        if dev and not (dev := dev.take(np.flatnonzero(is_known).tolist())):
            raise UserError(
                "In one cross-validation fold, none of the validation rows has a class that occurs "
                "in the training rows. Add examples, or set folds=null."
            )
        dev = shuffled(dev, context.seed)
        # A student's rows have lost their attached families by being joined with the pool.
        families = self.data.families if self.settings.teacher else None
        return Training(
            target.labels,
            replace(
                self.labelled(train, features.inputs(train, context), target),
                units=numbered(unit_keys(train, families)),
                times=_time_ranks(train),
            ),
            self.labelled(dev, features.inputs(dev, context), target),
            features.word_vectors,
            judge=partial(scores_in_training, target, dev),
            metric=metric_in_training(target),
            ordered=target.space.is_ordered,
        )


def _time_ranks(split: Split) -> NDArray[np.intp] | None:
    """Return the rank of each row's time among the distinct times, or None without times."""
    if split.times is None:
        return None
    ranks = {moment: rank for rank, moment in enumerate(sorted(set(split.times)))}
    return np.array([ranks[moment] for moment in split.times], np.intp)


def _with_dev_in_train(corpus: Corpus) -> Corpus:
    return replace(corpus, train=joined([corpus.train, corpus.dev]))
