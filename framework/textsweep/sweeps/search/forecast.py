"""What to expect of a candidate's error, from guesses and from the trials so far.

A candidate has traits: its way, its encoder, its value of C. Each trait multiplies the error by
an unknown factor, which starts as a guess and is learnt from every trial that has the trait.
That is a Bayesian linear regression on the log of the error.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from textsweep.sweeps.search.candidates import DEFAULT_MAX_TOKENS, Candidate, TrialSummary, Workload

_FROM_BLENDING = 0.1  # what a new kind of model is worth to an ensemble, as a share of the error


class Trait(NamedTuple):
    guess: float  # of the log of its factor
    spread: float  # how far off that may be
    amount: float = 1


Traits = Mapping[object, Trait]


def expected(traits: Traits, seen: Sequence[tuple[Traits, float, float]]) -> NormalDist:
    """`seen` has the traits, the value and the noise of each measurement."""
    every = [*(row for row, _, _ in seen), traits]
    prior = np.array([sum(trait.guess * trait.amount for trait in row.values()) for row in every])
    names = list({name: None for row in every for name in row})
    absent = Trait(0, 0)
    spreads = np.array(
        [[(t := row.get(name, absent)).spread * t.amount for name in names] for row in every]
    )
    shared = spreads @ spreads.T
    known = shared[:-1, :-1] + np.diag([noise**2 for _, _, noise in seen])
    weights = np.linalg.solve(known, shared[-1, :-1])
    mean = prior[-1] + weights @ ([value for _, value, _ in seen] - prior[:-1])
    return NormalDist(mean, math.sqrt(max(1e-9, shared[-1, -1] - weights @ shared[-1, :-1])))


class Forecast:
    def __init__(self, workload: Workload, trials: Sequence[TrialSummary]) -> None:
        self._workload, self._seen = workload, list[tuple[Traits, float, float]]()
        finishers: list[tuple[float, float, Traits]] = [(1, math.inf, {})]
        for trial in trials:
            if trial.error is not None:
                error = min(max(trial.error, 0.5 / trial.rows), 1)
                # Trials share their rows, so their differences are less noisy than each is.
                noise = 0.4 / math.sqrt(error * trial.rows)
                self._seen.append((self._traits(trial.candidate), math.log(error), noise))
                if trial.can_win and not trial.is_over_limit:
                    finishers.append((error, trial.rows, self._seen[-1][0]))
        self._errors = {trial.candidate: trial.error or 0 for trial in trials}
        self._kinds = {trial.candidate.kind for trial in trials if trial.can_win}
        self.best, rows, self._leader = min(finishers, key=lambda finisher: finisher[:2])
        self.noise = math.sqrt(self.best * max(0.1, 1 - self.best) / rows)  # a standard error

    def gain(self, candidate: Candidate) -> float:
        """By how much it is expected to lower the best error. If it is worse, it lowers nothing."""
        if candidate.teacher:  # it makes up most of the gap, if the pool outweighs the labels
            alone, teachers = (
                self._errors[tried]
                for tried in (replace(candidate, teacher=None), candidate.teacher)
            )
            pool = self._workload.pool_rows / (self._workload.pool_rows + self._workload.rows)
            return max(0, self.best + self.noise / 2 - (alone - pool * (alone - teachers)))
        # What it shares with the leader cancels, however unsure that is.
        apart = dict(self._traits(candidate))
        for name, trait in self._leader.items():
            amount = apart[name].amount if name in apart else 0
            apart[name] = trait._replace(amount=amount - trait.amount)
        change = expected(apart, self._seen)  # in the log of the error
        if candidate.kind not in self._kinds:
            change -= _FROM_BLENDING
        left = math.exp(change.mean + change.variance / 2) * change.cdf(-change.variance)
        return max(0, self.best * (change.cdf(0) - left))

    def _traits(self, candidate: Candidate) -> Traits:
        template, workload, encoders = candidate.template, self._workload, candidate.encoders
        guess, family = template.guess, (template.family, encoders)
        lack = math.log(max(1, guess.rows_a_class * workload.classes / workload.rows))
        traits: dict[object, Trait] = {
            "the data": Trait(-1.5, 2),
            template.family: Trait(math.log(guess.error) + 0.12 * lack, guess.spread),
            family: Trait(0, 0.03),
            (family, template.numbers, candidate.tokens): Trait(0, 0.01),
        }
        for key, step in template.steps.items():
            traits["more", key, template.family] = Trait(0, 0.04, step)
            traits["far from the usual", key, template.family] = Trait(0.015, 0.01, step**2)
        if candidate.teacher:
            traits["taught"] = Trait(-0.2, 0.5)
        if candidate.sample:
            traits["sample"] = Trait(0.5, 0.7)
            traits["sample", template.family] = Trait(-0.25 if encoders else 0, 0.12)
        if encoders:
            first = encoders[0]
            read = workload.tokens_per_row(candidate.tokens) / workload.tokens_per_row(
                DEFAULT_MAX_TOKENS
            )
            traits["pretrained"] = Trait(-0.25, 0.35)
            traits["family", first.smaller or first.name] = Trait(0.3 * first.is_unlikely, 0.35)
            traits["encoder", first.name] = Trait(-0.14 if first.smaller else 0, 0.08)
            traits["side by side"] = Trait(-0.06, 0.06, math.log(len(encoders)))
            traits["read more"] = Trait(-0.3, 0.2, math.log(read))
            if first.depth:
                traits["cut"] = Trait(0.35, 0.15, math.log(first.layers / first.depth))
            if guess.training:
                traits["fine-tuned"] = Trait(0, 0.06)
        return traits
