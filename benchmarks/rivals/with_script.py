"""The plain script: a sentence-transformers model, then logistic regression."""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

task = json.loads(Path("task.json").read_bytes())
is_multilingual = "multilingual" in task["encoder"]
encoder = SentenceTransformer(task["encoder"] if is_multilingual else "intfloat/e5-small-v2")
options = {"prompt": "" if is_multilingual else "query: ", "normalize_embeddings": True}
model = LogisticRegression(C=10, max_iter=1000)
model.fit(encoder.encode(task["texts"], **options), task["labels"])
predicted = model.predict(encoder.encode(task["test_texts"], **options))
Path("predicted.json").write_text(json.dumps(predicted.tolist()))
