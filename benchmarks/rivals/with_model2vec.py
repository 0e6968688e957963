"""model2vec's own classifier: `fit VECTORS TRAIN FOLDER`, or `predict FOLDER FILE OUTPUT`."""

import sys

import pandas as pd

action, source, file, output = sys.argv[1:]
table = pd.read_csv(file, keep_default_na=False)
if action == "fit":
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_pretrained(source)
    model.fit(list(table["text"]), list(table["label"].astype(str)), device="cpu")
    model.to_pipeline().save_pretrained(output)
else:
    from model2vec.inference import StaticModelPipeline

    table["predicted"] = StaticModelPipeline.from_pretrained(source).predict(list(table["text"]))
    table.to_csv(output, index=False)
