# @package _global_
# Logistic regression on a pretrained encoder's vectors alone. It needs the extra `sentence`.
defaults:
  # A union of one part, so that the keys are the same as in the candidates that add TF-IDF.
  - override /embedder: union
  - override /model: logreg

embedder:
  parts: [sentence]
  sentence:
    name: intfloat/e5-small-v2
    centre: true
    weight: 3

guess:
  cost: 5
  encoder: embedder.sentence
  side_by_side: true
