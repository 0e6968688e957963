"""GloVe vectors (Pennington, Socher and Manning 2014), under the names that gensim gives them."""

from pathlib import Path
from typing import Self

from textsweep import Context, Documents, UserError
from textsweep_plugins.embedders import GloveOptions
from textsweep_plugins.embedders.vector_files import read_vectors
from textsweep_plugins.embedders.word_means import WordMeans

# For each name: the archive to download, and the file within that archive.
RELEASES = {
    f"{name}-{size}": (f"{archive}.zip", f"{archive}.{size}d.txt")
    for name, archive, sizes in (
        ("glove-wiki-gigaword", "glove.6B", (50, 100, 200, 300)),
        ("glove-twitter", "glove.twitter.27B", (25, 50, 100, 200)),
    )
    for size in sizes
}


class Glove(WordMeans):
    """Embeds a document as the mean of its GloVe vectors."""

    @classmethod
    def fit(cls, options: GloveOptions, train: Documents, context: Context) -> Self:
        """Download the named vectors, or read `options.path`, and keep a subset of their words."""
        if options.name not in RELEASES:
            raise UserError(
                f"There are no GloVe vectors named '{options.name}'. Set embedder.name to one of "
                f"{', '.join(RELEASES)}, or embedder.path to a file."
            )
        archive, member = RELEASES[options.name]
        if options.path is None:
            hint = "You can also fetch it yourself and set embedder.path to it."
            path = context.download(f"{options.mirror.rstrip('/')}/{archive}", otherwise=hint)
        else:
            path = Path(options.path)
        vectors = read_vectors(path, member, context)
        return cls.from_pretrained(vectors, options.keep_words, train, context)
