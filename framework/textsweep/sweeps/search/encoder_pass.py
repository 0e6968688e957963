"""The encoder's pass over the texts, which the searches for several targets share.

The first search compares the encoders on a sample of every target, and fills the cache with the
vectors of the best. The later searches use that encoder alone, so that the texts are embedded once
in training, and once when the model predicts.
"""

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
    """

    target_count: int = 1
    later_targets: Sequence[Mapping[str, object]] = ()
    encoders: Sequence[Encoder] = ()
    tokens: int = DEFAULT_MAX_TOKENS
    texts: frozenset[str] = field(default=frozenset(), repr=False)

    def after(self, ranked: Sequence[TrialSummary], corpus: Corpus) -> Self:
        """Return the pass after one more search, given its trials with the best first."""
        heads = [trial.candidate for trial in ranked if trial.candidate.template.is_frozen_head]
        if not heads:
            return self
        texts = self.texts.union(corpus.train.texts, corpus.dev.texts)
        if self.encoders:
            return replace(self, texts=texts)
        return replace(self, encoders=heads[0].encoders, tokens=heads[0].tokens, texts=texts)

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
                kept.append(replace(template, encoders=shared))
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
