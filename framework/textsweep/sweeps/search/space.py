"""Builds the search space from a grid's jobs, and measures the data that they run on."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from typing import NamedTuple

import yaml

from textsweep.data.corpus import Corpus, joined, shuffled, unlabelled
from textsweep.plugin.hub import is_downloaded
from textsweep.run_config import RunConfig
from textsweep.runs.teaching import why_no_student
from textsweep.runs.validation import fold_count
from textsweep.settings import Settings
from textsweep.sweeps.search.candidates import (
    Candidate,
    CandidateTemplate,
    Encoder,
    Overrides,
    Workload,
)
from textsweep.sweeps.search.costs import folds_of
from textsweep.sweeps.search.languages import suitable
from textsweep.targets.kinds import target_of

# These hold roughly in any language. The extra tokens are the special tokens and a prefix.
_BYTES_PER_TOKEN, _EXTRA_TOKENS_PER_TEXT = 4.5, 4
_TEXTS_MEASURED = 1_000


class GridJob(NamedTuple):
    """One job of the grid that a search chooses among.

    Attributes:
        config: The config to run it with.
        overrides: The overrides that repeat it.
        swept: Its value for each key that the search chooses among.
        given: The keys of its overrides.
        settings: The settings that its config gives, with the CPU as the device.
    """

    config: RunConfig
    overrides: Overrides
    swept: Mapping[str, str]
    given: Collection[str]
    settings: Settings


def known_encoders(with_cross_encoders: bool = False) -> list[Encoder]:
    """Return the encoders that `conf/encoders.yaml` describes, by default those of single texts."""
    source = (resources.files("textsweep_conf") / "encoders.yaml").read_text(encoding="utf-8")
    encoders = [Encoder(**fields) for fields in yaml.safe_load(source)]
    return [encoder for encoder in encoders if with_cross_encoders or not encoder.cross_encoder]


def measure_workload(
    corpus: Corpus, settings: Settings, has_gpu: bool
) -> tuple[Workload, Sequence[str]]:
    """Return the workload of a corpus, and the sample of texts whose lengths it holds.

    Lengths in tokens are estimated from bytes. Encoders' speeds are measured in the same estimated
    tokens, so the errors cancel.
    """
    labelled = joined([corpus.train, corpus.dev]) if corpus.dev else corpus.train
    texts = shuffled(corpus.dev, 0).texts
    if len(texts) < _TEXTS_MEASURED:
        texts = [*shuffled(labelled, 0).texts, *shuffled(unlabelled(corpus.pool), 0).texts]
        texts = texts or shuffled(corpus.test, 0).texts
    texts = texts[:_TEXTS_MEASURED]
    lengths = [
        _EXTRA_TOKENS_PER_TEXT + len(t.encode(errors="replace")) / _BYTES_PER_TOKEN for t in texts
    ]
    class_count, folds = (
        len(target_of(corpus).space.counts(corpus.train)),
        fold_count(settings.host.folds, labelled),
    )
    folds = folds if corpus.dev else None
    flags = settings.host.limit.is_asked, not why_no_student(corpus)
    sizes = len(labelled), len(corpus.test), class_count, folds, lengths, len(corpus.pool)
    return Workload(*sizes, *flags, has_gpu, are_pairs=corpus.source.is_pair), texts


def candidate_templates(
    jobs: Sequence[GridJob], typed: Collection[str], texts: Sequence[str], are_pairs: bool = False
) -> list[CandidateTemplate]:
    """Return the candidate templates of a grid's jobs, with those that run no network first.

    A job that truncates its encoder is left out, unless there is a limit or the user set
    `candidate`.

    Args:
        jobs: The jobs of the grid.
        typed: The config keys that the user set.
        texts: A sample of the texts, whose language decides which encoders suit them.
        are_pairs: Whether the texts are pairs, on which a cross-encoder can be fine-tuned.
    """
    templates = []
    for job in jobs:
        settings, numbers = job.settings, _numbers_in(job.swept)
        family = " ".join(f"{k}={value}" for k, value in job.swept.items() if k not in numbers)
        encoder_node, is_costly = (
            settings.host.guess.encoder,
            settings.embedder and settings.embedder.is_costly,
        )
        keys = {
            "folds": "folds",
            "max_tokens": f"{encoder_node}.max_tokens",
            "epochs": f"{encoder_node}.epochs",
            "depth": f"{encoder_node}.depth",
        }
        template = CandidateTemplate(
            family,
            settings.host.guess,
            job.overrides,
            " ".join(f"{key}={job.swept[key]}" for key in numbers),
            _encoders_of(job, encoder_node, texts, are_pairs and settings.host.guess.pairs),
            {name: settings.flat[key] for name, key in keys.items() if key in job.given},
            is_asked=any(k in typed for k in ("candidate", *job.swept)),
            is_quick="quick" in settings.model.registration.provides
            and not (is_costly or settings.host.guess.distilled),
            config=job.config,
        )
        if sources := _encoders_of(job, template.guess.distilled, texts):
            smallest = min(sources, key=lambda encoder: (encoder.is_unlikely, encoder.weights))
            template = replace(template, distilled=smallest)
        if template.guess.depths and template.encoders:
            if not (settings.host.limit.is_asked or "candidate" in typed):
                continue
            small_encoders = (encoder for encoder in template.encoders if not encoder.smaller)
            template = replace(
                template,
                encoders=[
                    encoder.cut(depth)
                    for encoder in small_encoders
                    for depth in template.guess.depths
                ],
            )
        if f"{encoder_node}.beside" in job.given:
            template = replace(template, guess=replace(template.guess, side_by_side=False))
        templates.append(template)
    return sorted(templates, key=lambda template: not template.is_quick)


def chosen_values(candidate: Candidate, workload: Workload) -> dict[str, object]:
    """Return the config values that the search has chosen for a candidate, by key.

    Added to its template's overrides, they repeat this one trial without running a search.
    """
    template, values = candidate.template, dict[str, object]()
    if candidate.encoders:
        first, *others = (encoder.name for encoder in candidate.encoders)
        encoder_options = {"name": first, "beside": others, "max_tokens": candidate.tokens}
        encoder_options["epochs"] = candidate.epochs
        encoder_options["depth"] = candidate.encoders[0].depth
        values = {
            f"{template.guess.encoder}.{k}": v
            for k, v in encoder_options.items()
            if v and k not in template.fixed
        }
    if template.distilled:
        values[f"{template.guess.distilled}.name"] = template.distilled.name
    if folds_of(candidate, workload) != workload.folds:
        values["folds"] = folds_of(candidate, workload)
    if candidate.sample:
        values["sample"] = candidate.sample
    return values | {"plan.enabled": False}


def _numbers_in(values: Mapping[str, str]) -> list[str]:
    """Return the keys whose values are numbers."""
    return [key for key, value in values.items() if re.fullmatch(r"[\d.]+(e-?\d+)?", value)]


def _encoders_of(
    job: GridJob, node: str | None, texts: Sequence[str], with_cross_encoders: bool = False
) -> list[Encoder]:
    """Return the encoders that a job may use as the `name` of the config node `node`.

    These are the ones that the user named, or else the known ones that suit the texts' language.
    There are none if the job lacks that key, as when the user has chosen a plugin that takes no
    encoder.
    """
    settings = job.settings
    known = {encoder.name: encoder for encoder in known_encoders(with_cross_encoders)}
    if (key := f"{node}.name") not in settings.flat:
        return []
    named = [settings.flat[key]] if key in job.given else settings.host.plan.encoders or []
    asked = [replace(known.get(name, Encoder(name)), is_asked=True) for name in named]
    encoders = asked or suitable(list(known.values()), texts)
    if settings.host.guess.together:
        encoders = [e for e in encoders if e.is_asked or not (e.alone or e.is_unlikely)]
        if settings.host.limit.is_asked:  # smallest first, so that one alone may qualify
            encoders.sort(key=lambda encoder: encoder.weights)
    return [replace(encoder, is_here=is_downloaded(encoder.name)) for encoder in encoders]
