"""What in the data could make a score mislead. The audit reports; it changes no row."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

from textsweep.data.corpus import Corpus, Label, Place, Split, names_in, places
from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.data.units import Families, family_keys
from textsweep.splits.giveaways import giveaway_warnings
from textsweep.splits.leaks import find_leaks, leak_warnings
from textsweep.splits.time_splits import time_warnings
from textsweep.system.errors import listing
from textsweep.targets.kinds import target_of
from textsweep.targets.label_spaces import is_imbalanced

_MOST_FINDINGS = 1_000  # of each kind
_FEWEST_OPENINGS = 8  # texts of a class, for their first words to be compared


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
Finding = tuple[Any, ...]  # with those columns
_Example = tuple[str, str, Label, Place]  # its split, text, label and place


@dataclass
class Audit:
    counts: dict[str, float] = field(default_factory=dict)  # logged as data/<name>
    warnings: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    leaked: set[int] = field(default_factory=set)  # test rows whose copy, id or group was seen
    has_ids: bool = False

    def add(self, name: str, count: int, warning: str) -> None:
        self.counts[name] = count
        if count:
            self.warnings.append(warning)


def audit_corpus(corpus: Corpus, families: Families) -> Audit:
    audit = Audit({f"{name}_rows": len(split) for name, split in corpus.splits.items()})
    audit.has_ids = any(split.ids for split in corpus.splits.values())
    audit.counts |= {"pool_rows": len(corpus.pool)} if corpus.pool else {}
    _balance(corpus, audit)
    if selected := sum(corpus.test.selected or ()):
        audit.add("selected_test_rows", selected, ONLY_SELECTED_ROWS)
    if not corpus.train:
        return audit
    empty = sum(not text.strip() for split in corpus.splits.values() for text in split.texts)
    audit.add("empty_texts", empty, f"Examples with an empty text, which are kept: {empty:,}.")
    _leaks(corpus, families, "dev", ["train"], audit)
    audit.leaked = _leaks(corpus, families, "test", ["train", "dev"], audit)
    conflicts = list(_conflicts(corpus))
    audit.findings += sorted(conflicts)[:_MOST_FINDINGS]
    warning = f"Texts that occur with different labels: {len(conflicts):,} (see audit.csv)."
    audit.add("conflicting_texts", len(conflicts), warning)
    audit.warnings += _shared_openings(corpus.train)
    audit.warnings += [*giveaway_warnings(corpus)]
    audit.warnings += time_warnings(corpus)
    return audit


def _balance(corpus: Corpus, audit: Audit) -> None:
    target = target_of(replace(corpus, classes={}))
    trained = target.space.counts(corpus.train)
    known = {*trained, *corpus.classes}
    audit.counts["classes"] = len(known)
    if corpus.dev:  # or else the labels are too few to say how the classes are spread
        ratio = max(trained.values()) / min(trained.values())
        audit.counts["imbalance_ratio"] = ratio
        if target.space.is_multilabel:
            audit.counts["labels_a_text"] = trained.total() / len(corpus.train)
            audit.warnings += _constant_labels(target.labels, trained, len(corpus.train))
        elif target.space.has_classes and is_imbalanced(target.labels, trained):
            audit.warnings.append(_imbalance_warning(trained, target.space.is_ordered))
    for name in (name for name in ("dev", "test") if corpus.splits[name]):
        counts = target.space.counts(corpus.splits[name])
        if unseen := sorted(set(counts) - known):
            rows = sum(not known >= {*names_in(x)} for x in corpus.splits[name].labels)
            audit.warnings.append(
                f"{rows:,} {name} rows count as mistakes, as train lacks: {listing(unseen)}."
            )
        if absent := sorted(known - set(counts)):
            why = "too few examples to have one" if corpus.train.times is None else "no example"
            audit.warnings.append(
                f"Classes with {why} in {name}, so not scored there: {listing(absent)}."
            )


def _imbalance_warning(counts: Counter[str], are_grades: bool) -> str:
    (common, most), *_, (rare, fewest) = counts.most_common()
    advice = "Judge by F1 rather than accuracy."
    if are_grades:
        advice = "The model may seldom give a rare grade, so check each grade's recall."
    return (
        f"The classes are imbalanced: train has {most:,} of '{common}' and {fewest:,} of "
        f"'{rare}'. {advice}"
    )


def _constant_labels(labels: Sequence[str], counts: Counter[str], rows: int) -> list[str]:
    warnings = []
    if always := [label for label in labels if counts[label] == rows]:
        warnings.append(f"Every training text has {listing(always)}, so all will get it.")
    if never := [label for label in labels if not counts[label]]:
        warnings.append(f"No training text has {listing(never)}, so none will get it.")
    return warnings


def _shared_openings(train: Split) -> list[str]:
    """As when a label's second word has stayed in a line of fastText's."""
    openings: dict[Label, Counter[str]] = defaultdict(Counter)
    for text, label in zip(train.texts, train.labels, strict=True):
        openings[label]["".join(text.casefold().split(None, 1)[:1])] += 1
    every, found = Counter(word for own in openings.values() for word in own.elements()), []
    for label, own in sorted(openings.items()):
        word, count = own.most_common(1)[0]
        is_shared = 2 * (every[word] - count) > len(train) - own.total()
        if word and len(own) == 1 and count >= _FEWEST_OPENINGS and not is_shared:
            found.append(f"'{word}' for '{listing(names_in(label))}'")
    if not found:
        return []
    return [
        f"Every training text of a class opens with one word: {listing(found, 5, 80)}. If that is "
        "part of the label, as when one of fastText's has a space in it, the scores are too high."
    ]


def _leaks(
    corpus: Corpus, families: Families, name: str, earlier: Sequence[str], audit: Audit
) -> set[int]:
    leaks = find_leaks(corpus, families, name, earlier)
    examples = {one: list(_examples(one, corpus.splits[one])) for one in (name, *earlier) if leaks}
    findings = (
        _finding(leak.kind, examples[name][row], examples[leak.other_split][leak.other_row])
        for row, leak in leaks.items()
    )
    audit.findings += sorted(findings)[:_MOST_FINDINGS]
    audit.counts[f"leaked_{name}_rows"] = len(leaks)
    audit.warnings += leak_warnings(leaks, corpus, name, earlier)
    return set(leaks)


def _conflicts(corpus: Corpus) -> Iterator[Finding]:
    first: dict[str, _Example] = {}
    reported = set()
    for name, split in corpus.splits.items():
        for key, example in zip(family_keys(split, {}), _examples(name, split), strict=True):
            (_, text, label, _), other = example, first.setdefault(key, example)
            if other[2] != label and text.strip() and key not in reported:
                reported.add(key)
                yield _finding("different labels", example, other)


def _examples(name: str, split: Split) -> Iterator[_Example]:
    return zip(repeat(name), split.texts, split.labels, places(split))


def _finding(kind: str, one: _Example, other: _Example) -> Finding:
    a, b = one[3], other[3]
    return kind, *one[:3], *other[:3], a.file, a.line, b.file, b.line, a.id, b.id, a.row, b.row
