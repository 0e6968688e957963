"""fastText, autotuned on a tenth of the rows and then fitted on all, for auto_rivals.py."""

import json
import os
import re
from pathlib import Path

import fasttext
from sklearn.model_selection import train_test_split

TUNED = ("epoch", "lr", "dim", "minCount", "wordNgrams", "minn", "maxn", "bucket")


def tokens(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


task = json.loads(Path("task.json").read_bytes())
rows = zip(task["texts"], task["labels"], strict=True)
lines = [f"__label__{label} {tokens(text)}\n" for text, label in rows]
fit, dev = train_test_split(lines, test_size=0.1, random_state=0)
for name, split_lines in {"fit": fit, "dev": dev, "all": lines}.items():
    Path(name).write_text("".join(split_lines), encoding="utf-8")

shared = {"thread": os.cpu_count(), "verbose": 0}
search = {"autotuneValidationFile": "dev", "autotuneDuration": task["autotune_seconds"]}
tuned_args = fasttext.train_supervised("fit", **search, **shared).f.getArgs()
model = fasttext.train_supervised("all", **{n: getattr(tuned_args, n) for n in TUNED}, **shared)
labels, _ = model.predict([tokens(text) for text in task["test_texts"]])
predicted = [int(first.removeprefix("__label__")) for (first,) in labels]
Path("predicted.json").write_text(json.dumps(predicted))
