"""Checks a corpus's labels, and merges those that differ only in how they were typed."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

from textsweep.data.corpus import Corpus, Label, Split, label_counts, names_in
from textsweep.data.limits import MAX_CLASSES
from textsweep.data.numbers import find_decimal_mark
from textsweep.data.reading.table import Note
from textsweep.data.spelling import as_seen, identity
from textsweep.data.variants import are_told_apart
from textsweep.system.errors import UserError, listing
from textsweep.targets.hints import hint_at_target
from textsweep.targets.kinds import target_of, unfitted_target
from textsweep.text.tokenizer import Tokenizer


def read_labels(corpus: Corpus, note: Note) -> Corpus:
    """As its target needs them, and in one spelling."""
    hint_at_target(corpus, note)
    cells = [label for split in corpus.splits.values() for label in split.labels]
    if corpus.target in ("ordered", "number") and all(isinstance(cell, str) for cell in cells):
        source = replace(corpus.source, decimal_mark=find_decimal_mark(cells))
        read = {
            n: unfitted_target(corpus).space.read(own, source, note)
            for n, own in corpus.splits.items()
        }
        corpus = replace(corpus.with_splits(read), source=source)
    return merge_spellings(corpus, note)


def merge_spellings(corpus: Corpus, note: Note) -> Corpus:
    """Give labels that differ by spaces, case, a full stop or `1` against `1.0` one spelling."""
    counts = label_counts(*corpus.splits.values())
    counts.update(dict.fromkeys(corpus.classes, counts.total() + 1))  # so that their spelling wins
    key = identity if corpus.source.merge_labels else as_seen
    # Two Turkish words may differ only in the dot of an i, which a capital I may stand for.
    lower = Counter(own for own, _ in {(key(n), _dotless(n)) for n in counts if n.islower()})
    spellings = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), label)):
        spellings[key(label), _dotless(label) if lower[key(label)] > 1 else ()].append(label)
    if corpus.source.merge_labels == "auto":
        for same in spellings.values():
            _refuse_two_classes(same, corpus)
    chosen = {label: _trimmed(same[0]) for same in spellings.values() for label in same}
    if merged := [" = ".join(map(repr, same)) for same in spellings.values() if len(same) > 1]:
        can_part = corpus.source.text_columns and corpus.source.merge_labels
        cure = " To keep them apart, set dataset.merge_labels=false" if can_part else ""
        note(f"Labels taken as one class: {'; '.join(merged[:12])}.{cure}")

    def respell(label: Label) -> Label:
        return chosen[label] if isinstance(label, str) else tuple(chosen[name] for name in label)

    def respelt(split: Split) -> Split:
        return replace(split, labels=list(map(respell, split.labels))).with_origins(split.origins)

    return corpus.with_splits({name: respelt(split) for name, split in corpus.splits.items()})


def _refuse_two_classes(same: list[str], corpus: Corpus) -> None:
    """Only a table has the option to say which is meant. Test has no part in it."""
    looks = {as_seen(label): label for label in reversed(same)}
    if len(looks) < 2 or not corpus.source.text_columns:
        return
    words, texts = Tokenizer().words, defaultdict(set)
    for split in (corpus.train, corpus.dev):
        for text, label in zip(split.texts, split.labels, strict=True):
            for name in set(same).intersection(names_in(label)):
                texts[as_seen(name)].add(tuple(words(text)))
    for one, other in combinations(looks, 2):
        if are_told_apart(list(texts[one]), list(texts[other])):
            raise UserError(
                f"The labels {looks[other]!r} and {looks[one]!r} look like one class, but their "
                "texts differ. For two classes, set dataset.merge_labels=false. For one, set "
                "dataset.merge_labels=true"
            )


def check_classes(corpus: Corpus) -> None:
    """Refuse labels that nothing could be learnt from, before any slow work."""
    if not (corpus.train or corpus.classes):
        raise UserError("The dataset has no examples to train on.")
    target = target_of(corpus)
    counts = target.space.counts(corpus.train)
    counts.update(dict.fromkeys(corpus.classes, 2))  # a name is as good as examples
    target.space.check_labels(counts)
    if len(counts) > MAX_CLASSES or (len(counts) > 20 and len(counts) > 0.8 * counts.total()):
        raise UserError(
            f"{len(corpus.train):,} examples have {len(counts):,} different labels "
            f"({listing(counts, 3)}). Is the label column an id or a text? "
            f"Most classes need several examples, and the limit is {MAX_CLASSES:,} classes."
        )
    for name, split in (("dev", corpus.dev), ("test", corpus.test)):
        own = target.space.counts(split)
        if len(split) > 1 and len(own) == 1 and counts.keys().isdisjoint(own):
            raise UserError(
                f"The {name} file has no labels: every row says '{listing(own)}', which is no "
                f"class of train ({listing(sorted(counts))}). Leave out dataset.{name}_path, and "
                "label that file afterwards with textsweep predict."
            )
        if split and counts.keys().isdisjoint(own):
            raise UserError(
                f"The labels in {name} ({listing(sorted(own)) or 'no row has one'}) are none of "
                "those in "
                f"train ({listing(sorted(counts))}). Spell them alike in both files."
            )


def _dotless(label: str) -> tuple[int, ...]:
    letters = enumerate("".join(as_seen(label).split()))
    return tuple(at for at, letter in letters if letter in "I\N{LATIN SMALL LETTER DOTLESS I}")


def _trimmed(label: str) -> str:
    """Marks within it stay, since they may join an emoji or part a Persian word."""
    return label.strip().strip("\ufeff\u200b\u200e\u200f\u2060\u00ad").strip() or label
