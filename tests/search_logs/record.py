"""Writes a search's trials as a log for test_strategy.py: python record.py SWEEP_FOLDER NAME.

A log holds only names, scores and times. Its first line is the size of the data.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def main(folder, name):
    folders = sorted(folder.glob("[0-9]*"), key=lambda path: int(path.name))
    runs = [json.loads((path / "run.json").read_text()) for path in folders]
    baseline, table = runs[0]["metrics"], pd.read_csv(folders[0] / "held_out_predictions.csv")
    lengths = 4 + table["text"].map(lambda text: len(text.encode())) / 4.5
    workload = {
        "rows": len(table),
        "test_rows": int(baseline["data/test_rows"]),
        "classes": table["label"].nunique(),
        "folds": int(baseline["cv/folds"]),
        "lengths": np.quantile(lengths, np.linspace(0.005, 0.995, 100))
        .round()
        .astype(int)
        .tolist(),
    }
    lines = [workload]
    for run in runs:
        metrics = run["metrics"]
        seconds = {stage: metrics.get(f"time/{stage}", 0) for stage in ("embed", "fit", "folds")}
        if run["status"] == "FINISHED":  # its times include the final fit and the test rows
            seconds["embed"] *= len(table) / (len(table) + workload["test_rows"])
            seconds["fit"] *= 1 - 1 / metrics["cv/folds"]
        lines.append(
            {
                "name": run["name"],
                "error": round(1 - metrics[f"dev/{run['metric']}"], 4),
                "loss": round(metrics["dev/log_loss"], 4),
                "seconds": round(sum(seconds.values()), 1),
                "embedding_seconds": round(seconds["embed"], 1),
            }
        )
    path = Path(__file__).with_name(f"{name}.jsonl")
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
