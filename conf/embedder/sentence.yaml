defaults:
  - /schema/embedder/sentence@_here_
  - _self_

name: sentence-transformers/all-MiniLM-L6-v2 # on the Hugging Face hub, or a folder
max_tokens: 128 # of a text; the rest is not read. null is the model's own limit
batch_size: 32 # texts of about one length
