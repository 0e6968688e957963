# @package _global_
# Ridge regression on several layers of a pretrained encoder. It needs the extra `sentence`.
defaults:
  # A union of one part, so that the keys are the same as in the candidates that add TF-IDF.
  - override /embedder: union
  - override /model: ridge

embedder:
  parts: [sentence]
  sentence:
    name: intfloat/e5-small-v2
    layers: auto

only_if:
  most_rows: 40000 # these vectors have six times as many dimensions as the encoder's

guess:
  cost: 8
  encoder: embedder.sentence
