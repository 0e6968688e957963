"""What int8 costs in accuracy, by cross-validation on a sample of each training file.

python benchmarks/int8_accuracy.py
"""

import tempfile
from pathlib import Path
from statistics import fmean

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold, cross_val_score

from measure import files
from textsweep import Context, Documents
from textsweep_plugins.embedders import SentenceOptions
from textsweep_plugins.embedders.sentence import SentenceVectors

ENGLISH = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLES = {  # the encoder, and the most rows
    "headlines": (ENGLISH, 2_000),
    "banking77": (ENGLISH, 3_000),
    "polarity": (ENGLISH, 1_500),
    "spanish": (MULTILINGUAL, 2_000),
    "chinese": (MULTILINGUAL, 2_000),
}


def accuracy(rows: pd.DataFrame, encoder: str, precision: str, cache: Path) -> float:
    texts, context = Documents(list(rows["text"])), Context(cache, bounded_dir=cache / "vectors")
    options = SentenceOptions(encoder, 128, 32, centre=True, precision=precision)
    vectors = SentenceVectors.fit(options, texts, context).embed(texts)
    folds = RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
    return cross_val_score(LogisticRegression(C=10), vectors, rows["label"], cv=folds).mean()


def main(cache: Path) -> None:
    changes = []
    for name, (encoder, count) in SAMPLES.items():
        table = pd.read_csv(files(name)[0]).rename(columns={"category": "label"})
        rows = table.sample(frac=1, random_state=0)[:count]
        exact, rounded = (accuracy(rows, encoder, kind, cache) for kind in ("float32", "int8"))
        changes.append(100 * (rounded - exact))
        print(f"{name}: {exact:.4f} in float32, {rounded:.4f} in int8", flush=True)
    print(f"On average, int8 changes accuracy by {fmean(changes):+.2f} points.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
