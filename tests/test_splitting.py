import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samples import QUICK, write_csv
from textsweep import Corpus, Split, UserError
from textsweep.data.corpus import digest
from textsweep.data.duplicates import find_families, normalised_text
from textsweep.splits.labels import merge_spellings
from textsweep.splits.splitting import complete_splits, draw_folds


def numbered(sizes):
    labels = [f"class {at}" for at, size in enumerate(sizes) for _ in range(size)]
    return Split([f"text {row}" for row in range(len(labels))], labels)


def drawn(split, seed=0):
    return complete_splits(Corpus(split), 0.1, 0.2, seed, find_families(split.texts)).splits


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_splits_share_out_every_row_by_class_whatever_their_order(sizes, seed):
    whole = numbered(sizes)
    splits = drawn(whole, seed)
    assert sorted(text for split in splits.values() for text in split.texts) == sorted(whole.texts)
    for label, size in Counter(whole.labels).items():
        assert all(label in split.labels for split in splits.values())
        assert abs(splits["test"].labels.count(label) - 0.2 * size) <= 1
    reordered = whole.take(random.Random(seed).sample(range(len(whole)), len(whole)))
    assert digest(*drawn(reordered, seed).values()) == digest(*splits.values())


def test_a_group_never_straddles_splits():
    whole = numbered([100, 100])
    splits = drawn(Split(whole.texts, whole.labels, groups=[str(n % 40) for n in range(200)]))
    assert sum(len(set(split.groups)) for split in splits.values()) == 40


def test_copies_of_a_text_stay_together():
    whole = numbered([30, 30])
    splits = drawn(Split([*whole.texts, *map(str.upper, whole.texts)], [*whole.labels] * 2))
    assert sum(len(set(map(str.lower, split.texts))) for split in splits.values()) == 60


def test_a_given_test_split_is_left_alone():
    test = Split(["x", "y"], ["class 0", "class 1"])
    corpus = complete_splits(Corpus(numbered([20, 20]), test=test), 0.1, 0.2, 0, {})
    assert (len(corpus.train), len(corpus.dev), corpus.test) == (36, 4, test)


def test_too_few_rows_are_refused():
    with pytest.raises(UserError, match="too few"):
        drawn(numbered([1, 1]))


def test_the_digest_sees_the_last_row():
    whole = numbered([6_000, 6_000])
    assert digest(whole) != digest(Split([*whole.texts[:-1], "other"], whole.labels))


def test_labels_typed_differently_are_one_class(context):
    split = Split(list("abcde"), ["spam", "spam.", "Spam ", "1", "1.0"])
    merged = merge_spellings(Corpus(split), context.note)
    assert merged.train.labels == ["spam", "spam", "spam", "1", "1"]
    assert "'Spam '" in context.notes[0]


def test_near_copies_stay_together():
    draw = random.Random(0)
    texts = [" ".join(f"w{draw.randrange(999)}" for _ in range(30)) for _ in range(60)]
    splits = drawn(Split([*texts, *(f"{text} thanks!" for text in texts)], ["a", "b"] * 60))
    assert sum(len({text[:60] for text in split.texts}) for split in splits.values()) == 60


@given(st.integers(2, 6), st.integers(0, 99))
def test_folds_hold_out_every_row_once_by_class_and_group(count, seed):
    whole = numbered([120, 60])
    whole = Split(whole.texts, whole.labels, groups=[str(row // 2) for row in range(180)])
    folds = list(draw_folds(Corpus(whole), count, 0.1, seed, {}))
    assert sorted(text for fold in folds for text in fold.test.texts) == sorted(whole.texts)
    for fold in folds:
        assert sum(len(set(split.groups)) for split in fold.splits.values()) == 90
        assert abs(fold.test.labels.count("class 1") - 60 / count) <= 2


@pytest.mark.parametrize("seed", range(10))
def test_a_much_repeated_text_swamps_no_split(seed):
    whole = numbered([50, 50])
    whole = Split([*whole.texts, *["ok"] * 300], [*whole.labels, *["class 0"] * 300])
    assert [len(split) for split in drawn(whole, seed).values()] == [370, 10, 20]


def test_empty_texts_are_shared_out():
    whole = numbered([50, 50])
    splits = drawn(Split([*whole.texts, *[""] * 300], [*whole.labels] * 4))
    assert [len(split) for split in splits.values()] == [280, 40, 80]
    assert all("" in split.texts for split in splits.values())


GREETING = "Dear customer, thank you for writing to the help desk of our little shop about"
SIGNATURE = " ".join(f"Term {at} applies." for at in range(25))


def test_texts_of_one_template_are_judged_by_the_rest():
    short_texts = [
        f"{a} {b} {c}" for a in ("late", "lost", "torn") for b in "wxyz" for c in range(5)
    ]
    long = " ".join(f"word{at}" for at in range(20))
    texts = [f"{GREETING} {text}. {SIGNATURE}" for text in (*short_texts, long, f"{long} again")]
    notes = []
    families = find_families(texts, notes.append)
    assert sorted(families) == sorted(map(normalised_text, texts[-2:]))
    assert "texts share a template" in notes[0]


def test_a_split_far_from_its_size_is_reported_and_near_copies_may_part(run):
    def text(label, family, member):
        return " ".join(f"{label}{family}word{at}" for at in range(30)) + f" {member}"

    rows = [(text(x, f, m), x) for x in "ab" for f in range(3) for m in range(9)]
    data = "dataset=table", f"dataset.path={write_csv('a.csv', rows)}", *QUICK
    assert "dev split has 18 rows, although split.dev asks for 5" in "".join(run(*data).notes)
    parted = run(*data, "split.near_copies=false")
    assert (parted.metrics["data/dev_rows"], parted.metrics["data/leaked_dev_rows"]) == (6, 6)


def test_copies_that_differ_in_a_number_or_a_name_are_no_template():
    bodies = [" ".join(f"{letter}{'x' * at}" for at in range(60)) for letter in "abcd"]
    for endings in ([f"ref {at}" for at in range(12)], [f"Mr {'z' * at}y" for at in range(12)]):
        families = find_families(f"{body} {ending}" for body in bodies for ending in endings)
        assert (len(families), len(set(families.values()))) == (48, 4)
