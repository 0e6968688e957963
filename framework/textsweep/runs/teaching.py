"""Builds a student's training rows: the labelled rows, and those that its teacher has labelled."""

from collections import Counter
from dataclasses import replace

import numpy as np

from textsweep.classifier.answering import AnsweringPipeline
from textsweep.classifier.predictor import Predictor
from textsweep.data.class_names import phrases_for
from textsweep.data.corpus import Corpus, Split, joined
from textsweep.system.errors import MisfitError, UserError
from textsweep.targets.arrays import Values
from textsweep.targets.predictions import Predictions

_MAX_SHARE_CORRECTION = 3
_MIN_WEIGHT = 1e-3
_DEV_STEP = 10  # without dev rows, every tenth text of the pool is used for validation


def check_student(corpus: Corpus) -> None:
    """Raise a `MisfitError` if a teacher cannot help with this corpus."""
    if cause := why_no_student(corpus):
        raise MisfitError(cause)


def why_no_student(corpus: Corpus) -> str | None:
    """Return why a teacher cannot help with this corpus, or None if it can."""
    if not corpus.pool:
        return "A teacher needs unlabelled texts to label. Add dataset.pool_path"
    if corpus.train.features or corpus.train.fields:
        return (
            "A teacher cannot be used, because the unlabelled pool holds only texts and this model "
            "also reads other columns. Remove the option teacher."
        )
    return None


def with_teacher_answers(
    corpus: Corpus, on_train: Predictions, on_pool: Predictions, *, is_balanced: bool
) -> Corpus:
    """Return the corpus with the teacher's answers added to train.

    Args:
        corpus: The student's rows.
        on_train: The teacher's answers for `corpus.train`.
        on_pool: Its answers for `corpus.pool`.
        is_balanced: Whether training will weigh the classes equally. The pool's classes then need
            no weights of their own.
    """
    weights = on_pool.confidence**2
    if corpus.train and not is_balanced:
        weights = weights * _share_corrections(on_pool, corpus.train)
    answers = Split(
        on_pool.rows.texts, on_pool.predicted_labels, weights.clip(_MIN_WEIGHT).tolist()
    )
    dev = corpus.dev
    if not dev:
        dev = answers.take(range(0, len(answers), _DEV_STEP))
        answers = answers.take(row for row in range(len(answers)) if row % _DEV_STEP)
    # Add the class names as rows, so that a class is learned even if the teacher gives it to
    # no text.
    names = phrases_for(list(corpus.classes), corpus.classes)

    added = [answers, names]
    if corpus.train.times:  # these rows have no time, so they count as the latest of train
        latest = max(corpus.train.times)
        added = [replace(rows, times=[latest] * len(rows)) for rows in added]
    parts = [corpus.train, _disputed_rows(on_train), *added]
    return replace(corpus, train=joined([rows for rows in parts if rows]), dev=dev)


def answered_rows(teacher: Predictor, pool: Split) -> Predictions:
    """Return the answers of a teacher without scores, for those texts to which it gives one."""
    scorer, target = teacher.scorer, teacher.target
    assert isinstance(scorer, AnsweringPipeline)
    labels = scorer.answers(scorer.inputs(teacher.documents_of(pool)))
    answered = {row: label for row, label in enumerate(labels) if label is not None}
    outputs = target.space.indicators(list(answered.values())).astype(float)
    return Predictions.of(target, outputs, pool.take(answered))


def with_answered_pool(corpus: Corpus, on_pool: Predictions, *, is_balanced: bool) -> Corpus:
    """Return what `with_teacher_answers` does, for a teacher that is asked only about the pool."""
    if len(on_pool) < 2:
        raise UserError(
            "The teacher gave a class to fewer than two of the unlabelled texts, so there is "
            "nothing to learn from. Run the teacher as the model, to see what it replies."
        )
    return with_teacher_answers(corpus, on_pool.take([]), on_pool, is_balanced=is_balanced)


def _disputed_rows(on_train: Predictions) -> Split:
    """Return a copy of each row that the teacher disagrees with, labelled with its answer."""
    disputed = on_train.take(np.flatnonzero(~on_train.right).tolist())
    rows = disputed.rows
    weights = disputed.confidence**2 * np.array(rows.weights or [1.0] * len(rows))
    return replace(rows, labels=disputed.predicted_labels, weights=weights.tolist())


def _share_corrections(on_pool: Predictions, labelled: Split) -> Values:
    """Return weights that give the pool's classes the shares that they have among the labels."""
    # Numbers are cut into bands, which must be the same for both.
    strata = on_pool.target.space.strata([*on_pool.predicted_labels, *labelled.labels])
    pool_strata = strata[: len(on_pool)]
    in_pool, in_labelled = Counter(pool_strata), Counter(strata[len(on_pool) :])
    ratios = {}
    for stratum, count in in_pool.items():
        labelled_share = (in_labelled[stratum] + 1) / (len(labelled) + len(in_pool))
        ratios[stratum] = labelled_share / (count / len(on_pool))
    return np.array([ratios[stratum] for stratum in pool_strata]).clip(max=_MAX_SHARE_CORRECTION)
