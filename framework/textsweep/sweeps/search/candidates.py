"""The types of a search: its candidates, the results of their trials, and the data's size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from textsweep.run_config import RunConfig
from textsweep.settings import CandidatePrior

DEFAULT_MAX_TOKENS = 128
Overrides = tuple[str, ...]  # a job's overrides


@dataclass(frozen=True)
class Encoder:
    """A pretrained encoder that a search may use. `conf/encoders.yaml` lists the known ones.

    Attributes:
        name: Its name on the model hub, or its path.
        weights: The millions of parameters that each token passes through.
        megabytes: Its size in int8, or 0 if that is unknown.
        layers: The number of layers in the whole encoder.
        vocabulary: The number of tokens in its vocabulary.
        depth: The number of layers that it is truncated to, or None to keep them all.
        most_tokens: The longest input that it accepts.
        multilingual: Whether it knows languages other than English.
        smaller: The name of a smaller encoder of the same family, which it should improve on.
        alone: Whether it is left out when a candidate takes all encoders at once
            (`guess.together`).
        cross_encoder: Whether it was pretrained to read two texts at once.
        is_unlikely: Whether it probably does not suit the language of the texts.
        is_here: Whether it is already on this machine, and so needs no download.
        is_asked: Whether the user named it.
    """

    name: str
    weights: float = 21
    megabytes: float = 0
    layers: int = 12
    vocabulary: int = 30_000
    depth: int | None = None
    most_tokens: int = 512
    multilingual: bool = False
    smaller: str | None = None
    alone: bool = False
    cross_encoder: bool = False
    is_unlikely: bool = False
    is_here: bool = True
    is_asked: bool = False

    @property
    def short_name(self) -> str:
        """The name without its owner or folder, and with the number of layers if truncated."""
        return Path(self.name).name + (f", {self.depth} layers" if self.depth else "")

    def cut(self, depth: int) -> "Encoder":
        """Return the encoder truncated to its first `depth` layers, with its cost and size."""
        weights = self.weights * depth / self.layers
        megabytes = max(0, self.megabytes - self.weights + weights)
        return replace(self, weights=weights, megabytes=megabytes, depth=depth)


@dataclass(frozen=True, eq=False)
class CandidateTemplate:
    """A candidate template: a job of the grid whose encoder the search has yet to choose.

    Attributes:
        family: Its name without the numeric options that vary, such as "candidate=words".
        guess: When it is tried, what it costs, and which of its options the search may set.
        overrides: The overrides that repeat the job.
        numbers: The numeric options that vary, such as "model.C=3".
        encoders: The encoders that it may use.
        fixed: Any `max_tokens`, `epochs`, `depth` or `folds` that the user has set.
        is_asked: Whether it must be tried whatever `guess.when` says, as when the user named it.
        is_quick: Whether it is a fast model that runs no neural network.
        distilled: The encoder that its static vectors are distilled from, if it has any.
        config: The config to run it with. A strategy does not need this to choose.
    """

    family: str
    guess: CandidatePrior
    overrides: Overrides = ()
    numbers: str = ""
    encoders: Sequence[Encoder] = ()
    fixed: Mapping[str, int] = field(default_factory=dict)
    is_asked: bool = False
    is_quick: bool = False
    distilled: Encoder | None = None
    config: RunConfig | None = None

    @property
    def is_frozen_head(self) -> bool:
        """Whether it is a model on the vectors of the one encoder that a search chooses."""
        return bool(self.encoders) and not (self.guess.training or self.guess.together)


@dataclass(frozen=True)
class Candidate:
    """A fully specified model that a search can try.

    Attributes:
        template: The template that it completes.
        encoders: The encoders that it uses. The vectors of several are concatenated.
        tokens: The maximum number of tokens that the encoders read from each text.
        sample: The number of rows that it is tried on, or None for all of them.
        teacher: The candidate whose predictions it learns from, if it is a student.
        epochs: The number of epochs, if its encoder is fine-tuned.
    """

    template: CandidateTemplate
    encoders: tuple[Encoder, ...] = ()
    tokens: int = DEFAULT_MAX_TOKENS
    sample: int | None = None
    teacher: "Candidate | None" = None
    epochs: int | None = None

    @property
    def name(self) -> str:
        """The name to display, such as "candidate=encoder model.C=3 (e5-small-v2, 64 tokens)"."""
        details = [" + ".join(encoder.short_name for encoder in self.encoders)]
        if self.tokens != DEFAULT_MAX_TOKENS:
            details.append(f"{self.tokens} tokens")
        if self.sample:
            details.append(f"a sample of {self.sample:,} rows")
        if self.teacher:
            details.append(f"taught by {self.teacher.name.removeprefix('candidate=')}")
        summary = ", ".join(filter(None, details))
        return " ".join(
            filter(None, (self.template.family, self.template.numbers, summary and f"({summary})"))
        )

    @property
    def kind(self) -> object:
        """A key for the kind of model. Two kinds make different mistakes, so an ensemble gains."""
        return (
            (self.encoders, bool(self.template.guess.training))
            if self.encoders
            else self.template.family
        )


@dataclass(frozen=True)
class TrialSummary:
    """A summary of one trial, from which a strategy chooses the next.

    Attributes:
        candidate: The candidate that was tried.
        error: 1 minus its held-out score, or None if the trial failed. If lower is better for the
            metric, this is the score divided by twice that of the best constant answer.
        loss: Its held-out log loss, or for numbers its root mean squared error. For a sample that
            chooses the encoder of several targets, the geometric mean of their losses.
        rows: The number of held-out rows.
        seconds: How long the trial took.
        embedding_seconds: The part of `seconds` that was spent on embedding.
        seconds_a_token: A lower bound on the encoder's time per token, which holds even if a cache
            spared the trial that work.
        lacks_its_encoder: Whether the trial failed because its encoder was unavailable.
        ms: The exported model's latency for one text. It is measured only under a limit.
        is_over_limit: Whether the model exceeds the latency or size limit.
    """

    candidate: Candidate
    error: float | None = None
    loss: float = math.inf
    rows: int = 0
    seconds: float = 0
    embedding_seconds: float = 0
    seconds_a_token: float = 0
    lacks_its_encoder: bool = False
    ms: float = 0
    is_over_limit: bool = False

    @property
    def can_win(self) -> bool:
        """Whether the trial succeeded, and used all the rows and not a sample."""
        return self.error is not None and self.candidate.sample is None

    def is_clearly_better_than(self, other: "TrialSummary") -> bool:
        """Return whether its error is lower than the other's by more than a standard error."""
        assert self.error is not None
        assert other.error is not None
        standard_error = math.sqrt(self.error * max(0.1, 1 - self.error) / self.rows)
        return other.error - self.error > standard_error


@dataclass(frozen=True)
class Workload:
    """The facts about the data from which a search estimates running times.

    Attributes:
        rows: The number of rows in train and dev together.
        test_rows: The number of rows in test.
        classes: The number of classes in train.
        folds: The number of cross-validation folds, or None without cross-validation.
        lengths: The estimated lengths, in tokens, of a sample of the texts.
        pool_rows: The number of unlabelled texts.
        is_limited: Whether there is a latency or size limit, so each trial is exported and timed.
        can_teach: Whether a student could learn from a teacher's predictions on the pool.
        has_gpu: Whether the encoders run on a GPU.
        target_count: The number of targets whose searches share one encoder.
        embedded_share: The share of the texts that the search for another target has embedded.
        are_pairs: Whether each row is a pair of texts.
    """

    rows: int
    test_rows: int
    classes: int
    folds: int | None
    lengths: Sequence[float]
    pool_rows: int = 0
    is_limited: bool = False
    can_teach: bool = False
    has_gpu: bool = False
    target_count: int = 1
    embedded_share: float = 0
    are_pairs: bool = False

    def tokens_per_row(self, max_tokens: float) -> float:
        """Return the mean number of tokens in a text, once each is truncated to `max_tokens`."""
        return float(np.minimum(self.lengths, max_tokens).mean())
