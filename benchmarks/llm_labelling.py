"""Labels banking texts with GPT-4's recorded answers, trains on them, and draws docs/llm.png.

python benchmarks/llm_labelling.py FOLDER [--validation] [--calls 100 300 500]

A server on loopback replays the answers, so no hosted service is called. Accuracy is measured
against people's labels: on the test file or, with --validation, on 600 texts that are taken out of
the pool. Make every design choice with --validation.
"""

import argparse
import json
import os
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from measure import DATA, python

ROOT = Path(__file__).absolute().parents[1]
sys.path.append(str(ROOT / "tests"))
from chat_server import ChatServer  # noqa: E402

PROMPT = "model=llm model.name=recorded-gpt-4"
VALIDATION_ROWS, PASS_ON = 600, 0.3


def textsweep(*arguments: object) -> float:
    return python("-m", "textsweep", *arguments).seconds


def accuracy(scored: pd.DataFrame, model: str, *options: str) -> float:
    textsweep("predict", model, "scored.csv", "-o", "predicted.csv", "--force", *options)
    return float((pd.read_csv("predicted.csv").predicted == scored.label).mean())


def train(labels: str, folder: str) -> float:
    """Run the command that `textsweep label` suggests, and return its seconds."""
    data = (
        f"dataset.path={labels}",
        "dataset.classes_path=classes.txt",
        "dataset.pool_path=pool.csv",
    )
    return textsweep("experiment=auto", *data, f"hydra.sweep.dir={folder}")


def plot(scores: dict[int, float], without_calls: float, recorded: float) -> None:
    figure = Figure((5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, *scores], [without_calls, *scores.values()], "o-", label="the trained model")
    axes.axhline(recorded, linestyle=":", color="grey", label="GPT-4, with a call for every text")
    axes.set(xlabel="calls to GPT-4", ylabel="accuracy against people's labels", title="banking77")
    axes.legend(loc="lower right")
    figure.savefig(ROOT / "docs/llm.png", dpi=100)


def measure(
    pool: pd.DataFrame, scored: pd.DataFrame, server: ChatServer, args: argparse.Namespace
) -> None:
    pool[["text"]].to_csv("pool.csv", index=False)
    scored[["text"]].to_csv("scored.csv", index=False)
    Path("classes.txt").write_text("\n".join(sorted({*pool.label, *scored.label})))
    recorded = float((scored.gpt4 == scored.label).mean())
    print(f"GPT-4 itself: {recorded:.3f}")
    scores = {}
    for calls in args.calls:
        options = "--classes", "classes.txt", "--annotator", PROMPT, "-n", calls
        labelling = textsweep("label", "pool.csv", "-o", "labels.csv", *options)
        training = train("labels.csv", f"model{calls}")
        scores[calls] = accuracy(scored, f"model{calls}/best")
        print(
            f"{len(server.requests)} calls: {scores[calls]:.3f}. Labelling took {labelling:.0f} s, "
            f"and training {training:.0f} s.",
            flush=True,
        )
    scored.to_csv("checked.csv", index=False)  # no label is used to choose this threshold
    options = "--column", "gpt4", "--pass-on", PASS_ON, "--save-cascade", "cascade"
    textsweep(
        "compare", f"model{calls}/best", "--on", "checked.csv", "--label-column", "label", *options
    )
    server.requests.clear()
    score = accuracy(scored, "cascade", "--fallback", PROMPT)
    print(f"Passing on {len(server.requests) / len(scored):.1%} of the texts: {score:.3f}")
    if not args.validation:
        textsweep(
            "experiment=auto",
            "dataset.path=pool.csv",
            "dataset.classes_path=classes.txt",
            "hydra.sweep.dir=names",
        )
        plot(scores, accuracy(scored, "names/best"), recorded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--calls", type=int, nargs="+", default=[100, 200, 300, 400, 500])
    args = parser.parse_args()
    pool, scored = (pd.read_csv(DATA / f"llm/banking_{name}.csv.gz") for name in ("pool", "test"))
    answers = {
        text.strip(): answer
        for table in (pool, scored)
        for text, answer in zip(table.text, table.gpt4.fillna(""), strict=True)
    }
    if args.validation:
        scored = pool.sample(VALIDATION_ROWS, random_state=0).reset_index(drop=True)
        pool = pool[~pool.text.isin(scored.text)]
    args.folder.mkdir()
    with (
        ChatServer(lambda text: json.dumps({"label": answers[text.strip()]})) as server,
        chdir(args.folder),
    ):
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY=server.key)
        measure(pool, scored, server, args)


if __name__ == "__main__":
    main()
