defaults:
  - /schema/embedder/sentence@_here_
  - _self_

name: sentence-transformers/all-MiniLM-L6-v2 # on the Hugging Face hub, or a folder
max_tokens: 128 # of a window. null is the model's own limit
batch_size: 32 # texts that a GPU reads at once
prefix: null # put before each text; null is what the model's makers ask for
windows: null # the most pieces of a long text that are averaged; null is all if few are long, else 1
centre: false # subtract the training texts' mean vector, which e5 needs
precision: auto # on a CPU; auto is int8. bfloat16 and null run on torch, which is slower
layers: null # pool these layers, such as [6,12], auto or all; null is the model's own vector
beside: [] # more models, whose vectors stand beside this one's
