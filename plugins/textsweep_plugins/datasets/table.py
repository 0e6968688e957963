"""`dataset=table`: the user's own files."""

from textsweep import Context, Corpus, TableOptions, read_corpus


def load(options: TableOptions, context: Context) -> Corpus:
    """Read the corpus from the files and columns that the options name."""
    return read_corpus(context=context, **vars(options))
