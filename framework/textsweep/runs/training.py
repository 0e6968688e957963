"""From train and dev to a Classifier. Nothing here chooses anything on test."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.calibration import fit_scale, softmax
from textsweep.classifier.classifier import Classifier
from textsweep.data.corpus import Corpus, Split, shuffled
from textsweep.errors import UserError
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.scoring import Evaluation, judge_scores
from textsweep.evaluation.threshold import choose_threshold
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Inputs, Labelled, Training
from textsweep.plugin.registration import implementation
from textsweep.runs.cache import Cache
from textsweep.runs.features import Features, Tokens
from textsweep.runs.goal import Goal, example_weights
from textsweep.settings import ImbalanceOptions, Settings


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

    def evaluate(self, split: Split) -> Evaluation:
        classifier = self.classifier
        probabilities = softmax(classifier.scores(self.features.inputs(split)))
        return Evaluation(
            split,
            classifier.labels,
            classifier.positive,
            classifier.decide(probabilities),
            probabilities,
            self.baselines.majority,
            self.baselines.recall(split.texts),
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
        checkpoint: Path | None = None,
        epochs: int | None = None,
    ) -> Trained:
        """The embedder and the model, before calibration."""
        # A fold may lack a class that has one example.
        goal = replace(self.goal, labels=sorted(set(corpus.train.labels)))
        if len(goal.labels) < 2:
            raise UserError("A fold has one class to train on. Add examples, or leave out folds.")
        with stage("embed", "Embedding", context):
            features = Features(self.settings, corpus.train, self.tokens, self.cache, context)
            data = self._training(corpus, goal, features, context.seed)
            data = replace(data, checkpoint=checkpoint, epochs=epochs)
        embedder, model = self.settings.embedder, self.settings.model
        with stage("fit", f"Training {model.name}", context):
            fitted = implementation(model.registration).fit(model.options, data, context)
        classifier = Classifier(
            labels=goal.labels,
            positive=goal.positive,
            tokenizer=self.tokens.tokenizer,
            window=corpus.window,
            fields=sorted(corpus.train.fields),
            embedder_name=embedder.name if embedder and features.embedder else None,
            embedder=features.embedder,
            model_name=model.name,
            model=fitted,
        )
        return Trained(classifier, features, data, Baselines(corpus.train))

    def calibrate(self, trained: Trained, context: Context) -> Trained:
        """Fit the scale and the threshold on dev."""
        classifier, dev = trained.classifier, trained.training.dev
        with stage("calibrate", "Calibrating", context):
            scores = classifier.scores(dev)
            if not np.isfinite(scores).all():
                raise UserError(f"The model '{classifier.model_name}' gives scores that are NaN.")
            if "margins" in self.settings.model.registration.provides:
                classifier = replace(classifier, scale=fit_scale(scores, dev.targets))
            truth = [classifier.labels[at] for at in dev.targets]
            probabilities = softmax(classifier.scale * scores)
            options = self.settings.host.imbalance
            classifier = with_threshold(classifier, truth, probabilities, options, context)
        return replace(trained, classifier=classifier)

    def labelled(self, split: Split, inputs: Inputs, goal: Goal) -> Labelled:
        position = {label: at for at, label in enumerate(goal.labels)}
        targets = np.array([position.get(label, -1) for label in split.labels], dtype=np.intp)
        weights = example_weights(split, goal, self.settings.host.imbalance)
        return Labelled(inputs.documents, inputs.vectors, targets, weights)

    def _training(self, corpus: Corpus, goal: Goal, features: Features, seed: int) -> Training:
        # A dev label that train lacks counts in the scores, but nothing can be tuned on it.
        known = Counter(corpus.train.labels)
        dev = corpus.dev.take(row for row, label in enumerate(corpus.dev.labels) if label in known)
        train, dev = shuffled(corpus.train, seed), shuffled(dev, seed)
        return Training(
            goal.labels,
            self.labelled(train, features.inputs(train), goal),
            self.labelled(dev, features.inputs(dev), goal),
            features.word_vectors,
            judge=partial(judge_scores, dev.labels, goal.labels, goal.positive),
            metric=goal.metric,
        )


def with_threshold(
    classifier: Classifier,
    truth: list[str],
    probabilities: NDArray[np.float64],
    options: ImbalanceOptions,
    context: Context,
) -> Classifier:
    if not options.tune_threshold and options.min_precision is None:
        return classifier
    if len(set(truth)) < 2:
        raise UserError("Tuning the threshold needs both classes in dev. Add examples to dev.")
    scores = probabilities[:, classifier.labels.index(classifier.positive)]
    cut = choose_threshold(np.array(truth) == classifier.positive, scores, options.min_precision)
    if cut.precision < (options.min_precision or 0):
        context.note(f"No threshold reaches precision {options.min_precision}; the best is taken.")
    context.note(
        f"A text is '{classifier.positive}' from probability {cut.threshold:.4g}, which gives "
        f"precision {cut.precision:.3f} and recall {cut.recall:.3f} on dev."
    )
    context.metrics["model/threshold"] = cut.threshold
    return replace(classifier, threshold=cut.threshold)
