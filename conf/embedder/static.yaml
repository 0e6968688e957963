defaults:
  - /schema/embedder/static@_here_
  - _self_

name: sentence-transformers/all-MiniLM-L6-v2 # a model2vec model, or an encoder to distil; on the hub, or a folder
dimensions: 256 # the most that a vector keeps
pairs: false # add TF-IDF of the tokens, and of pairs of them
