defaults:
  - /schema/embedder/static@_here_
  - _self_

#: a model2vec model, or an encoder to distil into one, as a name on the Hugging Face Hub or a
#: folder
name: sentence-transformers/all-MiniLM-L6-v2
#: the maximum number of dimensions of a token vector
dimensions: 256
#: also add TF-IDF features of the tokens and of pairs of adjacent tokens
pairs: false
