"""Checks a corpus's labels, and merges those that differ only in how they were typed."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

from textsweep.data.corpus import SPLIT_WORDS, Corpus, Label, Split, label_counts, names_in
from textsweep.data.limits import MAX_CLASSES
from textsweep.data.numbers import find_decimal_mark
from textsweep.data.reading.table import Note
from textsweep.data.spelling import as_seen, label_key, unspaced_path
from textsweep.data.variants import are_distinguishable
from textsweep.system.errors import UserError, listing
from textsweep.targets.hints import hint_at_target
from textsweep.targets.kinds import target_of, unfitted_target
from textsweep.text.tokenizer import Tokenizer


def read_labels(corpus: Corpus, note: Note) -> Corpus:
    """Return the corpus with its labels parsed for its target, and each in a single spelling."""
    hint_at_target(corpus, note)
    cells = [label for split in corpus.splits.values() for label in split.labels]
    if corpus.target in ("ordered", "number") and all(isinstance(cell, str) for cell in cells):
        source = replace(corpus.source, decimal_mark=find_decimal_mark(cells))
        parsed_splits = {
            name: unfitted_target(corpus).space.read(split, source, note)
            for name, split in corpus.splits.items()
        }
        corpus = replace(corpus.with_splits(parsed_splits), source=source)
    return merge_spellings(corpus, note)


def merge_spellings(corpus: Corpus, note: Note) -> Corpus:
    """Give labels that differ by spaces, case, a full stop or `1` against `1.0` one spelling."""
    counts = label_counts(*corpus.splits.values())
    # The spelling of a named class must outnumber every other spelling.
    counts.update(dict.fromkeys(corpus.classes, counts.total() + 1))
    normalise = label_key if corpus.source.merge_labels else as_seen
    # Two Turkish words may differ only in the dot of an i, which a capital I may stand for.
    lowercase_variants = Counter(
        normalised
        for normalised, _ in {
            (normalise(n), _dotless_i_positions(n)) for n in counts if n.islower()
        }
    )
    spellings = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), label)):
        spellings[
            normalise(label),
            _dotless_i_positions(label) if lowercase_variants[normalise(label)] > 1 else (),
        ].append(label)
    if corpus.source.merge_labels == "auto":
        for variants in spellings.values():
            _refuse_two_classes(variants, corpus)
    canonical = {
        label: _trimmed(variants[0]) for variants in spellings.values() for label in variants
    }
    if merged := [
        " = ".join(map(repr, variants)) for variants in spellings.values() if len(variants) > 1
    ]:
        can_keep_apart = corpus.source.text_columns and corpus.source.merge_labels
        advice = (
            " To keep them as separate classes, set dataset.merge_labels=false"
            if can_keep_apart
            else ""
        )
        more = f" and {len(merged) - 12:,} more" if merged[12:] else ""
        note(
            "These spellings of a label are merged into one class: "
            f"{'; '.join(merged[:12])}{more}.{advice}"
        )

    def respell(label: Label) -> Label:
        return (
            canonical[label] if isinstance(label, str) else tuple(canonical[name] for name in label)
        )

    def respelt(split: Split) -> Split:
        return replace(split, labels=list(map(respell, split.labels))).with_origins(split.origins)

    return corpus.with_splits({name: respelt(split) for name, split in corpus.splits.items()})


def _refuse_two_classes(variants: list[str], corpus: Corpus) -> None:
    """Refuse to merge spellings whose texts differ enough to suggest two classes.

    Only tables are checked, because only they have the option `merge_labels` to settle the
    question. The test split is not used.
    """
    label_by_appearance = {unspaced_path(as_seen(label)): label for label in reversed(variants)}
    if len(label_by_appearance) < 2 or not corpus.source.text_columns:
        return
    words, texts = Tokenizer().words, defaultdict(set)
    for split in (corpus.train, corpus.dev):
        for text, label in zip(split.texts, split.labels, strict=True):
            for name in set(variants).intersection(names_in(label)):
                texts[unspaced_path(as_seen(name))].add(tuple(words(text)))
    for first, second in combinations(label_by_appearance, 2):
        if are_distinguishable(list(texts[first]), list(texts[second])):
            raise UserError(
                f"The labels {label_by_appearance[second]!r} and {label_by_appearance[first]!r} "
                "look like two spellings of one class, but their texts differ systematically. To "
                "keep two classes, set dataset.merge_labels=false. To merge them, set "
                "dataset.merge_labels=true"
            )


def check_classes(corpus: Corpus) -> None:
    """Refuse labels that nothing could be learnt from, before any slow work."""
    if not (corpus.train or corpus.classes):
        raise UserError("The dataset has no examples to train on.")
    target = target_of(corpus)
    counts = target.space.counts(corpus.train)
    counts.update(dict.fromkeys(corpus.classes, 2))  # a named class needs no examples
    target.space.check_labels(counts)
    if len(counts) > MAX_CLASSES or (len(counts) > 20 and len(counts) > 0.8 * counts.total()):
        raise UserError(
            f"{len(corpus.train):,} examples have {len(counts):,} different labels "
            f"({listing(counts, 3)}). Is the label column an id or a text? "
            f"Most classes need several examples, and the limit is {MAX_CLASSES:,} classes."
        )
    for name, split in (("dev", corpus.dev), ("test", corpus.test)):
        split_counts = target.space.counts(split)
        if len(split) > 1 and len(split_counts) == 1 and counts.keys().isdisjoint(split_counts):
            raise UserError(
                f"The {SPLIT_WORDS[name]} file has no labels: every row says "
                f"'{listing(split_counts)}', which is not one of the training classes "
                f"({listing(sorted(counts))}). Leave out dataset.{name}_path, and label that file "
                "afterwards with textsweep predict."
            )
        if split and counts.keys().isdisjoint(split_counts):
            raise UserError(
                f"The {SPLIT_WORDS[name]} labels "
                f"({listing(sorted(split_counts)) or 'no row has one'}) match none of the "
                f"training labels ({listing(sorted(counts))}). Spell the labels the same way in "
                "both files."
            )


def _dotless_i_positions(label: str) -> tuple[int, ...]:
    """Return the positions of capital I and dotless i in a label, ignoring white space."""
    letters = enumerate("".join(as_seen(label).split()))
    return tuple(
        index for index, letter in letters if letter in "I\N{LATIN SMALL LETTER DOTLESS I}"
    )


def _trimmed(label: str) -> str:
    """Strip white space and invisible characters from the ends of a label.

    Invisible characters inside it stay, since they may join an emoji or separate a Persian word.
    """
    return label.strip().strip("\ufeff\u200b\u200e\u200f\u2060\u00ad").strip() or label
