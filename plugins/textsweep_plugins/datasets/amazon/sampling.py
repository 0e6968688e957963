"""Maps stars to classes, and draws the sample of reviews."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from textsweep import UserError
from textsweep_plugins.datasets import AmazonOptions

Key = bytes  # identifies a text and its duplicates; sorting keys gives a seeded shuffle

_SENTIMENTS = {2: ("negative", "positive"), 3: ("negative", "neutral", "positive")}


def review_key(text: str, seed: int) -> Key:
    """Return a seeded hash of the text that ignores case and spacing."""
    normalised = " ".join(text.casefold().split())
    return hashlib.blake2b(f"{seed} {normalised}".encode(), digest_size=12).digest()


def class_names(stars: Sequence[Any]) -> dict[int, str]:
    """Return the class name for each number of stars in use.

    Args:
        stars: An item for each class: a number of stars, or a list of them.
    """
    groups = [group if isinstance(group, list) else [group] for group in stars]
    used = [star for group in groups for star in group]
    valid = all(groups) and all(star in (1, 2, 3, 4, 5) for star in used)
    if not valid or len(groups) < 2 or len(set(used)) < len(used):
        raise UserError(
            f"dataset.stars={list(stars)} must give two classes or more, using the stars 1 to 5 "
            "with no star in two classes. Try 'dataset.stars=[[1,2],[4,5]]' or "
            "'dataset.stars=[1,2,3,4,5]'"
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
    """Draw stratified train and test samples.

    A test sample of a given size is the same whatever the size of train.

    Args:
        labels: The class of each distinct review.
        classes: The names of all classes.
        options: The sizes, and whether to balance the classes.
        has_test: Whether the user supplied a test file, in which case no test rows are drawn.
        note: Receives messages for the user.

    Returns:
        The keys of the reviews, under "train" and "test".
    """
    by_class: dict[str, list[Key]] = {name: [] for name in classes}
    for key in sorted(labels):
        by_class[labels[key]].append(key)
    counts = ", ".join(f"{len(keys):,} {name}" for name, keys in by_class.items())
    if not all(by_class.values()):
        raise UserError(f"A class has no reviews ({counts}). Check dataset.stars.")
    pool = _interleaved(list(by_class.values()), options.balanced)
    condition = " when balanced" if options.balanced else ""
    supply = f"{len(pool):,} distinct reviews{condition} ({counts})"
    train, test = _sizes(options, has_test, len(pool), supply, note)
    note(f"Of {supply}, {train + test:,} are used.")
    return {"train": pool[test : test + train], "test": pool[:test]}


def _interleaved(by_class: list[list[Key]], balanced: bool) -> list[Key]:
    """Order the keys so that any slice has about the same class proportions as the whole."""
    if balanced:
        by_class = [keys[: min(map(len, by_class))] for keys in by_class]
    ranked = [
        ((rank + 0.5) / len(keys), class_index, key)
        for class_index, keys in enumerate(by_class)
        for rank, key in enumerate(keys)
    ]
    return [key for _, _, key in sorted(ranked)]


def _sizes(
    options: AmazonOptions, has_test: bool, available: int, supply: str, note: Callable[[str], None]
) -> tuple[int, int]:
    """Return the train and test sizes, shrunk in proportion if that is needed and allowed."""
    test = 0 if has_test else options.test_size or (options.train_size or 0) // 4
    train = options.train_size or max(1, available - test)
    if train + test <= available:
        return train, test
    problem = (
        f"The options ask for {train:,} train and {test:,} test reviews, but there are only "
        f"{supply}."
    )
    if not (options.allow_fewer and options.train_size):
        raise UserError(
            f"{problem} Lower dataset.train_size or dataset.test_size, "
            "or set dataset.allow_fewer=true"
        )
    note(f"{problem} Both sizes are reduced in proportion.")
    test = available * test // (train + test)
    return available - test, test
