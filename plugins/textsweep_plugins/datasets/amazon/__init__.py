"""Amazon reviews, as McAuley, Leskovec and their colleagues released them, classed by stars."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from textsweep import Context, Corpus, Split, UserError
from textsweep_plugins.datasets import AmazonOptions
from textsweep_plugins.datasets.amazon.formats import Reviews
from textsweep_plugins.datasets.amazon.sampling import Key, class_names, draw, review_key


class Review(NamedTuple):
    """A review with its class, its deduplication key and its line in the file."""

    key: Key
    text: str
    label: str
    line: int


def load(options: AmazonOptions, context: Context) -> Corpus:
    """Return a sample of distinct reviews, with any dev and test files that the user supplied.

    The main file is read twice, so that only the chosen reviews' texts are ever in memory.
    """
    is_ordered = options.target == "ordered"
    classes = class_names(
        [1, 2, 3, 4, 5] if is_ordered and options.stars == [1, 5] else options.stars
    )
    supplied = {
        name: _unsampled_split(Reviews(Path(path), options.encoding), classes, options, context)
        for name, path in (("dev", options.dev_path), ("test", options.test_path))
        if path is not None
    }
    reviews = Reviews(_main_file(options, context), options.encoding)
    supplied_keys = {
        review_key(text, options.seed) for split in supplied.values() for text in split.texts
    }
    labels = _majority_labels(reviews, classes, supplied_keys, options, context)
    drawn = draw(labels, sorted(set(classes.values())), options, "test" in supplied, context.note)
    wanted = {key for keys in drawn.values() for key in keys}
    chosen: dict[Key, Review] = {}
    for review in _labelled_reviews(reviews, classes, options.seed):
        if review.key in wanted:
            # Among duplicates keep the first alphabetically, so that the file's order has no
            # effect.
            chosen[review.key] = min(review, chosen.get(review.key, review))
    splits = {
        name: _as_split([chosen[key]._replace(label=labels[key]) for key in keys], reviews.path)
        for name, keys in drawn.items()
    }
    corpus = Corpus(splits["train"]).with_splits(splits | supplied)
    grades = list(dict.fromkeys(classes[stars] for stars in sorted(classes)))
    return replace(corpus, target="ordered", order=grades) if is_ordered else corpus


def _main_file(options: AmazonOptions, context: Context) -> Path:
    if options.path is not None:
        return Path(options.path)
    return context.download(
        f"{options.mirror.rstrip('/')}/{quote(options.category, safe='')}.txt.gz",
        otherwise="Check dataset.category, or fetch a file yourself and set dataset.path to it.",
    )


def _labelled_reviews(reviews: Reviews, classes: dict[int, str], seed: int) -> Iterator[Review]:
    for line, stars, text in reviews.read(classes):
        yield Review(review_key(text, seed), text, classes[stars], line)


def _as_split(rows: list[Review], path: Path) -> Split:
    split = Split([row.text for row in rows], [row.label for row in rows])
    return split.with_origins((str(path), row.line) for row in rows)


def _unsampled_split(
    reviews: Reviews, classes: dict[int, str], options: AmazonOptions, context: Context
) -> Split:
    """Read a dev or test file without sampling, since the user chose its rows."""
    rows = list(_labelled_reviews(reviews, classes, options.seed))
    context.note(reviews.summary())
    if not rows:
        raise UserError(f"{reviews.path} has no review with the stars in dataset.stars.")
    return _as_split(rows, reviews.path)


def _majority_labels(
    reviews: Reviews,
    classes: dict[int, str],
    excluded: set[Key],
    options: AmazonOptions,
    context: Context,
) -> dict[Key, str]:
    """Return the majority label of each distinct text, leaving out ties and `excluded` keys."""
    votes = Counter(
        (row.key, row.label) for row in _labelled_reviews(reviews, classes, options.seed)
    )
    context.note(reviews.summary())
    labels: dict[Key, str] = {}
    top_votes: dict[Key, int] = {}
    for (key, label), count in votes.most_common():
        if key not in top_votes and key not in excluded:
            labels[key], top_votes[key] = label, count
        elif top_votes.get(key) == count:
            labels.pop(key, None)
    context.metrics["data/repeats_removed"] = repeats = votes.total() - len(labels)
    disputed = len(top_votes) - len(labels)
    note = f"Repeated reviews, removed before splitting: {repeats:,}."
    if disputed:
        note += (
            " Texts removed altogether, because their duplicates have conflicting labels: "
            f"{disputed:,}."
        )
    context.note(note)
    return labels
