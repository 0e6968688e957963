"""Times every command and Python entry point, beside the least work that its job needs.

    python benchmarks/commands.py [--models tfidf encoder] [--rows 1000 10000] [--only predict ...]

The least work is a script that imports the libraries that the job cannot do without, reads the
file, and fits or runs the model. A command is marked if it takes more than twice that plus two
seconds. The data is GoEmotions' comments, labelled as neutral or not.
"""

import argparse
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

import pandas as pd
import psutil

from measure import DATA, Cost, empty_folder, python, textsweep

MODELS = {"tfidf": ["model=logreg"], "encoder": ["model=logreg", "embedder=sentence"]}
DATASET = ["dataset=table", "dataset.path=train.csv"]
REPORTING = "import hydra, jinja2, matplotlib.figure, mlflow, scipy.stats"
READ = "import csv; rows = list(csv.DictReader(open('{}.csv'))); texts = [r['text'] for r in rows]"
LOAD = "import textsweep; model = textsweep.load('model')"
PASS = f"{READ.format('new')}; {LOAD}; model.predict_proba(texts)"
EMBED = {
    "tfidf": "from sklearn.feature_extraction.text import TfidfVectorizer; "
    "vectors = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts)",
    "encoder": f"{LOAD}; vectors = model.embedder.embed(textsweep.Documents(texts))",
}
FIT = (
    "from sklearn.linear_model import LogisticRegression; "
    "[LogisticRegression(C=c).fit(vectors, [r['label'] for r in rows]) for c in {}]"
)
EXPLAINED_TEXTS = 20


class Case(NamedTuple):
    command: list[str] | None  # the arguments of the command, if there is one
    call: str | None  # the same job in Python, if there is a function for it
    least_work: str


def cases(model: str) -> dict[str, Case]:
    training = [*DATASET, *MODELS[model], "cache_dir=cache"]
    sweep = [*training, "model.C=1,3,10,30"]
    fit = f"{READ.format('train')}; {EMBED[model]}; "
    embedder = "sentence" if model == "encoder" else "tfidf"
    estimator = (
        f"textsweep.TextClassifier('logreg', '{embedder}', options={{'cache_dir': 'cache'}})"
    )
    # An explanation of an encoder's answer needs one pass for each word.
    passes = "[t for t in texts for _ in t.split()]" if model == "encoder" else "texts"
    return {
        "run": Case(
            training, f"textsweep.run({training})", f"{REPORTING}; {fit}{FIT.format([10])}"
        ),
        "sweep": Case(
            ["-m", *sweep],
            f"textsweep.sweep({sweep})",
            f"{REPORTING}; {fit}{FIT.format([1, 3, 10, 30])}",
        ),
        "estimator": Case(
            None,
            f"{READ.format('train')}; {estimator}.fit(texts, [r['label'] for r in rows])",
            fit + FIT.format([10]),
        ),
        "predict": Case(["predict", "model", "new.csv"], PASS, PASS),
        "explain": Case(
            ["explain", "model", "few.csv", "-o", "result.html"],
            f"{READ.format('few')}; textsweep.load('model').explain(texts)",
            f"import jinja2; {READ.format('few')}; {LOAD}; model.predict_proba({passes})",
        ),
        "evaluate": Case(
            ["evaluate", "model", "new.csv"],
            "textsweep.evaluate('model', 'new.csv')",
            f"{REPORTING}; {PASS}",
        ),
        "compare": Case(
            ["compare", "model", "other", "--on", "new.csv", "-o", "result"],
            "textsweep.compare(['model', 'other'], on='new.csv')",
            f"import jinja2, matplotlib.figure, scipy.stats; {PASS}",
        ),
        "shares": Case(
            ["shares", "model", "texts.csv"],
            "textsweep.shares('model', 'texts.csv')",
            f"import scipy.stats; {PASS}",
        ),
        "suggest": Case(
            ["suggest", "model", "texts.csv"], "textsweep.suggest('model', 'texts.csv')", PASS
        ),
        "export": Case(
            ["export", "model", "-o", "result"],
            "textsweep.export('model', 'result')",
            f"import mlflow, shutil; {LOAD}; shutil.copytree('model', 'result')",
        ),
        "serve": Case(["serve", "model"], None, f"import starlette, uvicorn; {LOAD}"),
    }


def write_data(rows: int) -> None:
    table = pd.read_csv(DATA / "emotions/goemotions_train.csv.gz").sample(frac=1, random_state=0)
    table["label"] = (table["labels"] == "neutral").map({True: "neutral", False: "emotional"})
    table = table[["text", "label"]]
    table.head(rows).to_csv("train.csv", index=False)
    table.tail(rows).to_csv("new.csv", index=False)
    table.tail(rows)[["text"]].to_csv("texts.csv", index=False)
    table.tail(EXPLAINED_TEXTS).to_csv("few.csv", index=False)


def time_until_listening(arguments: list[str]) -> Cost:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, started = [sys.executable, "-m", "textsweep", *arguments], time.perf_counter()
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        while server.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        memory = psutil.Process(server.pid).memory_info().rss
        cost = Cost(time.perf_counter() - started, memory / 1e9)
        server.kill()
    return cost


def clean() -> None:
    """Delete the last job's results and cached work. The MLflow store and the encoders stay."""
    for folder in ("result", "cache/stages", "cache/bounded"):
        rmtree(folder, ignore_errors=True)
    Path("result.html").unlink(missing_ok=True)


def time_case(title: str, case: Case, interfaces: list[str]) -> None:
    clean()
    least = python("-c", case.least_work)
    costs = {}
    if case.command and "command" in interfaces:
        clean()
        is_server = case.command[0] == "serve"
        costs["command"] = (
            time_until_listening(case.command)
            if is_server
            else python("-m", "textsweep", *case.command)
        )
    if case.call and ("python" in interfaces or not case.command):
        clean()
        costs["Python"] = python("-c", f"import textsweep; {case.call}")
    parts = [
        f"{name} {cost}{' (slow)' if cost.seconds > 2 * least.seconds + 2 else ''}"
        for name, cost in costs.items()
    ]
    print(f"{title}: least {least}; {'; '.join(parts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, 10_000])
    parser.add_argument("--only", nargs="+", choices=cases("tfidf"), default=list(cases("tfidf")))
    parser.add_argument("--interfaces", nargs="+", default=["command", "python"])
    options = parser.parse_args()
    with empty_folder():
        for model in options.models:
            for rows in options.rows:
                write_data(rows)
                for name, value in (("model", 10), ("other", 1)):
                    textsweep(*DATASET, *MODELS[model], f"model.C={value}", "explainer=none")
                    rmtree(name, ignore_errors=True)
                    Path("out/model").rename(name)
                    rmtree("out")
                for name in options.only:
                    title = f"{name}, {model}, {rows:,} rows"
                    time_case(title, cases(model)[name], options.interfaces)


if __name__ == "__main__":
    main()
