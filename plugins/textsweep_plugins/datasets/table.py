"""The user's own files."""

from functools import partial

from textsweep import Context, Corpus, Split, UserError, read_examples
from textsweep_plugins.datasets import TableOptions


def load(options: TableOptions, context: Context) -> Corpus:
    read = partial(
        read_examples,
        context=context,
        text_column=options.text_column,
        label_column=options.label_column,
        encoding=options.encoding,
        sheet=options.sheet,
    )

    def held_out(path: str) -> Split:
        """It needs no weights. Its groups, if it has them, are what its intervals resample."""
        try:
            return read(path, group_column=options.group_column)
        except UserError as error:
            if options.group_column is None:
                raise
            split = read(path)
            context.note(f"The rows of {path} are taken as ungrouped. {error}")
            return split

    train = read(
        options.path, weight_column=options.weight_column, group_column=options.group_column
    )
    paths = {"dev": options.dev_path, "test": options.test_path}
    return Corpus(train, **{name: held_out(path) for name, path in paths.items() if path})  # type: ignore[arg-type]
