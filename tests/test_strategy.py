"""The search's strategy, replayed on the logs of real searches. Nothing here trains anything.

search_logs/record.py wrote the logs, on two cores.
"""

import json
import math
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest

from textsweep.config.grid import plan_grid
from textsweep.config.overrides import parse
from textsweep.config.plan import make_plan
from textsweep.config.searching import group_into_searches
from textsweep.data.corpus import NO_EXAMPLES, Corpus
from textsweep.settings import LimitOptions
from textsweep.sweeps.search.candidates import Candidate, TrialSummary, Workload
from textsweep.sweeps.search.class_names import recipes
from textsweep.sweeps.search.costs import Costs
from textsweep.sweeps.search.encoder_pass import EncoderPass
from textsweep.sweeps.search.languages import suitable
from textsweep.sweeps.search.schedule import Schedule
from textsweep.sweeps.search.space import candidate_templates, known_encoders
from textsweep.sweeps.search.strategy import Strategy

pytestmark = pytest.mark.slow

LOGS = Path(__file__).parent / "search_logs"
SMALL, BASE, MINI, MPNET = "e5-small-v2", "e5-base-v2", "all-MiniLM-L6-v2", "all-mpnet-base-v2"
MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH, CHINESE = "This is the text.", "送餐很快"


@pytest.fixture(scope="module")
def jobs():
    if not find_spec("sentence_transformers"):
        pytest.skip("the extra `sentence` is not installed")
    plan = make_plan(["experiment=auto", "dataset.path=a.csv"])
    swept = [f"{key}={value}" for key, value in plan.config.hydra.sweeper.params.items()]
    lines = parse([*swept, *plan.overrides], plan.hydra.config_loader)
    grid = plan_grid(lines, (), plan.compose, plan.registry)
    (choices,) = group_into_searches(grid, ["candidate"], plan)
    return choices.jobs


class Replay:
    """Runs a strategy against a log. A trial that the log lacks fails, in its estimated time."""

    def __init__(self, jobs, name, budget=540, width=1, workload=None, **options):
        size, *trials = map(json.loads, (LOGS / f"{name}.jsonl").read_text().splitlines())
        self.log = {trial.pop("name"): trial for trial in trials}
        text = CHINESE if name in ("spanish", "chinese") else ENGLISH
        workload = replace(Workload(**size), **workload or {})
        templates = candidate_templates(jobs, (), [text], workload.are_pairs)
        self.templates = [template for template in templates if not template.guess.together]
        self.seconds_left, self.rounds = budget, []
        self.schedule = Schedule(workload, lambda: self.seconds_left, width)
        self.strategy = Strategy(self.templates, self.schedule, budget, **options)

    def run(self, outcome=None):
        for steps in self.strategy.rounds():
            self.rounds.append([step.candidate for step in steps])
            trials = [(outcome or self.recorded)(step.candidate) for step in steps]
            self.schedule.trials += trials
            self.seconds_left -= max(trial.seconds for trial in trials)
        return self

    def recorded(self, candidate):
        # A sample's size depends on the texts' lengths, which a log holds only roughly.
        by_start = (name for name in self.log if name.startswith(candidate.name[:-9]))
        name = next(by_start, None) if candidate.sample else candidate.name
        if name not in self.log:
            return TrialSummary(candidate, seconds=self.schedule.costs.trying(candidate))
        rows = candidate.sample or self.schedule.workload.rows
        return TrialSummary(candidate, rows=rows, **self.log[name])

    @property
    def full_trials(self):
        return [t.candidate for t in self.schedule.trials if not t.candidate.sample]

    @property
    def families(self):
        return [tried.template.family.removeprefix("candidate=") for tried in self.full_trials]

    @property
    def read_in_full(self):
        return {encoder.short_name for tried in self.full_trials for encoder in tried.encoders}


@pytest.mark.parametrize(
    ("name", "encoders"),
    [
        ("headlines", {BASE}),
        ("sst", {BASE}),
        ("banking77", {MPNET}),
        ("banking77_10", {SMALL, MINI, MPNET}),  # so few rows that a sample would save nothing
        ("polarity", {SMALL}),  # on its long reviews, e5-base would take a quarter of the budget
        ("chinese", {MULTILINGUAL}),
    ],
)
def test_samples_choose_the_encoder_that_reads_all_the_rows(jobs, name, encoders):
    assert Replay(jobs, name).run().read_in_full == encoders


@pytest.mark.parametrize("name", [path.stem for path in sorted(LOGS.glob("*.jsonl"))])
@pytest.mark.parametrize("budget", [30, 100, 540, 900])
def test_it_leaves_time_to_finish_and_repeats_no_trial(jobs, name, budget):
    replay = Replay(jobs, name, budget, is_thorough=budget > 540).run()
    tried = [trial.candidate for trial in replay.schedule.trials]
    assert len(set(tried)) == len(tried)
    finalists = [tried[0], replay.schedule.ranked()[0].candidate]
    assert replay.seconds_left >= replay.schedule.costs.finishing(finalists)


def test_the_baseline_comes_first_however_late_it_is(jobs):
    (step,) = next(Replay(jobs, "sst", budget=-5).strategy.rounds())
    assert (step.candidate.name, step.seconds) == ("candidate=words", math.inf)


def test_word_models_are_tried_only_where_the_baseline_is_close(jobs):
    assert Replay(jobs, "sst").run().families == ["words", "layers", "encoder"]
    assert Replay(jobs, "chinese").run().families[3:] == ["characters", "layers_beside"]


@pytest.mark.parametrize(
    ("name", "encoder"), [("sst", "ms-marco-MiniLM-L6-v2"), ("spanish", MULTILINGUAL)]
)
def test_on_pairs_any_search_with_time_ends_with_a_cross_encoder(jobs, name, encoder):
    last = Replay(jobs, name, workload={"are_pairs": True}).run().full_trials[-1]
    assert (last.template.family, last.encoders[0].short_name) == ("candidate=fine_tuned", encoder)
    assert "fine_tuned" not in Replay(jobs, name, 30, workload={"are_pairs": True}).run().families


@pytest.mark.parametrize(("are_pairs", "expected"), [(False, MINI), (True, SMALL)])
def test_on_pairs_the_better_small_encoder_is_chosen_for_any_gain(jobs, are_pairs, expected):
    replay = Replay(jobs, "sst", workload={"are_pairs": are_pairs})

    def outcome(candidate):
        loss = 0.999 if SMALL in candidate.name else 1
        rate = 3e-6 * sum(encoder.weights for encoder in candidate.encoders)
        return TrialSummary(candidate, 0.1, loss, 1_000, seconds=1, seconds_a_token=rate)

    assert replay.run(outcome).full_trials[1].encoders[0].short_name == expected


@pytest.mark.parametrize(
    ("seconds", "loss", "expected", "is_shortened"),
    [
        (280, 0.97, MINI, False),
        (280, 0.9, SMALL, False),
        (380, 0.9, MINI, False),
        (380, 0.6, SMALL, True),
    ],
)
def test_a_clearly_better_small_encoder_is_chosen_on_a_slow_machine_too(
    jobs, seconds, loss, expected, is_shortened
):
    replay = Replay(jobs, "polarity")
    workload = replay.schedule.workload
    all_tokens = workload.rows * workload.tokens_per_row(512)

    def outcome(candidate):
        is_small = SMALL in candidate.name
        rate = (seconds if is_small else seconds / 2) / all_tokens
        return TrialSummary(candidate, 0.1, loss if is_small else 1, 1_000, 1, seconds_a_token=rate)

    chosen = replay.run(outcome).full_trials[1]
    assert (chosen.encoders[0].short_name, chosen.tokens < 256) == (expected, is_shortened)


def test_a_later_target_estimates_a_head_from_its_time_on_an_earlier_target(jobs):
    replay = Replay(jobs, "polarity", is_thorough=True).run()
    baseline, *trials = replay.schedule.trials
    head = next(trial for trial in trials if trial.can_win and trial.candidate.encoders)
    shared = EncoderPass(2).after([head, baseline], Corpus(NO_EXAMPLES))
    (template,) = shared.usable([head.candidate.template], may_fine_tune=False)
    costs = Costs(replace(replay.schedule.workload, embedded_share=1), [baseline])
    estimate = costs.trying(shared.candidate_for(template))
    assert head.seconds - head.embedding_seconds < estimate < costs.trying(head.candidate)


def test_only_a_thorough_search_fine_tunes_and_only_with_many_rows_a_class(jobs):
    usual = Replay(jobs, "sst").run()
    assert "candidate=fine_tuned" in [t.family for t in usual.strategy.left_to_a_thorough_search()]
    thorough = Replay(jobs, "sst", 900, is_thorough=True).run()
    tuned = thorough.full_trials[thorough.families.index("fine_tuned")]
    assert (tuned.encoders[0].short_name, tuned.epochs) == (BASE, 1)
    assert "fine_tuned" not in Replay(jobs, "banking77", 5_000, is_thorough=True).run().families


def test_a_thorough_search_pays_for_the_larger_encoder_and_reads_long_texts_whole(jobs):
    best = Replay(jobs, "polarity", 900, is_thorough=True).run().schedule.ranked()[0].candidate
    assert (best.encoders[0].short_name, best.tokens) == (BASE, 512)


def test_less_of_each_text_is_read_if_time_is_short(jobs):
    replay = Replay(jobs, "polarity", 90).run()
    assert 0 < next(tried.tokens for tried in replay.full_trials if tried.encoders) < 128


def test_what_there_was_no_time_for_is_recorded(jobs):
    replay = Replay(jobs, "sst", 70).run()
    assert replay.read_in_full == {SMALL}
    assert BASE in [e.short_name for missed in replay.schedule.missed for e in missed.encoders]


def test_a_baseline_without_mistakes_ends_the_search(jobs):
    replay = Replay(jobs, "headlines")
    replay.log["candidate=words"]["error"] = 0
    assert len(replay.run().schedule.trials) == 1


def test_without_any_encoder_each_is_asked_for_once_and_word_models_follow(jobs):
    replay = Replay(jobs, "headlines")

    def offline(candidate):
        lacking = TrialSummary(candidate, lacks_its_encoder=True)
        return lacking if candidate.encoders else replay.recorded(candidate)

    trials = replay.run(offline).schedule.trials
    asked = [encoder.name for trial in trials for encoder in trial.candidate.encoders]
    assert len(asked) == len(set(asked)) == 4
    assert {"characters", "telling_words", "vw"} < set(replay.families)


def test_a_round_holds_several_trials_that_read_no_encoder_twice(jobs):
    rounds = Replay(jobs, "headlines", width=4).run().rounds
    assert [len(candidates) for candidates in rounds] == [1, 2, 1, 1, 1]


def test_a_gpu_leaves_time_for_the_larger_encoder_and_for_fine_tuning(jobs):
    def tried(has_gpu):
        replay = Replay(jobs, "polarity", 150, workload={"has_gpu": has_gpu}, is_thorough=True)
        for name, trial in replay.log.items():
            if has_gpu and "(" in name:  # a guess at a GPU's speed, since no log is from one
                trial["seconds"] -= 0.97 * trial["embedding_seconds"]
                trial["embedding_seconds"] *= 0.03
        return BASE in replay.run().read_in_full, "fine_tuned" in replay.families

    assert (tried(has_gpu=False), tried(has_gpu=True)) == ((False, False), (True, True))


def test_under_a_limit_the_best_model_without_it_teaches_a_student(jobs):
    workload = {"pool_rows": 3_000, "can_teach": True, "is_limited": True}
    replay = Replay(jobs, "banking77_10", workload=workload, limit=LimitOptions(megabytes=30))

    def measured(candidate):
        is_over = sum(encoder.megabytes for encoder in candidate.encoders) > 30
        return replace(replay.recorded(candidate), is_over_limit=is_over)

    tried = replay.run(measured).full_trials
    assert tried[1].encoders[0].short_name == MINI  # the only one that is small enough
    student = next(candidate for candidate in tried if candidate.teacher)
    assert student.teacher == replay.schedule.ranked(within_limits=False)[0].candidate
    assert student.encoders == tried[1].encoders


def test_the_pool_is_read_by_as_many_encoders_as_there_is_time_for(jobs):
    workload = Workload(230, 3_000, 77, 5, [10, 15, 25], pool_rows=5_000)
    pool = [
        template for template in candidate_templates(jobs, (), [ENGLISH]) if template.guess.pool
    ]

    def encoder_count(seconds, **more):
        schedule = Schedule(replace(workload, **more), lambda: seconds)
        return len(recipes(pool, schedule)[0].encoders)

    assert [encoder_count(seconds) for seconds in (10, 100, 500)] == [1, 2, 3]
    assert encoder_count(100, has_gpu=True) == 3


def test_a_warm_cache_does_not_make_an_encoder_seem_quick(jobs):
    replay = Replay(jobs, "sst")
    template = next(template for template in replay.templates if template.encoders)
    small, base = (Candidate(template, (encoder,)) for encoder in template.encoders[:2])
    cached = TrialSummary(small, 0.1, 0.3, 7_800, 1, 0.2, seconds_a_token=1e-4)
    assert Costs(replay.schedule.workload, [cached]).trying(base) > 60


@pytest.mark.parametrize("limit", [LimitOptions(), LimitOptions(ms=0.5)])
def test_a_large_vocabulary_is_distilled_only_under_a_limit(jobs, limit):
    replay = Replay(jobs, "chinese", 2_000, is_thorough=True, limit=limit).run()
    assert ("static" in replay.families) == limit.is_asked


@pytest.mark.parametrize(
    ("texts", "likely", "unlikely"),
    [
        (["This is the best soup that I have had."], {"e5", "all"}, set()),
        (["Esta sopa es la mejor de mi vida, no me gusta a veces."], {"paraphrase"}, set()),
        (["xq zzv", "k7 pqr"], {"paraphrase"}, {"e5", "all"}),
        (["送餐很快，味道也不错 OK"], {"paraphrase"}, set()),
        (["The soup is good.", "Die Suppe schmeckt."], {"e5", "all"}, {"paraphrase"}),
    ],
)
def test_encoders_are_tried_where_they_might_know_the_language(texts, likely, unlikely):
    offered = {
        (e.short_name.partition("-")[0], e.is_unlikely) for e in suitable(known_encoders(), texts)
    }
    assert offered == {(name, False) for name in likely} | {(name, True) for name in unlikely}
