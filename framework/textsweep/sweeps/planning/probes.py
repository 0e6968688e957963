"""Small probes on the user's training rows: how fast an encoder or a network is, and how good."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from textsweep.data.corpus import Corpus, Split, label_counts, shuffled
from textsweep.plugin.context import Context, reporting_to, silent, stopping_in_time
from textsweep.runs.cache import Cache
from textsweep.runs.features import Features, Tokens
from textsweep.runs.goal import define_goal
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.settings import Settings
from textsweep.sweeps.planning.workload import token_counts
from textsweep.system.terminal import say
from textsweep.targets.kinds import target_of

_TOKENS_TIMED = {"cpu": 3_000, "gpu": 60_000}
_FEWEST_TEXTS_TIMED = 32  # a batch


@dataclass(frozen=True)
class Probes:
    """Each raises UserError if its network cannot be had, and OutOfTimeError at the deadline."""

    data: Data
    context: Context

    @cached_property
    def rows(self) -> Split:
        """The training rows, the classes in turn, so that any first few are a balanced sample."""
        # Feature columns would hide how the encoders differ.
        rows = shuffled(replace(self.data.corpus.train, features={}), 0)
        seen, turns = Counter[str](), []
        for label in target_of(self.data.corpus).strata(rows.labels):
            turns.append(seen[label])
            seen[label] += 1
        return rows.take(np.argsort(turns, kind="stable").tolist())

    def seconds_to_embed_a_token(self, settings: Settings, most_tokens: int) -> float:
        rows = self._typical(most_tokens, settings.device)
        # With no cache, which would make the embedder seem to cost nothing.
        context = reporting_to(replace(self._context(settings), bounded_dir=None), _say_downloads)
        with stopping_in_time(context):
            first = Split(["text"], rows.labels[:1])
            embedder = self._features(settings, first, context).embedder
            documents = self._tokens(settings, rows, context).documents(rows)
            embedder.embed(documents.take(range(min(8, len(rows)))))  # a first batch is slower
            started = time.perf_counter()
            embedder.embed(documents)
        seconds = time.perf_counter() - started
        return seconds / float(token_counts(rows).clip(max=most_tokens).sum())

    def accuracy(self, settings: Settings, count: int) -> float:
        """Of a linear model on the embedder's vectors for this many rows, each left out in turn."""
        rows, context = self.rows.take(range(min(count, len(self.rows)))), self._context(settings)
        with stopping_in_time(context):
            vectors = self._features(settings, rows, context).inputs(rows, context).vectors
        target = target_of(Corpus(rows))
        return leave_one_out_accuracy(vectors, target.indicators(rows.labels))

    def seconds_to_train_a_token(self, settings: Settings, most_tokens: float) -> float:
        """For one epoch. It is 0 for a model that reports no epochs."""
        rows, speeds = self._typical(most_tokens, settings.device), []

        def record(epoch: int, metrics: Mapping[str, float]) -> None:
            speeds.append(metrics.get("documents_per_second", np.inf))

        # The labels do not bear on the speed, and a sample might hold only one.
        target = target_of(self.data.corpus)
        labels = [target.label_from((name,), name) for name in sorted(label_counts(self.rows))]
        rows = replace(rows, labels=[labels[at % len(labels)] for at in range(len(rows))])
        context = reporting_to(self._context(settings), _say_downloads, record)
        corpus = Corpus(rows, rows.take(range(2)), window=self.data.corpus.window)
        goal = define_goal(self.data.corpus, settings.host)
        tokens = self._tokens(settings, rows, context)
        trainer = Trainer(settings, self.data, goal, tokens, self._no_cache)
        trainer.fit(corpus, context, epochs=2)  # a first epoch is slower
        tokens_a_text = float(token_counts(rows).clip(max=most_tokens).mean())
        return 1 / (max(speeds, default=np.inf) * tokens_a_text)

    def _typical(self, most_tokens: float, device: str) -> Split:
        """Texts of about the mean length, since real batches are of one length too."""
        counts = token_counts(self.rows).clip(max=most_tokens)
        tokens = _TOKENS_TIMED["cpu" if device == "cpu" else "gpu"]
        count = max(_FEWEST_TEXTS_TIMED, round(tokens / counts.mean()))
        return self.rows.take(
            np.argsort(abs(counts - counts.mean()), kind="stable")[:count].tolist()
        )

    def _context(self, settings: Settings) -> Context:
        return replace(silent(self.context), device=settings.device)

    def _tokens(self, settings: Settings, rows: Split, context: Context) -> Tokens:
        data = replace(self.data, corpus=Corpus(rows, window=self.data.corpus.window))
        return Tokens(settings, data, self._no_cache, context)

    def _features(self, settings: Settings, rows: Split, context: Context) -> Features:
        tokens = self._tokens(settings, rows, context)
        return Features(settings, rows, tokens, self._no_cache, context)

    @property
    def _no_cache(self) -> Cache:
        return Cache(self.context.cache_dir, 0)


def _say_downloads(note: str) -> None:
    """A probe's other notes are of its few rows, and would mislead."""
    if "download" in note:
        say(note)


def leave_one_out_accuracy(vectors: Any, indicators: Any) -> float:
    """How often the likeliest label is a true one, by ridge regression, which needs no refits."""
    from sklearn.preprocessing import normalize

    unit = normalize(np.asarray(vectors, np.float64))
    similarities = unit @ unit.T + 1  # the 1 stands for an intercept
    inverse = np.linalg.inv(similarities + np.eye(len(unit)))
    left_out = indicators - inverse @ indicators / np.diag(inverse)[:, None]
    return float(np.mean(indicators[range(len(unit)), left_out.argmax(axis=1)]))
