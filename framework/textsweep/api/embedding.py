"""Embeds texts with pretrained encoders, for the commands that start without a model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from textsweep.config.defaults import config_from_defaults
from textsweep.plugin.context import Context
from textsweep.plugin.registry import Registry
from textsweep.runs.cache_folder import opened_cache
from textsweep.sweeps.search.languages import suitable
from textsweep.sweeps.search.space import known_encoders
from textsweep.system.cores import thread_count
from textsweep.system.terminal import say
from textsweep.text.documents import Documents

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

# An encoder reads about this many characters of a text, which is 128 tokens.
_CHARACTERS_READ = 600
# Encoders are added while characters times millions of parameters stays below this. That is about
# two minutes of embedding on two cores.
_MAX_WORK = 2.5e8
_TEXTS_PER_STEP = 2_000


def encoders_for(texts: Sequence[str]) -> list[str]:
    """Return the encoders that suit the texts' language and amount, with the fastest first."""
    encoders = suitable(known_encoders(), texts)
    if any(encoder.is_unlikely for encoder in encoders):  # the texts may be in several languages
        encoders = [encoder for encoder in encoders if encoder.multilingual]
    fastest, *others = sorted((e for e in encoders if not e.alone), key=lambda e: e.weights)
    characters = sum(min(len(text), _CHARACTERS_READ) for text in texts)
    chosen = [fastest]
    for encoder in others:
        if characters * sum(e.weights for e in (*chosen, encoder)) <= _MAX_WORK:
            chosen.append(encoder)
    return [encoder.name for encoder in chosen]


@contextmanager
def embedding_with(encoders: Sequence[str], device: str) -> Iterator[Embed]:
    """Open these encoders, and yield a function that returns their concatenated vectors.

    The vectors are cached as they are in training, so a later search does not compute them again.

    Raises:
        UserError: If the extra `sentence` is not installed, or an encoder cannot be opened.
    """
    registry = Registry()
    plugins = {"dataset": "demo", "model": "ridge", "embedder": "sentence"}
    values = {
        "embedder.name": encoders[0],
        "embedder.beside": list(encoders[1:]),
        "embedder.windows": 1,
        "device": device,
    }
    settings = config_from_defaults(plugins, values, registry).settings(registry)
    assert settings.embedder
    with opened_cache(settings, Path.cwd(), None, say) as cache:
        context = Context(
            cache.root,
            device=settings.device,
            threads=thread_count(),
            bounded_dir=cache.bounded_dir,
        )
        embedder = settings.embedder.fit(Documents(["text"]), context)

        def embed(texts: Sequence[str]) -> NDArray[np.float32]:
            if len(texts) <= _TEXTS_PER_STEP:
                return np.asarray(embedder.embed(Documents(texts)), np.float32)
            parts = []
            with context.progress("Embedding the texts", len(texts)) as advance:
                for start in range(0, len(texts), _TEXTS_PER_STEP):
                    parts.append(embed(texts[start : start + _TEXTS_PER_STEP]))
                    advance(len(parts[-1]))
            return np.concatenate(parts)

        yield embed
