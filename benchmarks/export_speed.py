"""Times a union of TF-IDF and e5-small on polarity: as saved, exported, and exported in int8.

The exported models run in a new environment that has only their requirements.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from measure import dataset, empty_folder, files, python, textsweep

TEST = files("polarity")[1]


def one_text_at_a_time(model: str) -> None:
    import csv
    import gzip

    from textsweep import load

    with gzip.open(TEST, "rt", encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)][::10]
    classifier, seconds = load(model, device="cpu"), []
    for text in texts:
        started = time.perf_counter()
        classifier.predict([text])
        seconds.append(time.perf_counter() - started)
    Path("milliseconds").write_text(str(1000 * median(seconds)))


def serving_environment() -> str:
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "-qr", "int8/requirements.txt"], check=True)
    sizes = (path.lstat().st_size for path in Path("env").rglob("*"))
    print(f"The serving environment: {sum(sizes) / 1e6:.0f} MB")
    return "env/bin/python"


def measure(model: str, interpreter: str) -> None:
    import pandas as pd

    command = "-m", "textsweep", "predict", model
    cold = median(python(*command, "one.txt", interpreter=interpreter).seconds for _ in range(5))
    python(__file__, model, interpreter=interpreter)
    whole = python(*command, TEST, "-o", f"{model}.csv", interpreter=interpreter)
    answers, original = pd.read_csv(f"{model}.csv"), pd.read_csv("out/model.csv")
    size = sum(path.stat().st_size for path in Path(model).rglob("*"))
    print(
        f"{model}: {size / 1e6:.0f} MB; cold start {cold:.2f} s; one text "
        f"{float(Path('milliseconds').read_text()):.1f} ms; the file {whole}; "
        f"accuracy {(answers['predicted'] == answers['label']).mean():.4f}; "
        f"same answers {(answers['predicted'] == original['predicted']).mean():.4f}"
    )


def main() -> None:
    with empty_folder():
        union = "embedder=union", "embedder.sentence.name=intfloat/e5-small-v2", "model=svm"
        textsweep(*dataset("polarity"), *union, "explainer=none", "learning_curve=false")
        python("-m", "textsweep", "export", "out", "-o", "float")
        python("-m", "textsweep", "export", "out", "-o", "int8", "--int8")
        Path("one.txt").write_text("Arrived stale, and late.\n")
        light = serving_environment()
        for model, interpreter in (
            ("out/model", sys.executable),
            ("float", light),
            ("int8", light),
        ):
            measure(model, interpreter)


if __name__ == "__main__":
    one_text_at_a_time(sys.argv[1]) if sys.argv[1:] else main()
