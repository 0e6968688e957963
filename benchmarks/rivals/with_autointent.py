"""AutoIntent's preset classic-light, for auto_rivals.py."""

import json
from pathlib import Path

from autointent import Dataset, Pipeline
from autointent.configs import SentenceTransformerEmbeddingConfig

task = json.loads(Path("task.json").read_bytes())
rows = zip(task["texts"], task["labels"], strict=True)
train = Dataset.from_dict({"train": [{"utterance": text, "label": label} for text, label in rows]})
pipeline = Pipeline.from_preset("classic-light")
encoder = {"model_name": task["encoder"], "tokenizer_config": {"max_length": 128}}
pipeline.set_config(SentenceTransformerEmbeddingConfig(**encoder))
pipeline.fit(train, refit_after=True)
Path("predicted.json").write_text(json.dumps(pipeline.predict(task["test_texts"])))
