"""word2vec vectors (Mikolov et al. 2013), trained by gensim on train, or read from a file."""

from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any, Self

from textsweep import Context, Documents, UserError, WordVectors
from textsweep_plugins.embedders import Word2VecOptions
from textsweep_plugins.embedders.vector_files import read_vectors
from textsweep_plugins.embedders.word_means import WordMeans

_LONGEST_SENTENCE = 10_000  # gensim drops the words past this
_TOKENS_TO_SEE = 5_000_000  # sets the number of epochs when epochs=null


class Word2Vec(WordMeans):
    """Embeds a document as the mean of its word2vec vectors."""

    @classmethod
    def fit(cls, options: Word2VecOptions, train: Documents, context: Context) -> Self:
        """Train vectors on the training texts, or read them from `options.path` if that is set."""
        if options.path is None:
            return cls(_train(options, train, context), train).with_coverage(train, context)
        vectors = read_vectors(Path(options.path), None, context)
        return cls.from_pretrained(vectors, options.keep_words, train, context)


def _train(options: Word2VecOptions, train: Documents, context: Context) -> WordVectors:
    from gensim import models

    counts = Counter(chain.from_iterable(train.words))
    if max(counts.values()) < options.min_count:
        raise UserError(
            f"No word occurs {options.min_count} times in the training texts. "
            "Lower embedder.min_count, or try embedder=tfidf"
        )
    sentences = [
        words[start : start + _LONGEST_SENTENCE]
        for words in chain.from_iterable(train.sentences)
        for start in range(0, len(words), _LONGEST_SENTENCE)
    ]
    epochs = options.epochs or min(100, max(5, _TOKENS_TO_SEE // counts.total()))
    with context.progress("Training word2vec", epochs) as advance:
        trained = models.Word2Vec(
            sentences,
            vector_size=options.dimensions,
            sg=int(options.skip_gram),
            window=options.window,
            min_count=options.min_count,
            epochs=epochs,
            workers=options.workers,
            seed=context.seed,
            callbacks=[_on_each_epoch(advance)],
        )
    return WordVectors(trained.wv.index_to_key, trained.wv.vectors)


def _on_each_epoch(advance: Callable[[float], None]) -> Any:
    """Return a gensim callback that advances the progress bar after each epoch."""
    from gensim.models.callbacks import CallbackAny2Vec

    callback = CallbackAny2Vec()
    callback.on_epoch_end = lambda _: advance(1)
    return callback
