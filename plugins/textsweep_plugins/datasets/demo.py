"""Reviews that a language model wrote and labelled, for demonstration and not for benchmarks."""

from pathlib import Path

from textsweep import Context, Corpus, read_examples
from textsweep_plugins.datasets import DemoOptions


def load(options: DemoOptions, context: Context) -> Corpus:
    """Return the demo reviews that ship with the package."""
    path = Path(__file__).with_name("demo_reviews.csv")
    context.note(
        "The demo reviews are model-written and model-labelled, so scores on them say little about "
        "real data."
    )
    reviews = read_examples(path, context, text_column="text", label_column="label")
    # Record only the file's name: where the package is installed says nothing about the data.
    lines = [origin[1] for origin in reviews.origins if origin]
    return Corpus(reviews.with_origins((path.name, line) for line in lines))
