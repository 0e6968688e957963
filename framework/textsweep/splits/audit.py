"""Finds problems in the data that could make a score misleading. The audit changes no row."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

from textsweep.data.annotators import agreement_warning, model_labels_in, votes_warning
from textsweep.data.corpus import SPLIT_WORDS, Corpus, Label, Place, Split, names_in, places
from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.data.units import Families, family_keys
from textsweep.splits.combined_labels import CombinedLabels
from textsweep.splits.giveaways import giveaway_warnings
from textsweep.splits.leaks import Leak, find_leaks, leak_warnings
from textsweep.splits.pair_checks import find_shared_texts, unnamed_pair_warnings
from textsweep.splits.time_splits import time_warnings
from textsweep.system.errors import counted, listing
from textsweep.targets.kinds import target_of
from textsweep.targets.label_spaces import is_imbalanced
from textsweep.text.tokenizer import pair_of

_MIN_TEXTS_TO_COMPARE = 8  # that a class needs for its first words to be compared


FINDING_COLUMNS = ["kind", "split", "text", "label", "other_split", "other_text", "other_label"]
FINDING_COLUMNS += [
    "file",
    "line",
    "other_file",
    "other_line",
    "id",
    "other_id",
    "row",
    "other_row",
]
Finding = tuple[Any, ...]  # the values of `FINDING_COLUMNS`
_Example = tuple[str, str, Label, Place]  # a row's split name, text, label and place


@dataclass
class Audit:
    """The result of auditing a corpus.

    Attributes:
        counts: Statistics of the data, which are logged as `data/<name>`.
        warnings: Messages for the user.
        findings: The rows of audit.csv.
        leaked: The test rows that have a copy, an id or a group in train or dev.
        has_ids: Whether any split has row ids.
        combined: The labels that were combined from votes, if there are any.
    """

    counts: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    leaked: set[int] = field(default_factory=set)
    has_ids: bool = False
    combined: CombinedLabels | None = None

    def add(self, name: str, count: int, warning: str) -> None:
        """Record a count, and add the warning if the count is not zero."""
        self.counts[name] = count
        if count:
            self.warnings.append(warning)


def audit_corpus(
    corpus: Corpus, families: Families, combined: CombinedLabels | None = None
) -> Audit:
    """Check a split corpus for imbalance, leaks, conflicting labels and label giveaways.

    Args:
        corpus: The corpus, with its splits already drawn.
        families: The families of near-duplicate texts.
        combined: The labels that were combined from votes, if there are any.
    """
    audit = Audit({f"{name}_rows": len(split) for name, split in corpus.splits.items()})
    audit.has_ids = any(split.ids for split in corpus.splits.values())
    audit.counts |= {"pool_rows": len(corpus.pool)} if corpus.pool else {}
    _audit_class_balance(corpus, audit)
    if selected := sum(corpus.test.selected or ()):
        audit.add("selected_test_rows", selected, ONLY_SELECTED_ROWS)
    _audit_model_labels(corpus, audit)
    _audit_votes(corpus, combined, audit)
    if not corpus.train:
        return audit
    empty = sum(not text.strip() for split in corpus.splits.values() for text in split.texts)
    audit.add(
        "empty_texts",
        empty,
        f"The data has {counted(empty, 'example')} with an empty text. Such examples are kept.",
    )
    _audit_leaks(corpus, families, "dev", ["train"], audit)
    audit.leaked = _audit_leaks(corpus, families, "test", ["train", "dev"], audit)
    if corpus.source.is_pair:
        _audit_pairs(corpus, audit)
    conflicts = sorted(_conflicts(corpus))
    audit.findings += conflicts
    warning = (
        f"The data has {counted(len(conflicts), 'text')} with conflicting labels (see audit.csv)."
    )
    audit.add("conflicting_texts", len(conflicts), warning)
    audit.warnings += _first_word_warnings(corpus.train)
    audit.warnings += [*giveaway_warnings(corpus), *unnamed_pair_warnings(corpus)]
    audit.warnings += time_warnings(corpus)
    return audit


def _audit_class_balance(corpus: Corpus, audit: Audit) -> None:
    """Record the class balance, and warn of classes that are missing from a split."""
    target = target_of(replace(corpus, classes={}))
    train_counts = target.space.counts(corpus.train)
    known_classes = {*train_counts, *corpus.classes}
    audit.counts["classes"] = len(known_classes)
    if corpus.dev:  # without dev, there are too few labels to judge the class balance
        ratio = max(train_counts.values()) / min(train_counts.values())
        audit.counts["imbalance_ratio"] = ratio
        if target.space.is_multilabel:
            audit.counts["labels_a_text"] = train_counts.total() / len(corpus.train)
            audit.warnings += _constant_label_warnings(
                target.labels, train_counts, len(corpus.train)
            )
        elif target.space.has_classes and is_imbalanced(target.labels, train_counts):
            audit.warnings.append(_imbalance_warning(train_counts, target.space.is_ordered))
    for name in (name for name in ("dev", "test") if corpus.splits[name]):
        counts = target.space.counts(corpus.splits[name])
        if unseen := sorted(set(counts) - known_classes):
            rows = sum(not known_classes >= {*names_in(x)} for x in corpus.splits[name].labels)
            audit.warnings.append(
                f"These labels are in the {SPLIT_WORDS[name]} split but not in the training "
                f"split: {listing(unseen)}. The model cannot predict them, so each row with such "
                f"a label counts as a mistake ({counted(rows, 'row')})."
            )
        if absent := sorted(known_classes - set(counts)):
            reason = " (they have too few examples)" if corpus.train.times is None else ""
            audit.warnings.append(
                f"These classes are missing from the {SPLIT_WORDS[name]} split{reason}, so they "
                f"are not scored on that split: {listing(absent)}."
            )


def _imbalance_warning(counts: Counter[str], are_grades: bool) -> str:
    (common, largest_count), *_, (rare, smallest_count) = counts.most_common()
    advice = "Judge the model by F1 rather than accuracy."
    if are_grades:
        advice = "The model may seldom predict a rare grade, so check each grade's recall."
    return (
        f"The classes are imbalanced: the training split has {largest_count:,} rows of '{common}' "
        f"and {smallest_count:,} of '{rare}'. {advice}"
    )


def _constant_label_warnings(labels: Sequence[str], counts: Counter[str], rows: int) -> list[str]:
    """Return warnings about labels that every training text has, or that none has."""
    warnings = []
    if always := [label for label in labels if counts[label] == rows]:
        warnings.append(
            "Every training text has these labels, so the model will predict them for every text: "
            f"{listing(always)}."
        )
    if never := [label for label in labels if not counts[label]]:
        warnings.append(
            "No training text has these labels, so the model will never predict them: "
            f"{listing(never)}."
        )
    return warnings


def _first_word_warnings(train: Split) -> list[str]:
    """Return a warning if all texts of a class start with a word that most other texts do not.

    This happens when a fastText label contains a space, so that its second word stays in the text.
    """
    first_words: dict[Label, Counter[str]] = defaultdict(Counter)
    for text, label in zip(train.texts, train.labels, strict=True):
        first_words[label]["".join(text.casefold().split(None, 1)[:1])] += 1
    overall_counts, suspects = (
        Counter(word for word_counts in first_words.values() for word in word_counts.elements()),
        [],
    )
    for label, word_counts in sorted(first_words.items()):
        word, count = word_counts.most_common(1)[0]
        is_common_elsewhere = 2 * (overall_counts[word] - count) > len(train) - word_counts.total()
        if (
            word
            and len(word_counts) == 1
            and count >= _MIN_TEXTS_TO_COMPARE
            and not is_common_elsewhere
        ):
            suspects.append(f"'{word}' for '{listing(names_in(label))}'")
    if not suspects:
        return []
    return [
        "In some classes, every training text starts with the same word: "
        f"{listing(suspects, 5, 80)}. If that word is really part of the label, the scores are "
        "too high. This can happen when a label in a fastText file contains a space."
    ]


def _audit_leaks(
    corpus: Corpus, families: Families, name: str, earlier_splits: Sequence[str], audit: Audit
) -> set[int]:
    """Record the named split's leaks from the earlier splits, and return the rows that leak."""
    leaks = find_leaks(corpus, families, name, earlier_splits)
    audit.findings += _leak_findings(leaks, corpus, name)
    audit.counts[f"leaked_{name}_rows"] = len(leaks)
    audit.warnings += leak_warnings(leaks, corpus, name, earlier_splits)
    return set(leaks)


def _audit_pairs(corpus: Corpus, audit: Audit) -> None:
    """Record the pairs that lack a text, and the new test pairs that have a text from training."""
    pairs = (pair_of(text) for split in corpus.splits.values() for text in split.texts)
    halves = sum(bool(first) != bool(second) for first, second in pairs)
    warning = f"The data has {counted(halves, 'pair')} with one empty text. Such pairs are kept."
    audit.add("pairs_with_one_text", halves, warning)
    shared = find_shared_texts(corpus, "test", ["train", "dev"])
    shared = {row: leak for row, leak in shared.items() if row not in audit.leaked}
    audit.findings += _leak_findings(shared, corpus, "test")
    advice = (
        "To keep all the pairs of one text in the same split, name its column in "
        "dataset.group_column."
    )
    if corpus.train.groups is not None:
        advice = "Groups do not prevent this where one text occurs in several groups."
    audit.add(
        "test_pairs_with_a_seen_text",
        len(shared),
        f"{len(shared):,} of {len(corpus.test):,} test pairs have a text that is also in a "
        "training or validation pair (see audit.csv). The scores may be too high for pairs in "
        f"which both texts are new. {advice}",
    )


def _leak_findings(leaks: Mapping[int, Leak], corpus: Corpus, name: str) -> list[Finding]:
    """Return the rows of audit.csv for the leaks of the named split."""
    if not leaks:
        return []
    split_names = {name, *(leak.other_split for leak in leaks.values())}
    examples = {split: list(_examples(split, corpus.splits[split])) for split in split_names}
    return sorted(
        _finding(leak.kind, examples[name][row], examples[leak.other_split][leak.other_row])
        for row, leak in leaks.items()
    )


def _conflicts(corpus: Corpus) -> Iterator[Finding]:
    """Yield one finding for each text that occurs with different labels."""
    first_examples: dict[str, _Example] = {}
    reported = set()
    for name, split in corpus.splits.items():
        for key, example in zip(family_keys(split, {}), _examples(name, split), strict=True):
            (_, text, label, _), other = example, first_examples.setdefault(key, example)
            if other[2] != label and text.strip() and key not in reported:
                reported.add(key)
                yield _finding("different labels", example, other)


def _examples(name: str, split: Split) -> Iterator[_Example]:
    return zip(repeat(name), split.texts, split.labels, places(split))


def _finding(kind: str, example: _Example, other: _Example) -> Finding:
    a, b = example[3], other[3]
    return kind, *example[:3], *other[:3], a.file, a.line, b.file, b.line, a.id, b.id, a.row, b.row


def _audit_votes(corpus: Corpus, combined: CombinedLabels | None, audit: Audit) -> None:
    """Record the annotators' agreement, and warn if the scores rest on combined labels."""
    audit.combined = combined
    if combined and combined.alpha is not None:
        audit.counts["krippendorff_alpha"] = combined.alpha
    warning = votes_warning(corpus.test, "test rows") or votes_warning(
        corpus.dev, "validation rows"
    )
    if warning:
        audit.warnings.append(warning)


def _audit_model_labels(corpus: Corpus, audit: Audit) -> None:
    """Count the model-labelled rows, and warn if the scores rest on them."""
    for name, split in corpus.splits.items():
        if count := model_labels_in(split).total():
            audit.counts[f"model_labelled_{name}_rows"] = count
    if warning := agreement_warning(corpus.test, "test rows") or agreement_warning(
        corpus.dev, "validation rows"
    ):
        audit.warnings.append(warning)
