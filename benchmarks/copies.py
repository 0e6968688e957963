"""Whether promises, intervals and verdicts hold when each text comes 1 to 10 times.

Each trial draws headlines, repeats them, and trains on that file. The truth is what its model
scores on all the other headlines. Give a number of trials to run fewer than 200.
"""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from statistics import fmean

import numpy as np
import pandas as pd

import textsweep
from measure import empty_folder, files

TEXTS, PRECISION = 600, 0.8
QUICK = ["dataset=table", "dataset.path=a.csv", "explainer=none", "learning_curve=false"]
QUICK += ["cache_dir=cache", "cache_gb=0"]


def write_repeated(rows: pd.DataFrame, draw: np.random.Generator) -> None:
    rows.loc[rows.index.repeat(draw.integers(1, 11, len(rows)))].to_csv("a.csv", index=False)


def trial(every: pd.DataFrame, seed: int) -> dict[str, float]:
    draw, rows = np.random.default_rng(seed), every.sample(TEXTS, random_state=seed)
    others = every.drop(rows.index)
    write_repeated(rows, draw)
    asked = [f"abstain.precision={PRECISION}", "folds=3"]
    result = textsweep.run([*QUICK, *asked])
    answers = pd.DataFrame(textsweep.load(result.folder).answer(others["text"]), others.index)
    right = answers["predicted"] == others["label"]
    given = right[~answers["abstained"]]
    low, high = (result.metrics[f"test/accuracy_{end}"] for end in ("low", "high"))

    asked = [f"imbalance.min_precision={PRECISION}", "imbalance.positive=sport", "folds=3"]
    flagging = textsweep.load(textsweep.run([*QUICK, *asked]).folder)
    flagged = others["label"][np.array(flagging.predict(others["text"])) == "sport"]

    write_repeated(rows.assign(label=draw.choice(["a", "b"], TEXTS)), draw)
    board = textsweep.sweep([*QUICK, "model=svm,logreg"]).leaderboard
    return {
        "abstain.precision is kept": given.empty or given.mean() >= PRECISION,
        "  texts that are answered": len(given) / len(others),
        "imbalance.min_precision is kept": flagged.empty
        or (flagged == "sport").mean() >= PRECISION,
        "  texts that are flagged": len(flagged) / len(others),
        "the interval covers the truth": low <= right.mean() <= high,
        "noise gets a winner": "winner" in set(board["verdict"]),
    }


def main(trials: int = 200) -> None:
    every = pd.concat(map(pd.read_csv, files("headlines"))).drop_duplicates("text")
    with empty_folder(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        outcomes = [trial(every.reset_index(drop=True), seed) for seed in range(trials)]
    for name in outcomes[0]:
        print(f"{name}: {fmean(outcome[name] for outcome in outcomes):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
