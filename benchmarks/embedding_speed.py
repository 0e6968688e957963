"""The speed of `embedder=sentence` against the `encode` of sentence-transformers.

    python benchmarks/embedding_speed.py [PRECISION...]

Encoders are converted before they are timed. int8_accuracy.py shows what int8 costs.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from sentence_transformers import SentenceTransformer

from measure import files
from textsweep import Context, Documents
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors

NAME, MAX_TOKENS = "intfloat/e5-small-v2", 128
SAMPLES = {"banking77": 2_000, "headlines": 600, "polarity": 400}  # short, medium and long texts


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(precisions: list[str], cache: Path) -> None:
    library = SentenceTransformer(NAME, device="cpu")
    library.max_seq_length = MAX_TOKENS
    for name, count in SAMPLES.items():
        texts = list(pd.read_csv(files(name)[0])["text"].sample(count, random_state=0))
        prefixed = [f"query: {' '.join(text.split())}" for text in texts]
        ids = library.tokenizer(prefixed, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        tokens = sum(map(len, ids))
        library.encode(prefixed[:8])
        theirs = seconds_of(partial(library.encode, prefixed))
        print(f"{name}, {tokens / count:.0f} tokens each. encode: {tokens / theirs:,.0f} a second")
        for precision in precisions:
            options = SentenceOptions(NAME, MAX_TOKENS, 32, precision=precision)
            embedder = SentenceVectors.fit(options, Documents(["a"]), Context(cache))
            embedder.embed(Documents(texts[:8]))
            ours = seconds_of(partial(embedder.embed, Documents(texts)))
            print(f"  {precision}: {tokens / ours:,.0f} a second, {theirs / ours:.1f} times encode")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["int8", "float32", "bfloat16"], Path(scratch))
