"""Mean confidence against accuracy, for a model that is trained from class names alone.

The softening rule was chosen on the first four sets, and the others check it. All texts are from
the training files.
"""

from pathlib import Path

import pandas as pd

from measure import DATA, empty_folder, textsweep

SETS = {  # the file and its label column
    "banking77": ("banking77/train.csv", "category"),
    "headlines": ("headlines/train.csv", "label"),
    "departments": ("clothing/train.csv.gz", "department"),
    "spanish": ("languages/spanish_train.csv.gz", "label"),
    "clinc150": ("clinc150/train.csv.gz", "label"),
    "polarity": ("amazon/polarity_train.csv.gz", "label"),
    "goemotions": ("emotions/goemotions_train.csv.gz", "labels"),
    "garments": ("clothing/train.csv.gz", "class_name"),
}
POOL, SCORED = 1_300, 500

for name, (file, column) in SETS.items():
    table = pd.read_csv(DATA / file)[["text", column]].set_axis(["text", "label"], axis=1).dropna()
    has_one_class = ~table["label"].str.contains(",") & (table["label"] != "oos")
    table = table[has_one_class].sample(POOL + SCORED, random_state=1)
    with empty_folder():
        table[["text"]].head(POOL).to_csv("texts.csv", index=False)
        table.tail(SCORED).to_csv("scored.csv", index=False)
        Path("classes.txt").write_text("\n".join(sorted(set(table["label"]))))
        data = "dataset.path=texts.csv", "dataset.test_path=scored.csv"
        model = "model=names", "embedder=sentence", "embedder.name=intfloat/e5-small-v2"
        textsweep("dataset=table", *data, "dataset.classes_path=classes.txt", *model)
        answers = pd.read_csv("out/predictions.csv")
    confidence = answers.filter(regex="^p_").max(axis=1).mean()
    accuracy = (answers["label"] == answers["predicted"]).mean()
    print(f"{name}: confidence {confidence:.2f}, accuracy {accuracy:.2f}", flush=True)
