"""From a grid's jobs and their data to what a strategy chooses among."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import resources
from typing import NamedTuple

import yaml

from textsweep.data.corpus import Corpus, joined, shuffled
from textsweep.plugin.hub import is_downloaded
from textsweep.run_config import RunConfig
from textsweep.runs.teaching import why_no_student
from textsweep.runs.validation import fold_count
from textsweep.settings import Settings
from textsweep.sweeps.search.candidates import Candidate, Encoder, Lines, Way, Workload
from textsweep.sweeps.search.costs import epochs_of, folds_of
from textsweep.sweeps.search.languages import suitable
from textsweep.targets.kinds import target_of

_BYTES_A_TOKEN, _MARKS_A_TEXT = 4.5, 4  # about, in any language; the marks include a prefix
_TEXTS_MEASURED = 1_000


class GridJob(NamedTuple):
    config: RunConfig
    overrides: Lines  # that repeat it
    swept: Mapping[str, str]  # its value of each key that the search chooses among
    given: Collection[str]  # the keys of its overrides
    settings: Settings


def known_encoders() -> list[Encoder]:
    source = (resources.files("textsweep_conf") / "encoders.yaml").read_text(encoding="utf-8")
    return [Encoder(**described) for described in yaml.safe_load(source)]


def measured(corpus: Corpus, settings: Settings) -> tuple[Workload, Sequence[str]]:
    """With some of the training texts. Speeds are measured in these tokens, so errors cancel."""
    pool = joined([corpus.train, corpus.dev]) if corpus.dev else corpus.train
    texts = shuffled(corpus.dev, 0).texts
    if len(texts) < _TEXTS_MEASURED:
        texts = [*shuffled(pool, 0).texts, *corpus.pool] or corpus.test.texts
    texts = texts[:_TEXTS_MEASURED]
    lengths = [_MARKS_A_TEXT + len(t.encode(errors="replace")) / _BYTES_A_TOKEN for t in texts]
    classes, folds = (
        len(target_of(corpus).space.counts(corpus.train)),
        fold_count(settings.host.folds, pool),
    )
    folds = folds if corpus.dev else None
    limits = settings.host.limit.is_asked, not why_no_student(corpus)
    sizes = len(pool), len(corpus.test), classes, folds, lengths, len(corpus.pool)
    return Workload(*sizes, *limits), texts


def ways_of(jobs: Sequence[GridJob], typed: Collection[str], texts: Sequence[str]) -> list[Way]:
    """Those that run no network come first."""
    ways, firsts = [], dict[tuple[str, str], float]()
    for job in jobs:
        settings, numbers = job.settings, _numbers_in(job.swept)
        family = " ".join(f"{k}={value}" for k, value in job.swept.items() if k not in numbers)
        steps = {k: math.log(n / firsts.setdefault((family, k), n)) for k, n in numbers.items()}
        node, is_costly = (
            settings.host.guess.encoder,
            settings.embedder and settings.embedder.is_costly,
        )
        keys = {
            "folds": "folds",
            "max_tokens": f"{node}.max_tokens",
            "epochs": f"{node}.epochs",
            "depth": f"{node}.depth",
        }
        way = Way(
            family,
            settings.host.guess,
            job.overrides,
            " ".join(f"{key}={job.swept[key]}" for key in numbers),
            steps,
            _encoders_of(job, node, texts),
            {name: settings.flat[key] for name, key in keys.items() if key in job.given},
            is_asked=(settings.host.guess.together and not settings.host.limit.is_asked)
            or any(k in typed for k in ("candidate", *job.swept)),
            is_quick="quick" in settings.model.registration.provides
            and not (is_costly or settings.host.guess.distilled),
            config=job.config,
        )
        if sources := _encoders_of(job, way.guess.distilled, texts):
            smallest = min(sources, key=lambda own: (own.is_unlikely, own.weights))
            way = replace(way, distilled=smallest)
        if way.guess.depths and way.encoders:
            if not (settings.host.limit.is_asked or "candidate" in typed):
                continue
            small = (own for own in way.encoders if not own.smaller)
            way = replace(way, encoders=[own.cut(n) for own in small for n in way.guess.depths])
        if f"{node}.beside" in job.given:
            way = replace(way, guess=replace(way.guess, side_by_side=False))
        ways.append(way)
    return sorted(ways, key=lambda way: not way.is_quick)


def values_for(candidate: Candidate, workload: Workload) -> dict[str, object]:
    """The values that its way lacks. As overrides, they repeat this trial and no other."""
    way, values = candidate.way, dict[str, object]()
    if candidate.encoders:
        first, *others = (encoder.name for encoder in candidate.encoders)
        own = {"name": first, "beside": others, "max_tokens": candidate.tokens}
        own["epochs"] = epochs_of(candidate, workload) if way.guess.rows_seen else 0
        own["depth"] = candidate.encoders[0].depth
        values = {f"{way.guess.encoder}.{k}": v for k, v in own.items() if v and k not in way.fixed}
    if way.distilled:
        values[f"{way.guess.distilled}.name"] = way.distilled.name
    if folds_of(candidate, workload) != workload.folds:
        values["folds"] = folds_of(candidate, workload)
    if candidate.sample:
        values["sample"] = candidate.sample
    return values | {"plan.enabled": False}


def _numbers_in(values: Mapping[str, str]) -> dict[str, float]:
    numbers = {}
    for key, value in values.items():
        with suppress(ValueError):
            numbers[key] = float(value)
    return {key: number for key, number in numbers.items() if 0 < number < math.inf}


def _encoders_of(job: GridJob, node: str | None, texts: Sequence[str]) -> list[Encoder]:
    """None if the user has given its candidate a plugin that takes none."""
    settings, known = job.settings, {encoder.name: encoder for encoder in known_encoders()}
    if (key := f"{node}.name") not in settings.flat:
        return []
    named = [settings.flat[key]] if key in job.given else settings.host.plan.encoders or []
    asked = [replace(known.get(name, Encoder(name)), is_asked=True) for name in named]
    encoders = asked or suitable(list(known.values()), texts)
    if settings.host.guess.together:
        encoders = [e for e in encoders if e.is_asked or not (e.alone or e.is_unlikely)]
        if settings.host.limit.is_asked:  # so that the first alone may qualify
            encoders.sort(key=lambda encoder: encoder.weights)
    return [replace(encoder, is_here=is_downloaded(encoder.name)) for encoder in encoders]
