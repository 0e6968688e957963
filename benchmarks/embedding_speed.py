"""`embedder=sentence` against the `encode` of sentence-transformers, and the machine's products.

    python benchmarks/embedding_speed.py [PRECISION...]

To stand in for an older processor, set ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from measure import files
from textsweep import Context, Documents
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors
from textsweep_plugins.transformer import packed, products

NAME, WEIGHTS, TOKENS, TEXTS = "intfloat/e5-small-v2", 21.2e6, 128, 600


def timed(work: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def best_rate(precision: str) -> float:
    """Multiplications a second, in the encoder's largest product alone."""
    product = products.frozen_product(precision, [torch.nn.Linear(384, 1536)], False)
    states = torch.randn(products.TOKENS_A_PASS, 384).to(packed.kind_of_states(precision))
    return states.numel() * 1536 / min(timed(partial(product, states))[1] for _ in range(50))


def main(precisions: list[str]) -> None:
    rows = pd.read_csv(files("polarity")[0]).sample(TEXTS, random_state=0)
    texts, labels, half = list(rows["text"]), rows["label"], TEXTS // 2
    library = SentenceTransformer(NAME, device="cpu")
    library.max_seq_length = TOKENS
    tidy = [f"query: {' '.join(text.split())}" for text in texts]
    tokens = sum(map(len, library.tokenizer(tidy, truncation=True, max_length=TOKENS)["input_ids"]))
    library.encode(tidy[:8])
    exact, slow = timed(partial(library.encode, tidy))
    print(f"encode: {tokens / slow:,.0f} tokens a second")
    for precision in precisions:
        options = SentenceOptions(NAME, TOKENS, 32, precision=precision)
        embedder = SentenceVectors.fit(options, Documents(["a"]), Context(Path()))
        embedder.embed(Documents(texts[:8]))
        embeddings, seconds = timed(partial(embedder.embed, Documents(texts)))
        ours, theirs = (
            3 * normalize(vectors - embeddings.mean(axis=0)) for vectors in (embeddings, exact)
        )
        model = LogisticRegression().fit(ours[:half], labels[:half])
        here, elsewhere = (
            model.predict_proba(features[half:])[:, 1] for features in (ours, theirs)
        )
        print(
            f"{precision}: {tokens / seconds:,.0f} tokens a second, {slow / seconds:.1f} times "
            f"encode, {WEIGHTS * tokens / seconds / best_rate(precision):.0%} of the products' rate"
            f"; in 32 bits {np.mean((here > 0.5) == (elsewhere > 0.5)):.1%} of the answers are the "
            f"same, and a probability moves by at most {abs(here - elsewhere).max():.2g}"
        )


if __name__ == "__main__":
    main(sys.argv[1:] or products.precisions())
