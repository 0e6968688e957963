"""An encoder as an ONNX graph with its tokenizer. Writing one needs torch; running it does not."""

import os

# ONNX Runtime reads this when it is imported, and would otherwise report to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

GRAPH, TOKENIZER = "graph.onnx", "tokenizer.json"
REQUIREMENTS = ("onnxruntime", "tokenizers")
