"""Adds a tiny saved model as a fixture: python tests/saved_models/add.py NAME OVERRIDE...

The overrides may name the files vectors.txt, trees (a treebank) and tiny (a sentence model), and
the tables tagged.csv (several labels), tickets.csv (several columns), rated.csv (numbers),
skewed.csv (skewed numbers), voted.csv (the vote columns ann, bob and cy), pairs.csv (pairs in
the columns subject and body) and paths.csv (labels that are paths).
After -m and with ensemble=true, the sweep's ensemble is added. A NAME that begins with "exported"
is added in its exported form.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

import textsweep
from textsweep import cli
from textsweep.classifier.classifier import predictor_of
from textsweep.classifier.saved_model import FORMAT
from textsweep.tracking.description import DESCRIPTION_FILES

HERE = Path(__file__).absolute().parent
TEXTS = ["Soup, bread!", "The coach's goal. Don't stop.", "Piano<br />violin, café 😀", ""]
COLUMNS = {
    "subject": ["Soup", "", "goal again", "match"],
    "body": TEXTS,
    "amount": ["990", "", "-5", "1e6"],
    "channel": ["mail", "fax", "", "Phone"],
}


def main(name, *overrides):
    sys.path.append(str(HERE.parent))
    import samples
    from test_label_paths import path_table
    from test_saved_models import numbers_of
    from test_votes import voted_table

    target = HERE / f"format{FORMAT}" / name
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        samples.glove("vectors.txt")
        samples.sentence_model("tiny")
        samples.treebank("trees")
        samples.tagged_table(45, more=[("soup :)", ["food"]), ("Don't :-( 😀", [])] * 3)
        samples.tickets(45)
        samples.rated(60)
        samples.paired_table(samples.pairs(45))
        rated = pd.read_csv(samples.rated(140, "skewed.csv")[1].partition("=")[2])
        rated[["text"]].assign(label=2 ** (rated["price"] / 70)).to_csv("skewed.csv", index=False)
        voted_table(15).to_csv("voted.csv", index=False)
        path_table(60).to_csv("paths.csv", index=False)
        tickets = pd.read_csv("tickets.csv")
        tags = tickets["topic"] + tickets["urgent"].map({"yes": ",urgent", "no": ""})
        tickets.assign(labels=tags.where(tickets.index > 0, "urgent")).to_csv("tickets.csv")
        places = "hydra.run.dir=out", "hydra.sweep.dir=out"
        assert cli.main([*samples.table(classes=3, each=15), *overrides, *places]) == 0
        folder = Path("out/ensemble" if "-m" in overrides else "out")
        if name.startswith("exported"):
            textsweep.export(folder, "exported/model")
            folder = Path("exported")
        added_by_mlflow = shutil.ignore_patterns(*DESCRIPTION_FILES, "wheels", ".*.sha256")
        shutil.copytree(folder / "model", target, ignore=added_by_mlflow)
    classifier = textsweep.load(target)
    given = COLUMNS if len(classifier.text_columns) > 1 else {"text": TEXTS}
    probabilities = numbers_of(classifier, given).round(7).tolist()
    answers = {"given": given, "predicted": classifier.predict(given)}
    if predictor_of(classifier).abstention:
        answers["confidence"] = [round(answer.confidence, 7) for answer in classifier.answer(given)]
    (target / "answers.json").write_text(json.dumps(answers))
    (target / "expected.json").write_text(json.dumps(dict(zip(TEXTS, probabilities, strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
