# @package _global_
# Ridge regression on several layers of a pretrained encoder. It needs the extra `sentence`.
defaults:
  - override /embedder: union # of one part, so that its keys are those of the candidates with TF-IDF
  - override /model: ridge

embedder:
  parts: [sentence]
  sentence:
    name: intfloat/e5-small-v2
    layers: auto

only_if:
  most_rows: 40000 # its vectors are six times as long as the encoder's own

guess:
  cost: 8
  encoder: embedder.sentence
