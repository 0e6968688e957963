# The encoders that experiment=auto chooses among. Hydra does not compose this file.
#   weights: the millions of parameters that each token passes through, which decides the speed
#   megabytes: the size in int8
#   vocabulary: the number of tokens in the vocabulary (default 30,000)
#   layers: the number of layers (default 12)
#   most_tokens: the longest input that the encoder accepts (default 512)
#   smaller: a smaller encoder of the same family, which this one should improve on
#   cross_encoder: it was pretrained on pairs of texts, and is only ever fine-tuned on pairs
- name: intfloat/e5-small-v2
  weights: 21
  megabytes: 34
- name: intfloat/e5-base-v2
  weights: 85
  megabytes: 110
  smaller: intfloat/e5-small-v2
  alone: true # left out when a candidate concatenates all the encoders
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
- name: cross-encoder/ms-marco-MiniLM-L6-v2
  weights: 11
  megabytes: 23
  layers: 6
  cross_encoder: true
