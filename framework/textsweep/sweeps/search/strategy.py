"""The procedure of a search: which candidates it tries, and in what order. It runs nothing."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from textsweep.settings import LimitOptions, When
from textsweep.sweeps.search.candidates import (
    DEFAULT_MAX_TOKENS,
    Candidate,
    CandidateTemplate,
    Encoder,
)
from textsweep.sweeps.search.class_names import with_more_encoders
from textsweep.sweeps.search.costs import distilling_seconds, usual_epochs
from textsweep.sweeps.search.encoder_choice import EncoderChoice, at_each_length
from textsweep.sweeps.search.encoder_pass import EncoderPass
from textsweep.sweeps.search.limits import may_meet_limits, students
from textsweep.sweeps.search.schedule import Rounds, Schedule, Step

# Word features are close if the baseline makes at most this many times the best model's errors.
_CLOSE_ERROR_RATIO = 1.3
_MAX_DISTILLING_SECONDS = 60
# With several targets, the share of one target's time that a trial may take, unless the search is
# thorough. The baseline and the first head on the encoder are always tried.
_MAX_SHARE_OF_A_TARGET = 0.2

IsAllowed = Callable[[Candidate], bool]


@dataclass
class Strategy:
    """Chooses a search's trials. `rounds` is the whole procedure.

    Attributes:
        templates: The candidate templates, with the baseline first.
        schedule: The trials so far, and the time that is left.
        budget: The seconds that the search was given. With several targets, the budget that a
            single search would need to do as well.
        is_thorough: Whether slow trials, such as fine-tuning, are tried if there is time.
        limit: The limits on the exported model's latency and size.
        encoder_pass: With several targets, the encoder that their searches share.
    """

    templates: Sequence[CandidateTemplate]
    schedule: Schedule
    budget: float
    is_thorough: bool = False
    limit: LimitOptions = field(default_factory=LimitOptions)
    encoder_pass: EncoderPass = field(default_factory=EncoderPass)
    _chosen: Candidate | None = None  # has the encoder and the length that the heads share
    _too_slow: list[CandidateTemplate] = field(default_factory=list)

    def rounds(self) -> Rounds:
        """Yield the trials. Each round's results must be in the schedule before the next round."""
        if self.templates[0].is_quick:  # a search must leave a model, however late it is
            yield [Step(Candidate(self.templates[0]), math.inf)]
        yield from self._pretrained_models(self._may_meet_limits)
        for when in (When.always, When.words_close, When.words_lead):
            yield from self._other_models(when)
        if self.limit.is_asked:
            # The best model without limits shows what they cost, and can teach a faster one.
            chosen = self._chosen
            yield from self._pretrained_models(lambda _: True)
            yield from self.schedule.rounds(students(self.schedule))
            self._chosen = chosen
        yield from self._other_models(When.thorough)

    @property
    def is_solved(self) -> bool:
        """Whether the baseline makes no mistake in validation, so that nothing could beat it."""
        return any(t.error == 0 and not t.is_over_limit for t in self.schedule.trials[:1])

    def left_to_a_thorough_search(self) -> list[CandidateTemplate]:
        """Return the templates that were left out only because the search is not thorough."""
        thorough = replace(self, is_thorough=True)
        wanted = (template for template in self.templates if thorough._is_wanted(template))
        return [*self._too_slow, *(each for each in wanted if not self._is_wanted(each))]

    def _pretrained_models(self, is_allowed: IsAllowed) -> Rounds:
        """Choose a frozen encoder on a sample, embed all the rows, and fit each linear head."""
        schedule = self.schedule
        wanted = [t for t in self.templates if t.encoders and self._is_wanted(t)]
        for template in (template for template in wanted if template.guess.together):
            if alternatives := list(filter(is_allowed, with_more_encoders(template)))[::-1]:
                yield from self._first_available(alternatives)

        heads = [
            template
            for template in wanted
            if template.is_frozen_head and (template.guess.when == When.always or template.is_asked)
        ]
        if not heads:
            return
        is_thorough = self.is_thorough and not self.limit.is_asked
        choice = EncoderChoice(heads[0], schedule, self.budget, is_thorough, is_allowed)
        shared = self.encoder_pass.candidate_for(heads[0])
        self._chosen = shared if shared and is_allowed(shared) else (yield from choice.choose())
        if self._chosen:
            yield from schedule.rounds([self._chosen])  # alone, since the others need its vectors
            candidates = (candidate for head in heads[1:] for candidate in self._completed(head))
            yield from schedule.rounds(self._quick_enough(filter(is_allowed, candidates)))
            yield from schedule.rounds(self._quick_enough(filter(is_allowed, self._side_by_side())))

    def _quick_enough(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """With several targets, leave out the slow candidates, which each target would try."""
        target_count = self.encoder_pass.target_count
        max_seconds = _MAX_SHARE_OF_A_TARGET * self.budget / target_count
        for candidate in candidates:
            is_exempt = target_count == 1 or self.is_thorough or candidate.template.is_asked
            if is_exempt or self.schedule.costs.trying(candidate) <= max_seconds:
                yield candidate
            else:
                self._too_slow.append(candidate.template)

    def _first_available(self, alternatives: Sequence[Candidate]) -> Rounds:
        """Try the first alternative that there is time for, or the encoders that are downloaded."""
        candidate = self.schedule.first_that_fits(alternatives)
        yield from self.schedule.rounds([candidate])
        trial = self.schedule.trial_of(candidate)
        downloaded = tuple(encoder for encoder in candidate.encoders if encoder.is_here)
        if trial and trial.lacks_its_encoder and downloaded:
            yield from self.schedule.rounds([replace(candidate, encoders=downloaded)])

    def _side_by_side(self) -> Iterator[Candidate]:
        """If a head that takes several encoders clearly leads, add the small encoders to it."""
        ranked = self.schedule.ranked(within_limits=False)
        ranked = [trial for trial in ranked if trial.candidate.encoders]
        if not ranked or not (best := ranked[0]).candidate.template.guess.side_by_side:
            return
        rivals = [
            t for t in ranked if t.candidate.template.family != best.candidate.template.family
        ]
        if rivals and not self.is_thorough and not best.is_clearly_better_than(rivals[0]):
            return
        first = best.candidate.encoders[0]
        others = [
            encoder
            for encoder in dict.fromkeys([*self._compared_encoders(), *self.encoder_pass.encoders])
            if encoder in best.candidate.template.encoders and encoder != first
            if (encoder.weights < first.weights or not encoder.smaller) and not encoder.is_unlikely
        ]
        if others:
            yield replace(best.candidate, encoders=(first, *others))

    def _other_models(self, when: When) -> Rounds:
        """Try the wanted templates of one stage that have had no trial on all the rows."""
        tried = {t.candidate.template for t in self.schedule.trials if not t.candidate.sample}
        templates = [
            template
            for template in self.templates
            if template.guess.when == when and template not in tried and not template.guess.together
            if self._is_wanted(template)
        ]
        candidates = (candidate for each in templates for candidate in self._completed(each))
        yield from self.schedule.rounds(
            self._quick_enough(filter(self._may_meet_limits, candidates))
        )

    def _is_wanted(self, template: CandidateTemplate) -> bool:
        """Return whether the trials so far call for a template, as its `guess.when` says."""
        if template.is_asked or template.guess.together:  # the user gave names or a pool for it
            return True
        workload, ranked = self.schedule.workload, self.schedule.ranked()
        if self.is_solved or workload.rows < template.guess.rows_a_class * workload.classes:
            return False
        if template.guess.pairs and workload.are_pairs:
            return True
        source = template.distilled
        if source and distilling_seconds(source) > _MAX_DISTILLING_SECONDS:
            return self.limit.is_asked  # a multilingual vocabulary takes minutes
        baseline = [trial for trial in ranked if trial.candidate.template is self.templates[0]]
        errors = [trial.error or 0 for trial in (*baseline, *ranked[:1])]
        are_words_close = not baseline or errors[0] <= _CLOSE_ERROR_RATIO * errors[1]
        do_words_lead = not (ranked and ranked[0].candidate.encoders)
        return {
            When.always: True,
            When.words_close: are_words_close,
            When.words_lead: do_words_lead or (are_words_close and self.is_thorough),
            When.thorough: self.is_thorough,
        }[template.guess.when]

    def _completed(self, template: CandidateTemplate) -> Iterator[Candidate]:
        """Yield a template with its encoder, its length and its epochs, if it can have them."""
        if not template.encoders:
            yield Candidate(template)
        elif template.guess.training:
            if alternatives := self._fine_tuning_alternatives(template):
                yield self.schedule.first_that_fits(alternatives)
        elif self._chosen and self._chosen.encoders[0] in template.encoders:
            candidate = replace(self._chosen, template=template)
            has_own_length = "max_tokens" in template.fixed
            yield (
                at_each_length(candidate, self.schedule.workload)[0]
                if has_own_length
                else candidate
            )
        elif template.is_asked or not self._compared_encoders():
            for encoder in self._encoders_by_preference(template)[:1]:
                lengths = at_each_length(Candidate(template, (encoder,)), self.schedule.workload)
                yield self.schedule.first_that_fits(lengths)

    def _fine_tuning_alternatives(self, template: CandidateTemplate) -> list[Candidate]:
        """Return the ways to fine-tune, the best first: a worse one has fewer epochs or tokens."""
        workload, encoders = self.schedule.workload, self._encoders_by_preference(template)
        alternatives = []
        # A worse encoder, once fine-tuned, would seldom catch up. A cut encoder has several depths.
        for encoder in encoders if template.guess.depths else encoders[:1]:
            lengths = at_each_length(Candidate(template, (encoder,)), workload)
            # Training costs many passes, so it reads long texts whole only on a GPU.
            short = [c for c in lengths if c.tokens <= DEFAULT_MAX_TOKENS or workload.has_gpu]
            for candidate in (short or lengths)[: None if self.limit.is_asked else 1]:
                most = usual_epochs(candidate, workload) if template.guess.rows_seen else None
                can_shorten = most and "epochs" not in template.fixed
                for epochs in range(most, 0, -1) if most and can_shorten else [most]:
                    alternatives.append(replace(candidate, epochs=epochs))
        return list(filter(self._may_meet_limits, alternatives))

    def _encoders_by_preference(self, template: CandidateTemplate) -> list[Encoder]:
        """Return a template's available encoders, the best first, and of one the deepest cut."""
        failed = [t.candidate.encoders for t in self.schedule.trials if t.lacks_its_encoder]
        unavailable = {encoders[0].name for encoders in failed if len(encoders) == 1}
        preferred = [encoder.name for encoder in self._compared_encoders()]
        if self._chosen and not template.guess.depths:
            preferred.insert(0, self._chosen.encoders[0].name)
        # An encoder that was pretrained on pairs is the best start for fine-tuning on them.
        crossed = [e.name for e in template.encoders if e.cross_encoder and not e.is_unlikely]
        order = [*crossed, *preferred, *(encoder.name for encoder in template.encoders)]
        available = [encoder for encoder in template.encoders if encoder.name not in unavailable]
        return sorted(available, key=lambda e: (order.index(e.name), -(e.depth or 0)))

    def _compared_encoders(self) -> list[Encoder]:
        """Return the encoders that were compared on a sample, with the lowest loss first."""
        trials = [
            trial
            for trial in self.schedule.trials
            if trial.error is not None and trial.candidate.template.is_frozen_head
        ]
        trials.sort(key=lambda trial: (not trial.candidate.sample, trial.loss))
        return list(dict.fromkeys(trial.candidate.encoders[0] for trial in trials))

    def _may_meet_limits(self, candidate: Candidate) -> bool:
        return may_meet_limits(candidate, self.limit, self.schedule)
