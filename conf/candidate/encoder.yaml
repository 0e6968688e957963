# @package _global_
# Logistic regression on a pretrained encoder's vectors alone. It needs the extra `sentence`.
defaults:
  - override /embedder: union # of one part, so that its keys are those of the candidates with TF-IDF
  - override /model: logreg

embedder:
  parts: [sentence]
  sentence:
    name: intfloat/e5-small-v2
    centre: true
    weight: 3
model:
  C: null

guess:
  cost: 5
  encoder: embedder.sentence
  side_by_side: true
