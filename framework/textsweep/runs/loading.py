"""Reads a corpus from a dataset plugin, then cleans, splits and audits it."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from textsweep.data.annotators import without_overruled_rows
from textsweep.data.corpus import NO_EXAMPLES, Corpus, digest, joined, label_counts, lines_digest
from textsweep.data.limits import check_lengths
from textsweep.data.spelling import named_label
from textsweep.data.units import Families, find_copies, with_families
from textsweep.plugin.context import Context, silent
from textsweep.records.job import Job
from textsweep.records.layout import SHARED
from textsweep.records.prediction_tables import read_columns
from textsweep.runs.cache import Cache
from textsweep.runs.goal import with_costs
from textsweep.runs.identity import describe_choice, is_cacheable, names_a_pipe, pipes_of
from textsweep.runs.kept_test_rows import KeptRows, kept_row_positions, kept_table, with_kept_test
from textsweep.settings import HostOptions, Settings, SplitOptions
from textsweep.splits.audit import Audit, audit_corpus
from textsweep.splits.combined_labels import with_combined_labels
from textsweep.splits.labels import check_classes, read_labels
from textsweep.splits.sampling import limit_rows, with_fewer_rows
from textsweep.splits.selected_rows import with_selected_rows_in_train, without_selected_rows
from textsweep.splits.shared_split import on_shared_split, rows_to_split
from textsweep.splits.splitting import complete_splits
from textsweep.splits.unlabelled import (
    FEWEST_TO_HOLD_OUT,
    can_hold_out,
    check_names,
    with_usable_pool,
)
from textsweep.system.errors import UserError
from textsweep.targets.hints import note_paths
from textsweep.targets.kinds import target_of
from textsweep.targets.predictions import are_off_topic
from textsweep.text.cleaning import clean_texts


@dataclass(frozen=True)
class Data:
    """A run's data, split and audited.

    Attributes:
        corpus: The splits, without the off-topic rows.
        families: The families of copies that splits keep together.
        all_families: All the families of copies, including those that splits may separate.
        audit: What the checks of the data found.
        digest: A hash of the splits, including the off-topic rows.
        off_topic: The value of `abstain.label`, as the data spells it.
        whole: The splits with the off-topic rows, or None if there is no off-topic label.
    """

    corpus: Corpus
    families: Families
    all_families: Families
    audit: Audit
    digest: str
    off_topic: str | None = None
    whole: Corpus | None = None

    @property
    def with_off_topic(self) -> Corpus:
        """The splits with all their rows, including any off-topic ones."""
        return self.whole or self.corpus

    @property
    def is_unscored(self) -> bool:
        """Whether there is no dev split: the classes are named, and too few rows are labelled."""
        return not self.corpus.dev


@dataclass(frozen=True)
class _SplitSettings:
    """The settings that decide how a corpus is split. They are part of the data's cache key."""

    options: SplitOptions
    kept: KeptRows | None
    off_topic: str | None
    budget: float | None  # set only under split.max_rows=auto, which depends on it


class DataSource:
    """Reads a run's data once, however often it is asked for, since a pipe cannot be reread."""

    def __init__(self, settings: Settings, cache: Cache, job: Job) -> None:
        self._dataset, self._host, self._cache = settings.dataset, settings.host, cache
        self._pipe_cache = Cache(job.sweep_folder / SHARED, math.inf) if job.sweep_folder else None
        self._tables = job.tables
        self._outcome: Data | Exception | None = None
        self._read_context: Context

    def peek(self, context: Context) -> Data | None:
        """Return the data without showing its notes, or None if reading fails.

        After a failure, `read` raises the error.
        """
        if self._outcome is None:
            self._read_context = silent(context)
            try:
                self._outcome = _subsampled(self._load(self._read_context), self._host)
            except Exception as error:
                self._outcome = error
        return self._outcome if isinstance(self._outcome, Data) else None

    def read(self, context: Context) -> Data:
        """Return the data, and give the context the notes and metrics from reading it."""
        self.peek(context)
        for note in self._read_context.notes:
            context.note(note)
        context.metrics.update(self._read_context.metrics)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        assert self._outcome
        if self._host.costs:  # show the costs file's notes; each trial rereads it silently
            corpus = self._outcome.corpus
            with_costs(target_of(corpus), self._host.costs, corpus, context.note)
        return self._outcome

    def _with_tables(self, options: Any) -> Any:
        """Replace each option that names one of the caller's in-memory tables with that table."""
        named = {key: self._tables.get(str(value)) for key, value in asdict(options).items()}
        tables = {key: table for key, table in named.items() if table}
        return replace(options, **tables) if tables else options

    def _load(self, context: Context) -> Data:
        """Read and prepare the data, using the cache where the dataset allows it."""
        dataset, keep = self._dataset, self._host.split.keep
        kept = read_columns(kept_table(keep)) if keep else None
        budget = self._host.budget if self._host.split.max_rows == "auto" else None
        splitting = _SplitSettings(self._host.split, kept, self._host.abstain.label, budget)
        read = partial(dataset.implementation(), self._with_tables(dataset.options))
        options, is_pipe = [dataset.name, asdict(dataset.options)], names_a_pipe(dataset)
        is_repeatable = "deterministic" in dataset.registration.provides and is_cacheable(dataset)
        # In a worker process the pipe's name leads nowhere, so look for the sweep's copy.
        if self._pipe_cache and (is_pipe or self._pipe_cache.has("corpus", options)):
            for pipe in pipes_of(dataset):
                if self._pipe_cache.get("reader", pipe, lambda _: options, context) != options:
                    raise UserError(
                        f"{pipe} is a pipe, which can be read only once, and another job has "
                        "already read it with different dataset options. Save the data as a file."
                    )
            corpus: Corpus = self._pipe_cache.get("corpus", options, read, context)
        elif is_repeatable and not is_pipe:
            key = [describe_choice(dataset), splitting]
            return self._cache.get(
                "data",
                key,
                lambda c: _clean_split_and_audit(read(c), splitting, self._cache, c),
                context,
                shared=True,
            )
        else:
            corpus = read(context)
        return self._cache.get(
            "data",
            [_describe_corpus(corpus), splitting],
            partial(_clean_split_and_audit, corpus, splitting, self._cache),
            context,
        )


def _cleaned(corpus: Corpus) -> Corpus:
    """Reduce HTML and mail to their text, unless the dataset has settled that or labels words."""
    if corpus.source.cleans_markup is not None or corpus.window is not None:
        return corpus
    splits = {
        name: replace(split, texts=clean_texts(split.texts)).with_origins(split.origins)
        for name, split in corpus.splits.items()
    }
    source = replace(corpus.source, cleans_markup=True)
    return replace(corpus.with_splits(splits), pool=clean_texts(corpus.pool), source=source)


def _subsampled(data: Data, host: HostOptions) -> Data:
    """Return the data with train and dev reduced to the number of rows that `sample` asks for."""
    if not host.sample or host.sample >= len(data.corpus.train) + len(data.corpus.dev):
        return data
    whole = with_fewer_rows(data.with_off_topic, host.sample, host.split.seed)
    corpus = _on_topic(whole, data.off_topic, lambda _: None) if data.off_topic else whole
    counts = data.audit.counts | {"train_rows": len(corpus.train), "dev_rows": len(corpus.dev)}
    audit, data_digest = replace(data.audit, counts=counts), digest(*whole.splits.values())
    return replace(data, corpus=corpus, whole=data.whole and whole, audit=audit, digest=data_digest)


def _describe_corpus(corpus: Corpus) -> list[object]:
    """Return the content of a corpus, as part of a cache key."""
    splits = [(digest(part), lines_digest(part), part.origins) for part in corpus.splits.values()]
    rationales = {k: sorted(v) for k, v in corpus.rationales.items()}
    columns = [corpus.source, sorted(corpus.train.features)]
    return [
        splits,
        corpus.window,
        rationales,
        columns,
        corpus.classes,
        corpus.pool,
        corpus.target,
        corpus.order,
        corpus.all_targets and _describe_corpus(corpus.all_targets),
    ]


def check_corpus(corpus: Corpus) -> None:
    """Raise a `UserError` if no model can be trained on this corpus. Estimators check this too."""
    check_classes(corpus)
    check_lengths([*corpus.pool, *(text for part in corpus.splits.values() for text in part.texts)])


def _clean_split_and_audit(
    corpus: Corpus, splitting: _SplitSettings, cache: Cache, context: Context
) -> Data:
    """Clean, check, split and audit the corpus that a dataset plugin gave."""
    corpus = without_overruled_rows(_cleaned(corpus), context.note)
    corpus = read_labels(corpus, context.note)
    if corpus.all_targets:
        key = [_describe_corpus(corpus.all_targets), splitting]
        shared = cache.get("split", key, partial(_shared_split, corpus, splitting), context)
        corpus = on_shared_split(corpus, shared)
        splitting = replace(splitting, kept=None)
    else:
        corpus = _within_max_rows(corpus, splitting, context)
    if corpus.classes and corpus.dev and not corpus.train:
        context.note(
            "Only the validation data has labels, so its rows are used as the training data."
        )
        corpus = replace(corpus, train=corpus.dev, dev=NO_EXAMPLES)
    check_names(corpus, context.note)
    check_corpus(corpus)
    note_paths(corpus, context.note)
    near_copies = splitting.options.near_copies
    families, all_families = find_copies(corpus, near_copies, context.note)
    every_copy = near_copies and families == all_families
    source = replace(corpus.source, near_copies=near_copies, every_copy=every_copy)
    corpus = replace(corpus, source=source)
    if can_hold_out(corpus):
        corpus = _split(corpus, splitting, families, context)
    else:
        corpus = _all_for_training(corpus, splitting, context.note)
    corpus, combined = with_combined_labels(corpus, context.note)
    corpus = whole = with_usable_pool(
        with_families(corpus, families), splitting.budget, context.note
    )
    labels = sorted(label_counts(*whole.splits.values()))
    if off_topic := named_label("abstain.label", splitting.off_topic, labels):
        corpus = _on_topic(whole, off_topic, context.note)
    if off_topic or combined or splitting.kept or corpus.train.times is not None:
        check_classes(corpus)  # train may have lost a class
    audit, data_digest = (
        audit_corpus(corpus, all_families, combined),
        digest(*whole.splits.values()),
    )
    return Data(
        corpus, families, all_families, audit, data_digest, off_topic, whole if off_topic else None
    )


def _within_max_rows(corpus: Corpus, splitting: _SplitSettings, context: Context) -> Corpus:
    """Apply `split.max_rows`."""
    limit = splitting.options.max_rows
    if not limit or (limit == "auto" and not splitting.budget):
        return corpus
    seed, budget = splitting.options.seed, splitting.budget or 0
    find_kept_rows = partial(kept_row_positions, splitting.kept)
    return limit_rows(corpus, limit, budget, seed, find_kept_rows, context.note)


def _shared_split(corpus: Corpus, splitting: _SplitSettings, context: Context) -> Corpus:
    """Split the rows of all the targets. The result is the same whichever target `corpus` is of."""
    rows = _within_max_rows(rows_to_split(corpus), splitting, context)
    families, _ = find_copies(rows, splitting.options.near_copies)
    return _split(rows, splitting, families, context)


def _split(
    unsplit: Corpus, splitting: _SplitSettings, families: Families, context: Context
) -> Corpus:
    """Draw the dev and test splits that the dataset lacks."""
    options, row_count = splitting.options, len(unsplit.train)
    dev = options.dev
    if splitting.kept:
        unsplit = with_kept_test(unsplit, splitting.kept, families, options, context.note)
        # Train has lost the test rows, but `split.dev` is a share of all the rows.
        dev = min(dev * row_count / len(unsplit.train), max(dev, 0.5))
    corpus = complete_splits(unsplit, dev, options.test, options.seed, families, context.note)
    for name, share in (("dev", options.dev), ("test", options.test)):
        if not unsplit.splits[name]:
            _note_unexpected_size(
                name, len(corpus.splits[name]), share * row_count, corpus, context
            )
    return corpus


def _all_for_training(
    corpus: Corpus, splitting: _SplitSettings, note: Callable[[str], None]
) -> Corpus:
    """Put dev and any selected test rows in train, when there are too few labels to hold out."""
    if splitting.kept or splitting.off_topic:
        raise UserError(
            f"split.keep and abstain.label need {FEWEST_TO_HOLD_OUT} labelled rows or more. Remove "
            "these options, or label more rows."
        )
    labelled = [split for split in (corpus.train, corpus.dev) if split]
    train = joined(labelled) if labelled else NO_EXAMPLES
    fair, selected = without_selected_rows(replace(corpus, train=NO_EXAMPLES, dev=NO_EXAMPLES))
    corpus = replace(fair, train=train)
    return with_selected_rows_in_train(corpus, selected, {}, note) if selected else corpus


def _on_topic(whole: Corpus, off_topic: str, note: Callable[[str], None]) -> Corpus:
    """Return the corpus without its off-topic rows, and note how many each split had."""
    splits, counts = {}, []
    for name, split in whole.splits.items():
        splits[name] = split.take(np.flatnonzero(~are_off_topic(split, off_topic)).tolist())
        counts.append(f"{len(split) - len(splits[name]):,} in {name}")
        if not splits[name]:
            raise UserError(
                f"Every {name} row has the label '{off_topic}', which marks off-topic texts. Check "
                "abstain.label, or add on-topic rows."
            )
    note(f"Off-topic rows ('{off_topic}'), which the model is not trained on: {', '.join(counts)}.")
    classes = {
        name: description for name, description in whole.classes.items() if name != off_topic
    }
    return replace(whole.with_splits(splits), classes=classes)


def _note_unexpected_size(
    name: str, rows: int, wanted: float, corpus: Corpus, context: Context
) -> None:
    """Add a note if a drawn split is much larger or smaller than its option asks for."""
    if abs(rows - wanted) <= max(5, wanted / 3):
        return
    if corpus.train.times is not None:
        cause = "Rows with the same time are kept in the same split."
    elif rows > wanted:
        cause = (
            "The split gets an example of every class, and groups and duplicates are never divided "
            "between splits."
        )
    else:
        cause = (
            "Groups, duplicates and near-duplicates are never divided between splits, and very "
            "small classes stay in the training split. To let near-duplicates be divided, set "
            "split.near_copies=false."
        )
    context.note(
        f"The {name} split has {rows:,} rows, although split.{name} asks for {wanted:,.0f}. {cause}"
    )
