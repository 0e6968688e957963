# The encoders that experiment=auto chooses among. It is not composed by Hydra.
# `weights` are the millions that each token passes through, which is what an encoder costs.
- name: intfloat/e5-small-v2
  weights: 21
- name: intfloat/e5-base-v2
  weights: 85
  smaller: intfloat/e5-small-v2
  alone: true # not among those that a candidate takes together
- name: sentence-transformers/all-MiniLM-L6-v2
  weights: 11
  most_tokens: 256
- name: sentence-transformers/all-mpnet-base-v2
  weights: 85
  most_tokens: 384
  smaller: sentence-transformers/all-MiniLM-L6-v2
- name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  weights: 21
  most_tokens: 128
  multilingual: true
