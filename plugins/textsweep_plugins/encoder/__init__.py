"""Everything that runs a pretrained encoder. Start at `text_encoder.py`.

    texts --Reader--> token ids --Backend--> pooled states --TextEncoder--> vectors

On a CPU the backend is an ONNX graph, which needs no torch once it has been converted. Elsewhere it
is the model as sentence-transformers runs it. Fine-tuning shares the `Reader` and the conversion.
"""

import os

# ONNX Runtime reads this when it is imported, and would otherwise report to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

GRAPH, TOKENIZER = "graph.onnx", "tokenizer.json"
PRECISION = "textsweep.precision"  # a key of a graph's metadata
REQUIREMENTS = ("onnxruntime", "tokenizers")  # of an export
NO_LIMIT = 10**6  # tokens; a model with no limit gives 1e30, or nothing
