"""The user's own files."""

from textsweep import Context, Corpus, read_examples
from textsweep_plugins.datasets import TableOptions


def load(options: TableOptions, context: Context) -> Corpus:
    paths = {"train": options.path, "dev": options.dev_path, "test": options.test_path}
    splits = {
        name: read_examples(
            path,
            context,
            text_column=options.text_column,
            label_column=options.label_column,
            # Weights steer training and groups steer splitting, so a test file needs neither.
            weight_column=options.weight_column if name == "train" else None,
            group_column=options.group_column if name == "train" else None,
            encoding=options.encoding,
        )
        for name, path in paths.items()
        if path is not None
    }
    return Corpus(splits["train"]).with_splits(splits)
