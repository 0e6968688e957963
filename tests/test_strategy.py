"""The search's strategy, on recorded costs and scores. Nothing here trains anything."""

import math
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
import pytest
from textsweep.sweeps.search.evidence import recipes
from textsweep.sweeps.search.forecast import Trait, expected
from textsweep.sweeps.search.offers import Offers

from textsweep.config.grid import plan_grid
from textsweep.config.overrides import parse
from textsweep.config.plan import make_plan
from textsweep.config.searching import group_into_searches
from textsweep.sweeps.search.candidates import Candidate, TrialSummary, Workload
from textsweep.sweeps.search.costs import Costs
from textsweep.sweeps.search.languages import suitable
from textsweep.sweeps.search.space import candidate_templates, known_encoders
from textsweep.sweeps.search.strategy import Stop, Strategy

pytestmark = pytest.mark.slow

SMALL, BASE, MINI, MPNET = "e5-small-v2", "e5-base-v2", "all-MiniLM-L6-v2", "all-mpnet-base-v2"


@dataclass(frozen=True)
class Recorded:
    """Held-out errors and seconds, rounded from searches on two cores."""

    workload: Workload
    errors: dict[str, float]  # of the ways without an encoder, and of each encoder alone
    words_seconds: float
    seconds_a_token: float = 5e-6  # for a million weights

    def tried(self, candidate, read):
        workload, family = self.workload, candidate.template.family.partition("=")[2]
        rows, is_tuned = candidate.sample or workload.rows, bool(candidate.template.guess.training)
        error, reading = self.errors.get(family), 0
        if candidate.encoders:
            error = min(self.errors[encoder.short_name] for encoder in candidate.encoders)
            error *= self.errors.get("tuning", 1) if is_tuned else 1
            error *= (
                workload.tokens_per_row(128) / workload.tokens_per_row(candidate.tokens)
            ) ** 0.4
        for encoder in candidate.encoders:
            if is_tuned or (encoder, candidate.tokens, candidate.sample) not in read:
                tokens = rows * workload.tokens_per_row(candidate.tokens)
                reading += self.seconds_a_token * encoder.weights * tokens
            if not is_tuned:
                read.add((encoder, candidate.tokens, candidate.sample))
        error *= 1.01 if candidate.template.is_variation else 1
        error *= (1.2 if candidate.encoders else 1.7) if candidate.sample else 1
        fitting = candidate.template.guess.cost * self.words_seconds * rows / workload.rows
        fitting = candidate.template.guess.training * reading if is_tuned else fitting
        return TrialSummary(candidate, error, rows, reading + fitting, reading)


def errors(words, characters, small, base, mini, mpnet, tuning=1):
    encoders = {SMALL: small, BASE: base, MINI: mini, MPNET: mpnet, "tuning": tuning}
    like_words = dict.fromkeys(("words", "telling_words", "vw", "han", "static"), words)
    return like_words | dict.fromkeys(("characters", "static_beside"), characters) | encoders


SENTIMENT = Recorded(
    Workload(7_800, 1_800, 2, 3, [15, 25, 40]), errors(0.22, 0.2, 0.11, 0.087, 0.2, 0.13, 0.9), 2.8
)
INTENTS = Recorded(
    Workload(10_000, 3_000, 77, 3, [10, 15, 25]), errors(0.13, 0.1, 0.09, 0.085, 0.083, 0.072), 3.5
)
HEADLINES = Recorded(
    Workload(2_800, 1_000, 2, 5, [12, 15]), errors(0.11, 0.1, 0.049, 0.045, 0.067, 0.06), 1.6
)
LONG = replace(SENTIMENT, workload=Workload(2_000, 500, 2, 5, [400, 600, 900]))


@pytest.fixture
def templates(all_templates):
    """Those for many labels and no pool."""
    return [template for template in all_templates if not template.guess.together]


@pytest.fixture(scope="module")
def all_templates():
    if not find_spec("sentence_transformers"):
        pytest.skip("the extra `sentence` is not installed")
    plan = make_plan(["experiment=auto", "dataset.path=a.csv"])
    swept = [f"{key}={value}" for key, value in plan.config.hydra.sweeper.params.items()]
    lines = parse([*swept, *plan.overrides], plan.hydra.config_loader)
    grid = plan_grid(lines, (), plan.compose, plan.registry)
    (choices,) = group_into_searches(grid, ["candidate", "model.C"], plan)
    return with_here(candidate_templates(choices.jobs, (), ["This is the text."]), lambda _: True)


def with_here(templates, is_here):
    return [
        replace(
            template,
            encoders=[replace(e, is_here=is_here(e.short_name)) for e in template.encoders],
        )
        for template in templates
    ]


def replay(recorded, templates, budget, **options):
    """The trials, the reason to stop, and the seconds that would be left once all was finished."""
    strategy, trials, read = Strategy(templates, recorded.workload, **options), [], set()
    while not isinstance(steps := strategy.next(trials, budget), Stop):
        trials.append(recorded.tried(steps[0].candidate, read))
        budget -= trials[-1].seconds
    finalists = [trials[0].candidate, winner(trials).candidate]
    return trials, steps, budget - Costs(recorded.workload, trials).finishing(finalists)


def winner(trials):
    return min((trial for trial in trials if trial.can_win), key=lambda trial: trial.error)


def read_in_full(trials):
    return {e.short_name for t in trials if t.can_win for e in t.candidate.encoders}


@pytest.mark.parametrize("recorded", [SENTIMENT, INTENTS, HEADLINES, LONG])
def test_it_keeps_to_any_budget_and_more_time_does_no_harm(recorded, templates):
    winner_errors = []
    for budget in (20, 100, 500, 2_000):
        trials, _, left = replay(recorded, templates, budget, is_patient=True)
        assert left >= 0
        assert len({trial.candidate for trial in trials}) == len(trials)
        winner_errors.append(winner(trials).error)
    assert winner_errors == sorted(winner_errors, reverse=True)
    assert winner_errors[-1] < 0.7 * recorded.errors["words"]


def test_the_pool_is_read_once_by_as_many_encoders_as_there_is_time_for(all_templates):
    few = replace(INTENTS, workload=Workload(230, 3_000, 77, 5, [10, 15, 25], pool_rows=5_000))
    pool = [template for template in all_templates if template.guess.pool]
    (tried,) = replay(few, pool, 500)[0]
    assert [encoder.short_name for encoder in tried.candidate.encoders] == [SMALL, MINI, MPNET]
    chosen = [recipes(pool, few.workload, seconds)[0] for seconds in (10, 100, 500)]
    assert [len(candidate.encoders) for candidate in chosen] == [1, 2, 3]


def test_the_baseline_comes_first_however_late_it_is(templates):
    (step,) = Strategy(templates, SENTIMENT.workload).next([], -5)
    assert (step.candidate.name, step.seconds) == ("candidate=words model.C=1", math.inf)


def test_samples_tell_which_family_of_encoders_is_read_in_full(templates):
    trials, _, _ = replay(SENTIMENT, templates, 500)
    assert (BASE in read_in_full(trials), MPNET in read_in_full(trials)) == (True, False)
    on_base = [t.candidate for t in trials if BASE in t.candidate.name]
    assert on_base[0].sample
    assert MPNET in read_in_full(replay(INTENTS, templates, 500)[0])


def test_it_fine_tunes_only_where_a_class_has_many_rows(templates):
    # Fine-tuning takes as long as was recorded, and is a multiple of a frozen pass in int8.
    sentiment, intents = (replace(data, seconds_a_token=2.6e-6) for data in (SENTIMENT, INTENTS))
    assert winner(replay(sentiment, templates, 500)[0]).candidate.template.guess.training
    assert not any(t.candidate.template.guess.training for t in replay(intents, templates, 500)[0])


def test_it_stops_by_itself_unless_the_budget_was_typed(templates):
    trials, stop, left = replay(HEADLINES, templates, 500)
    assert ("more than noise" in stop.reason, left > 350) == (True, True)
    assert len(replay(HEADLINES, templates, 500, is_patient=True)[0]) > len(trials) + 5


def test_a_baseline_without_mistakes_ends_the_search(templates):
    perfect = replace(HEADLINES, errors=HEADLINES.errors | {"words": 0})
    assert not read_in_full(replay(perfect, templates, 500)[0]) - {MINI, SMALL}


def test_it_names_what_a_larger_budget_would_try_and_that_budget_gains(templates):
    before, stop, _ = replay(SENTIMENT, templates, 100)
    candidate, lacking = stop.wanted
    trials, _, _ = replay(SENTIMENT, templates, 1.2 * (100 + lacking))
    assert candidate not in {trial.candidate for trial in before}
    assert winner(trials).error < winner(before).error


def test_how_much_of_a_long_text_is_read_follows_the_time(templates):
    many = replace(LONG, workload=replace(LONG.workload, rows=8_000))
    lengths = [
        winner(replay(many, templates, budget)[0]).candidate.tokens for budget in (120, 3_000)
    ]
    assert (lengths[0] < 128, lengths[1]) == (True, 512)


def test_an_encoder_that_is_here_is_tried_before_any_download(templates):
    trials, _, _ = replay(INTENTS, with_here(templates, lambda name: name == BASE), 500)
    assert next(t.candidate.encoders[0] for t in trials if t.candidate.encoders).short_name == BASE


def test_an_encoder_that_cannot_be_had_is_not_asked_for_again(templates):
    strategy, trials = Strategy(templates, HEADLINES.workload, is_patient=True), []
    while not isinstance(steps := strategy.next(trials, 500), Stop):
        candidate = steps[0].candidate
        lacking = TrialSummary(candidate, lacks_its_encoder=True)
        trials.append(lacking if candidate.encoders else HEADLINES.tried(candidate, set()))
    asked = [encoder.name for trial in trials for encoder in trial.candidate.encoders]
    assert len(asked) == len(set(asked)) == 4


def test_a_round_holds_different_trials_that_read_no_encoder_twice(templates):
    strategy = Strategy(templates, HEADLINES.workload)
    first = HEADLINES.tried(Candidate(templates[0]), set())
    steps = strategy.next([first], 500, width=4)
    encoders = [encoder for step in steps for encoder in step.candidate.encoders]
    assert (len(steps) > 1, len(encoders)) == (True, len(set(encoders)))


def test_a_forecast_is_the_posterior_of_a_linear_model():
    draw = np.random.default_rng(0)
    amounts, values, spreads = draw.normal(size=(6, 3)), draw.normal(size=5), np.array([1, 2, 0.5])
    traits = [{at: Trait(0.3, spreads[at], row[at]) for at in range(3)} for row in amounts]
    posterior = expected(
        traits[5],
        [(row_traits, value, 0.4) for row_traits, value in zip(traits, values, strict=False)],
    )
    seen, new = amounts[:5], amounts[5]
    covariance = np.linalg.inv(seen.T @ seen / 0.4**2 + np.diag(spreads**-2.0))
    mean = covariance @ (seen.T @ values / 0.4**2 + 0.3 / spreads**2)
    assert (posterior.mean, posterior.variance) == pytest.approx(
        (new @ mean, new @ covariance @ new)
    )


@pytest.mark.parametrize(
    ("texts", "likely", "unlikely"),
    [
        (["This is the best soup that I have had."], {"e5", "all"}, set()),
        (["Esta sopa es la mejor de mi vida, no me gusta a veces."], {"paraphrase"}, {"e5", "all"}),
        (["送餐很快，味道也不错 OK"], {"paraphrase"}, set()),
        (["The soup is good.", "Die Suppe schmeckt."], {"e5", "all"}, {"paraphrase"}),
    ],
)
def test_encoders_are_tried_where_they_might_know_the_language(texts, likely, unlikely):
    offered = {
        (e.short_name.partition("-")[0], e.is_unlikely) for e in suitable(known_encoders(), texts)
    }
    assert offered == {(name, False) for name in likely} | {(name, True) for name in unlikely}


def test_a_warm_cache_does_not_make_an_encoder_seem_quick(templates):
    template = next(template for template in templates if template.encoders)
    small, base = (Candidate(template, (encoder,)) for encoder in template.encoders[:2])
    cached = TrialSummary(small, 0.1, 7_800, 1, 0.2, seconds_a_token=1e-4)
    assert Costs(SENTIMENT.workload, [cached]).trying(base) > 60


@pytest.mark.parametrize("is_limited", [False, True])
def test_a_large_vocabulary_is_distilled_only_under_a_limit(templates, is_limited):
    static = next(template for template in templates if template.distilled)
    large = replace(static, distilled=replace(static.distilled, vocabulary=250_000, weights=21))
    others = [template for template in templates if not template.distilled]
    for template, is_expected in ((static, True), (large, is_limited)):
        offers = Offers([*others, template], SENTIMENT.workload, [], is_limited)
        assert (Candidate(template) in offers) == is_expected
