"""Which stars make which class, and which reviews are drawn."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from textsweep import UserError
from textsweep_plugins.datasets import AmazonOptions

Key = bytes  # stands for a text and its copies; in order, keys are a seeded shuffle

_SENTIMENTS = {2: ("negative", "positive"), 3: ("negative", "neutral", "positive")}


def review_key(text: str, seed: int) -> Key:
    plain = " ".join(text.casefold().split())
    return hashlib.blake2b(f"{seed} {plain}".encode(), digest_size=12).digest()


def class_names(stars: Sequence[Any]) -> dict[int, str]:
    """The class of each number of stars that is used."""
    groups = [group if isinstance(group, list) else [group] for group in stars]
    used = [star for group in groups for star in group]
    valid = all(groups) and all(star in (1, 2, 3, 4, 5) for star in used)
    if not valid or len(groups) < 2 or len(set(used)) < len(used):
        raise UserError(
            f"dataset.stars={list(stars)} must give two classes or more, each with stars of its "
            "own from 1 to 5. Try 'dataset.stars=[[1,2],[4,5]]' or 'dataset.stars=[1,2,3,4,5]'"
        )
    groups = sorted(map(sorted, groups))
    names = _SENTIMENTS.get(len(groups)) or ["-".join(map(str, group)) for group in groups]
    return {star: name for name, group in zip(names, groups, strict=True) for star in group}


def draw(
    labels: Mapping[Key, str],
    classes: Sequence[str],
    options: AmazonOptions,
    has_test: bool,
    note: Callable[[str], None],
) -> dict[str, list[Key]]:
    """The keys of train, and of test if it has a size. Test does not depend on train's size."""
    by_class: dict[str, list[Key]] = {name: [] for name in classes}
    for key in sorted(labels):
        by_class[labels[key]].append(key)
    counts = ", ".join(f"{len(keys):,} {name}" for name, keys in by_class.items())
    if not all(by_class.values()):
        raise UserError(f"A class has no reviews ({counts}). Check dataset.stars.")
    pool = _interleaved(list(by_class.values()), options.balanced)
    condition = " when balanced" if options.balanced else ""
    there = f"{len(pool):,} distinct reviews{condition} ({counts})"
    train, test = _sizes(options, has_test, len(pool), there, note)
    note(f"Of {there}, {train + test:,} are used.")
    return {"train": pool[test : test + train], "test": pool[:test]}


def _interleaved(by_class: list[list[Key]], balanced: bool) -> list[Key]:
    """In an order where any stretch has the classes in the proportions of the whole."""
    if balanced:
        by_class = [keys[: min(map(len, by_class))] for keys in by_class]
    places = [
        ((at + 0.5) / len(keys), position, key)
        for position, keys in enumerate(by_class)
        for at, key in enumerate(keys)
    ]
    return [key for _, _, key in sorted(places)]


def _sizes(
    options: AmazonOptions, has_test: bool, available: int, there: str, note: Callable[[str], None]
) -> tuple[int, int]:
    test = 0 if has_test else options.test_size or (options.train_size or 0) // 4
    train = options.train_size or max(1, available - test)
    if train + test <= available:
        return train, test
    problem = f"{train:,} train and {test:,} test reviews are asked for, and there are {there}."
    if not (options.allow_fewer and options.train_size):
        raise UserError(
            f"{problem} Lower dataset.train_size or dataset.test_size, "
            "or set dataset.allow_fewer=true"
        )
    note(f"{problem} Both shrink in proportion.")
    test = available * test // (train + test)
    return available - test, test
