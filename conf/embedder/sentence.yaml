defaults:
  - /schema/embedder/sentence@_here_
  - _self_

name: sentence-transformers/all-MiniLM-L6-v2 # on the Hugging Face hub, or a folder
max_tokens: 128 # of a window. null is the model's own limit
batch_size: 32 # texts of about one length, on a GPU or where the library's own code runs
prefix: null # put before each text; null is what the model's makers ask for
windows: null # the most pieces of a long text that are averaged; null is all if few are long, else 1
centre: false # subtract the training texts' mean vector, which e5 needs
precision: auto # of the products on a CPU; auto is the quickest that it has. null is the library's own code
beside: [] # more models, whose vectors stand beside this one's
