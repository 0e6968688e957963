"""A student's rows: its own, and those that its teacher answers for."""

from collections import Counter
from dataclasses import replace

import numpy as np

from textsweep.data.class_names import phrases_for
from textsweep.data.corpus import Corpus, Split, joined
from textsweep.system.errors import MisfitError
from textsweep.targets.predictions import Predictions

_MOST_WEIGHT = 3
_FOR_DEV = 10  # with no labelled dev, every so many texts of the pool


def check_student(corpus: Corpus) -> None:
    if cause := why_no_student(corpus):
        raise MisfitError(cause)


def why_no_student(corpus: Corpus) -> str | None:
    if not corpus.pool:
        return "A teacher needs unlabelled texts to answer for. Add dataset.pool_path"
    if corpus.train.features or corpus.train.fields:
        return "The pool has texts alone, and this model reads more columns. Leave out teacher."
    return None


def taught(corpus: Corpus, on_train: Predictions, on_pool: Predictions) -> Corpus:
    """A training row that the teacher disputes counts with each of the two answers."""
    answers = Split(on_pool.rows.texts, on_pool.predicted, _weights(on_pool, corpus.train))
    disputed = on_train.take(row for row, right in enumerate(on_train.right) if not right)
    doubts = Split(disputed.rows.texts, disputed.predicted, (disputed.confidence**2).tolist())
    dev = corpus.dev or answers.take(range(0, len(answers), _FOR_DEV))
    if not corpus.dev:
        answers = answers.take(row for row in range(len(answers)) if row % _FOR_DEV)
    # So that a named class is learnt even if the teacher gives it to no text.
    names = phrases_for(list(corpus.classes), corpus.classes)
    parts = [corpus.train, doubts, answers, names]
    train = joined([replace(part, times=None, groups=None, ids=None) for part in parts if part])
    return replace(corpus, train=train, dev=dev)


def _weights(found: Predictions, labelled: Split) -> list[float]:
    """A doubtful answer counts for less, and the classes keep their shares among the labels."""
    strata = found.target.strata
    answered, given = Counter(strata(found.predicted)), Counter(strata(labelled.labels))
    ratios = {
        name: (given[name] + 1) / (len(labelled) + len(answered)) * len(found) / count
        for name, count in answered.items()
    }
    evened = np.array([ratios[name] if labelled else 1 for name in strata(found.predicted)])
    return list((evened.clip(max=_MOST_WEIGHT) * found.confidence**2).clip(1e-3))
