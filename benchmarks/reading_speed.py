"""Times reading a large clean CSV, up to the point where its labels are checked and merged."""

import csv
import gzip
import time
from itertools import cycle, islice
from pathlib import Path

from measure import DATA, empty_folder
from textsweep import Context, read_corpus
from textsweep.splits.labels import read_labels

ROWS, REPEATS = 200_000, 5
CASES = {
    "short texts, 77 classes": ("banking77/train.csv", {}),
    "reviews, 2 classes": ("clothing/train.csv.gz", {"label_column": "label"}),
    "reviews with features": (
        "clothing/train.csv.gz",
        {"label_column": "label", "feature_columns": ["age", "department"]},
    ),
    "sentences, a number": (
        "emobank/train.csv.gz",
        {"label_column": "valence", "target": "number"},
    ),
    "reviews, a fifth with HTML": ("amazon/polarity_train.csv.gz", {}),
}


def write_large_file(source: Path, path: Path) -> None:
    opener = gzip.open if source.suffix == ".gz" else open
    with opener(source, "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *islice(cycle(rows), ROWS)])


def main() -> None:
    with empty_folder():
        for title, (name, options) in CASES.items():
            write_large_file(DATA / name, Path("large.csv"))
            seconds = []
            for _ in range(REPEATS):
                start = time.process_time()
                read_labels(read_corpus("large.csv", Context(Path()), **options), lambda _: None)
                seconds.append(time.process_time() - start)
            print(f"{title}: {min(seconds):.2f} s of processor time for {ROWS:,} rows")


if __name__ == "__main__":
    main()
