"""`experiment=auto` under limits, with the export measured again in a process of its own.

Usage: limits.py [DATASET ...]
"""

import json
import os
import sys
import time
from pathlib import Path
from statistics import median

from measure import DATA, dataset, empty_folder, files, metrics, python, textsweep

TIGHT = ["limit.ms=2", "limit.megabytes=30"]
CASES = {
    "banking77": TIGHT,
    "banking77_10": [*TIGHT, f"dataset.pool_path={DATA / 'banking77/train.csv'}"],
    "headlines": TIGHT,
    "polarity": ["limit.ms=5"],
}


def time_on_one_core(model: str, file: str) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import pandas as pd

    from textsweep import load

    classifier, seconds = load(model), []
    for text in pd.read_csv(file)["text"].sample(1_000, random_state=0):
        started = time.perf_counter()
        classifier.predict([text])
        seconds.append(time.perf_counter() - started)
    Path("ms").write_text(f"{1000 * median(seconds):.2f}")


def main(names: list[str]) -> None:
    for name in names or CASES:
        with empty_folder():
            cost = textsweep("experiment=auto", *dataset(name), *CASES[name])
            python("-m", "textsweep", "export", "out/best", "-o", "served")
            python(__file__, "--time", "served", files(name)[1])
            scores, size = (
                metrics("out/best"),
                sum(f.stat().st_size for f in Path("served").rglob("*")),
            )
            accuracy = scores.get("export/test_accuracy", scores["test/accuracy"])
            run = json.loads(Path("out/best/run.json").read_text())
            print(
                f"{name}: accuracy {accuracy:.3f}; "
                f"said {scores['export/ms']:.2f} ms and {scores['export/megabytes']:.1f} MB, found "
                f"{Path('ms').read_text()} ms and {size / 1e6:.1f} MB; {cost}; {run['name']}",
                *(note for note in run["notes"] if note.startswith("The ensemble")),
                flush=True,
            )


if __name__ == "__main__":
    time_on_one_core(*sys.argv[2:]) if sys.argv[1:2] == ["--time"] else main(sys.argv[1:])
