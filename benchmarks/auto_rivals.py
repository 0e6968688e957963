"""Runs experiment=auto beside other tools, each of those in a Python environment of its own.

    python benchmarks/auto_rivals.py --data headlines sst --tools textsweep setfit

All learn from the same train and dev rows, and are scored on the same test rows. A rival is the
script rivals/with_NAME.py and the packages in rivals/NAME.txt, if it needs any that textsweep
lacks. The script reads task.json, and writes the classes of its test texts to predicted.json.
"""

import argparse
import json
import subprocess
import sys
import venv
from pathlib import Path

from sklearn.metrics import accuracy_score
from sklearn.utils import shuffle

from measure import FILES, TREES, dataset, empty_folder, files, metrics, python, textsweep
from textsweep import Context, read_examples
from textsweep_plugins.datasets import SstOptions, SstTask, sst

RIVALS = Path(__file__).absolute().parent / "rivals"
TOOLS = ["textsweep", "script", "autointent", "setfit", "tfidf", "fasttext"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Rows = list[tuple[str, str]]


def read(name: str) -> tuple[Rows, Rows]:
    """The rows to learn from, and the test rows."""
    context = Context(Path("cache"))
    if name == "sst":
        trees = sst.load(SstOptions(SstTask.binary, str(TREES), False, 0, "", ""), context)
        splits = list(trees.splits.values())
    else:
        splits = [read_examples(file, context) for file in files(name)]
    *known, test = ([*zip(split.texts, split.labels, strict=True)] for split in splits)
    return shuffle([row for part in known for row in part], random_state=0), test


def environment(tool: str, folder: Path) -> Path:
    """The rival's interpreter. Its packages are installed when their list is new."""
    wanted, installed = RIVALS / f"{tool}.txt", folder / tool / "installed.txt"
    if not wanted.exists():
        return Path(sys.executable)
    interpreter = folder / tool / "bin" / "python"
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        venv.create(folder / tool, with_pip=True)
        subprocess.run([interpreter, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        installed.write_bytes(wanted.read_bytes())
    return interpreter


def run_textsweep(name: str, overrides: list[str]) -> str:
    cost = textsweep("experiment=auto", *dataset(name), *overrides)
    winner = json.loads(Path("out/best/run.json").read_bytes())["name"]
    return f"{metrics('out/best')['test/accuracy']:.4f}, {cost} ({winner})"


def run_rival(name: str, tool: str, options: argparse.Namespace) -> str:
    train, test = read(name)
    classes = sorted({label for _, label in train})
    task = {
        "texts": [text for text, _ in train],
        "labels": [classes.index(label) for _, label in train],
        "test_texts": [text for text, _ in test],
        "encoder": MULTILINGUAL_ENCODER if name in ("spanish", "chinese") else ENCODER,
        "autotune_seconds": options.autotune_seconds,
    }
    Path("task.json").write_text(json.dumps(task), encoding="utf-8")
    interpreter = environment(tool, options.environments)
    cost = python(RIVALS / f"with_{tool}.py", interpreter=interpreter)
    predicted = [classes[at] for at in json.loads(Path("predicted.json").read_bytes())]
    return f"{accuracy_score([label for _, label in test], predicted):.4f}, {cost}"


def main() -> None:
    names = [*FILES, "sst"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=names, default=names)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--overrides", nargs="+", default=[], help="for textsweep")
    parser.add_argument("--autotune-seconds", type=int, default=300, help="for fastText")
    parser.add_argument("--environments", type=Path, default=RIVALS.parents[1] / "build/rivals")
    options = parser.parse_args()
    options.environments = options.environments.absolute()
    for name in options.data:
        for tool in options.tools:
            with empty_folder():
                if tool == "textsweep":
                    figures = run_textsweep(name, options.overrides)
                else:
                    figures = run_rival(name, tool, options)
            print(f"{name}: {tool} {figures}", flush=True)


if __name__ == "__main__":
    main()
