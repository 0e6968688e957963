"""The encoder's pass over the texts, which the searches for several targets share.

The first search compares the encoders on a sample of every target, and fills the cache with the
vectors of the best. The later searches use that encoder alone, so that the texts are embedded once
in training, and once when the model predicts.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from textsweep.data.corpus import Corpus
from textsweep.sweeps.search.candidates import (
    DEFAULT_MAX_TOKENS,
    Candidate,
    CandidateTemplate,
    Encoder,
    TrialSummary,
)

_HEAD_MARGIN = 2  # on the time that a head took for an earlier target
# Each further target needs about this share of a single search's budget: for its own search, and to
# read its labels, compare the encoders on it and combine it with the others.
_BUDGET_PER_FURTHER_TARGET = 1 / 6


def budget_ratio(target_count: int) -> float:
    """Return how many times the budget of a single search several targets need to do as well."""
    return 1 + _BUDGET_PER_FURTHER_TARGET * (target_count - 1)


@dataclass(frozen=True)
class EncoderPass:
    """What the searches for the earlier targets have embedded.

    Attributes:
        target_count: The number of targets that share the pass.
        later_targets: For each target that is yet to be searched, the config values in which it
            differs from the target that is being searched.
        encoders: The encoders that they have chosen, or none if none has used an encoder.
        tokens: How many tokens the encoders read from each text.
        texts: The texts whose vectors are in the cache.
        head_costs: The measured `guess.cost` of each family of heads that has been tried.
    """

    target_count: int = 1
    later_targets: Sequence[Mapping[str, object]] = ()
    encoders: Sequence[Encoder] = ()
    tokens: int = DEFAULT_MAX_TOKENS
    texts: frozenset[str] = field(default=frozenset(), repr=False)
    head_costs: Mapping[str, float] = field(default_factory=dict)

    def after(self, ranked: Sequence[TrialSummary], corpus: Corpus) -> Self:
        """Return the pass after one more search, given its trials with the best first."""
        heads = [trial.candidate for trial in ranked if trial.candidate.template.is_frozen_head]
        if not heads:
            return self
        texts = self.texts.union(corpus.train.texts, corpus.dev.texts)
        updated = replace(self, texts=texts, head_costs={**self.head_costs, **_head_costs(ranked)})
        if self.encoders:
            return updated
        return replace(updated, encoders=heads[0].encoders, tokens=heads[0].tokens)

    def share_embedded(self, corpus: Corpus) -> float:
        """Return the share of a corpus's training and validation texts that are embedded."""
        texts = [*corpus.train.texts, *corpus.dev.texts]
        # A few new texts would be a poor basis for timing the encoder.
        return round(sum(text in self.texts for text in texts) / max(1, len(texts)), 1)

    def usable(
        self, templates: Sequence[CandidateTemplate], *, may_fine_tune: bool
    ) -> list[CandidateTemplate]:
        """Return the templates that can share this pass, and any that the user has asked for."""
        kept = []
        for template in templates:
            if template.guess.training and not (template.is_asked or may_fine_tune):
                continue  # a fine-tuned network serves only its own target
            if not (self.encoders and template.encoders):
                kept.append(template)
            elif shared := self._among(template.encoders):
                cost = min(template.guess.cost, self.head_costs.get(template.family, math.inf))
                guess = replace(template.guess, cost=cost)
                kept.append(replace(template, encoders=shared, guess=guess))
            elif template.is_asked or template.guess.training or template.encoders[0].is_asked:
                kept.append(template)
        return kept

    def candidate_for(self, head: CandidateTemplate) -> Candidate | None:
        """Return a head on the first of the shared encoders, or None if it cannot use any."""
        shared = self._among(head.encoders)
        tokens = head.fixed.get("max_tokens") or self.tokens
        return Candidate(head, (shared[0],), tokens) if shared else None

    def _among(self, offered: Sequence[Encoder]) -> list[Encoder]:
        by_name = {(encoder.name, encoder.depth): encoder for encoder in offered}
        keys = ((encoder.name, encoder.depth) for encoder in self.encoders)
        return [by_name[key] for key in keys if key in by_name]


def _head_costs(trials: Sequence[TrialSummary]) -> dict[str, float]:
    """Return each head's time to fit, as a multiple of the baseline's, with a margin."""
    baseline_seconds = [trial.seconds for trial in trials if trial.candidate.template.is_quick]
    costs = {}
    for trial in trials:
        if trial.candidate.template.is_frozen_head and baseline_seconds:
            seconds = _HEAD_MARGIN * (trial.seconds - trial.embedding_seconds)
            costs[trial.candidate.template.family] = seconds / max(0.1, min(baseline_seconds))
    return costs
