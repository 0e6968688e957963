"""Amazon reviews, as McAuley, Leskovec and their colleagues released them, classed by stars."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from textsweep import Context, Corpus, Split, UserError
from textsweep_plugins.datasets import AmazonOptions
from textsweep_plugins.datasets.amazon.formats import Reviews
from textsweep_plugins.datasets.amazon.sampling import Key, class_names, draw, review_key


def load(options: AmazonOptions, context: Context) -> Corpus:
    """The main file is read twice, so that only the chosen reviews' texts are ever in memory."""
    classes = class_names(options.stars)
    given = {
        name: _whole(Reviews(Path(path), options.encoding), classes, options, context)
        for name, path in (("dev", options.dev_path), ("test", options.test_path))
        if path is not None
    }
    reviews = Reviews(_main_file(options, context), options.encoding)
    taken = {review_key(text, options.seed) for split in given.values() for text in split.texts}
    labels = _distinct(reviews, classes, taken, options, context)
    drawn = draw(labels, sorted(set(classes.values())), options, "test" in given, context.note)
    texts = dict.fromkeys(key for keys in drawn.values() for key in keys)
    for key, text, _ in _classed(reviews, classes, options.seed):
        if key in texts:
            texts[key] = min(text, texts[key] or text)  # of copies, not the first: order is moot
    splits = {
        name: Split([str(texts[key]) for key in keys], [labels[key] for key in keys])
        for name, keys in drawn.items()
    }
    return Corpus(splits["train"]).with_splits(splits | given)


def _main_file(options: AmazonOptions, context: Context) -> Path:
    if options.path is not None:
        return Path(options.path)
    return context.download(
        f"{options.mirror.rstrip('/')}/{quote(options.category, safe='')}.txt.gz",
        otherwise="Check dataset.category, or fetch a file yourself and set dataset.path to it.",
    )


def _classed(
    reviews: Reviews, classes: dict[int, str], seed: int
) -> Iterator[tuple[Key, str, str]]:
    return ((review_key(text, seed), text, classes[stars]) for stars, text in reviews.read(classes))


def _whole(
    reviews: Reviews, classes: dict[int, str], options: AmazonOptions, context: Context
) -> Split:
    """A dev or test file is the user's own choice of rows, so it is not sampled."""
    rows = list(_classed(reviews, classes, options.seed))
    context.note(reviews.summary())
    if not rows:
        raise UserError(f"{reviews.path} has no review with the stars in dataset.stars.")
    return Split([text for _, text, _ in rows], [label for _, _, label in rows])


def _distinct(
    reviews: Reviews,
    classes: dict[int, str],
    taken: set[Key],
    options: AmazonOptions,
    context: Context,
) -> dict[Key, str]:
    """The label of each distinct text: that of most of its copies. A tie leaves it out."""
    votes = Counter((key, label) for key, _, label in _classed(reviews, classes, options.seed))
    context.note(reviews.summary())
    labels: dict[Key, str] = {}
    most: dict[Key, int] = {}
    for (key, label), count in votes.most_common():
        if key not in most and key not in taken:
            labels[key], most[key] = label, count
        elif most.get(key) == count:
            labels.pop(key, None)
    context.metrics["data/repeats_removed"] = repeats = votes.total() - len(labels)
    disputed = len(most) - len(labels)
    context.note(
        f"Repeated reviews, removed before splitting: {repeats:,}."
        + (f" Texts removed altogether, as their copies disagree: {disputed:,}." * bool(disputed))
    )
    return labels
