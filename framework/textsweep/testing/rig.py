"""What the checks share: a chosen plugin, small data with a known answer, and a way to fit it."""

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
from textsweep.runs.trainer import Trained, Trainer
from textsweep.settings import Settings
from textsweep.splits.audit import Audit

TOPICS = {
    "food": ["soup", "bread", "cheese", "salad", "pepper"],
    "music": ["piano", "choir", "album", "guitar", "drums"],
    "sport": ["goal", "match", "coach", "league", "tennis"],
}
FILLER = ["the", "a", "today", "with", "some", "very", "about", "again", "new", "our"]
AWKWARD = ["", " ", "...", "Unheard-of", "Café 😀 <b>10:30</b> a|b\nsoup", "goal again " * 300]


def topics(classes: int) -> Corpus:
    """Only its class's words tell a text's label."""
    draw = random.Random(0)

    def text(label: str) -> str:
        return " ".join(draw.sample(draw.sample(TOPICS[label], 2) + draw.sample(FILLER, 4), 6))

    def split(each: int) -> Split:
        labels = list(TOPICS)[:classes] * each
        return Split(list(map(text, labels)), labels)

    return Corpus(split(60), split(10), split(10))


def mixed_topics() -> Corpus:
    """Several labels a text: those of `topics`, alone, in pairs, and none."""

    def split(single: Split) -> Split:
        texts, labels = list(single.texts), [[label] for label in single.labels]
        for at in range(0, len(single) - 1, 2):
            texts.append(f"{texts[at]} {texts[at + 1]}")
            labels.append(labels[at] + labels[at + 1])
        blanks = [" ".join(w for w in text.split() if w in FILLER) for text in single.texts[::4]]
        return Split([*texts, *blanks], [*labels, *[[]] * len(blanks)])

    corpus = topics(3)
    return Corpus(split(corpus.train), split(corpus.dev), split(corpus.test))


@dataclass(frozen=True)
class Rig:
    subject: str
    settings: Settings
    scratch: Path

    def context(self) -> Context:
        return silent(Context(self.scratch, self.settings.host.seed, self.settings.device))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def fit(self, corpus: Corpus) -> Trained:
        """As a run does, but with no cache and no calibration to hide a fault."""
        context, data = self.context(), Data(corpus, {}, {}, Audit(), "")
        trainer = Trainer.for_data(self.settings, data, Cache(self.scratch, 0), context)
        return trainer.fit(corpus, context)

    def require(self, holds: object, rule: str) -> None:
        if not holds:
            raise AssertionError(f"{self.subject} breaks a rule: {rule}.")

    def require_equal(self, first: Any, second: Any, rule: str) -> None:
        first, second = dense(first), dense(second)
        self.require(first.shape == second.shape and np.allclose(first, second, 1e-4, 1e-4), rule)

    def require_no_pickle(self, folder: Path) -> None:
        for path in (path for path in folder.rglob("*") if path.is_file()):
            content = path.read_bytes()
            bare = content[:1] == b"\x80" and content[-1:] == b"." and content[1] in range(2, 6)
            within = b"data.pkl" in content[:200] or b"'descr': '|O'" in content[:200]
            self.require(not (bare or within), f"it saves no pickle, and {path.name} holds one")


@contextmanager
def rig(kind: str, name: str, overrides: Sequence[str]) -> Iterator[Rig]:
    plan = make_plan([f"{kind}={name}", *overrides])
    settings = plan.settings(plan.overrides)
    with tempfile.TemporaryDirectory() as scratch:
        yield Rig(f"The {kind} '{name}'", settings, Path(scratch))


def dense(values: Any) -> Any:
    return values.toarray() if sparse.issparse(values) else np.asarray(values)
