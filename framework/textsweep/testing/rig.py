"""The harness that the conformance checks share, and small datasets with known answers."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from textsweep.config.plan import make_plan
from textsweep.data.corpus import Corpus, Split
from textsweep.plugin.context import Context, silent
from textsweep.runs.cache import Cache
from textsweep.runs.loading import Data
from textsweep.runs.trainer import TrainedModel, Trainer
from textsweep.settings import Settings
from textsweep.splits.audit import Audit

TOPICS = {
    "food": ["soup", "bread", "cheese", "salad", "pepper"],
    "music": ["piano", "choir", "album", "guitar", "drums"],
    "sport": ["goal", "match", "coach", "league", "tennis"],
}
FILLER = ["the", "a", "today", "with", "some", "very", "about", "again", "new", "our"]
# Edge cases: empty, blank, only punctuation, unknown words, symbols and markup, and very long.
AWKWARD = ["", " ", "...", "Unheard-of", "Café 😀 <b>10:30</b> a|b\nsoup", "goal again " * 300]


def topics(classes: int) -> Corpus:
    """Return a corpus of the first `classes` topics, in which only topic words reveal a label."""
    rng = random.Random(0)

    def text(label: str) -> str:
        return " ".join(rng.sample(rng.sample(TOPICS[label], 2) + rng.sample(FILLER, 4), 6))

    def split(rows_per_class: int) -> Split:
        labels = list(TOPICS)[:classes] * rows_per_class
        return Split(list(map(text, labels)), labels)

    return Corpus(split(60), split(10), split(10))


def mixed_topics() -> Corpus:
    """Return a multi-label corpus, in which a text has one topic, two topics or none."""

    def split(single_topic: Split) -> Split:
        texts, labels = list(single_topic.texts), [[label] for label in single_topic.labels]
        for row in range(0, len(single_topic) - 1, 2):
            texts.append(f"{texts[row]} {texts[row + 1]}")
            labels.append(labels[row] + labels[row + 1])
        filler_texts = [
            " ".join(word for word in text.split() if word in FILLER)
            for text in single_topic.texts[::4]
        ]
        return Split([*texts, *filler_texts], [*labels, *[[]] * len(filler_texts)])

    corpus = topics(3)
    return Corpus(split(corpus.train), split(corpus.dev), split(corpus.test))


@dataclass(frozen=True)
class Harness:
    """A test harness for one plugin.

    Attributes:
        subject: How failure messages name the plugin, such as "The model 'svm'".
        settings: The settings of a run that uses the plugin.
        scratch: A temporary folder, which is deleted after the check.
    """

    subject: str
    settings: Settings
    scratch: Path

    def context(self) -> Context:
        """Return a new context that shows no notes, and caches in the scratch folder."""
        return silent(Context(self.scratch, self.settings.host.seed, self.settings.device))

    def folder(self) -> Path:
        """Create and return an empty folder within the scratch folder."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def fit(self, corpus: Corpus) -> TrainedModel:
        """Train as a run does, but without the cache and calibration, which could hide a fault."""
        context, data = self.context(), Data(corpus, {}, {}, Audit(), "")
        trainer = Trainer.for_data(self.settings, data, Cache(self.scratch, 0), context)
        return trainer.fit(corpus, context)

    def require(self, condition: object, rule: str) -> None:
        """Raise an `AssertionError` that names the rule, unless the condition is true."""
        if not condition:
            raise AssertionError(f"{self.subject} breaks a rule: {rule}.")

    def require_equal(self, first: Any, second: Any, rule: str) -> None:
        """Require two arrays, dense or sparse, to have the same shape and nearly equal values."""
        first, second = dense(first), dense(second)
        self.require(first.shape == second.shape and np.allclose(first, second, 1e-4, 1e-4), rule)

    def require_no_pickle(self, folder: Path) -> None:
        """Require that no file is a pickle, or holds one as torch and numpy object files do."""
        for path in (path for path in folder.rglob("*") if path.is_file()):
            content = path.read_bytes()
            is_pickle = (
                content[:1] == b"\x80" and content[-1:] == b"." and content[1] in range(2, 6)
            )
            contains_pickle = b"data.pkl" in content[:200] or b"'descr': '|O'" in content[:200]
            self.require(
                not (is_pickle or contains_pickle),
                f"it saves no pickle, but {path.name} holds a pickle",
            )


@contextmanager
def rig(kind: str, name: str, overrides: Sequence[str]) -> Iterator[Harness]:
    """Yield a harness for one plugin, configured by overrides as for `textsweep.run`."""
    plan = make_plan([f"{kind}={name}", *overrides])
    settings = plan.settings(plan.overrides)
    with tempfile.TemporaryDirectory() as scratch:
        yield Harness(f"The {kind} '{name}'", settings, Path(scratch))


def dense(values: Any) -> Any:
    """Return the values as a numpy array, converting a sparse matrix if necessary."""
    return values.toarray() if sparse.issparse(values) else np.asarray(values)
