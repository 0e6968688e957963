# The encoders that experiment=auto chooses among. It is not composed by Hydra.
# `weights` are the millions that each token passes through, which is what an encoder costs.
# `megabytes` is its size in int8. `vocabulary` is 30,000 tokens and `layers` 12 unless given.
- name: intfloat/e5-small-v2
  weights: 21
  megabytes: 34
- name: intfloat/e5-base-v2
  weights: 85
  megabytes: 110
  smaller: intfloat/e5-small-v2
  alone: true # not among those that a candidate takes together
- name: sentence-transformers/all-MiniLM-L6-v2
  weights: 11
  megabytes: 23
  layers: 6
  most_tokens: 256
- name: sentence-transformers/all-mpnet-base-v2
  weights: 85
  megabytes: 110
  most_tokens: 384
  smaller: sentence-transformers/all-MiniLM-L6-v2
- name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  weights: 21
  megabytes: 127
  vocabulary: 250000
  most_tokens: 128
  multilingual: true
