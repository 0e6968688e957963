"""From a dataset plugin to three audited splits."""

from dataclasses import dataclass
from functools import partial

from textsweep.data.audit import Audit, audit_corpus
from textsweep.data.corpus import Corpus, digest, lines_digest
from textsweep.data.duplicates import find_families
from textsweep.data.labels import check_classes, merge_spellings
from textsweep.data.limits import check_lengths
from textsweep.data.splitting import Families, complete_splits
from textsweep.plugin.context import Context
from textsweep.runs.cache import Cache
from textsweep.runs.identity import describe_choice, is_cacheable, names_a_pipe
from textsweep.settings import Settings, SplitOptions


@dataclass(frozen=True)
class Data:
    corpus: Corpus
    families: Families
    audit: Audit
    digest: str


def load_data(settings: Settings, cache: Cache, context: Context) -> Data:
    dataset, split = settings.dataset, settings.host.split
    read = partial(dataset.implementation(), dataset.options)
    repeats = "deterministic" in dataset.registration.provides and is_cacheable(dataset)
    if repeats and not names_a_pipe(dataset):
        key = [describe_choice(dataset), split]
        return cache.get("data", key, lambda own: _prepare(read(own), split, own), context)
    corpus: Corpus = read(context)
    content = [(digest(part), lines_digest(part)) for part in corpus.splits.values()]
    origins = [part.origins for part in corpus.splits.values()]
    key = [
        content,
        origins,
        corpus.window,
        {k: sorted(v) for k, v in corpus.rationales.items()},
        split,
    ]
    return cache.get("data", key, partial(_prepare, corpus, split), context)


def _prepare(corpus: Corpus, split: SplitOptions, context: Context) -> Data:
    corpus = merge_spellings(corpus, context.note)
    check_classes(corpus)
    texts = [text for part in corpus.splits.values() for text in part.texts]
    check_lengths(texts)
    families = {} if corpus.train.fields else find_families(texts)
    corpus = complete_splits(corpus, split.dev, split.test, split.seed, families)
    return Data(corpus, families, audit_corpus(corpus, families), digest(*corpus.splits.values()))
