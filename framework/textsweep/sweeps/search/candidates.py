"""What a search chooses among, and what it knows of each once it has been tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from textsweep.run_config import RunConfig
from textsweep.settings import Guess

USUAL_TOKENS = 128
Lines = tuple[str, ...]  # a job's overrides


@dataclass(frozen=True)
class Encoder:
    name: str
    weights: float = 21  # in millions, of those that each token passes through
    megabytes: float = 0  # in int8, if that is known
    layers: int = 12
    vocabulary: int = 30_000
    depth: int | None = None  # the layers that it is cut to
    most_tokens: int = 512  # its own limit
    multilingual: bool = False
    smaller: str | None = None  # the one of its family that it should improve on
    alone: bool = False  # it is not among those that a way takes together
    is_unlikely: bool = False  # to know the texts' language
    is_here: bool = True  # it needs no download
    is_asked: bool = False  # the user named it

    @property
    def short_name(self) -> str:
        return Path(self.name).name + (f", {self.depth} layers" if self.depth else "")

    def cut(self, depth: int) -> "Encoder":
        weights = self.weights * depth / self.layers
        size = max(0, self.megabytes - self.weights + weights)
        return replace(self, weights=weights, megabytes=size, depth=depth)


@dataclass(frozen=True, eq=False)
class Way:
    """A job of the grid, with its encoder still open."""

    family: str  # its name but for the numbers that vary, such as "candidate=words"
    guess: Guess
    overrides: Lines = ()  # that repeat it
    numbers: str = ""  # those, such as "model.C=3"
    steps: Mapping[str, float] = field(default_factory=dict)  # the log of each over its first value
    encoders: Sequence[Encoder] = ()  # that it may take
    fixed: Mapping[str, int] = field(default_factory=dict)  # the user's max_tokens, epochs or folds
    is_asked: bool = False  # the user named it
    is_quick: bool = False  # it runs no network
    distilled: Encoder | None = None  # that its static vectors come from
    config: RunConfig | None = None  # to run it with; a strategy can choose without one

    @property
    def is_variation(self) -> bool:
        return any(self.steps.values())


@dataclass(frozen=True)
class Candidate:
    way: Way
    encoders: tuple[Encoder, ...] = ()  # side by side
    tokens: int = USUAL_TOKENS  # that they read of a text
    sample: int | None = None  # the rows that it is tried on, if not all
    teacher: "Candidate | None" = None

    @property
    def name(self) -> str:
        details = [" + ".join(encoder.short_name for encoder in self.encoders)]
        if self.tokens != USUAL_TOKENS:
            details.append(f"{self.tokens} tokens")
        if self.sample:
            details.append(f"a sample of {self.sample:,} rows")
        if self.teacher:
            details.append(f"taught by {self.teacher.name.removeprefix('candidate=')}")
        told = ", ".join(filter(None, details))
        return " ".join(filter(None, (self.way.family, self.way.numbers, told and f"({told})")))

    @property
    def kind(self) -> object:
        """Candidates of two kinds make different mistakes, and so gain from being blended."""
        return (self.encoders, bool(self.way.guess.training)) if self.encoders else self.way.family


@dataclass(frozen=True)
class Tried:
    candidate: Candidate
    error: float | None = None  # 1 less its held-out score; None if it failed
    rows: int = 0  # that were held out
    seconds: float = 0
    embedding_seconds: float = 0  # of those
    seconds_a_token: float = 0  # at the least, however much a cache has spared it
    lacks_its_encoder: bool = False
    was_killed: bool = False
    ms: float = 0  # for a text, as exported; it is measured only under a limit
    is_over: bool = False  # a limit
    unit: float = 1  # the score that an error of 1 stands for

    @property
    def can_win(self) -> bool:
        return self.error is not None and self.candidate.sample is None


@dataclass(frozen=True)
class Workload:
    rows: int  # of train and dev
    test_rows: int
    classes: int
    folds: int | None
    lengths: Sequence[float]  # of some training texts, in tokens
    pool_rows: int = 0
    is_limited: bool = False  # each trial is exported and timed
    can_teach: bool = False  # a student could learn from its pool

    def tokens_a_row(self, most: float, longer_than: float = 0) -> float:
        """On average, if each text is cut at `most`, and only the longer ones are read."""
        lengths = np.asarray(self.lengths)
        return float(np.mean(lengths.clip(max=most) * (lengths > longer_than)))
